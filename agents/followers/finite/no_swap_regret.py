"""A follower with no swap regret, by the reduction of Blum and Mansour (2007)."""

from __future__ import annotations

import numpy as np

from stackelberg import PayoffBriefing
from stackelberg.agents.followers.finite.learner import MOST_SWAPS, Learner
from stackelberg.core import validate
from stackelberg.core.validate import Array

_INERTIA = 1e-9
"""The chain restarts from the last play with this chance, so its stationary play is unique."""


class NoSwapRegret(Learner):
    """For each action, regret matching⁺ learns what to play in its place. The follower plays the
    stationary distribution of that advice.

    It has no step. With n actions and payoffs that span R, its swap regret is at most R·n·√T.
    """

    def begin(self, briefing: PayoffBriefing, rng: np.random.Generator) -> None:
        actions = briefing.payoff.actions
        validate.whole("the number of actions for NoSwapRegret", actions, high=MOST_SWAPS)
        super().begin(briefing, rng)
        self.stay = np.eye(actions)
        self.weights = np.zeros((*self.y.shape, actions))
        self.advice = np.broadcast_to(self.stay, self.weights.shape)

    def learn(self, x: Array, payoffs: Array) -> Array:
        gains = self.swap_gains(payoffs)
        self.weights = np.maximum(self.weights + gains - (self.advice * gains).sum(2)[..., None], 0)
        totals = self.weights.sum(axis=2, keepdims=True)
        self.advice = np.where(totals > 0, self.weights / np.maximum(totals, 1e-300), self.advice)
        flow = self.stay - (1 - _INERTIA) * self.advice.mT
        visits = np.maximum(np.linalg.solve(flow, self.y[..., None])[..., 0], 0.0)
        return np.asarray(visits / visits.sum(axis=1, keepdims=True))
