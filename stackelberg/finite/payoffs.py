"""One player's payoffs, which are affine in ``x`` for each type and action of the follower."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array, Mask

TIE = 1e-10
"""Two actions tie if changing the chances in ``x`` by this share of themselves could make them
equal. A solver's rounding stays below it, and a difference that anyone means lies above it."""
ROUNDING = float(np.finfo(np.float64).eps)
"""The share of itself by which a payoff such as 0.1 differs from the number that was meant."""


class Payoff(ABC):
    """``table`` is ``[type, action, case]``; an action pays the mean of its cases under ``x``."""

    size: int
    """The length of ``x``."""

    def __init__(self, table: Array) -> None:
        self.table = np.ascontiguousarray(table)
        self.table.flags.writeable = False
        self.types, self.actions, _ = table.shape

    @abstractmethod
    def __call__(self, x: Array) -> Array:
        """The payoffs ``[row, type, action]`` for the rows of ``x``."""

    @abstractmethod
    def cases(self, x: Array) -> Array:
        """The chances of the cases, as ``[row, action, case]`` or what broadcasts to it."""

    @abstractmethod
    def pull_back(self, weights: Array) -> Array:
        """The gradient in each row's ``x`` of the payoffs, summed with ``[row, type, action]``."""

    @abstractmethod
    def interval(self, x: Array) -> tuple[Array, Array]:
        """The least and the most that each action may pay within rounding.

        Both are shifted by an amount that is the same for all actions of a type.
        """

    def best(self, x: Array) -> Mask:
        """Which actions are best responses, as ``[row, type, action]``."""
        low, high = self.interval(x)
        return np.asarray(high >= low.max(axis=-1, keepdims=True))

    @cached_property
    def range(self) -> float:
        """The largest payoff less the smallest, or 1 if they are equal."""
        return float(np.ptp(self.table)) or 1.0


class MatrixPayoff(Payoff):
    """The cases are the leader's actions, and ``x`` holds their chances."""

    def __init__(self, table: Array) -> None:
        super().__init__(table)
        self.size = table.shape[2]

    def __call__(self, x: Array) -> Array:
        return _mixed(self.table, x)

    def cases(self, x: Array) -> Array:
        return x[:, None]

    def pull_back(self, weights: Array) -> Array:
        return weights.reshape(len(weights), -1) @ self.table.reshape(-1, self.table.shape[2])

    def interval(self, x: Array) -> tuple[Array, Array]:
        return _mixed(self._ends[0], x), _mixed(self._ends[1], x)

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        # Regrets have one sign, so their mean is exact to a share of itself. Neither an offset nor
        # a huge penalty on another action can then blur the difference between two actions.
        regret = self.table.max(axis=1, keepdims=True) - self.table
        doubt = TIE * regret + ROUNDING * np.abs(self.table)
        return -regret - doubt, doubt - regret


class CoverPayoff(Payoff):
    """The cases are that the attacked target is covered, and that it is not."""

    def __init__(self, table: Array) -> None:
        super().__init__(table)
        self.covered, self.uncovered = self.table[..., 0], self.table[..., 1]
        self.slope, self.size = self.covered - self.uncovered, self.actions
        self.slope.flags.writeable = False

    def __call__(self, x: Array) -> Array:
        return self.covered * x[:, None] + self.uncovered * (1 - x[:, None])

    def cases(self, x: Array) -> Array:
        return np.stack([x, 1 - x], axis=-1)

    def pull_back(self, weights: Array) -> Array:
        return np.asarray((weights * self.slope).sum(axis=1))

    def interval(self, x: Array) -> tuple[Array, Array]:
        cover, mean = x[:, None], self(x)
        doubt = np.abs(self.slope) * (TIE * np.minimum(cover, 1 - cover) + 2 * ROUNDING * cover)
        doubt += 2 * ROUNDING * np.abs(self.uncovered)
        return mean - doubt, mean + doubt


def _mixed(table: Array, x: Array) -> Array:
    return (x @ table.reshape(-1, table.shape[2]).T).reshape(len(x), *table.shape[:2])
