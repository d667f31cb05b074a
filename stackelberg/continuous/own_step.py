"""A step size for gradient ascent that needs no tuning."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.boxes import Clip, window
from stackelberg.validate import Array

_SHORTEST_SECANT = 1e-5
_GROWTH = 1.5


class OwnStep:
    """Each seed's step, from the curvature along its last move.

    The step is 1/√2 of the inverse curvature and grows by a bounded factor, after Malitsky and
    Mishchenko's adaptive gradient descent. Coordinates are measured in widths of the box.
    """

    def __init__(self, space: Box) -> None:
        self.clip, width = Clip(space), window(space)[1]
        self.width = np.where(width > 0, width, 1.0)
        self.previous: Array | None = None

    def __call__(self, point: Array, gradient: Array, field: Callable[[Array], Array]) -> Array:
        """Steps as ``[seed, coordinate]``. ``field`` gives the gradient with all else held."""
        slope = gradient * self.width
        if self.previous is None:
            self.previous, self.size = point, np.full((len(point), 1), np.inf)
        back = (self.previous - point) / self.width
        moved = _length(back)
        direction = np.where(moved > 0, back, slope)
        reach = np.maximum(moved, _SHORTEST_SECANT * (1 + _length(point / self.width)))
        probe = self.clip(point + direction / (_length(direction) + 1e-150) * reach * self.width)
        span = _length((probe - point) / self.width)
        bend = _length((field(probe) - gradient) * self.width)
        rising = np.vecdot(back, slope)[:, None] < 0
        size = np.where(rising, _GROWTH * self.size, self.size)
        size = np.where(np.isinf(size), 0.25 / (_length(slope) + 1e-150), size)
        self.size = np.where(bend * size * 2**0.5 > span, span / (bend + 1e-150) / 2**0.5, size)
        self.previous = point
        steps: Array = self.size * self.width**2
        return steps


def _length(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(vectors, vectors))
    return lengths[:, None]
