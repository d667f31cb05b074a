"""A step size for gradient ascent that needs no tuning."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.boxes import Clip, units
from stackelberg.core.validate import Array

_PROBE, _GROWTH, _FIRST_MOVE = 1e-4, 1.5, 0.25


class OwnStep:
    """Each seed's step: the inverse of the largest curvature, with lengths in widths of the box.

    One step of power iteration a round tracks that curvature, so a quadratic utility gets a
    constant step. The step grows by a bounded factor, and is cut after an overshoot, as at a kink.
    """

    def __init__(self, space: Box, start: Array) -> None:
        self.clip, self.width = Clip(space), units(space)
        self.mixed = _unit(np.cos(np.arange(len(self.width)))[None])
        self.previous, self.stiffest = start, np.tile(self.mixed, (len(start), 1))
        self.size = np.full((len(start), 1), np.inf)

    def __call__(self, point: Array, gradient: Array, field: Callable[[Array], Array]) -> Array:
        """Steps as ``[seed, coordinate]``. ``field`` gives the gradient with all else held."""
        slope, back = gradient * self.width, (self.previous - point) / self.width
        reach = _PROBE * (1 + _length(point / self.width))
        long_move = _length(back) > reach
        overshot = long_move & (np.vecdot(back, slope)[:, None] > 0)
        probe = self.clip(point + self.stiffest * reach * self.width)
        bend = field(probe) * self.width - slope
        span = _length((probe - point) / self.width)
        limit = np.where(_length(bend) > 1e-100, span / _length(bend), np.inf)
        # Without a limit, a step that grew while nothing moved would overflow.
        size = np.where(long_move | np.isfinite(limit), _GROWTH * self.size, self.size)
        size = np.minimum(np.where(np.isinf(size), _FIRST_MOVE / _length(slope), size), limit)
        if np.count_nonzero(overshot):
            secant = _length(back) / _length(field(self.previous) * self.width - slope)
            size = np.where(overshot & (secant < size / 1.5), secant / 2, size)
        # A little of every direction keeps the iteration from losing one that stiffens later.
        turned = np.where(np.isinf(limit), -self.stiffest, _unit(bend))
        self.previous, self.stiffest, self.size = point, _unit(turned + 0.01 * self.mixed), size
        steps: Array = size * self.width**2
        return steps


def _length(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(vectors, vectors)) + 1e-150
    return lengths[:, None]


def _unit(vectors: Array) -> Array:
    return vectors / _length(vectors)
