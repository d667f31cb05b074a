"""A function to maximise on a box, where each slack must be at least zero, or exactly zero."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self, TypeAlias

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.differences import FIRST, jacobian
from stackelberg.optimize.problem import clip

Map: TypeAlias = Callable[[Array], Array]
"""Of ``[point, coordinate]``."""

_FLOOR = 0.1
"""A coordinate near zero counts as this share of its unit. Less drowns differences in rounding."""
_SHRINK = 1e-2
_FAINT = 1e-2
"""A coordinate with less than this share of another's effect is measured in the wrong unit."""
_REACH = 0.3
"""How far, in units, a function is tried to learn its scale."""


def _level(points: Array) -> Array:
    return np.zeros(len(points))


@dataclass(frozen=True)
class Program:
    """Methods take a ``unit``: for each coordinate, a positive length over which things change."""

    slacks: Map
    equal: Mask
    low: Array
    high: Array
    objective: Map = _level
    """It is minus infinity where it is undefined."""
    gradient: Map | None = None
    normals: Callable[[Array, Array], Array] | None = None
    """From points and a unit, the slacks' derivatives. By default they are differences."""

    def columns(self, points: Array) -> Array:
        """The objective and then the slacks, as ``[point, column]``."""
        return np.concatenate([self.objective(points)[:, None], self.slacks(points)], axis=1)

    def lengths(self, points: Array, unit: Array) -> Array:
        return np.minimum(np.maximum(np.abs(points), _FLOOR * unit), self.high - self.low)

    def objective_derivatives(self, points: Array, unit: Array) -> Array:
        if self.gradient is not None:
            return finite(self.gradient(points))
        return self._differences(self.objective, points, unit)[:, 0]

    def slack_derivatives(self, points: Array, unit: Array) -> Array:
        if not len(self.equal):
            return np.zeros((len(points), 0, len(unit)))
        if self.normals is not None:
            return self.normals(points, unit)
        return self._differences(self.slacks, points, unit)

    def derivatives(self, points: Array, unit: Array) -> Array:
        """Of the columns, as ``[point, column, coordinate]``."""
        if self.gradient is None and self.normals is None:
            return self._differences(self.columns, points, unit)
        slope = self.objective_derivatives(points, unit)[:, None]
        return np.concatenate([slope, self.slack_derivatives(points, unit)], axis=1)

    def _differences(self, function: Map, points: Array, unit: Array) -> Array:
        steps = FIRST * self.lengths(points, unit)
        return finite(jacobian(function, points, steps, self.low, self.high)[1])

    def around(self, point: Array, reach: Array) -> Array:
        """A few points at up to ``reach``, in directions that no axis or diagonal is near."""
        moves = _directions(len(point)) * reach
        outside = (point + moves < self.low) | (point + moves > self.high)
        return clip(point + np.where(outside, -moves, moves), self.low, self.high)

    def scales(self, point: Array, unit: Array) -> Array:
        """How much each column changes over a unit. It is never zero."""
        values = self.columns(np.vstack([point, self.around(point, _REACH * unit)]))
        changes = np.sort(finite(np.abs(values[1:] - values[0])), axis=0)
        # Changes as small as these are mere rounding.
        least = 1e-9 * finite(np.abs(values[0]))
        typical = np.maximum(np.where(changes[-2] > 0, changes[-2], changes[-1]) / _REACH, least)
        return np.where(typical > 1e-200, typical, 1.0)

    def excess(self, slacks: Array) -> Array:
        """By how much each constraint is broken."""
        return excess(slacks, self.equal)

    def unit_at(self, point: Array, unit: Array) -> Array:
        """The size of the point. Near zero, it is a share of the unit used so far."""
        size = np.maximum(np.abs(point).max(), _SHRINK * np.minimum(unit, 1))
        return np.where(self.low < self.high, np.minimum(size, self.high - self.low), 1.0)

    def balanced(self, point: Array, unit: Array) -> Array:
        """The unit, lengthened along coordinates that would otherwise seem to have no effect."""
        room = np.where(self.low < self.high, self.high - self.low, 1.0)
        for _ in range(4):
            if len(point) == 1 or (unit >= room).all():
                break
            step = np.where(point + _REACH * unit > self.high, -_REACH, _REACH) * unit
            values = self.columns(
                clip(point + np.vstack([0 * step, np.diag(step)]), self.low, self.high)
            )
            changes = finite(np.abs(values[1:] - values[0]))
            changes *= changes > 1e-14 * np.abs(values[0])
            effect = (changes / (changes.max(axis=0) + 1e-300)).max(axis=1)
            if not (faint := (effect > 0) & (effect < _FAINT) & (unit < room)).any():
                break
            unit = np.minimum(unit / np.sqrt(np.where(faint, effect, 1)), room)
        return unit

    def relaxed(self, point: Array) -> Self:
        """The program whose constraints give way just enough to admit the point."""
        slacks = self.slacks(point[None])[0]
        shift = np.where(self.equal, slacks, np.minimum(slacks, 0))
        return replace(self, slacks=lambda points: self.slacks(points) - shift)


def excess(slacks: Array, equal: Mask) -> Array:
    return np.maximum(-slacks, slacks * equal)


def finite(values: Array) -> Array:
    """With zero for what is infinite or NaN."""
    return np.where(np.isfinite(values), values, 0.0)


@cache
def _directions(n: int) -> Array:
    rng = np.random.default_rng(0)
    drawn = rng.uniform(0.3, 1, (3, n)) * rng.choice([-1, 1], (3, n))
    return np.vstack([drawn, -drawn])
