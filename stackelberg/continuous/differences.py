"""Central differences that never step outside a box."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.boxes import Clip
from stackelberg.validate import Array

FIRST, SECOND = 1e-5, 3e-4
"""Relative steps that balance rounding against truncation, for first and second derivatives."""


class Differences:
    """Derivatives with respect to a point of one box."""

    def __init__(self, space: Box) -> None:
        width = (space.high - space.low).astype(np.float64)
        self.clip = Clip(space)
        self.smallest = np.where(np.isfinite(width), 0.01 * width, 1.0)
        self.largest = width
        self.size = len(width)
        self.pinned = (width == 0).astype(np.float64)

    def __call__(
        self, function: Callable[[Array, Array], Array], point: Array, other: Array, step: float
    ) -> Array:
        """The derivative of ``function(point, other)`` in the point: ``[seed, output, input]``.

        The function is called once, on all the displaced points. On a bound the difference is
        one-sided.
        """
        seeds, size = point.shape
        reach = step * np.minimum(np.maximum(np.abs(point), self.smallest), self.largest)
        above, below = self.clip(point + reach), self.clip(point - reach)
        points = point.repeat(2 * size, axis=0)
        blocks = points.reshape(seeds, 2, size * size)
        blocks[:, 0, :: size + 1], blocks[:, 1, :: size + 1] = above, below
        values = function(points, other.repeat(2 * size, axis=0)).reshape(seeds, 2, size, -1)
        slopes: Array = (values[:, 0] - values[:, 1]) / (above - below + self.pinned)[:, :, None]
        return slopes.swapaxes(1, 2)
