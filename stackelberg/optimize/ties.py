"""Among the maxima of one function, the best for another."""

from collections.abc import Callable

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.local import climb
from stackelberg.optimize.multistart import Multistart
from stackelberg.optimize.problem import ROUNDING, Climbs, Problem, Rows
from stackelberg.optimize.sampling import spread

_TIE = 2e-14
"""Values tie if they differ by less than this share of their size: a hundred roundings."""
_MATTERS = 1e-5
"""Tied points are told apart if the second function differs by this share of its own changes."""
_AROUND = 17
"""The points near a maximum that tell how much both functions change there."""
_WEIGHTS = (1e-3, 1e-6, 1e-9)
"""A large weight carries a climb along a ridge of ties, and a small one keeps it from leaving."""


def break_ties(
    search: Multistart, problem: Problem, favour: Callable[[Rows, Array], Array], ends: Climbs
) -> Climbs:
    """A maximum for each row, from the ``ends`` of the search on rows 0, 1, ….

    Where ends tie that ``favour`` tells apart, there may be a whole set of maxima. It is searched
    by adding an ever smaller multiple of ``favour``, until the sum's maximum ties too.
    """
    liking, best = problem._replace(values=favour), ends.best()
    far = np.abs(best.point - problem.origin).max(axis=1)
    # At the origin, the scale is that of the points that are level with it.
    level = np.abs(ends.point - problem.origin).max(axis=1) * (ends.value >= best.value[ends.row])
    far = np.where(far > 0, far, ends.top(level)[np.unique(ends.row, return_index=True)[1]])
    far = np.where(far > 0, far, best.reach.max(axis=1))[:, None]
    around = best.point[:, None] + far[:, None] * (spread(_AROUND, len(problem.low)) - 0.5)
    around = around.clip(problem.low, problem.high)
    values, other = problem.values(best.row, around), _change(favour(best.row, around))
    own = np.maximum(_change(values) + np.abs(best.value), _cancelled(problem, best, around))
    floor = best.value - _TIE * own
    i, j = np.nonzero(values >= floor[:, None])
    tied = ends[ends.value >= floor[ends.row]]
    tied += Climbs.start(i, around[i, j], values[i, j], best.reach[i])
    liked = liking.at(tied.row, tied.point)
    torn = tied.top(liked) - liked > _MATTERS * other[tied.row]
    rows = np.unique(tied.row[torn])
    best[rows] = tied.best(liked)[rows]
    rate = np.where(own > 0, own, 1.0) / np.where(other > 0, other, 1.0)
    points, reach = best.point[rows], np.minimum(far, problem.high - problem.low) / 3
    for weight in _WEIGHTS:
        if not len(rows):
            break

        def blend(rows: Rows, points: Array, weight: float = weight) -> Array:
            return problem.values(rows, points) + weight * rate[rows, None] * favour(rows, points)

        both = problem._replace(values=blend, gradients=None, concave=False)
        starts = both.start(rows, points, reach[rows])
        if weight == _WEIGHTS[0]:
            points = search(both, rows, starts).best().point
        else:
            points = (
                climb(both, starts + both.start(rows, best.point[rows], reach[rows])).best().point
            )
        found = problem.start(rows, points, reach[rows])
        holds = found.value >= floor[rows]
        better = holds & (liking.at(rows, points) > liking.at(rows, best.point[rows]))
        best[rows[better]] = found[better]
        rows, points = rows[~holds], points[~holds]
    return best


def _cancelled(problem: Problem, best: Climbs, around: Array) -> Array:
    """The size of the terms that cancel in the values, as where revenue just repays cost.

    Over steps too short for any curvature, second differences show only the terms' rounding. They
    are taken away from the bounds, where a root's curvature is infinite.
    """
    inwards = best.point[:, None] - around
    around = around + inwards / np.e
    step = around + 1e-10 * inwards - around
    one, two, three = (problem.values(best.row, around + k * step) for k in (1, 2, 3))
    return _typical(one - 2 * two + three) / ROUNDING


def _change(values: Array) -> Array:
    return _typical(values - values[:, :1])


def _typical(changes: Array) -> Array:
    """A typical size in each row, among those that are neither zero nor infinite."""
    changes = np.sort(np.nan_to_num(np.abs(changes), posinf=0), axis=1)
    place = -1 - 3 * np.count_nonzero(changes, axis=1) // 4
    return np.asarray(changes[np.arange(len(changes)), place])
