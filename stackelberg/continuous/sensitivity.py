"""How the follower's best response moves with the announcement, under its constraints."""

import numpy as np

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.core.boxes import units
from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.peak import active, null_space
from stackelberg.optimize.constrained.program import finite
from stackelberg.optimize.differences import FIRST, SECOND, jacobian


@np.errstate(all="ignore")
def response_slope(problem: Bilevel, x: Array, y: Array, regularizer: float = 0.0) -> Array:
    """dy/dx as ``[y coordinate, x coordinate]`` at one point, by the implicit function theorem.

    The constraints that hold the follower go on holding it, and directions in which it is
    indifferent do not respond. The ``regularizer`` is taken from its Hessian's eigenvalues.
    """
    joint, program, n = problem.follower_constraints.jointly(), problem.follower_program(x), len(x)
    z, k = np.concatenate([x, y]), len(program.equal)
    unit = np.concatenate([units(space) for space in problem.limits.spaces])
    scales = program.scales(y, unit[n:])
    held = active(program, y, unit[n:], scales, near=1e-6)
    weights = np.concatenate([[1.0], held.multipliers[:k] * scales[0] / scales[1:]])

    def slopes(points: Array) -> Array:
        steps = FIRST * joint.lengths(points, unit)[:, n:]
        return np.asarray(weights @ problem.follower_slopes(points[:, :n], points[:, n:], steps))

    steps = SECOND * joint.lengths(z, unit)
    bends = finite(jacobian(slopes, z[None], steps, joint.low, joint.high)[1][0])
    crossed, hessian = (
        bends[:, :n],
        (bends[:, n:] + bends[:, n:].T) / 2 - regularizer * np.eye(len(y)),
    )
    pushes = np.zeros((len(held.firm), n))
    pushes[:k] = joint.slack_derivatives(z[None], unit)[0, :, :n] / scales[1:, None]
    normals = held.normals[held.firm]
    forced = -unit[n:, None] * (np.linalg.pinv(normals, 1e-7) @ pushes[held.firm])
    free = unit[n:, None] * null_space(normals)
    # Differences cannot tell a smaller eigenvalue from zero.
    give = (
        np.linalg.pinv(free.T @ hessian @ free, 1e-7, hermitian=True)
        if free.size
        else np.zeros((0, 0))
    )
    slope: Array = forced - free @ give @ free.T @ (crossed + hessian @ forced)
    return slope
