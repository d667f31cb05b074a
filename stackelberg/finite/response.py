"""How the follower of a finite game responds, and what that is worth to the leader."""

from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array, Indices
from stackelberg.finite.payoffs import Payoff


class Players(NamedTuple):
    """Both players' payoffs, the shares of the follower's types, and its temperature."""

    leader: Payoff
    follower: Payoff
    prior: Array
    temperature: float = 0.0

    def choices(self, x: Array) -> Indices:
        """A rational follower's actions ``[row, type]``. Ties go to the leader."""
        return np.asarray(np.where(self.follower.best(x), self.leader(x), -np.inf).argmax(axis=-1))

    def respond(self, x: Array) -> Array:
        """The chances of the actions, as ``[row, type, action]``."""
        if self.temperature:
            return softmax(self.follower(x), self.temperature)
        return np.asarray(self.choices(x)[..., None] == np.arange(self.follower.actions), float)

    def mean(self, payoff: Payoff, x: Array, y: Array) -> Array:
        """A player's expected payoff for each row, when the types play ``y``."""
        return np.asarray((payoff(x) * y).sum(axis=-1) @ self.prior)

    def values(self, x: Array) -> Array:
        """The leader's expected payoff for each row."""
        return self.mean(self.leader, x, self.respond(x))


def softmax(payoffs: Array, temperature: float | Array = 1.0) -> Array:
    """Chances in proportion to exp(payoff / temperature), along the last axis."""
    with np.errstate(over="ignore"):
        weights = np.exp((payoffs - payoffs.max(axis=-1, keepdims=True)) / temperature)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
