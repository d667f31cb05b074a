"""Boxes of strategies: checking them, projecting onto them and drawing starts from them."""

from __future__ import annotations

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array


def flat_box(name: str, space: object) -> Box:
    """A float64 copy of a user's ``Box`` of vectors."""
    if not isinstance(space, Box) or len(space.shape) != 1 or space.shape[0] == 0:
        raise InputError(f"{name} must be a gymnasium Box of shape (n,), not {space!r}")
    return Box(*bounds(space), dtype=np.float64)


class Clip:
    """The projection onto a box, for one point or for a leading axis of points."""

    def __init__(self, space: Box) -> None:
        self.space = space
        # NumPy compares with one number several times faster than with a row of equal ones.
        self.low, self.high = (
            np.array(bound.flat[0] if (bound == bound.flat[0]).all() else bound, dtype=np.float64)
            for bound in (space.low, space.high)
        )

    def __call__(self, x: ArrayLike) -> Array:
        clipped: Array = np.maximum(x, self.low)
        return np.minimum(clipped, self.high, out=clipped)


def bounds(space: Box) -> tuple[Array, Array]:
    """The lower and the upper corner, as float64."""
    return space.low.astype(np.float64), space.high.astype(np.float64)


def between(low: Array, high: Array) -> Box:
    return Box(low, high, dtype=np.float64)


def window(space: Box) -> tuple[Array, Array]:
    """The lower corner and the widths of a finite part of the box, to start in and to scale by.

    It is the box itself where that is bounded. An open coordinate gets a width of 2, beside its
    one bound or around zero.
    """
    low, high = bounds(space)
    corner = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2.0, -1.0))
    return corner, np.where(np.isfinite(high - low), high - low, 2.0)


def units(space: Box) -> Array:
    """The widths of the window, to divide by: a coordinate that cannot move counts as 1."""
    width = window(space)[1]
    return np.where(width > 0, width, 1.0)


def starts(name: str, start: ArrayLike | None, space: Box, rng: Streams) -> Array:
    """A start for each seed: the given point, which must be in the box, or a uniform draw."""
    if start is None:
        corner, width = window(space)
        return corner + width * rng.random(len(width))
    return np.tile(inside(name, start, space), (len(rng), 1))


def inside(name: str, given: ArrayLike, space: Box) -> Array:
    """A user's point as float64. A wrong shape, NaN or a bound broken beyond rounding raises."""
    point = validate.array(name, given, space.shape)
    clipped = Clip(space)(point)
    outside = np.flatnonzero(~np.isclose(point, clipped, rtol=1e-6, atol=1e-12))
    if outside.size:
        i = np.unravel_index(outside[0], point.shape)
        raise InputError(
            f"{name}{list(map(int, i))} is {point[i]:g}, "
            f"outside its bounds [{space.low[i]:g}, {space.high[i]:g}]"
        )
    return clipped
