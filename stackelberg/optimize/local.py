"""From a start to a local maximum: by Newton's method where it is smooth, and else without."""

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.direct import evolve, grid_search
from stackelberg.optimize.newton import smooth_ascent
from stackelberg.optimize.problem import Climbs, Problem, Rows, clip

_RESTARTS = 6
_MOST_DIMENSIONS = 100
"""Beyond this, evolution would not learn a covariance in any reasonable time."""
_NEAR = 1e-7
"""A coordinate within this share of its reach from a bound, or from zero, is tried right on it."""


def climb(problem: Problem, starts: Climbs, ends: Climbs | None = None) -> Climbs:
    """The ends of climbs from the starts, with the ``ends`` that are already known.

    A climb that trails the best of its row is given up early.
    """
    held = _spikes(problem, starts)
    found = problem.ascent(starts, held) if problem.ascent else smooth_ascent(problem, starts, held)
    rough = np.flatnonzero(~found.strict & (len(problem.low) <= _MOST_DIMENSIONS))
    ends = found if ends is None else found + ends
    for restart in range(_RESTARTS if len(problem.low) > 1 else 1):
        if not len(rough):
            break
        before, rival = ends[rough], ends.top(ends.value)[rough]
        if len(problem.low) == 1:
            after, alike = grid_search(problem, before, rival)
        else:
            far = np.abs(before.point - problem.origin).max(axis=1, keepdims=True)
            before.reach = np.minimum(before.reach, np.where(restart * far > 0, far, np.inf))
            before.reach *= ~_spikes(problem, before) * 0.1**restart
            after, alike = evolve(problem, before, rival)
            after.reach = ends.reach[rough]
            after = _out_of_corner(problem, _snapped(problem, after), rival)
        ends[rough] = after
        ends += alike
        # Evolution can stall on a ridge, so the best climb starts again until that gains nothing.
        gained = (after.value > before.value + 1e-12 * np.abs(after.value)) | (restart == 0)
        rough = rough[gained & (ends.ranks(ends.value)[rough] == 0)]
    return ends


def _snapped(problem: Problem, climbs: Climbs) -> Climbs:
    point = climbs.point
    for special in (problem.low, problem.high, problem.origin):
        point = np.where(np.abs(point - special) <= _NEAR * climbs.reach, special, point)
    value = problem.at(climbs.row, point)
    kept = value >= climbs.value
    climbs.point[kept], climbs.value[kept] = point[kept], value[kept]
    return climbs


def _out_of_corner(problem: Problem, climbs: Climbs, rival: Array) -> Climbs:
    """Search the ways out of a corner, such as the one ray along which a ``min`` rises.

    They are compared at equal distance, or the search would sooner shrink than find that ray.
    """
    inwards = 1.0 * (climbs.point == problem.low) - (climbs.point == problem.high)
    cornered = np.flatnonzero((np.count_nonzero(inwards, axis=1) > 1) & (climbs.value >= rival))
    if not len(cornered):
        return climbs
    corners, each = climbs[cornered], np.arange(len(cornered))
    ways = inwards[cornered] * corners.reach

    def moved(which: Rows, shares: Array, distance: float | Array) -> Array:
        moves = ways[which, None] * shares / (shares.sum(axis=2, keepdims=True) + 1e-300)
        return clip(corners.point[which, None] + distance * moves, problem.low, problem.high)

    def values(which: Rows, shares: Array) -> Array:
        return problem.values(corners.row[which], moved(which, shares, 10 * _NEAR))

    ones, even = np.ones(len(problem.low)), np.abs(inwards[cornered]) / 2
    directions = Problem(values, 0 * ones, ones, ones)
    best = evolve(directions, directions.start(each, even, even / 2), corners.value)[0]
    points = moved(each, best.point[:, None], np.geomspace(10 * _NEAR, 100, 40)[:, None])
    along = problem.values(corners.row, points)
    far = points[each, along.argmax(axis=1)]
    out = problem.start(corners.row, far, np.abs(far - corners.point).max(axis=1, keepdims=True))
    rises = out.value > corners.value + 10 * corners.noise
    climbs[cornered[rises]] = out[rises]
    return climbs


def _spikes(problem: Problem, climbs: Climbs) -> Mask:
    """The coordinates that cannot move at all without a jump down, as at a fixed cost."""
    y, n = climbs.point, len(problem.low)
    held = np.zeros(y.shape, dtype=bool)
    if problem.concave or not len(climbs):
        return held
    for axis in range(n):
        nudges = np.multiply.outer([1e-10, -1e-10, 1e-8, -1e-8], np.arange(n) == axis)
        wanted = y[:, None] + nudges * climbs.reach[:, None]
        points = clip(wanted, problem.low, problem.high)
        drops = climbs.value[:, None] - problem.values(climbs.row, points)
        near, far = drops[:, :2], drops[:, 2:]
        jump = (near > 100 * climbs.noise[:, None]) & (near > 0.9 * far)
        blocked = points[:, 2:, axis] != wanted[:, 2:, axis]
        held[:, axis] = (jump | blocked).all(axis=1) & jump.any(axis=1)
    return held
