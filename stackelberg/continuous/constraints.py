"""Constraints as a user states them, and as the players and the referee evaluate them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.utility import as_columns, off_bounds
from stackelberg.core.agent import Observation
from stackelberg.core.batching import Batched
from stackelberg.core.boxes import bounds, units, window
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Mask, show
from stackelberg.optimize.concavity import are_concave
from stackelberg.optimize.constrained.program import Program, excess
from stackelberg.optimize.differences import FIRST, jacobian
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.sampling import spread

MAX_COORDINATES, MAX_ROWS = 500, 5_000
"""Of a game with constraints, and of the numbers that they return. The solvers are dense."""
_TRIED = 12
"""The points at which a constraint is tried when the game is built."""
_HUGE = 1e100


class Constraint:
    """``low <= function(...) <= high``, for a function that returns a number or a vector.

    Each bound is a number or a vector, and ``low == high`` is an equality. ``name`` is for errors.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        name: str = "",
    ) -> None:
        if not callable(function):
            raise InputError(f"a Constraint takes a function, not {function!r:.80}")
        self.function, self.name = function, str(name)
        self.low, self.high = _bound("low", low, -np.inf), _bound("high", high, np.inf)
        if self.low.ndim and self.high.ndim and self.low.shape != self.high.shape:
            raise InputError(f"a Constraint has {len(self.low)} lows but {len(self.high)} highs")
        if np.isinf(self.low).all() and np.isinf(self.high).all():
            raise InputError("a Constraint needs a finite low or high, such as low=0")
        if (self.low > self.high).any():
            raise InputError(
                f"a Constraint's low, {show(self.low)}, is above its high, {show(self.high)}"
            )


Given: TypeAlias = Constraint | Iterable[Constraint] | None


def _bound(name: str, given: Any, open_end: float) -> Array:
    try:
        bound = np.array(open_end if given is None else given).astype(np.float64, casting="safe")
    except (TypeError, ValueError):
        bound = np.array(np.nan)
    if bound.ndim > 1 or np.isnan(bound).any() or (bound == -open_end).any():
        raise InputError(f"a Constraint's {name} must be a number or a vector, not {given!r:.80}")
    return bound


