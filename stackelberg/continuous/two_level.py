"""A continuous game as a two-level problem: what the players want and must keep to."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from stackelberg.continuous.constraints import Constraints
from stackelberg.continuous.utility import Utility
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.program import Program

FOLLOWER_TOLERANCE, LEADER_TOLERANCE = 1e-8, 1e-4
"""The breaches up to which a point is feasible. A leader that learns its constraints from a
follower that is still adapting cannot meet them to rounding."""


@dataclass(frozen=True, eq=False)
class TwoLevel(ABC):
    """The referee works on this, and a coupled leader is told it."""

    leader: Utility
    limits: Constraints
    leader_constraints: Constraints
    follower_constraints: Constraints

    @abstractmethod
    def respond(self, x: Array, seen: Array | None = None) -> Array:
        """The followers' moves for each row. ``seen`` has moves that they played."""

    @abstractmethod
    def payoffs(self, x: Array, y: Array) -> Array:
        """The follower's for each row. Those of several are ``[row, follower]``."""

    @property
    @abstractmethod
    def convex(self) -> bool:
        """Whether every local best response is a global one, as far as surveys can tell."""

    @abstractmethod
    def follower_program(self, x: Array) -> Program:
        """The follower's problem under one announcement."""

    @abstractmethod
    def follower_slopes(self, x: Array, y: Array, steps: Array) -> Array:
        """In y, of the follower's utility and then its slacks, as ``[point, column, y]``."""

    @abstractmethod
    def follower_is_smooth(
        self, x: Array, y: Array, unit: Array, weights: Array | None = None
    ) -> bool:
        """Whether no kink or jump lies beside ``y``. ``weights`` scale the program's columns."""

    def summary(self, y: Array) -> Array:
        """What the leader's functions take of the moves: all of them, or a crowd's total."""
        return y

    def copied(self) -> Self:
        """One that an agent cannot use to change the game."""
        return type(self)(*(copy.copy(getattr(self, part.name)) for part in fields(self)))

    @cached_property
    def constrained(self) -> bool:
        return bool(self.limits or self.leader_constraints or self.follower_constraints)

    def feasible(self, x: Array, y: Array, tolerance: float = LEADER_TOLERANCE) -> Mask:
        """Whether both players' constraints are met, the leader's up to the ``tolerance``."""
        seen = self.summary(y)
        own = np.hstack([self.limits.breaches(x, seen), self.leader_constraints.breaches(x, seen)])
        return np.asarray(self.has_move(x, y) & (own <= tolerance).all(axis=1))

    def has_move(self, x: Array, y: Array) -> Mask:
        """Whether ``y`` meets the follower's constraints."""
        return np.asarray(
            (self.follower_constraints.breaches(x, y) <= FOLLOWER_TOLERANCE).all(axis=1)
        )

    def violation(self, x: Array, y: Array) -> Array:
        """That of the leader's constraints, plus the follower's unless that is mere rounding."""
        theirs = self._followers_violation(x, y)
        if (doubtful := theirs > 1e-12).any():
            doubtful[doubtful] = ~self.has_move(x[doubtful], y[doubtful])
        violations: Array = theirs * doubtful + self.leader_constraints.violation(
            x, self.summary(y)
        )
        return violations

    def _followers_violation(self, x: Array, y: Array) -> Array:
        return self.follower_constraints.violation(x, y)

    def relaxation(self, leader: bool = True) -> Program:
        """The leader's program if it chose ``x`` and then ``y``, with or without its constraints.

        The follower's slacks come last.
        """
        n, own = self.limits.split, self.leader
        program = replace(
            self.limits.jointly(*[self.leader_constraints] * leader, self.follower_constraints),
            objective=lambda z: own.reported(z[:, :n], z[:, n:]),
        )
        if not ((in_x := own.exact_gradient_x) and (in_y := own.exact_gradient_y)):
            return program
        return replace(
            program, gradient=lambda z: np.hstack([f(z[:, :n], z[:, n:]) for f in (in_x, in_y)])
        )
