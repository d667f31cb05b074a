"""Many followers who share one utility, differ in their traits, and meet through a total."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.projections import Projection
from stackelberg.continuous.several.players import Players
from stackelberg.continuous.several.rivals import INNER, OUTER, is_linear, lengths
from stackelberg.continuous.several.situation import OwnUtility
from stackelberg.core.boxes import Clip, between, bounds, units, window
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.complementarity import Jacobian
from stackelberg.optimize.constrained.program import excess, finite
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.sampling import at_every_scale

_WITNESSES = 10
_PROBED = 24
"""The points at which it is seen which slopes depend on which coordinates."""


@dataclass(frozen=True)
class InCrowd:
    """A function of ``(x, y, total, trait)`` as one of a follower's situation and its own move."""

    function: Callable[..., Any]
    announced: int
    reads_only = True
    """Copying a whole crowd's situations for every call would cost more than the call."""

    def __call__(self, situation: Array, y: Array) -> Any:
        n, end = self.announced, self.announced + len(y)
        return self.function(situation[:n], y, situation[n:end] + y, situation[end:])


class CrowdUtility(OwnUtility):
    """It takes differences in place, one coordinate at a time, for all followers at once."""

    first = "(x, the others' total, trait)"
    function: InCrowd

    @np.errstate(all="ignore")
    def _gradient_y(self, x: Array, y: Array) -> Array:
        if self.exact_gradient_y or not self.vectorized:
            return super()._gradient_y(x, y)
        n, space = self.function.announced, self.follower_space
        reach = INNER * lengths(y, units(space))
        ends = np.array([(y + sign * reach).clip(space.low, space.high).T for sign in (1, -1)])
        situation, own = x.T.copy(), y.T.copy()
        others = situation[n : n + len(own)]
        total, values = others + own, np.empty(ends.shape)
        given = [part.view() for part in (situation[:n], own, total, situation[n + len(own) :])]
        for part in given:
            part.flags.writeable = False
        try:
            for j in range(len(own)):
                for side in range(2):
                    own[j], total[j] = ends[side, j], others[j] + ends[side, j]
                    values[side, j] = self.function.function(*given)
                own[j], total[j] = y[:, j], others[j] + y[:, j]
        except (ArithmeticError, ValueError):
            return super()._gradient_y(x, y)
        spans = ends[0] - ends[1]
        slopes: Array = ((values[0] - values[1]) / (spans + (spans == 0))).T.copy()
        if (lost := ~np.isfinite(slopes).all(axis=1)).any():
            slopes[lost] = super()._gradient_y(x[lost], y[lost])
        return slopes


