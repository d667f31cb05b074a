"""The leader's problem, J(x) = −H(type | readings) − cost, and its gradient. It needs no game."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stackelberg.core.briefing import Briefing
from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Cost
from stackelberg.incentive.population import Population
from stackelberg.inference.entropy import conditional_entropy, entropy_weights
from stackelberg.inference.observer import Evidence, Observer
from stackelberg.mdp.soft import SoftSolution

Solutions = Sequence[SoftSolution]


@dataclass(frozen=True, eq=False)
class InferenceProblem:
    """The shares of ``followers`` are the prior. A bit of entropy counts for ``worth``."""

    followers: Population
    rewards: Array
    observer: Observer
    cost: Cost
    worth: float = 1.0

    @classmethod
    def from_briefing(cls, briefing: Briefing) -> "InferenceProblem":
        rewards = np.array([one.reward for one in briefing.types])
        return cls(briefing.population, rewards, briefing.observer, briefing.cost)

    @property
    def prior(self) -> Array:
        return np.array(self.followers.shares)

    def believing(self, belief: Array, worth: float = 1.0) -> "InferenceProblem":
        """The same problem under another prior."""
        followers = replace(self.followers, shares=tuple(belief.tolist()))
        return replace(self, followers=followers, worth=worth)

    def respond(self, x: Array) -> list[SoftSolution]:
        return self.followers.respond(x, self.rewards)

    def evidence(
        self, solutions: Solutions, samples: int | None, rng: np.random.Generator
    ) -> Evidence:
        return self.observer.evidence([one.policy for one in solutions], self.prior, samples, rng)

    def recorded(self, solutions: Solutions, readings: Any, each: bool = True) -> Array:
        """ln P(readings | type), as ``[sequence, type]``; see ``Observer.recorded``."""
        log_policies = [one.log_policy for one in solutions]
        return self.observer.recorded(log_policies, readings, self.prior, each)

    def value(
        self, x: Array, solutions: Solutions, evidence: Evidence, cost_weight: float = 1.0
    ) -> float:
        entropy = conditional_entropy(evidence, self.prior).value
        return -self.worth * entropy - cost_weight * self.followers.cost(self.cost, x, solutions)

    def gradient(
        self, x: Array, solutions: Solutions, evidence: Evidence, cost_weight: float = 1.0
    ) -> Array:
        """Back from the entropy to the likelihoods, to the policies, and on to the payments."""
        weights = self.worth * entropy_weights(evidence, self.prior)
        policies = [one.policy for one in solutions]
        slopes = self.observer.slopes(policies, evidence.readings, weights)
        by_reward = list(map(SoftSolution.pull_back_log_policy, solutions, slopes))
        saving = self.followers.net_gradient(x, solutions, self.cost, None, cost_weight)[1]
        return saving - self.followers.pull(x, by_reward)
