"""Climbs that need no derivatives, for kinks, cliffs and plateaus.

Each returns its ends, and with them another point that its last comparisons could hardly tell from
the end. Where the maximum is not unique, that point lies well away.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.problem import ROUNDING, Climbs, Problem

_HOPE = 30.0
"""A climb is dropped once it trails its row's best by this many times the spread of its values.
Less saves time, and risks dropping a climb that is creeping along a ridge."""
_MOST_GENERATIONS = 4000
_GRID = np.linspace(-1, 1, 17)[np.argsort(np.abs(np.arange(-8, 9)), kind="stable")]
"""The nearest first, so that a climb stays where it is on level ground."""


def grid_search(problem: Problem, climbs: Climbs, rival: Array) -> tuple[Climbs, Climbs]:
    """In one dimension: a grid that moves to its best point, and shrinks unless that is its end.

    On level ground it goes on to the edge, where a tie ends or a thin peak may stand. ``rival`` is
    a value that each climb's row has reached elsewhere.
    """
    ends, live, reach = climbs.copy(), np.arange(len(climbs)), climbs.reach
    centre, alike = climbs.point, climbs.point.copy()
    for _ in range(100):
        points = np.clip(centre + reach * _GRID, problem.low, problem.high)
        values, each = problem.values(ends.row[live], points[..., None]), np.arange(len(live))
        best, ranked = values.argmax(axis=1), np.sort(values, axis=1)
        top = ranked[:, -1]
        level = values >= (top - ROUNDING * np.abs(top))[:, None]
        rose = top > ends.value[live]
        ends.point[live[rose], 0], ends.value[live[rose]] = points[each, best][rose], top[rose]
        apart = np.abs(points - ends.point[live]) * level
        alike[live, 0] = points[each, np.where(level, apart, -1).argmax(axis=1)]
        flat = np.count_nonzero(apart, axis=1) > 2
        side = 1.0 * level[:, -2] - level[:, -1]
        best = np.where(flat, np.where(level, side[:, None] * _GRID, -2).argmax(axis=1), best)
        centre = points[each, best, None]
        reach = reach * np.where(best >= len(_GRID) - 2, 4, 1 / 8)[:, None]
        tiny = reach <= 1e-16 * np.abs(centre) + 1e-24 * climbs.reach[live]
        # The best few points lie on one side of a jump, and tell how much more that side can give.
        hopeful = top + 8 * (top - np.where(flat, ranked[:, 0], ranked[:, -5])) >= rival[live]
        going = hopeful & ~(tiny[:, 0] | (flat & (side == 0)))
        if not going.any():
            break
        live, centre, reach = live[going], centre[going], reach[going]
    return ends, problem.start(ends.row, alike, ends.reach)


class _Rates(NamedTuple):
    """The usual settings of covariance matrix adaptation, for a population of ``size``."""

    size: int
    gains: Array
    shaping: Array
    path: float
    push: float
    by_path: float


@cache
def _rates(n: int) -> _Rates:
    size = 12 + 4 * min(n, 8)
    weights = np.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    gains, losses = (part / part.sum() for part in (weights.clip(min=0), weights.clip(max=0)))
    parents = 1 / (gains @ gains)
    path, by_path = (parents + 2) / (n + parents + 5), 2 / ((n + 1.3) ** 2 + parents)
    by_rank = min(1 - by_path, 2 * (parents - 1.75 + 1 / parents) / ((n + 2) ** 2 + parents))
    push = np.sqrt(parents * path * (2 - path))
    return _Rates(size, gains, by_rank * (gains - losses), path, push, by_path)


def evolve(problem: Problem, climbs: Climbs, rival: Array) -> tuple[Climbs, Climbs]:
    """MA-ES (Beyer and Sendhoff, 2017), with negative weights for the worse half.

    It adapts a factor of the covariance, which can grow far thinner across a kink than the
    covariance itself could. Points are reflected into the box, as clipped ones would pile up in a
    corner. Every climb draws the same numbers, so none depends on the rows beside it.
    """
    (count, n), rng = climbs.point.shape, np.random.default_rng(0)
    rates, eye = _rates(n), np.eye(n)
    ends, live, alike = climbs.copy(), np.arange(count), climbs.point.copy()
    mean, factor = climbs.point.copy(), climbs.reach[:, :, None] * eye
    path, record, idle = np.zeros((count, n)), np.full(count, -np.inf), np.zeros(count)
    for generation in range(_MOST_GENERATIONS):
        draws = rng.standard_normal((rates.size, n))
        points = _reflected(mean[:, None] + draws @ factor.mT, problem.low, problem.high)
        values, each = problem.values(ends.row[live], points), np.arange(len(live))
        order = np.argsort(-values, axis=1, kind="stable")
        top, fittest = values[each, order[:, 0]], points[each, order[:, 0]]
        gained = top > ends.value[live]
        ends.point[live[gained]], ends.value[live[gained]] = fittest[gained], top[gained]
        alike[live] = points[each, order[:, rates.size // 4]]
        noise = ROUNDING * np.abs(ends.value[live])
        idle, record = np.where(top > record + 10 * noise, 0, idle + 1), np.maximum(top, record)

        ranked = draws[order]
        shift = rates.gains @ ranked
        path = (1 - rates.path) * path + rates.push * shift
        mean = mean + np.matvec(factor, shift)
        change = (ranked.mT * rates.shaping) @ ranked
        change += rates.by_path * (path[:, :, None] * path[:, None] - eye)
        change /= np.maximum(2, np.linalg.norm(change, axis=(1, 2), keepdims=True) / 0.75)
        growth = np.exp(np.minimum(rates.path / 2 * (np.vecdot(path, path) / n - 1), 0.7))
        factor = factor @ (eye + change) * growth[:, None, None]
        if generation % 4 < 3:
            continue

        spread = np.linalg.norm(factor, axis=2)
        factor *= np.minimum(1, (problem.high - problem.low) / (2 * spread + 1e-300))[:, :, None]
        span = top - values[each, order[:, rates.size // 2]]
        over = (spread <= 1e-15 * np.abs(mean) + 1e-16 * climbs.reach[live]).all(axis=1)
        over |= (idle > 30 + 10 * n) | ((span <= noise) & (idle > 4))
        if generation > 4 + 2 * n:
            over |= record + _HOPE * span < np.maximum(ends.top(ends.value), rival)[live]
            # Of the climbs on one peak, only the best goes on.
            ahead = Climbs.start(ends.row[live], fittest, record, spread)
            first = ahead.best()
            first = first[first.row.searchsorted(ahead.row)]
            near = np.abs(first.point - fittest) <= spread + first.reach
            over |= near.all(axis=1) & (record < first.value) & (generation > 10 * n)
        if over.all():
            break
        live, mean, factor, path, record, idle = (
            part[~over] for part in (live, mean, factor, path, record, idle)
        )
    return ends, problem.start(ends.row, alike, ends.reach)


def _reflected(points: Array, low: Array, high: Array) -> Array:
    points = np.maximum(points, 2 * low - points)
    reflected: Array = np.maximum(np.minimum(points, 2 * high - points), low)
    return reflected
