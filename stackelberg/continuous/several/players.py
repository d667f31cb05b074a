"""What the search for an equilibrium needs of several followers, however they were stated."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.boxes import bounds, units
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.complementarity import Jacobian
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.sampling import at_every_scale

_PAIRS, _PLACES = 48, 4
"""The survey of monotonicity compares so many pairs of profiles, and Jacobians at so many."""


class Players(ABC):
    """The followers' optimality conditions as a complementarity ``System``, and their replies.

    ``x`` is one announcement, and ``y`` all the followers' moves, unless they are said to be rows.
    """

    owner: Rows
    """The follower of each entry of the system."""
    coupled: bool
    """Whether a follower's constraints depend on what the others do."""
    constrained: bool

    def __init__(self, leader_space: Box, spaces: Sequence[Box], space: Box, equal: Mask) -> None:
        """``space`` is the joined one, and ``equal`` says which multipliers are of equalities."""
        self.leader_space, self.spaces, self.space = leader_space, spaces, space
        shape = len(equal), -1
        low, high = (end.reshape(shape) for end in bounds(space))
        self.low = np.hstack([low, np.where(equal, -np.inf, 0.0)])
        self.high = np.hstack([high, np.full(equal.shape, np.inf)])
        self.unit, self.weights = units(space).reshape(shape), np.ones(len(equal))

    def __len__(self) -> int:
        return len(self.spaces)

    @abstractmethod
    def field(self, x: Array, w: Array) -> Array:
        """Minus the slopes of each follower's Lagrangian in its own move, and then the slacks."""

    @abstractmethod
    def linearised(self, x: Array, w: Array) -> Jacobian: ...

    @abstractmethod
    def payoffs(self, x: Array, y: Array, strict: bool = True) -> Array:
        """For rows, as ``[row, follower]``. Unless ``strict``, they may be minus infinity."""

    @abstractmethod
    def replies(self, x: Array, y: Array, members: Rows) -> tuple[Array, Array]:
        """``y`` with each member's best response to the others in it, and what each would gain.

        The gain is infinite for one that breaks its constraints.
        """

    @abstractmethod
    def groups(self, order: Rows) -> list[Rows]:
        """The followers, in groups whose replies are best searched for together."""

    @abstractmethod
    def admitted(self, x: Array, y: Array) -> Array:
        """Rows of moves as they are played."""

    @abstractmethod
    def violation(self, x: Array, y: Array) -> Array:
        """Of their constraints, for rows."""

    @abstractmethod
    def have_moves(self, x: Array, y: Array) -> Mask:
        """Whether rows meet their constraints."""

    @property
    @abstractmethod
    def convex(self) -> bool:
        """Whether each follower's local best responses are global ones."""

    @abstractmethod
    def starts(self, count: int) -> Array:
        """Profiles to search from, of which the first is in the middle."""

    def witnesses(self) -> Rows:
        """The followers whose replies are searched for, though their conditions are sufficient."""
        return np.arange(len(self))

    def summary(self, y: Array) -> Array:
        return y

    @cached_property
    @np.errstate(all="ignore")
    def monotone(self) -> bool:
        """Whether a survey finds Rosen's condition, under which there is just one equilibrium."""
        if self.coupled or not self.convex:
            return False
        rng, n = np.random.default_rng(0), self.unit.shape[1]
        announcements = rng.permutation(at_every_scale(*bounds(self.leader_space), _PAIRS, 1)[0])
        profiles = np.zeros((2, _PAIRS, *self.low.shape))
        drawn = rng.permutation(self.starts(2 * _PAIRS))
        profiles[..., :n] = drawn.reshape(2, _PAIRS, *self.unit.shape)
        for count, (x, one, other) in enumerate(zip(announcements, *profiles, strict=True)):
            terms = ((self.field(x, one) - self.field(x, other)) * (one - other))[:, :n]
            if np.isfinite(terms).all() and terms.sum() < -1e-6 * np.abs(terms).sum():
                return False
            if count < _PLACES and not self._definite(x, (one + other) / 2):
                return False
        return True

    def _definite(self, x: Array, w: Array) -> bool:
        n = self.unit.shape[1]
        own, moving = self.linearised(x, w).own[:, :n, :n], (self.low < self.high)[:, :n]
        diagonal = np.where(moving, own.diagonal(0, 1, 2), np.inf)
        if not (np.isfinite(own).all() and (diagonal > 0).all()):
            return False
        scaled = (own + own.mT) / np.sqrt(diagonal[:, None] * diagonal[..., None])
        return bool(np.linalg.eigvalsh(scaled + ~moving[:, None] * np.eye(n)).min() > 1e-3)
