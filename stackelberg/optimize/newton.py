"""Trust-region Newton ascent, which also says whether it ended on a smooth, strict maximum."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.box_quadratic import ascent_step, restricted
from stackelberg.optimize.differences import quadratic
from stackelberg.optimize.problem import ROUNDING, Climbs, Problem, Rows, clip

_STEP = 2e-5
"""A difference's step, as a share of the length over which the function changes by its own size.
Longer steps blur the gradient, and shorter ones drown the Hessian in rounding."""
_ARRIVED = 0.05
"""A move below this many steps is the last: Newton's error is about its square."""
_MOST_DIMENSIONS = 30
"""Beyond this, one Hessian by differences costs more than all of L-BFGS-B's iterations."""
_FEW_DIMENSIONS = 8
"""Beyond this, L-BFGS-B on a given gradient does the climbing, and Newton's method the proof."""
_CLEAR = 30.0
"""How many times the rounding a slope or a curvature must be, to count as one."""
_SINGULAR = 1e-6
"""Differences cannot tell a smaller eigenvalue from zero, where the diagonal is 1."""
_DIRECTIONS = 3


def smooth_ascent(problem: Problem, climbs: Climbs, held: Mask) -> Climbs:
    """Climb from each start, without moving the coordinates that are ``held``.

    A climb gives up where its models fail, as at a kink. It is then not ``strict``.
    """
    n = len(problem.low)
    if n > (_FEW_DIMENSIONS if problem.gradients else _MOST_DIMENSIONS):
        climbs = _quasi_newton(problem, climbs, held)
    return newton(problem, climbs, held) if len(climbs) and n <= _MOST_DIMENSIONS else climbs


def newton(
    problem: Problem, climbs: Climbs, held: Mask | bool = False, iterations: int = 60
) -> Climbs:
    """Each step maximises a quadratic model within the box and the trust region."""
    low, high = (
        np.where(held, climbs.point, problem.low),
        np.where(held, climbs.point, problem.high),
    )
    rows, y, value, radius = climbs.row, climbs.point, climbs.value, climbs.reach
    ends, live, origin = climbs.copy(), np.arange(len(climbs)), problem.origin
    length = np.minimum(np.maximum(np.abs(y - origin), 0.01 * radius), problem.width)
    radius = np.maximum(radius, problem.concave * problem.width)
    ends.strict[:] = False
    for _ in range(iterations):
        step = clip(_STEP * length, 1e-13 * np.abs(y), (high - low) / 2)
        unit = step + (step == 0)
        slope, hessian = _derivatives(problem, rows, y, step, low, high)
        usable = np.isfinite(hessian.sum(axis=(1, 2)) + slope.sum(axis=1))
        if not usable.all():
            slope[~usable] = hessian[~usable] = 0.0
        bend, far = np.abs(hessian.diagonal(0, 1, 2)), 1 + np.abs(y - origin) / unit
        # Terms as large as these may have cancelled in the value.
        noise = ROUNDING * (np.abs(value) + np.vecdot(far, np.abs(slope) + bend * far))
        down, up, trusted = (low - y) / unit, (high - y) / unit, radius / unit
        move = ascent_step(slope, hessian, np.maximum(down, -trusted), np.minimum(up, trusted))
        promised = np.vecdot(move, slope + np.matvec(hessian, move) / 2)
        trial = np.where(move >= up, high, np.where(move <= down, low, y + move * unit))
        reached = problem.at(rows, clip(trial, low, high))
        gain, move = reached - value, np.abs(move)
        going = (move.max(axis=1) >= _ARRIVED) & (promised > noise)
        if (done := (usable > going).nonzero()[0]).size:
            parts = rows, y, value, noise, step, slope, hessian, low, high
            strict = _is_strict(problem, *_taken(parts, done))
            ends.strict[live[done]] = strict
            ends.noise[live[done[strict]]] = noise[done[strict]]
        better = gain >= -noise
        y, value = np.where(better[:, None], trial, y), np.where(better, reached, value)
        ends.point[live], ends.value[live] = y, value
        if not going.any():
            break
        share = (move / trusted).max(axis=1)
        radius = (
            radius * np.where(gain > promised / 4, np.maximum(1, 3 * share), share / 4)[:, None]
        )
        natural = unit * np.sqrt(
            noise[:, None] / ROUNDING / (bend + 1e-3 * noise[:, None] + 1e-300)
        )
        length = np.maximum(
            np.minimum(natural, np.maximum(far * unit, problem.width)), length / 1e3
        )
        if not (kept := (going & (radius > step).any(axis=1)).nonzero()[0]).size:
            break
        state = live, rows, y, value, radius, length, low, high
        live, rows, y, value, radius, length, low, high = _taken(state, kept)
    ends.noise[~ends.strict] = ROUNDING * np.abs(ends.value[~ends.strict])
    return ends


def _taken(parts: Sequence[Any], chosen: Rows) -> Sequence[Any]:
    return parts if len(chosen) == len(parts[0]) else [part[chosen] for part in parts]