class Constraints:
    """One argument's constraints, as slacks that must be at least zero, or exactly zero.

    Methods take ``x`` and ``y`` as ``[point, coordinate]``. It is false if it holds none.
    """

    def __init__(
        self, argument: str, given: Given, spaces: tuple[Box, Box], vectorized: bool, of_y: bool
    ) -> None:
        self.given = list(given) if isinstance(given, Iterable) else [given] * (given is not None)
        self.spaces, self.of_y = spaces, of_y
        self.split = spaces[0].shape[0]
        self.low, self.high = (
            np.concatenate(ends) for ends in zip(*map(bounds, spaces), strict=True)
        )
        self.unit = np.minimum(np.concatenate([units(space) for space in spaces]), 1.0)
        if self.given and len(self.low) > MAX_COORDINATES:
            raise InputError(
                f"a game with {argument} may have {MAX_COORDINATES} coordinates in all, "
                f"not {len(self.low):,}"
            )
        self._parts = [
            _Part(f"{argument}[{i}]", one, self, vectorized) for i, one in enumerate(self.given)
        ]
        sizes = [part.size for part in self._parts]
        if sum(sizes) > MAX_ROWS:
            raise InputError(f"{argument} may return {MAX_ROWS:,} numbers, not {sum(sizes):,}")
        low = np.concatenate([[], *(part.low for part in self._parts)])
        high = np.concatenate([[], *(part.high for part in self._parts)])
        lower, upper = np.flatnonzero(low > -np.inf), np.flatnonzero((high < np.inf) & (low < high))
        self._columns = np.concatenate([lower, upper])
        self._signs = np.repeat([1.0, -1.0], [len(lower), len(upper)])
        self._bounds = np.concatenate([low[lower], high[upper]])
        self.equal: Mask = (low == high)[self._columns]
        names = [name for part in self._parts for name in part.names]
        self.names = [names[column] for column in self._columns]
        self.source: Rows = np.repeat(np.arange(len(sizes)), sizes)[self._columns]
        """Which of the given constraints each slack comes from."""

    def __len__(self) -> int:
        return len(self.equal)

    def selected(self, rows: Rows) -> Self:
        """With only some of the slacks, in that order."""
        some = copy.copy(self)
        for name in ("_columns", "_signs", "_bounds", "equal", "source"):
            setattr(some, name, getattr(self, name)[rows])
        some.names = [self.names[row] for row in rows]
        for name in ("convex", "constant_normals"):
            vars(some).pop(name, None)
        return some

    def normals(self, x: Array, y: Array) -> Array:
        """The slacks' derivatives in ``y`` as ``[point, slack, coordinate]``, or one for all."""
        if self.constant_normals is not None:
            return self.constant_normals[None]
        each, own = x.repeat(2 * y.shape[1] + 1, axis=0), slice(self.split, None)
        steps = 10 * FIRST * np.maximum(np.abs(y), 0.1 * self.unit[own])
        return jacobian(lambda y: self.slacks(each, y), y, steps, self.low[own], self.high[own])[1]

    @cached_property
    def constant_normals(self) -> Array | None:
        """The derivatives of constraints that seem linear, whatever the other player does."""
        program, (x, y) = self.jointly(), self.trial_points()
        steps = np.concatenate([units(space) for space in self.spaces]) / 8
        normals = jacobian(program.slacks, np.hstack([x, y])[:3], steps, self.low, self.high)[1]
        normals = normals[..., slice(self.split, None) if self.of_y else slice(self.split)]
        largest = np.abs(normals[0]).max(axis=1, keepdims=True)
        alike = np.abs(normals - normals[0]) <= 1e-11 * largest
        return np.ascontiguousarray(normals[0]) if alike.all() else None

    def slacks(self, x: Array, y: Array) -> Array:
        """``[point, slack]``. Each finite bound gives one, and an equality only one."""
        if not self._parts:
            return x[:, :0]
        each = [part(x, y) for part in self._parts]
        values = np.concatenate(each, axis=1) if len(each) > 1 else each[0]
        slacks: Array = (values.take(self._columns, axis=1) - self._bounds) * self._signs
        return slacks

    def violation(self, x: Array, y: Array) -> Array:
        """The Euclidean length of the amounts by which the constraints are broken."""
        broken = excess(self.slacks(x, y), self.equal)
        lengths: Array = np.sqrt(np.vecdot(broken, broken))
        return lengths

    def others_violation(self, observation: Observation) -> Array:
        """For the leader's constraints: what is left of the ``violation`` that it observes."""
        if "violation" not in observation:
            return np.zeros(len(observation["announced"]))
        own = self.violation(observation["announced"], observation["response"])
        left: Array = observation["violation"][:, 0] - own
        return left * (left > 1e-12 * own)

    def breaches(self, x: Array, y: Array) -> Array:
        """``[point, slack]``: each amount as a share of the size of its constraint's terms."""
        broken = excess(self.slacks(x, y), self.equal)
        if (rows := broken.any(axis=1)).any():
            program, points = self.jointly(), np.hstack([x, y])[rows]
            with np.errstate(all="ignore"):
                normals = np.abs(program.slack_derivatives(points, self.unit))
                broken[rows] /= np.matvec(normals, program.lengths(points, self.unit)) + 1e-300
        return broken

    def describe(self, x: Array, y: Array) -> str:
        """Which constraints one point breaks, and by how much."""
        shares = self.breaches(x[None], y[None])[0]
        amounts = excess(self.slacks(x[None], y[None])[0], self.equal)
        worst = [i for i in np.argsort(-shares)[:4] if shares[i] > 1e-3 * min(shares.max(), 1)]
        return " and ".join(f"{self.names[i]} is off by {amounts[i]:.3g}" for i in sorted(worst))

    def jointly(self, *more: Constraints) -> Program:
        """With any ``more``, as a program in ``x`` followed by ``y``."""
        n, parts = self.split, [part for part in (self, *more) if part] or [self]

        def slacks(z: Array) -> Array:
            each = [part.slacks(z[:, :n], z[:, n:]) for part in parts]
            return np.concatenate(each, axis=1) if len(each) > 1 else each[0]

        return Program(
            slacks,
            np.concatenate([part.equal for part in parts]),
            self.low,
            self.high,
        )

    def in_y(self, x: Array) -> Program:
        """As a program in ``y``, under one ``x``."""
        box = self.low[self.split :], self.high[self.split :]
        return Program(lambda y: self.slacks(x[None].repeat(len(y), axis=0), y), self.equal, *box)

    def in_x(self, y: Array) -> Program:
        """As a program in ``x``, with ``y`` held."""
        box = self.low[: self.split], self.high[: self.split]
        return Program(lambda x: self.slacks(x, y[None].repeat(len(x), axis=0)), self.equal, *box)

    @cached_property
    def convex(self) -> bool:
        """Whether a survey finds the set of feasible ``y`` (for limits, of ``x``) convex."""

        def both_ways(one: Array, other: Array) -> Array:
            slacks = self.slacks(other, one) if self.of_y else self.slacks(one, other)
            return np.hstack([slacks, -slacks[:, self.equal]])

        boxes = [bounds(space) for space in self.spaces]
        with np.errstate(all="ignore"):
            return are_concave(both_ways, *(boxes[::-1] if self.of_y else boxes))

    def trial_points(self) -> tuple[Array, Array]:
        corner, width = (
            np.concatenate(part) for part in zip(*map(window, self.spaces), strict=True)
        )
        points = corner + width * spread(_TRIED, len(width))
        return points[:, : self.split], points[:, self.split :]