class Crowd(Players):
    """Each follower is a block of the system."""

    def __init__(self, own: Bilevel, leader_space: Box, traits: Array) -> None:
        self.own, self.constraints, self.traits = own, own.follower_constraints, traits
        one, count = own.follower.follower_space, len(traits)
        space = between(*(np.tile(end, count) for end in bounds(one)))
        super().__init__(
            leader_space, [one] * count, space, np.tile(self.constraints.equal, (count, 1))
        )
        self.owner = np.broadcast_to(np.arange(count)[:, None], self.low.shape)
        self.n, self.d = leader_space.shape[0], one.shape[0]
        self.constrained, self._project = bool(self.constraints), Projection(self.constraints)
        ends = (end[self.n : self.n + self.d] for end in bounds(own.follower.leader_space))
        self._sums = [end[:, None] for end in ends]
        self._last: tuple[Array, Array, Array] = (np.zeros(0),) * 3
        self._checked: tuple[object, bool] = None, False
        self._clip = Clip(space)
        situations, y = self.constraints.trial_points()
        moved = situations.copy()
        moved[:, self.n : self.n + self.d] = np.roll(moved[:, self.n : self.n + self.d], 1, axis=0)
        slacks = self.constraints.slacks
        self.coupled = bool((slacks(moved, y) != slacks(situations, y)).any())

    def sample(self, count: int) -> Self:
        """A few followers who each stand for several, from all through the range of traits."""
        spread = (self.traits - self.traits.mean(axis=0)) / (self.traits.std(axis=0) + 1e-300)
        order = np.argsort(spread @ np.linalg.svd(spread, full_matrices=False)[2][0], kind="stable")
        groups = np.array_split(order, count)
        few = type(self)(self.own, self.leader_space, self.traits[[g[len(g) // 2] for g in groups]])
        few.weights = np.array([len(group) for group in groups], dtype=np.float64)
        return few

    def summary(self, y: Array) -> Array:
        """The total. A total stays as it is."""
        return y if y.shape[1] == self.d else self.weights @ y.reshape(len(y), -1, self.d)

    def situations(self, x: Array, y: Array) -> tuple[Array, Array]:
        """For rows: every follower's situation and own move, as ``[row and follower, ...]``.

        They are read-only, as a round asks for the same several times.
        """
        n, d, (announced, moves, both) = self.n, self.d, self._last
        if x.tobytes() != announced.tobytes() or not (y is moves or np.array_equal(y, moves)):
            columns = np.empty((n + d + self.traits.shape[1] + d, len(y), len(self)))
            columns[:n], columns[n + d : -d] = x.T[..., None], self._columns
            columns[-d:] = y.reshape(len(y), -1, d).transpose(2, 0, 1)
            others = np.subtract(self.summary(y).T[..., None], columns[-d:], out=columns[n : n + d])
            # Rounding could take a total out of its box.
            others.reshape(d, -1).clip(*self._sums, out=others.reshape(d, -1))
            both = columns.reshape(len(columns), -1).T
            self._last = x.copy(), y.copy(), both
            both.flags.writeable = self._last[1].flags.writeable = False
        return both[:, :-d], both[:, -d:]

    @cached_property
    def _columns(self) -> Array:
        return self.traits.T[:, None].copy()

    def _conditions(self, situations: Array, y: Array, multipliers: Array) -> Array:
        slopes = self.own.follower.gradient_y(situations, y)
        if self.constrained:
            slopes += np.vecmat(multipliers, self.constraints.normals(situations, y))
        return np.hstack([-slopes, self.constraints.slacks(situations, y)])

    def field(self, x: Array, w: Array) -> Array:
        situations, y = self.situations(x[None], w[:, : self.d].reshape(1, -1))
        try:
            return self._conditions(situations, y, w[:, self.d :])
        except (ArithmeticError, ValueError):
            return np.full(w.shape, np.nan)

    def linearised(self, x: Array, w: Array) -> Jacobian:
        """Coordinates that no slope depends on together are moved together (Curtis and others)."""
        n, d, constraints = self.n, self.d, self.constraints
        situations, y = self.situations(x[None], w[:, :d].reshape(1, -1))
        z, varied = np.hstack([situations, y]), np.r_[: n + d, -d:0]
        low, high = constraints.low[varied], constraints.high[varied]
        parts = zip(np.split(z[:, varied], [n, n + d], axis=1), self._units, strict=True)
        steps = OUTER * np.hstack([lengths(*part) for part in parts])
        ends = [(z[:, varied] + sign * steps).clip(low, high) for sign in (1, -1)]
        spans = ends[0] - ends[1] + (low == high)

        def rise(columns: Rows, function: Callable[[Array, Array], Array]) -> Array:
            values, moved = [], z.copy()
            for end in ends:
                moved[:, varied[columns]] = end[:, columns]
                values.append(function(moved[:, :-d], moved[:, -d:]))
            return np.asarray(values[0] - values[1])

        slopes = np.zeros((*w.shape, len(varied)))
        try:
            for columns in self._groups:
                rises = rise(columns, lambda s, y: self._conditions(s, y, w[:, d:]))
                slopes[..., columns] = (
                    rises[..., None] * self._pattern[:, columns] / spans[:, None, columns]
                )
        except (ArithmeticError, ValueError):
            slopes[:] = 0
        own = np.zeros((*w.shape, w.shape[1]))
        if self.constrained:
            normals = constraints.normals(situations, y)
            slopes[:, d:, -d:], own[:, :d, d:] = normals, -normals.mT
        pushed, crossed, direct = np.split(finite(slopes), [n, n + d], axis=2)
        own[..., :d] = direct - crossed
        return Jacobian(own, np.ascontiguousarray(crossed), np.ascontiguousarray(pushed))

    @property
    def _units(self) -> list[Array]:
        return [units(self.leader_space), self.unit[0] * self.weights.sum(), self.unit[0]]

    @cached_property
    @np.errstate(all="ignore")
    def _pattern(self) -> Mask:
        """Which entries of the field depend on each coordinate of x, the others' total and y."""
        rng, n, d = np.random.default_rng(0), self.n, self.d
        corner, width = map(np.concatenate, zip(*map(window, self.constraints.spaces), strict=True))
        # Low values too, where terms such as a peak charge may switch on or off.
        shares = rng.uniform(0.05, 1, (2, _PROBED, len(width))) * rng.uniform(
            0.05, 1, (2, _PROBED, 1)
        )
        one, other = corner + width * shares
        one[:, n + d : -d] = rng.choice(self.traits, _PROBED)
        multipliers = rng.random((_PROBED, len(self.constraints)))
        pattern = np.ones((self.low.shape[1], n + 2 * d), dtype=bool)
        try:
            field = self._conditions(one[:, :-d], one[:, -d:], multipliers)
            for place, column in enumerate(np.r_[: n + d, -d:0]):
                moved = np.where(np.arange(len(width)) == column % len(width), other, one)
                change = np.abs(self._conditions(moved[:, :-d], moved[:, -d:], multipliers) - field)
                pattern[:, place] = (change > 1e-7 * np.abs(field).mean(axis=0)).any(axis=0)
        except (ArithmeticError, ValueError):
            pattern[:] = True
        return pattern

    @cached_property
    def _groups(self) -> list[Rows]:
        touched = self._pattern.copy()
        touched[self.d :, -self.d :] = False  # The slacks' normals are known.
        meet = touched.T @ self._pattern
        meet |= meet.T
        colours = np.full(len(meet), -1)
        for column in np.flatnonzero(touched.any(axis=0)):
            colours[column] = np.setdiff1d(np.arange(len(meet)), colours[meet[column]])[0]
        return [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]

    def payoffs(self, x: Array, y: Array, strict: bool = True) -> Array:
        utility, points = self.own.follower, self.situations(x, y)
        return np.reshape(utility(*points) if strict else utility.reported(*points), (len(x), -1))

    def replies(self, x: Array, y: Array, members: Rows) -> tuple[Array, Array]:
        situations, moves = (part[members] for part in self.situations(x[None], y[None]))
        # Followers with the same traits and the same move need one search.
        distinct, which = np.unique(situations, axis=0, return_inverse=True)
        best, worth = self.own.respond(distinct)[which], self.own.follower.reported
        gains = worth(situations, best) - worth(situations, moves)
        replies = y.reshape(-1, self.d).copy()
        replies[members] = best
        return replies.ravel(), np.where(self.own.has_move(situations, moves), gains, np.inf)

    def groups(self, order: Rows) -> list[Rows]:
        return [order] if len(order) else []

    def admitted(self, x: Array, y: Array) -> Array:
        kept = self._clip(y)
        if self.constrained and not self._within(x, kept):
            moves = self._project(self.situations(x, kept)[0], y.reshape(-1, self.d))
            return moves.reshape(y.shape)
        return self._last[1] if self.constrained else kept

    def _within(self, x: Array, y: Array) -> bool:
        """Whether everyone keeps to the constraints, but for rounding."""
        situations, moves = self.situations(x, y)
        if self._checked[0] is not self._last:
            broken = excess(self.constraints.slacks(situations, moves), self.constraints.equal)
            self._checked = self._last, not broken.any() or self._project.keeps(moves, broken)
        return self._checked[1]

    def violation(self, x: Array, y: Array) -> Array:
        if not self.constrained or self._within(x, y):
            return np.zeros(len(x))
        each = self.constraints.violation(*self.situations(x, y)).reshape(len(x), -1)
        return np.asarray(each.max(axis=1))

    def have_moves(self, x: Array, y: Array) -> Mask:
        situations, moves = self.situations(x, y)
        met = self.constraints.violation(situations, moves) <= 1e-12 * np.abs(moves).max()
        met[~met] = self.own.has_move(situations[~met], moves[~met])
        return np.asarray(met.reshape(len(x), -1).all(axis=1))

    @cached_property
    def convex(self) -> bool:
        return self.own.convex or is_linear(self.own)

    def witnesses(self) -> Rows:
        return np.unique(np.linspace(0, len(self) - 1, _WITNESSES).astype(np.intp))

    def starts(self, count: int) -> Array:
        """In most, all make the same move. In the rest, half of them make another."""
        space, rng = self.spaces[0], np.random.default_rng(0)
        corner, width = window(space)
        drawn = rng.permutation(at_every_scale(*bounds(space), count + 2, 1)[0])
        alike = np.vstack([corner + width * np.array([[0.5], [0], [1]]), drawn])[:count]
        mixed = (rng.random((len(alike), len(self), 1)) < 0.5) & (np.arange(len(alike)) % 4 == 3)[
            :, None, None
        ]
        return np.where(mixed, np.roll(alike, 2, axis=0)[:, None], alike[:, None]).reshape(
            len(alike), -1
        )