def _quasi_newton(problem: Problem, climbs: Climbs, held: Mask) -> Climbs:
    """L-BFGS-B, one climb at a time."""
    from scipy.optimize import Bounds, minimize

    def slope(row: Rows, y: Array) -> Array:
        if problem.gradients is not None:
            given: Array = problem.gradients(row, y[None, None])[0, 0]
            return given
        step = _STEP * np.minimum(np.maximum(np.abs(y), 0.01 * unit), problem.width)
        ends, axes = np.clip([y + step, y - step], problem.low, problem.high), np.arange(len(y))
        points = np.tile(y, (2, len(y), 1))
        points[:, axes, axes] = ends
        values = problem.values(row.repeat(2), points)
        rises: Array = (values[0] - values[1]) / (ends[0] - ends[1])
        return np.nan_to_num(rises, posinf=0, neginf=0)

    def loss(move: Array, row: Rows, y: Array, steepness: float) -> tuple[float, Array]:
        trial = np.clip(y + move * unit, problem.low, problem.high)
        value = max(problem.at(row, trial[None])[0] / steepness, -1e100)
        return -value, -slope(row, trial) * unit / steepness

    ends, box = climbs.copy(), (problem.low, problem.high)
    for i, (row, y) in enumerate(zip(climbs.row[:, None], climbs.point, strict=True)):
        unit = np.minimum(np.maximum(climbs.reach[i], np.abs(y).max()), problem.width)
        first, low, high = slope(row, y), *(np.where(held[i], y, end) for end in box)
        below, above = (low - y) / unit, (high - y) / unit
        steepness = np.abs(first * unit * ~held[i]).max() + 1e-150
        room = Bounds(below, above)
        found = minimize(loss, 0 * y, (row, y, steepness), jac=True, bounds=room, tol=1e-15)
        y = np.where(found.x <= below, low, np.where(found.x >= above, high, y + found.x * unit))
        ends.point[i] = y = clip(y, low, high)
        ends.value[i] = problem.at(row, y[None])[0]
        ends.noise[i] = ROUNDING * (abs(ends.value[i]) + steepness)
        # No Hessian shows ties here, but a coordinate without any slope is one.
        if found.get("status", 1) != 1 and first.all():
            step = _STEP * np.maximum(np.abs(y), 0.01 * unit) * ~held[i]
            ends.strict[i] = _is_smooth(problem, ends[[i]], step, -found.jac * steepness / unit)
    return ends


def _is_smooth(problem: Problem, end: Climbs, step: Array, slope: Array) -> bool:
    """Whether what the slope leaves unexplained shrinks with the square of a move's length."""
    y, low, high = end.point[0], problem.low, problem.high
    inwards = 1.0 * (y <= low) - (y >= high)
    moves = step * np.where(inwards, inwards * np.abs(_directions(len(y))), _directions(len(y)))
    points = clip(y + np.array([moves, moves / 8]), low, high)
    gains = problem.values(end.row.repeat(2), points) - end.value
    wide, narrow = np.abs(gains - (points - y) @ (slope * np.abs(inwards)))
    return bool((narrow <= wide / 24 + _CLEAR * end.noise).all())


def _derivatives(
    problem: Problem, rows: Rows, y: Array, step: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """The gradient and the Hessian in units of ``step``, from differences within the box."""
    n = y.shape[1]
    if problem.gradients is not None:
        side = np.where(y + step > high, -1.0, 1.0)
        points = y[:, None] + np.eye(n + 1, n, -1) * (side * step)[:, None]
        slopes = problem.gradients(rows, points) * step[:, None]
        hessian = (slopes[:, 1:] - slopes[:, :1]) * side[:, :, None]
        return slopes[:, 0], (hessian + hessian.mT) / 2
    centre = clip(y, low + step, high - step)

    def values(moves: Array) -> Array:
        points = centre[:, None] + moves * step[:, None]
        return problem.values(rows, clip(points, low[:, None], high[:, None]))

    slope, hessian = quadratic(values, n)
    return slope + np.matvec(hessian, (y - centre) / (step + (step == 0))), hessian


def _is_strict(
    problem: Problem,
    rows: Rows,
    y: Array,
    value: Array,
    noise: Array,
    step: Array,
    slope: Array,
    hessian: Array,
    low: Array,
    high: Array,
) -> Mask:
    """Whether the model has one maximum, and still holds well within its own steps.

    A kink passes for a large curvature at the scale of the steps, but not at a finer one.
    """
    clear = _CLEAR * noise[:, None] + 1e-300
    inwards = 1.0 * (y <= low) - (y >= high)
    free, bend = (step > 0) & (slope * inwards > -clear), -hessian.diagonal(0, 1, 2)
    doubt = (free * clear / np.maximum(bend, clear)).max(axis=1) + _SINGULAR
    if y.shape[1] > 1:
        unit = np.sqrt(np.maximum(bend, clear))
        shape = restricted(-hessian / unit[:, :, None] / unit[:, None, :], free)
        doubt += 1 - np.linalg.eigvalsh(shape)[:, 0]
    moves = _directions(y.shape[1]) / 8
    moves = np.where(inwards[:, None], np.abs(moves) * inwards[:, None], moves)
    points = clip(y[:, None] + moves * step[:, None], low[:, None], high[:, None])
    moves = (points - y[:, None]) / (step + (step == 0))[:, None]
    curved = np.vecdot(moves @ hessian, moves) / 2
    miss = problem.values(rows, points) - value[:, None] - np.matvec(moves, slope) - curved
    strict: Mask = (doubt < 1) & (4 * np.abs(miss) <= np.abs(curved) + clear).all(axis=1)
    return strict


@cache
def _directions(n: int) -> Array:
    rng = np.random.default_rng(0)
    drawn = rng.uniform(0.5, 1, (_DIRECTIONS, n)) * rng.choice([-1, 1], (_DIRECTIONS, n))
    return np.vstack([drawn, -drawn])
