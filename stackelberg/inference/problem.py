"""The leader's problem, J(x) = −H(type | readings) − cost, and its gradient. It needs no game."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Cost
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.response import Followers, Response
from stackelberg.inference.briefing import InferenceBriefing
from stackelberg.inference.entropy import conditional_entropy, entropy_weights
from stackelberg.inference.observer import Evidence, Observer


@dataclass(frozen=True, eq=False)
class InferenceProblem:
    """The shares of ``followers`` are the prior. A bit of entropy counts for ``worth``."""

    followers: Followers
    observer: Observer
    cost: Cost
    worth: float = 1.0

    @classmethod
    def from_briefing(cls, briefing: InferenceBriefing) -> "InferenceProblem":
        return cls(briefing.followers, briefing.observer, briefing.cost)

    @property
    def prior(self) -> Array:
        return np.array(self.followers.population.shares)

    def with_prior(self, prior: Array, worth: float = 1.0) -> "InferenceProblem":
        population = self.followers.population.mixed(prior)
        return replace(self, followers=replace(self.followers, population=population), worth=worth)

    def observer_of(self, response: Response) -> Observer:
        return self.observer.under(response.population.mdps)

    def evidence(
        self, response: Response, samples: int | None, rng: np.random.Generator
    ) -> Evidence:
        return self.observer_of(response).evidence(response.policies, self.prior, samples, rng)

    def recorded(self, response: Response, readings: Any, each: bool = True) -> Array:
        """ln P(readings | type), as ``[sequence, type]``; see ``Observer.recorded``."""
        return self.observer_of(response).recorded(
            response.log_policies, readings, self.prior, each
        )

    def spent(self, response: Response) -> float:
        """The mean cost under the prior."""
        return Payoff(None, self.cost).spent(
            replace(response, population=response.population.mixed(self.prior))
        )

    def value(self, response: Response, evidence: Evidence, cost_weight: float = 1.0) -> float:
        entropy = conditional_entropy(evidence, self.prior).value
        return -self.worth * entropy - cost_weight * self.spent(response)

    def gradient(self, response: Response, evidence: Evidence, cost_weight: float = 1.0) -> Array:
        """Back from the entropy to the likelihoods, to the policies, and on to ``x``."""
        weights = -self.worth * entropy_weights(evidence, self.prior)
        observer = self.observer_of(response)
        by_log_policy, by_setting = observer.slopes(response.policies, evidence.readings, weights)
        in_x, by_occupancy = Payoff(None, self.cost, cost_weight).slopes(response)
        in_x[len(in_x) - len(by_setting) :] += by_setting
        return in_x + response.pull_back(by_occupancy, by_log_policy)
