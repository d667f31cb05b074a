"""The follower of Corollary 1 in Ma et al. (2025)."""

from __future__ import annotations

from typing import Any

import numpy as np

from stackelberg import Follower, PolicyBriefing
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.mdp.optimal import optimal_policy

_COLD = 1e-3
"""A crowd must split between equal choices, which it does at this share of its temperature."""


class OptimalFollower(Follower):
    """Plays exactly optimally, with no entropy bonus, and breaks ties in the leader's favour.

    Where the leader has no reward table, or is indifferent too, it is even over its best actions.
    """

    needs = ("population", "followers")

    def begin(self, briefing: PolicyBriefing, rng: np.random.Generator) -> None:
        self.followers = briefing.followers
        self.favours: Array | None = None
        if "leader_reward" in briefing:
            self.favours = briefing.population.tables("leader_reward", briefing.leader_reward)
        self.announced: Array | None = None
        self.policies: list[Array] = []

    def act(self, observation: Observation) -> Array:
        x, population = observation["announced"], self.followers.population
        if self.announced is not None and np.array_equal(x, self.announced):
            return np.array(self.policies)
        self.announced = x.copy()
        if self.followers.crowded:
            self.policies = (
                self.followers.at(_COLD * min(population.temperatures)).respond(x).policies
            )
        else:
            favours: Any = [None] * len(population)
            if self.favours is not None:
                favours = population.leader_rewards(self.favours, x)
            self.policies = [
                optimal_policy(mdp, self.followers.reward(i, x), favours[i])
                for i, mdp in enumerate(population.under(x).mdps)
            ]
        return np.array(self.policies)
