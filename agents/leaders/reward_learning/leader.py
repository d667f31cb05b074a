"""Incentive design that learns the follower's reward (Ma et al., 2025, Section 4)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from stackelberg import IncentiveBriefing, Leader
from stackelberg.agents.leaders.reward_learning.exploration import Exploration
from stackelberg.commitments.episodes import EqualCommitments
from stackelberg.core import validate
from stackelberg.core.agent import Observation, Round
from stackelberg.core.validate import Array
from stackelberg.incentive.base import compact
from stackelberg.incentive.contributions import lever_items
from stackelberg.incentive.payoff import Payoff
from stackelberg.learning.crowd_posterior import CrowdPosterior
from stackelberg.learning.fitted_problem import FittedProblem
from stackelberg.learning.posterior import Posterior

_PRIOR_WIDTH = 0.15
"""The size of a follower's rewards, as a share of the largest payment, before anything is seen."""
_EXPLOITING = 0.25
"""The last share of the announcements is not optimistic, as too few would be left to follow up."""


class RewardLearningDesign(Leader):
    """Fits one reward to the episodes of all rounds, and recommends the best design under it.

    It spreads at most ``announcements`` over the run, and holds each for at least ``commitment``
    rounds. Of these it keeps the rounds since the follower settled, so a follower that learns
    needs only a longer run. The first announcement pays nothing; the last is the recommendation.

    The game's temperature is only a first guess, unless ``fit_temperature`` is False. In a crowd
    it also fits how the reward falls with the load.
    """

    needs = ("population", "reward", "cost", "limits", "episodes")

    def __init__(
        self, fit_temperature: bool = True, commitment: int = 1, announcements: int = 32
    ) -> None:
        self.fit_temperature = validate.flag("fit_temperature", fit_temperature)
        self.commitment = validate.whole("commitment", commitment)
        self.announcements = validate.whole("announcements", announcements, high=1000)

    def begin(self, briefing: IncentiveBriefing, rng: np.random.Generator) -> None:
        population, limits = briefing.population, briefing.limits
        payoff = Payoff(population.tables("reward", briefing.reward), briefing.cost)
        known, over = (population, limits, _PRIOR_WIDTH, self.fit_temperature), briefing.crowded
        posterior = CrowdPosterior(*known, over) if over else Posterior(*known)
        self.problem = FittedProblem(posterior, payoff, limits, rng, briefing.robustness)
        self.exploration = Exploration(self.problem)
        self.held = EqualCommitments(briefing, self.commitment, self.announcements)
        self.x = self.exploration.best

    def resume(
        self,
        briefing: IncentiveBriefing,
        rng: np.random.Generator,
        strategy: Array,
        past: Sequence[Round],
    ) -> None:
        self.commitment = min(self.commitment, briefing.rounds)
        self.begin(briefing, rng)
        for _, held in groupby(past, lambda one: one[0]["announced"].tobytes()):
            seen = [observation for observation, _ in held]
            self.exploration.learn(
                seen[0]["announced"], self.held.settled([o["episodes"] for o in seen])
            )
        self.x = strategy

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        episodes = self.held.add(observation["episodes"])
        if episodes is not None:
            self.exploration.learn(observation["announced"], episodes)
            optimistic = self.held.left >= _EXPLOITING * self.held.count
            self.x = (
                self.exploration.propose(optimistic)
                if self.held.left > 1
                else self.exploration.best
            )

    def recommend(self) -> Array:
        return self.exploration.best

    def report(self) -> dict[str, Any]:
        """The fitted reward (up to shaping) and temperature, and the value that they predict."""
        fit, posterior = self.problem.fit, self.problem.posterior
        objective, best = self.problem.objective(fit), self.exploration.best
        return {
            "reward": compact(posterior.rewards(fit)),
            "temperature": posterior.followers(fit).population.temperatures[0],
            "predicted_value": objective.value(best),
            "trajectories_used": sum(sample.size for sample in posterior.samples),
        } | lever_items(objective.value, posterior.population.payments[0], best)
