"""Followers who were listed one by one, each with a utility of everyone's moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.constraints import Constraint, Constraints
from stackelberg.continuous.projections import Projection
from stackelberg.continuous.several.players import Players
from stackelberg.continuous.several.situation import OwnUtility, joined, own_problem
from stackelberg.continuous.two_level import FOLLOWER_TOLERANCE
from stackelberg.continuous.utility import Function, Utility
from stackelberg.core.batching import Batched
from stackelberg.core.boxes import bounds, units, window
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.complementarity import Jacobian
from stackelberg.optimize.constrained.program import finite
from stackelberg.optimize.differences import jacobian
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.sampling import at_every_scale

INNER, OUTER = 1e-4, 1e-3
"""Relative steps for a follower's slopes, and for the slopes of those."""
_REMEMBERED = 4096
_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class _InSituation:
    """A function of ``(x, y)`` as one of a follower's situation and its own move."""

    function: Function
    announced: int
    before: int
    looped: Batched | None = None
    """How to call it, if it is given columns though the function takes one point."""

    def __call__(self, situation: Array, own: Array) -> Any:
        n, gap = self.announced, self.announced + self.before
        x, y = situation[:n], np.concatenate([situation[n:gap], own, situation[gap:]])
        if self.looped:
            return np.array(self.looped(x.T, y.T)).T
        return self.function(x, y)


