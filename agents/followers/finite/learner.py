"""What the followers that learn in finite games share: their feedback, and their regret."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from stackelberg import Follower, PayoffBriefing
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array

MOST_SWAPS = 1_000
"""The most actions for which swap regret is kept, as it takes a number for each pair of them."""


class Learner(Follower):
    """Moves without looking at the round's announcement, and then learns what each action would
    have earned against it. Every type learns in every round.

    It reports its ``regret`` and ``swap_regret``: totals over the rounds, and means over the prior.
    """

    needs = ("payoff", "prior")

    def begin(self, briefing: PayoffBriefing, rng: np.random.Generator) -> None:
        self.payoff, self.prior = briefing.payoff, briefing.prior
        types, actions = briefing.action_space.shape
        self.y = np.full((types, actions), 1 / actions)
        self.regrets = np.zeros((types, actions))
        """What each action would have earned so far, beyond what was earned."""
        self.swaps = np.zeros((types, actions, actions)) if actions <= MOST_SWAPS else None

    def act(self, observation: Observation) -> Array:
        return self.y

    def observe(self, observation: Observation, reward: float) -> None:
        x = observation["announced"]
        payoffs = self.payoff(x[None])[0]
        self.regrets += payoffs - (self.y * payoffs).sum(axis=1, keepdims=True)
        if self.swaps is not None:
            self.swaps += self.swap_gains(payoffs)
        self.y = self.learn(x, payoffs)

    @abstractmethod
    def learn(self, x: Array, payoffs: Array) -> Array:
        """The next round's chances ``[type, action]``, after one with these payoffs."""

    def swap_gains(self, payoffs: Array) -> Array:
        """What playing b in place of a would have gained in this round, as ``[type, a, b]``."""
        return np.asarray(self.y[..., None] * (payoffs[:, None] - payoffs[..., None]))

    def report(self) -> dict[str, Any]:
        figures = {"regret": float(self.prior @ self.regrets.max(axis=1))}
        if self.swaps is not None:
            figures["swap_regret"] = float(self.prior @ self.swaps.max(axis=2).sum(axis=1))
        return figures
