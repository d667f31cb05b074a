"""Scans along lines, for the peaks that a sample of the whole box passes over."""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.direct import grid_search
from stackelberg.optimize.problem import Climbs, Problem, Rows

_PEAKS = 4
"""How many of a scan's highest peaks are followed up, and how many of its nearest. On a staircase
the highest make long strides, and the nearest show that no step is better."""
_SAME = 1e-7
"""A peak that is no higher than the point itself, and within this share of it, is that point."""
_RAY = 2 ** (np.arange(-48, 49) / 16)
"""Factors from an eighth to eight, in steps of 4%."""


def along_ray(problem: Problem, best: Climbs) -> Climbs:
    """The highest other peak among each point's multiples, as where all must meet a target."""
    way = best.point - problem.origin
    points = (problem.origin + way[:, None] * _RAY[:, None]).clip(problem.low, problem.high)
    values = problem.values(best.row, points)
    top = (values[:, 1:-1] > values[:, :-2]) & (values[:, 1:-1] > values[:, 2:])
    i, j = np.nonzero(top & (_RAY[1:-1] != 1))
    reach = np.abs(way[i]).max(axis=1, keepdims=True) * _RAY[j + 1, None] / 30
    peaks = Climbs.start(best.row[i], points[i, j + 1], values[i, j + 1], reach)
    return peaks.best()


def scan(problem: Problem, best: Climbs, axis: int, places: Array) -> tuple[Climbs, Climbs]:
    """The other peaks on a line through each point, and points that are hard to tell from them.

    ``places`` are the values of the coordinate ``axis`` to try, as ``[point, place]``.
    """

    def moved(which: Rows, places: Array) -> Array:
        points = best.point[which, None].repeat(places.shape[1], axis=1)
        points[:, :, axis] = places[:, :, 0]
        return points

    def values(which: Rows, places: Array) -> Array:
        return problem.values(best.row[which], moved(which, places))

    def in_box(on: Climbs) -> Climbs:
        points = moved(on.row, on.point[:, None])[:, 0]
        return Climbs.start(best.row[on.row], points, on.value, best.reach[on.row])

    line = Problem(values, problem.low[[axis]], problem.high[[axis]], problem.width[[axis]])
    here = best.point[:, [axis]]
    which, at = distinct(np.hstack([places, here]).clip(line.low, line.high))
    heights, joined = line.at(which, at[:, None]), np.diff(which) == 0
    before, after = (np.where(joined, part, -np.inf) for part in (heights[:-1], heights[1:]))
    before, after = np.r_[-np.inf, before], np.r_[after, -np.inf]
    # Both ends of a level stretch count, as a thin peak may stand right beside either.
    top = (heights >= np.maximum(before, after)) & (heights > np.minimum(before, after))
    top &= (np.abs(at - here[which, 0]) > _SAME * np.abs(at)) | (heights > best.value[which])
    gaps = np.r_[0, np.diff(at) * joined, 0]
    reach = np.maximum(gaps[:-1], gaps[1:])
    peaks = Climbs.start(which[top], at[top, None], heights[top], reach[top, None])
    nearness = -np.abs(peaks.point - here[peaks.row])[:, 0]
    peaks = peaks[np.minimum(peaks.ranks(peaks.value), peaks.ranks(nearness)) < _PEAKS]
    if not len(peaks):
        return best[:0], best[:0]
    peaks, alike = grid_search(line, peaks, best.value[peaks.row])
    return in_box(peaks), in_box(alike)


def distinct(places: Array) -> tuple[Rows, Array]:
    """The different places of all rows in one array, each row's in order, and their rows."""
    places = np.sort(places, axis=1)
    new = np.ones(places.shape, dtype=bool)
    new[:, 1:] = places[:, 1:] > places[:, :-1]
    return np.nonzero(new)[0], places[new]
