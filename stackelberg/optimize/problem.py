"""Functions to maximise over one box, many at a time, and climbs on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.validate import Array, Mask

Rows: TypeAlias = NDArray[np.intp]

ROUNDING = 4e-16
"""The relative error of a function's value, after a few operations."""
_FEW_MARKS = 8
_SIDES = (1, 1 - 1e-9, 1 + 1e-9)
"""Factors that step to either side of a jump, and far enough that a slope shows above rounding."""


def clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """``np.clip``, at a quarter of its cost for the small arrays of a single climb."""
    return np.minimum(np.maximum(values, low), high)


class Problem(NamedTuple):
    """A function for each row, such as a follower's utility for each announcement."""

    values: Callable[[Rows, Array], Array]
    """Takes rows and ``[row, point, coordinate]``. It is minus infinity where it is undefined."""
    low: Array
    high: Array
    width: Array
    """A positive length for each coordinate: the box's width, where that is one."""
    gradients: Callable[[Rows, Array], Array] | None = None
    concave: bool = False
    marks: Array | None = None
    """Numbers for each row at which its function may well jump, as ``[row, number]``."""
    ascent: "Callable[[Climbs, Mask], Climbs] | None" = None
    """Stands in for Newton's method. It takes the starts, and the coordinates that are held."""

    @property
    def origin(self) -> Array:
        """The point of the box nearest zero. In a box that is too wide, things happen near it."""
        return np.minimum(np.maximum(self.low, 0.0), self.high)

    def at(self, rows: Rows, points: Array) -> Array:
        """The value at one point for each of the rows."""
        return self.values(rows, points[:, None])[:, 0]

    def landmarks(self, rows: Rows) -> Array:
        """The marks as one point, and each of the first few in every coordinate.

        Points just to either side come with them, all as ``[row, point, coordinate]``.
        """
        n = len(self.low)
        marks = np.zeros((len(rows), 1)) if self.marks is None else self.marks[rows]
        points = marks[:, :_FEW_MARKS, None].repeat(n, axis=2)
        points = np.hstack([marks[:, None, np.arange(n) % marks.shape[1]], points])
        return clip(np.hstack([points * side for side in _SIDES]), self.low, self.high)

    def start(self, rows: Rows, points: Array, reach: Array) -> "Climbs":
        return Climbs.start(rows, points, self.at(rows, points), reach)


class Batch:
    """A dataclass of arrays that share a leading axis, and are indexed together."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(*[part[chosen] for part in vars(self).values()])

    def __setitem__(self, chosen: Any, other: Self) -> None:
        for name, part in vars(other).items():
            getattr(self, name)[chosen] = part


@dataclass
class Climbs(Batch):
    """Local searches that run together. Each field has an entry for each of them."""

    row: Rows
    point: Array
    value: Array
    reach: Array
    """How far, along each coordinate, its neighbourhood extends."""
    noise: Array
    """How much of its value may be rounding."""
    strict: Mask
    """Whether it is known to stand on a strict local maximum."""

    @classmethod
    def start(cls, row: Rows, point: Array, value: Array, reach: Array) -> Self:
        reach = reach + np.zeros(point.shape)
        return cls(row, point, value, reach, ROUNDING * np.abs(value), np.zeros(len(row), bool))

    def __add__(self, other: Self) -> Self:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, parts))

    def copy(self) -> Self:
        return self[np.arange(len(self))]

    def ranks(self, score: Array) -> Rows:
        """Each climb's place among those of its row, from 0 for the highest score."""
        order = np.lexsort((-score, self.row))
        ranks = np.empty(len(self), dtype=np.intp)
        ranks[order] = np.arange(len(self)) - self.row[order].searchsorted(self.row[order])
        return ranks

    def best(self, score: Array | None = None) -> Self:
        """The highest climb of each row, by value unless a score is given, in the rows' order."""
        # Newton's method places a peak more exactly than a value that is luckier in its rounding.
        score = self.value + self.strict * self.noise if score is None else score
        first = self[self.ranks(score) == 0]
        return first[np.argsort(first.row)]

    def top(self, score: Array) -> Array:
        """For each climb, the highest score in its row."""
        highest = np.full(self.row.max(initial=0) + 1, -np.inf)
        np.maximum.at(highest, self.row, score)
        return highest[self.row]
