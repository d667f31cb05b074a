"""Central differences that never step outside a box."""

from collections.abc import Callable
from functools import cache

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.boxes import Clip
from stackelberg.core.validate import Array
from stackelberg.optimize.problem import Rows

FIRST, SECOND = 1e-5, 3e-4
"""Relative steps that balance rounding against truncation, for first and second derivatives."""

_NUMBERS_AT_ONCE = 2_000_000


class Differences:
    """Derivatives with respect to a point of one box."""

    def __init__(self, space: Box) -> None:
        width = (space.high - space.low).astype(np.float64)
        self.clip = Clip(space)
        self.smallest = np.where(np.isfinite(width), 0.01 * width, 1.0)
        self.largest = width
        self.pinned = (width == 0).astype(np.float64)

    def __call__(
        self, function: Callable[[Array, Array], Array], point: Array, other: Array, step: float
    ) -> Array:
        """The derivative of ``function(point, other)`` in the point: ``[seed, output, input]``.

        The function is called on many displaced points at once. On a bound the difference is
        one-sided.
        """
        seeds, size = point.shape
        reach = step * np.minimum(np.maximum(np.abs(point), self.smallest), self.largest)
        above, below = self.clip(point + reach), self.clip(point - reach)
        chunk = max(1, _NUMBERS_AT_ONCE // (2 * seeds * (size + other.shape[1])))
        rises = []
        for first in range(0, size, chunk):
            part, count = slice(first, first + chunk), min(chunk, size - first)
            points = point.repeat(2 * count, axis=0)
            diagonals = points.reshape(seeds, 2, count * size)[:, :, first :: size + 1]
            diagonals[:, 0], diagonals[:, 1] = above[:, part], below[:, part]
            values = function(points, other.repeat(2 * count, axis=0)).reshape(seeds, 2, count, -1)
            rises.append(values[:, 0] - values[:, 1])
        rise = rises[0] if chunk >= size else np.concatenate(rises, axis=1)
        slopes: Array = rise / (above - below + self.pinned)[:, :, None]
        return slopes.swapaxes(1, 2)


def jacobian(
    function: Callable[[Array], Array], points: Array, step: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Values ``[point, output]`` and derivatives ``[point, output, input]``, from one call.

    ``step`` is a length for each coordinate. Beside a bound both nodes lie on its inner side, so
    the error is of second order there too, as multipliers need.
    """
    count, n = points.shape
    step = points + np.minimum(step, (high - low) / 4) - points
    first = np.where(points + step > high, -step, step)
    other = points - first
    lopsided = (other < low) | (other > high)
    nodes = points.repeat(2 * n + 1, axis=0).reshape(count, -1)
    nodes[:, n : n * (n + 1) : n + 1] += first
    nodes[:, n * (n + 1) :: n + 1] = np.where(lopsided, points + 2 * first, other)
    values = function(nodes.reshape(-1, n)).reshape(count, 2 * n + 1, -1).swapaxes(1, 2)
    centre, span = values[..., :1], np.where(first, first + first, 1.0)[:, None]
    near = (values[..., 1 : n + 1] - centre) * np.where(lopsided, 4.0, 1.0)[:, None]
    return values[..., 0], (near - (values[..., n + 1 :] - centre)) / span


def quadratic(values: Callable[[Array], Array], n: int) -> tuple[Array, Array]:
    """Each seed's gradient and Hessian, in units of the step.

    ``values`` maps moves, ``[move, coordinate]`` in those units, to ``[seed, move]``.
    """
    moves, first, second = _stencil(n)
    rises = values(moves)
    rises = rises - rises[:, :1]
    up, down = rises[:, 1 : n + 1], rises[:, n + 1 : 2 * n + 1]
    bend = up + down
    hessian = bend[:, :, None] * moves[1 : n + 1]
    if n > 1:
        both = rises[:, 2 * n + 1 :].reshape(len(rises), 2, -1).sum(axis=1)
        crossed = (both - bend[:, first] - bend[:, second]) / 2
        hessian[:, first, second] = hessian[:, second, first] = crossed
    return (up - down) / 2, hessian


@cache
def _stencil(n: int) -> tuple[Array, Rows, Rows]:
    """The centre, each axis both ways, and each pair of axes both ways; and those pairs."""
    axes, (first, second) = np.eye(n), np.triu_indices(n, 1)
    pairs = axes[first] + axes[second]
    return np.vstack([np.zeros(n), axes, -axes, pairs, -pairs]), first, second
