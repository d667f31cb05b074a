"""A climb in ``x`` alone, for games too large for dense programs in ``x`` and ``y`` together."""

import numpy as np

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.conditions import End
from stackelberg.continuous.equilibrium import total_gradient
from stackelberg.core.validate import Array

_LARGE = 40
"""Coordinates in all. Below this the joint program is as quick, and passes kinks better."""


def suits(problem: Bilevel) -> bool:
    return len(problem.limits.low) > _LARGE and not problem.constrained and problem.convex


def climb(problem: Bilevel, start: Array, unit: Array) -> End:
    """L-BFGS-B on the leader's value, with its total gradient."""
    from scipy.optimize import Bounds, minimize

    low, high = problem.limits.low[: len(start)], problem.limits.high[: len(start)]

    def loss(move: Array, scale: float = 1.0) -> tuple[float, Array]:
        x = (start + move * unit).clip(low, high)[None]
        y = problem.respond(x)
        slope = total_gradient(problem.leader, problem.follower, x, y)[0]
        return -problem.leader(x, y)[0] / scale, -slope * unit / scale

    steepness = np.abs(loss(0 * start)[1]).max() or 1.0
    room = Bounds((low - start) / unit, (high - start) / unit)
    found = minimize(loss, 0 * start, (steepness,), jac=True, bounds=room, tol=1e-13)
    x = (start + found.x * unit).clip(low, high)
    left = (found.x - found.jac).clip(room.lb, room.ub) - found.x
    return End(x, problem.respond(x[None])[0], True, True, bool(np.abs(left).max() < 1e-4))
