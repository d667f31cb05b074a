"""Maximising a utility over the follower's box, for many announcements at once."""

from typing import TYPE_CHECKING

import numpy as np

from stackelberg.boxes import units, window
from stackelberg.continuous.box_quadratic import definite, newton_step
from stackelberg.errors import InputError
from stackelberg.validate import Array, show

if TYPE_CHECKING:
    from stackelberg.continuous.utility import Utility

_CANDIDATES = 32
_ITERATIONS = 500
_TOLERANCE = 1e-9
_NEWTON_DIMENSIONS = 30
_NUMBERS_AT_ONCE = 4_000_000


def best_response(utility: "Utility", x: Array) -> Array:
    """Trust-region Newton ascent from the best of a fixed spread of points.

    It finds the maximum of a utility with one peak. Of several peaks it climbs the one with the
    best candidate.
    """
    size = utility.follower_space.shape[0]
    climb = _climb if size <= _NEWTON_DIMENSIONS else _climb_on_gradients
    chunk = max(1, _NUMBERS_AT_ONCE // ((4 * size**2 + _CANDIDATES) * (size + x.shape[1])))
    parts = (x[first : first + chunk] for first in range(0, len(x), chunk))
    return np.concatenate([climb(utility, part, _best_candidate(utility, part)) for part in parts])


def _best_candidate(utility: "Utility", x: Array) -> Array:
    corner, width = window(utility.follower_space)
    # Multiples of irrational numbers fill a box evenly in any dimension.
    strides = 2.0 ** (np.arange(1, len(width) + 1) / (len(width) + 1))
    candidates = corner + width * ((0.5 + np.arange(_CANDIDATES)[:, None] * strides) % 1)
    values = utility(x.repeat(_CANDIDATES, axis=0), np.tile(candidates, (len(x), 1)))
    best: Array = candidates[values.reshape(len(x), -1).argmax(axis=1)]
    return best


def _climb_on_gradients(utility: "Utility", x: Array, y: Array) -> Array:
    """L-BFGS-B, where a Hessian by differences would cost more than all of its iterations."""
    from scipy.optimize import Bounds, minimize

    def loss(step: Array, x: Array, y: Array, steepness: float) -> tuple[float, Array]:
        trial = np.clip(y + step * unit, space.low, space.high)
        return -utility(x, trial) / steepness, -utility.gradient_y(x, trial) * unit / steepness

    space, unit = utility.follower_space, units(utility.follower_space)
    for i, steepness in enumerate(np.abs(utility.gradient_y(x, y) * unit).max(axis=1) + 1e-150):
        found = minimize(
            loss,
            np.zeros(len(unit)),
            (x[i], y[i], steepness),
            jac=True,
            bounds=Bounds((space.low - y[i]) / unit, (space.high - y[i]) / unit),
            tol=1e-15,
        )
        y[i] = np.clip(y[i] + found.x * unit, space.low, space.high)
        if found.status == 1 or np.abs(found.x).max() > 1e9:
            raise _still_rising(x[i], y[i])
    return y


def _still_rising(x: Array, y: Array) -> InputError:
    return InputError(
        f"the follower has no best response that can be found at x = {show(x)}: "
        f"its utility still rises at y = {show(y)}"
    )


def _climb(utility: "Utility", x: Array, y: Array) -> Array:
    low, high = utility.follower_space.low, utility.follower_space.high
    unit = units(utility.follower_space)
    found, rows = y.copy(), np.arange(len(x))
    value, radius = utility(x, y), np.full(len(x), 0.25)
    hessian, stale = np.empty((*y.shape, len(unit))), np.ones(len(x), dtype=bool)
    for _ in range(_ITERATIONS):
        if stale.any():
            hessian[stale] = utility.hessian_yy(x[stale], y[stale]) * unit * unit[:, None]
        slope = utility.gradient_y(x, y) * unit
        curvature = definite(hessian, 1e-9 * np.abs(slope).max(axis=1) / radius)
        reach = radius[:, None]
        below, above = np.maximum((low - y) / unit, -reach), np.minimum((high - y) / unit, reach)
        step = newton_step(slope, curvature, below, above)
        trial = np.clip(y + step * unit, low, high)
        gain = utility(x, trial) - value
        promised = np.vecdot(step, slope - np.matvec(curvature, step) / 2)
        rounding = 1e-15 * np.abs(value)
        better = gain >= -rounding
        y, value = np.where(better[:, None], trial, y), value + better * gain
        found[rows] = y
        length = np.abs(step).max(axis=1)
        radius = np.where(gain > promised / 4, np.maximum(radius, 3 * length), length / 4)
        # A Hessian costs many evaluations, so it is kept for as long as it predicts well.
        stale = better & (np.abs(gain - promised) > promised / 20)
        going = (length > _TOLERANCE * (1 + np.abs(y / unit).max(axis=1))) & (promised > rounding)
        if not going.any():
            return found
        rows, x, y, value, radius, hessian, stale = (
            part[going] for part in (rows, x, y, value, radius, hessian, stale)
        )
        if radius.max() > 1e30:
            break
    worst = radius.argmax()
    raise _still_rising(x[worst], y[worst])
