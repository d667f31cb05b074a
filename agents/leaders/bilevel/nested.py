"""A search on the leader's values alone, for kinks and jumps that no conditions describe."""

from collections.abc import Callable

import numpy as np

from stackelberg.agents.leaders.bilevel.judge import Judge, Point
from stackelberg.core.validate import Array

_STARTS = 3
_CALLS = 60
"""Responses for each coordinate and one more, in the last search. The others take a third."""
_COARSE, _FINE = (5e-3, np.inf), (1e-4, 1e-8)
"""A simplex has converged when its points, and its values, are this near in their units."""
_PENALTY = 1e2
"""For a violation, in units of the utility over those of the constraint."""


def polish(
    judge: Judge, samples: list[Point], unit_at: Callable[[Array], Array], effort: float
) -> None:
    """Nelder and Mead's method, from the best point and from samples that lie well away."""
    assert judge.best is not None
    starts, n = [judge.best], len(judge.best.x)
    for point in sorted(samples, key=lambda point: point.rank, reverse=True):
        unit = unit_at(np.concatenate(point[:2]))[:n]
        apart = all((np.abs(point.x - one.x) > 0.15 * unit).any() for one in starts)
        if apart and len(starts) < _STARTS * effort and np.isfinite(point.value):
            starts.append(point)
    calls = _CALLS * (min(n, 10) + 1) * max(effort, 0.1)
    for start in starts:
        _simplex(judge, start, unit_at, 0.1, _COARSE, calls / 3)
    # At a kink of the follower's, estimates are too rough to place a peak by.
    x, y = judge.best[:2]
    judge.misled |= not judge.problem.follower_is_smooth(x, y, unit_at(np.concatenate([x, y]))[n:])
    # A simplex can collapse on a ridge, so it starts again while that gains.
    for attempt in range(4):
        before = judge.best
        _simplex(judge, before, unit_at, 0.02, _FINE, calls)
        gained = judge.best.rank > (-before.violation, before.value + 1e-6 * abs(before.value))
        if n == 1 or (attempt and not gained):
            break


def _simplex(
    judge: Judge,
    start: Point,
    unit_at: Callable[[Array], Array],
    size: float,
    tolerances: tuple[float, float],
    calls: float,
) -> None:
    from scipy.optimize import minimize

    problem, z, n = judge.problem, np.concatenate(start[:2]), len(start.x)
    joint, unit = problem.relaxation(), unit_at(z)
    scales, met = joint.scales(z, unit), []

    def loss(move: Array) -> float:
        wanted = start.x + move * unit[:n]
        x = judge.project(wanted[None])
        if not (points := judge.estimates(x, unit[n:])):
            return np.inf
        met.append(point := points[0])
        broken = joint.excess(joint.slacks(np.concatenate(point[:2])[None])[0]) @ (1 / scales[1:])
        if point.violation and not broken:  # One of a crowd has no move, which its total hides.
            return np.inf
        outside = np.abs((wanted - point.x) / unit[:n]).sum()
        return float(_PENALTY * broken * (point.violation > 0) + outside - point.value / scales[0])

    inwards = np.where(start.x + size * unit[:n] > joint.high[:n], -size, size)
    simplex = np.vstack([np.zeros(n), np.diag(inwards)])
    options = {
        "initial_simplex": simplex,
        "maxfev": int(calls),
        "xatol": tolerances[0],
        "fatol": tolerances[1],
    }
    minimize(loss, simplex[0], method="Nelder-Mead", options=options | {"adaptive": n > 2})  # type: ignore[call-overload]
    for point in sorted(met, key=lambda point: point.rank, reverse=True)[:1]:
        judge.checked(point, unit[n:])