class Rivals(Players):
    """They make one block of the system: all their moves, and then all their multipliers."""

    def __init__(
        self,
        utilities: Sequence[Utility],
        gradients: Sequence[Function | None],
        spaces: Sequence[Box],
        constraints: Constraints,
        bearers: Mask,
    ) -> None:
        """``bearers`` says, as ``[follower, constraint]``, who was given each constraint."""
        self.utilities, (leader_space, space) = utilities, constraints.spaces
        ends = np.cumsum([0, *(one.shape[0] for one in spaces)]).tolist()
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        self.mover = np.repeat(np.arange(len(spaces)), np.diff(ends))
        depends = self._dependence(constraints)
        borne = bearers[:, constraints.source]
        held = borne & depends
        # A slack that none of its bearers can change still says whether x is feasible.
        held[borne.argmax(axis=0), np.arange(len(constraints))] |= ~held.any(axis=0)
        self.bearer, rows = np.nonzero(held)
        self.constraints, self._project = constraints.selected(rows), Projection(constraints)
        self.constrained = bool(constraints)
        self.coupled = bool((depends.sum(axis=0)[rows] > depends[self.bearer, rows]).any())
        super().__init__(leader_space, spaces, space, self.constraints.equal[None])
        self.owner = np.concatenate([self.mover, self.bearer])[None]
        self.own = [
            self._own_problem(i, gradient, constraints, held[i] & depends[i])
            for i, gradient in enumerate(gradients)
        ]
        self._replies: dict[tuple[int, bytes], Array] = {}

    def _dependence(self, constraints: Constraints) -> Mask:
        """Which slacks each follower's move can change, as ``[follower, slack]``."""
        if not constraints:
            return np.zeros((len(self.parts), 0), dtype=bool)
        x, y = constraints.trial_points()
        low, high = (np.where(np.isinf(end), y[0], end) for end in bounds(constraints.spaces[1]))
        x, y = np.vstack([x, x[:2]]), np.vstack([y, low, high])
        moved = (
            np.where(self.mover == i, np.roll(y, 1, axis=0), y) for i in range(len(self.parts))
        )
        slacks = constraints.slacks(x, y)
        return np.array([(constraints.slacks(x, one) != slacks).any(axis=0) for one in moved])

    def _own_problem(
        self, i: int, gradient: Function | None, constraints: Constraints, kept: Mask
    ) -> Bilevel:
        whole, place = self.utilities[i], (self.leader_space.shape[0], self.parts[i].start)
        spaces = joined(self.leader_space, *self.spaces[:i], *self.spaces[i + 1 :]), self.spaces[i]
        own, slope = (
            function
            and _InSituation(function, *place, None if whole.vectorized else Batched(function))
            for function in (whole.function, gradient)
        )
        assert own is not None
        utility = OwnUtility(whole.player, own, *spaces, True, None, slope)
        sources = np.unique(constraints.source[kept])
        given = [
            Constraint(_InSituation(one.function, *place), one.low, one.high, one.name)
            for one in (constraints.given[source] for source in sources)
        ]
        told = Constraints("follower_constraints", given, spaces, whole.vectorized, True)
        told = told.selected(np.flatnonzero(kept[np.isin(constraints.source, sources)]))
        return own_problem(utility, told, place[0])

    def situation(self, x: Array, y: Array, i: int) -> Array:
        """For rows."""
        return np.hstack([x, y[:, : self.parts[i].start], y[:, self.parts[i].stop :]])

    def slopes(self, x: Array, y: Array, steps: Array) -> Array:
        """Of each follower's utility and then of each slack, in that follower's own move.

        They are ``[row, column, coordinate]``.
        """
        count, m = y.shape
        if count > (most := max(1, _NUMBERS_AT_ONCE // (m * (m + x.shape[1])))):
            parts = (slice(first, first + most) for first in range(0, count, most))
            return np.concatenate([self.slopes(x[p], y[p], steps[p]) for p in parts])

        def columns(nodes: Array) -> Array:
            grid, rises = nodes.reshape(count, -1, m), np.zeros((count, 2 * m + 1))
            for utility, own in self._differenced:
                points = grid[:, own].reshape(-1, m)
                values = utility.reported(x.repeat(len(own), axis=0), points).reshape(count, -1)
                rises[:, own] = values - values[:, :1]
            slacks = self.constraints.slacks(x.repeat(2 * m + 1, axis=0), nodes)
            return np.hstack([rises.reshape(-1, 1), slacks[:, : len(self.bearer)]])

        slopes = jacobian(columns, y, steps, *bounds(self.space))[1]
        slopes[:, 1:] *= self.bearer[:, None] == self.mover
        for i, problem in enumerate(self.own):
            if exact := problem.follower.exact_gradient_y:
                slopes[:, 0, self.parts[i]] = exact(self.situation(x, y, i), y[:, self.parts[i]])
        return finite(slopes)

    @cached_property
    def _differenced(self) -> list[tuple[Utility, Rows]]:
        """Each utility without a given gradient, and the nodes of the stencil that it needs."""
        m = len(self.mover)
        return [
            (
                whole,
                np.r_[0, 1 + part.start : 1 + part.stop, 1 + m + part.start : 1 + m + part.stop],
            )
            for whole, part, own in zip(self.utilities, self.parts, self.own, strict=True)
            if not own.follower.exact_gradient_y
        ]

    def _conditions(self, x: Array, y: Array, multipliers: Array) -> tuple[Array, Array]:
        """The field for rows, and the slacks' slopes."""
        slopes = self.slopes(x, y, INNER * lengths(y, self.unit[0]))
        lagrangian = slopes[:, 0] + multipliers @ slopes[:, 1:]
        return np.hstack([-lagrangian, self.constraints.slacks(x, y)]), slopes[:, 1:]

    def field(self, x: Array, w: Array) -> Array:
        m = len(self.mover)
        return self._conditions(x[None], w[:, :m], w[0, m:])[0]

    def linearised(self, x: Array, w: Array) -> Jacobian:
        n, m, normals = len(x), len(self.mover), []

        def field(z: Array) -> Array:
            values, slopes = self._conditions(z[:, :n], z[:, n:], w[0, m:])
            normals.append(slopes[0])
            return values

        z = np.concatenate([x, w[0, :m]])
        steps = np.hstack(
            [lengths(x[None], units(self.leader_space)), lengths(w[:, :m], self.unit)]
        )
        box = self.constraints.low, self.constraints.high
        slopes = finite(jacobian(field, z[None], OUTER * steps, *box)[1])
        priced = np.pad(-normals[0].T, ((0, len(self.bearer)), (0, 0)))
        return Jacobian(np.dstack([slopes[..., n:], priced[None]]), None, slopes[..., :n])

    def payoffs(self, x: Array, y: Array, strict: bool = True) -> Array:
        return np.array([u(x, y) if strict else u.reported(x, y) for u in self.utilities]).T

    def _reply(self, x: Array, y: Array, i: int) -> Array:
        situation = self.situation(x[None], y[None], i)
        # Searches from different starts soon fall into the same tracks.
        if (key := (i, situation.tobytes())) not in self._replies:
            if len(self._replies) > _REMEMBERED:
                self._replies.clear()
            self._replies[key] = self.own[i].respond(situation)[0]
        replied = y.copy()
        replied[self.parts[i]] = self._replies[key]
        return replied

    def replies(self, x: Array, y: Array, members: Rows) -> tuple[Array, Array]:
        replies, gains = y.copy(), np.zeros(len(members))
        for place, i in enumerate(members.tolist()):
            both, part = np.array([y, self._reply(x, y, i)]), self.parts[i]
            before, after = self.utilities[i].reported(np.array([x, x]), both)
            feasible = self.own[i].has_move(self.situation(x[None], y[None], i), y[None, part])[0]
            replies[part], gains[place] = both[1, part], after - before if feasible else np.inf
        return replies, gains

    def groups(self, order: Rows) -> list[Rows]:
        return list(order[:, None])

    def admitted(self, x: Array, y: Array) -> Array:
        return self._project(x, y) if self.constrained else self._project.clip(y)

    def violation(self, x: Array, y: Array) -> Array:
        return self._project.constraints.violation(x, y)

    def have_moves(self, x: Array, y: Array) -> Mask:
        return np.asarray(
            (self._project.constraints.breaches(x, y) <= FOLLOWER_TOLERANCE).all(axis=1)
        )

    @cached_property
    def convex(self) -> bool:
        return all(own.convex or is_linear(own) for own in self.own)

    def starts(self, count: int) -> Array:
        """The middle, the two corners, a few in which one differs from the rest, and samples."""
        corner, width = window(self.space)
        alone = self.mover == np.arange(min(len(self), count // 4))[:, None]
        shares = np.vstack([np.full((3, len(width)), [[0.5], [0], [1]]), alone, ~alone])
        drawn = np.random.default_rng(0).permutation(
            at_every_scale(*bounds(self.space), count + 2, 1)[0]
        )
        return np.vstack([corner + width * shares, drawn])[:count]


def lengths(points: Array, unit: Array) -> Array:
    """Over which things change: a coordinate's size, but not far below the others' or the box's."""
    sizes = np.abs(points) / unit
    floor = np.maximum(0.1 * sizes.max(axis=-1, keepdims=True), 1e-4)
    return np.asarray(
        unit * np.maximum(sizes, np.where(sizes.any(axis=-1, keepdims=True), floor, 1e-2))
    )


def is_linear(own: Bilevel) -> bool:
    return own.follower.linear and own.follower_constraints.convex
