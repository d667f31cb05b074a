"""One player's utility with its derivatives, as handed to agents in a briefing."""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.best_response import NoResponseError, Responder
from stackelberg.core import validate
from stackelberg.core.batching import Batched
from stackelberg.core.boxes import Clip, bounds
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.optimize.differences import FIRST, SECOND, Differences

Function = Callable[[Any, Any], Any]
Shape = tuple[int, ...]

_HAIR = 1e-9
"""How far inside a bound a function is evaluated, if it has no value right on it. This is a share
of the width in boxes narrower than 1. Less would drown a limit like (1 − e⁻ʸ)/y in rounding."""


def either_rank(
    method: Callable[[Any, Array, Array], Array],
) -> Callable[[Any, ArrayLike, ArrayLike], Any]:
    """Let a method of ``[seed, coordinate]`` arrays take two plain vectors too."""

    @wraps(method)
    def call(self: "Utility", x: Any, y: Any) -> Any:
        if type(x) is np.ndarray and x.ndim == 2 and x.dtype == y.dtype == np.float64:
            return method(self, x, y)
        seeds = np.shape(x)[:1] if np.ndim(x) == 2 else ()
        x = validate.array("x", x, seeds + self.leader_space.shape)
        y = validate.array("y", y, seeds + self.follower_space.shape)
        return method(self, x, y) if seeds else method(self, x[None], y[None])[0]

    return call