class _Part:
    """One user's function. It is the only caller, and names it in every error."""

    def __init__(self, label: str, given: object, whole: Constraints, vectorized: bool) -> None:
        if not isinstance(given, Constraint):
            raise InputError(
                f"{label} must be a Constraint(function, low, high), not {given!r:.80}"
            )
        self.label = f"{label} ({given.name})" if given.name else label
        self.function, self.spaces, self.of_y = given.function, whole.spaces, whole.of_y
        self._batched = Batched(self.function)
        self.vectorized, (x, y) = False, whole.trial_points()
        self.size = len(self._one(x[0], y[0]))
        try:
            self.low, self.high = (np.broadcast_to(b, self.size) for b in (given.low, given.high))
        except ValueError:
            count = max(given.low.size, given.high.size)
            raise InputError(
                f"{self.label} returns {self.size} numbers for {count} bounds"
            ) from None
        self.names = [self.label]
        if self.size != 1:
            self.names = [f"entry {i} of {self.label}" for i in range(self.size)]
        single = self(x, y)
        if vectorized:
            # A constraint such as ``x.sum()`` is right for one point only, and is then called so.
            self.vectorized = True
            together = self._together(x, y)
            self.vectorized = together is not None and np.allclose(together, single, 1e-9, 0)

    def __call__(self, x: Array, y: Array) -> Array:
        values = self._together(x, y)
        if values is None:
            values = np.array([self._checked(*point) for point in zip(x, y, strict=True)])
        elif not np.vdot(values, values) < _HUGE:
            for row in np.flatnonzero(np.isnan(values).any(axis=1)):
                values[row] = self._checked(x[row], y[row])
        else:
            return values
        return values.reshape(len(x), self.size).clip(-_HUGE, _HUGE)

    @np.errstate(all="ignore")
    def _together(self, x: Array, y: Array) -> Array | None:
        """The values, or None if anything is amiss, which single calls then pin down."""
        points = (x, y) if self.of_y else (x,)
        try:
            if self.vectorized:
                values = np.array(self.function(*as_columns(self.function, *points))).T
            else:
                values = np.array(self._batched(*points))
            if values.dtype.kind in "fiu" and values.ndim <= 2:
                return values.astype(np.float64, copy=False).reshape(len(x), self.size)
        except (ArithmeticError, TypeError, ValueError, IndexError):
            pass
        return None

    def _checked(self, x: Array, y: Array) -> Array:
        """As with a utility, a value that is missing on a bound is taken from a hair inside."""
        useless = np.where(np.isfinite(self.low), -_HUGE, _HUGE)
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            return useless
        values = self._one(x, y)
        if len(values) != self.size:
            raise InputError(
                f"{self.label} changes shape: it returns {len(values)} numbers {self._at(x, y)}, "
                f"but {self.size} elsewhere"
            )
        if np.isnan(values).any():
            inner = self._one(off_bounds(self.spaces[0], x), off_bounds(self.spaces[1], y))
            values = (
                np.where(np.isnan(values), inner, values) if len(inner) == self.size else values
            )
        if np.isnan(values).any():
            if self._overflows(x, y):
                return useless
            raise InputError(
                f"{self.label} is NaN {self._at(x, y)}. It needs a value all over the boxes"
            )
        return values

    @np.errstate(all="ignore")
    def _one(self, x: Array, y: Array) -> Array:
        try:
            returned = self.function(x.copy(), y.copy()) if self.of_y else self.function(x.copy())
        except (ArithmeticError, TypeError, ValueError, IndexError) as error:
            inside = (off_bounds(self.spaces[0], x) == x).all() and (
                off_bounds(self.spaces[1], y) == y
            ).all()
            if hasattr(self, "size") and (isinstance(error, OverflowError) or not inside):
                return np.full(self.size, np.nan)
            raise InputError(
                f"{self.label}, a function of {'(x, y)' if self.of_y else 'x'}, fails "
                f"{self._at(x, y)}: {type(error).__name__}: {error}"
            ) from error
        try:
            values = np.array(returned)
        except ValueError:
            values = np.array(None)
        if values.dtype.kind not in "fiu" or values.ndim > 1:
            advice = ". Give the bounds as low and high" if values.dtype == bool else ""
            raise InputError(
                f"{self.label} must return a real number or a vector of them, not "
                f"{returned!r:.80} {self._at(x, y)}{advice}"
            )
        return values.astype(np.float64).reshape(-1)

    def _overflows(self, x: Array, y: Array) -> bool:
        """Far out on an open side, ∞ − ∞ says only that the point is of no use."""
        try:
            with np.errstate(all="ignore", over="raise"):
                self.function(*(x.copy(), y.copy())[: 1 + self.of_y])
        except (FloatingPointError, OverflowError):
            return True
        except (ArithmeticError, TypeError, ValueError, IndexError):
            pass
        return False

    def _at(self, x: Array, y: Array) -> str:
        return f"at x = {show(x)}" + f", y = {show(y)}" * self.of_y
