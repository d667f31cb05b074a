"""The test for a local Stackelberg equilibrium under constraints."""

import numpy as np

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.conditions import LOCAL, Conditions
from stackelberg.core.boxes import units
from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.peak import ascend, climb

_AWAY, _ROOM = 3.0, 10.0
"""In tolerances: how far off the leader's climbs start, and how far they may go."""


@np.errstate(all="ignore")
def is_local_optimum(problem: Bilevel, x: Array, y: Array, tolerance: float) -> bool:
    """Whether the follower's climb stays at ``y``, and the leader's from around ``x`` return to it.

    Under constraints a peak usually lies where the set of binding ones changes, so that no one
    gradient or Hessian describes it.
    """
    joint, z, n = problem.relaxation(), np.concatenate([x, y]), len(x)
    width = np.concatenate([units(space) for space in problem.limits.spaces])
    width = np.maximum(width, np.abs(z) * np.isinf(joint.high - joint.low))
    near, unit = tolerance * width, np.minimum(width, 30 * np.maximum(np.abs(z), 1e-3 * width))
    peak = climb(problem.follower_program(x), y, unit[n:], 1e-2)
    if peak is None or (np.abs(peak.point - y) > near[n:]).any():
        return False
    if not problem.feasible(x[None], peak.point[None])[0]:
        return False
    low, high = joint.low.copy(), joint.high.copy()
    low[:n] = np.maximum(low[:n], x - _ROOM * near[:n])
    high[:n] = np.minimum(high[:n], x + _ROOM * near[:n])
    returned = False
    for start in [x, *problem.limits.in_x(y).around(x, _AWAY * near[:n])[[0, 3]]]:
        response = ascend(problem.follower_program(start), peak.point, unit[n:], 1e-2) or peak
        conditions = Conditions(problem, np.concatenate([start, response.point]), unit)
        if (end := conditions.climb(LOCAL, (low, high))).met:
            if (np.abs(end.x - x) > near[:n]).any():
                return False
            returned = True
    return returned