class Utility:
    """A function of the leader's ``x`` and the follower's ``y``, always in that order.

    It and its derivatives take two vectors, or two ``[seed, coordinate]`` arrays. Derivatives that
    were not given are central differences, taken inside the boxes. Where a function has no value on
    a bound, as with 0/0 or log 0, it is evaluated a hair inside.
    """

    first = "x"
    """What errors call the first argument."""

    def __init__(
        self,
        player: str,
        function: Function,
        leader_space: Box,
        follower_space: Box,
        vectorized: bool = False,
        gradient_x: Function | None = None,
        gradient_y: Function | None = None,
    ) -> None:
        self.player, self.vectorized = player, vectorized
        self.leader_space, self.follower_space = leader_space, follower_space
        self.function, self._given_x, self._given_y = function, gradient_x, gradient_y
        named = {"utility": function, "gradient in x": gradient_x, "gradient in y": gradient_y}
        self._batched = {name: Batched(one) for name, one in named.items() if one}
        self._in_x, self._in_y = Differences(leader_space), Differences(follower_space)
        self.exact_gradient_x: Function | None = gradient_x and partial(
            self._or_nan, "gradient in x", gradient_x, shape=leader_space.shape
        )
        self.exact_gradient_y: Function | None = gradient_y and partial(
            self._or_nan, "gradient in y", gradient_y, shape=follower_space.shape
        )
        """These two are None unless they were given, and NaN where they have no value."""
        self._responder = Responder(
            self.where_defined, self.exact_gradient_y, leader_space, follower_space
        )

    @either_rank
    def __call__(self, x: Array, y: Array) -> Array:
        return self._values(x, y)

    @either_rank
    def gradient_x(self, x: Array, y: Array) -> Array:
        return self._gradient_x(x, y)

    @either_rank
    def gradient_y(self, x: Array, y: Array) -> Array:
        return self._gradient_y(x, y)

    @either_rank
    def hessian_yy(self, x: Array, y: Array) -> Array:
        return self._in_y(lambda y, x: self._gradient_y(x, y), y, x, SECOND)

    @either_rank
    def hessian_yx(self, x: Array, y: Array) -> Array:
        """The derivative of ``gradient_y`` in ``x``, as ``[y coordinate, x coordinate]``."""
        return self._in_x(self._gradient_y, x, y, SECOND)

    def best_y(self, x: Array, favour: Function | None = None, seen: Array | None = None) -> Array:
        """The ``y`` that maximises this utility, for each row of ``x``.

        Ties go to the one that ``favour`` likes most. It is no worse than any of the moves
        ``seen``, which are ``[row, move, coordinate]``.
        """
        y, values = self._responder(x, favour, seen)
        if (lost := values == -np.inf).any():
            # A budget of zero, say, may leave no move with a value.
            inside = off_bounds(self.leader_space, x[lost])
            y[lost], values[lost] = self._responder(inside, favour, None)
        if not np.isfinite(values).all():
            try:
                self._values(x, y)  # It raises, and names the point.
            except InputError as error:
                raise NoResponseError(*error.args) from None
        return y

    @property
    def concave(self) -> bool:
        """Whether it is concave in ``y``, so that a best response takes only one climb."""
        with np.errstate(all="ignore"):
            return self._responder.concave

    @property
    def linear(self) -> bool:
        """Whether it is linear in ``y``."""
        with np.errstate(all="ignore"):
            return self._responder.linear

    def where_defined(self, x: Array, y: Array) -> Array:
        """The values, with minus infinity where there is none, as for the logarithm of zero.

        A search of the whole box meets such points, which no player need ever choose.
        """
        return np.fmax(self._or_nan("utility", self.function, x, y, ()), -np.inf)

    def reported(self, x: Array, y: Array) -> Array:
        """The values that a call would give, and minus infinity where it would raise."""
        values = self._or_nan("utility", self.function, x, y, ())
        if math.isfinite(np.vdot(values, values)):
            return values
        return np.fmax(self._mended("utility", self.function, x, y, values), -np.inf)

    def _values(self, x: Array, y: Array) -> Array:
        return self._apply("utility", self.function, x, y, ())

    def _gradient_x(self, x: Array, y: Array) -> Array:
        if self._given_x is None:
            return self._in_x(self._values, x, y, FIRST)[:, 0]
        return self._apply("gradient in x", self._given_x, x, y, x.shape[1:])

    def _gradient_y(self, x: Array, y: Array) -> Array:
        if self._given_y is None:
            return self._in_y(lambda y, x: self._values(x, y), y, x, FIRST)[:, 0]
        return self._apply("gradient in y", self._given_y, x, y, y.shape[1:])

    @np.errstate(divide="ignore", invalid="ignore")
    def _apply(self, name: str, function: Function, x: Array, y: Array, shape: Shape) -> Array:
        """The function's values, which must be finite."""
        try:
            values = self._call(name, function, x, y, shape)
        except (ArithmeticError, ValueError):
            values = self._or_nan(name, function, x, y, shape)
            if np.isfinite(values).all():
                raise
            if not np.isfinite(values := self._mended(name, function, x, y, values)).all():
                raise
        if math.isfinite(np.vdot(values, values)):
            return values
        values = self._mended(name, function, x, y, values)
        for place in np.argwhere(~np.isfinite(values))[:1]:
            raise InputError(
                f"the {self.player}'s {name} is {values[tuple(place)]} "
                f"at {self.first} = {validate.show(x[place[0]])}, y = {validate.show(y[place[0]])}"
            )
        return values

    def _mended(self, name: str, function: Function, x: Array, y: Array, values: Array) -> Array:
        """The values, with those missing on a bound taken from a hair inside.

        As few players move as will do, since a move may cross a jump, such as a fixed cost.
        """
        # A slope may be infinite on a bound, but no number can stand for an infinite payoff.
        known = np.isfinite(values).all(axis=1) if values.ndim > 1 else values > -np.inf
        lost = np.asarray(~known)
        if not lost.any():
            return values
        inner_x, inner_y = off_bounds(self.leader_space, x), off_bounds(self.follower_space, y)
        for new_x, new_y in ((x, inner_y), (inner_x, y), (inner_x, inner_y)):
            rows = np.flatnonzero(lost & ((new_x != x).any(axis=1) | (new_y != y).any(axis=1)))
            if len(rows):
                near = self._or_nan(name, function, new_x[rows], new_y[rows], values.shape[1:])
                found = np.isfinite(near).reshape(len(rows), -1).all(axis=1)
                values[rows[found]], lost[rows[found]] = near[found], False
        return values

    def _or_nan(self, name: str, function: Function, x: Array, y: Array, shape: Shape) -> Array:
        """The function's values, with NaN where it raises as ``math.log(0)`` does."""
        try:
            return self._call(name, function, x, y, shape)
        except InputError:
            raise
        except (ArithmeticError, ValueError):
            if len(x) == 1:
                return np.full((1, *shape), np.nan)
        parts = np.array_split(np.arange(len(x)), min(len(x), 16))
        return np.concatenate([self._or_nan(name, function, x[p], y[p], shape) for p in parts])

    def _call(self, name: str, function: Function, x: Array, y: Array, shape: Shape) -> Array:
        """Call a user's function on copies of the points, and check the shape that it returns."""
        if self.vectorized:
            returned = function(*as_columns(function, x, y))
        else:
            returned = self._batched[name](x, y)
        try:
            values = np.array(returned).astype(np.float64, casting="safe", copy=False)
            return (values.T if self.vectorized else values).reshape(len(x), *shape)
        except (TypeError, ValueError):
            wanted = f"{shape[0]} real numbers" if shape else "one real number"
            raise InputError(
                f"the {self.player}'s {name} must give {wanted} for each point, "
                f"not {returned if self.vectorized else returned[0]!r:.80}"
            ) from None


def as_columns(function: Callable[..., Any], *points: Array) -> list[Array]:
    """Copies as ``[coordinate, point]``, or read-only views for a function that ``reads_only``."""
    if not hasattr(function, "reads_only"):
        return [one.T.copy() for one in points]
    views = [np.ascontiguousarray(one.T).view() for one in points]
    for view in views:
        view.flags.writeable = False
    return views


def off_bounds(space: Box, points: Array) -> Array:
    """The points, with each coordinate that lies on a bound moved a hair inside."""
    low, high = bounds(space)
    hair = np.maximum(_HAIR * np.minimum(high - low, 1), 4 * np.spacing(np.abs(points)))
    return Clip(space)(points + hair * (points == low) - hair * (points == high))
