"""Fictitious play (Brown 1951)."""

from __future__ import annotations

import numpy as np

from stackelberg import PayoffBriefing
from stackelberg.agents.followers.finite.learner import Learner
from stackelberg.core.validate import Array


class FictitiousPlay(Learner):
    """Best responds to the mean of the earlier announcements, and mixes evenly in a tie."""

    def begin(self, briefing: PayoffBriefing, rng: np.random.Generator) -> None:
        super().begin(briefing, rng)
        self.total, self.played = np.zeros(self.payoff.size), 0

    def learn(self, x: Array, payoffs: Array) -> Array:
        self.total += x
        self.played += 1
        best = self.payoff.best(self.total[None] / self.played)[0]
        return np.asarray(best / best.sum(axis=1, keepdims=True))
