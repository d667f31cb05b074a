"""Whether functions on a box are concave, as far as a survey of their values can tell."""

from collections.abc import Callable

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.lines import distinct
from stackelberg.optimize.problem import Problem, Rows, clip
from stackelberg.optimize.sampling import NEARLY_ALL, PLANE, at_every_scale, round_numbers

SURVEYED = 108
"""The rows that a survey takes. The first half should be typical ones, and the rest extreme."""
_ALONG = np.array([0, 1e-6, 0.02, 0.19, 0.36, 0.52, 0.67, 0.84, 1])
"""Where a chord is tested. The places right beside its start show a jump, as of a fixed cost."""
_DECADES = np.outer([-1, 1], np.r_[0, np.logspace(-10, 8, 10)]).ravel()
_TWO_DIGITS = np.concatenate([np.arange(100, 1000, 10) / 10**k for k in (3, 2, 1, 0)])
_BLOCKS = np.lib.stride_tricks.sliding_window_view(np.r_[-_TWO_DIGITS[::-1], _TWO_DIGITS], 32)[::30]
"""The numbers of two digits from ±0.1 to ±1000, in runs that overlap, for a row each."""
_LINES, _WINDOW = 8, 10
"""The lines that close in on a maximum, and their points on either side of it at each digit."""
_LEVEL = 1e-3
"""Equal values that are closer than this, or not a decade apart, may be equal only by rounding."""
_ROUNDING = 1e-10
"""A value may lie below a chord by this share of its size."""
_CANCELLED = 10.0
"""That size is at least the function's typical one, up to this. Near zero, a value such as
log(1 + y) keeps the rounding of far larger terms. More would hide jumps in small units."""


def is_concave(problem: Problem, linear: bool = False) -> bool:
    """Whether the rows lie above their chords, at every scale and along lines of round numbers.

    Curvature hides a jump from a long chord. But a jump matters only if it outweighs the curvature
    between it and the maximum, so some lines grow finer towards their highest point. Level
    tops raise no doubt in functions that otherwise seem ``linear``.
    """
    rows, n = np.random.default_rng(0).permutation(SURVEYED), len(problem.low)
    points = _chords(problem, rows)
    values = problem.values(rows, points)
    defined = np.isfinite(values)
    size = np.where(defined, np.abs(values), 0).max(axis=1, keepdims=True)
    inside = ((points == problem.low) == (points == problem.high)).all(axis=2)
    # Where much is undefined or nearly all is flat, what matters may lie between the points.
    if (defined | ~inside).mean() <= NEARLY_ALL or (values == values[:, :1]).mean() > NEARLY_ALL:
        return False
    least = min(_CANCELLED, float(np.median(size)))
    if (_sag(_ALONG, values) > _ROUNDING * (least + size)).any():
        return False
    middles = points[np.argsort(rows), len(_ALONG) // 2]

    def tops(rows: Rows, moving: Mask, places: Array) -> Array | None:
        """The best place on each line, or None if one is not concave or several have level tops.

        On a line, the ``moving`` coordinates all take each of the places, as far as the box allows.
        """
        lowest = np.where(moving, problem.low, np.inf).min(axis=1, keepdims=True)
        highest = np.where(moving, problem.high, -np.inf).max(axis=1, keepdims=True)
        line, at = distinct(clip(places, lowest, highest))
        points = np.where(moving[line], at[:, None], middles[rows[line]])
        points = clip(points, problem.low, problem.high)
        values, free = problem.at(rows[line], points), points == at[:, None]
        straight = ((free[2:] & free[:-2]) | (points[2:] == points[:-2])).all(axis=1)
        sags = _sag(at, values) > _ROUNDING * (least + np.abs(values[2:]) + np.abs(values[:-2]))
        if (sags & straight & (line[2:] == line[:-2])).any():
            return None
        top = np.lexsort((-values, line))[line.searchsorted(np.arange(len(rows)))]
        # A level top has no one place to close in on, and a thin peak may stand at its end. Only
        # diagonals count, as a coordinate that is held far out drowns the others in its rounding.
        far = np.abs(at - at[top][line]) > np.maximum(_LEVEL, 0.9 * np.abs(at))
        level = far & (values == values[top][line]) & (values > -np.inf) & moving[line].all(axis=1)
        return None if len(np.unique(line[level])) > 1 and not linear else at[top]

    if tops(np.arange(len(_BLOCKS)), np.ones((len(_BLOCKS), n), bool), _BLOCKS) is None:
        return False
    each = np.arange(_LINES)[:, None]
    rows, moving = each[:, 0] + 1, (each % 2 == 0) | (each // 2 % n == np.arange(n))
    best = tops(rows, moving, np.tile(_DECADES, (_LINES, 1)))
    for digits in (range(2), range(2, 3), range(3, 4)):
        if best is not None:
            best = tops(rows, moving, round_numbers(best, digits, _WINDOW))
    return best is not None and (n != 2 or _is_concave_on_grid(problem, least))


def are_concave(
    function: Callable[[Array, Array], Array], box: tuple[Array, Array], other: tuple[Array, Array]
) -> bool:
    """Whether every column of ``function(points, others)`` lies above its chords in the points.

    The points are of the ``box``, and the others, which a chord holds fixed, of the ``other``.
    """
    others = at_every_scale(*other, SURVEYED, seed=1)[0]
    outline = Problem(lambda _, points: points, *box, np.ones(len(box[0])), marks=others)
    points = _chords(outline, rows := np.random.default_rng(0).permutation(SURVEYED))
    values = function(np.concatenate(points), others[rows].repeat(len(_ALONG), axis=0))
    values = values.reshape(SURVEYED, len(_ALONG), values.shape[1]).swapaxes(1, 2)
    size = np.abs(values).max(axis=2, keepdims=True)
    least = np.minimum(_CANCELLED, np.median(size, axis=0))
    return not (_sag(_ALONG, values) > _ROUNDING * (least + size)).any()


def _is_concave_on_grid(problem: Problem, least: float) -> bool:
    """Whether the lines of a grid are concave. In a plane, it meets peaks that chords pass by."""
    if not np.isfinite(width := problem.high - problem.low).all():
        return True
    places = (np.arange(PLANE) + 0.5) / PLANE
    points = problem.low + width * np.stack(np.meshgrid(places, places), axis=-1)
    values = problem.values(np.arange(PLANE) % (SURVEYED // 2), points)
    size = np.abs(values).max(axis=1, keepdims=True)
    return not (_sag(places, values) > _ROUNDING * (least + size)).any()


def _chords(problem: Problem, rows: Rows) -> Array:
    """Points along a chord for each row. Some start at the origin, a corner or a landmark."""
    one, other = (at_every_scale(problem.low, problem.high, len(rows), seed)[0] for seed in (2, 3))
    for first, end in enumerate((problem.origin, problem.low, problem.high)):
        one[first::12] = np.where(np.isfinite(end), end, one[first::12])
    marks = problem.landmarks(rows[3::4])
    each = np.arange(len(marks))
    one[3::4] = marks[each, each % marks.shape[1]]
    return clip(one[:, None] + (other - one)[:, None] * _ALONG[:, None], problem.low, problem.high)


def _sag(places: Array, values: Array) -> Array:
    """How far each value lies below the chord between its two neighbours."""
    share = (places[1:-1] - places[:-2]) / (places[2:] - places[:-2])
    sag: Array = values[..., :-2] * (1 - share) + values[..., 2:] * share - values[..., 1:-1]
    return sag
