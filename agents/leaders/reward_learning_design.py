"""Incentive design that learns the follower's reward (Ma et al., 2025, Section 4)."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from stackelberg import IncentiveBriefing, Leader
from stackelberg.core import validate
from stackelberg.core.agent import Observation, Round
from stackelberg.core.validate import Array
from stackelberg.incentive.base import compact
from stackelberg.incentive.payoff import Payoff
from stackelberg.learning.commitment import Commitment
from stackelberg.learning.study import Study


class RewardLearningDesign(Leader):
    """Fits one reward to the episodes of all rounds, and recommends the best design under it.

    It spreads at most ``announcements`` over the run, and holds each for at least ``commitment``
    rounds. Of these it keeps the rounds since the follower settled, so a follower that learns
    needs only a longer run. The first announcement pays nothing; the last is the recommendation.

    The game's temperature is only a first guess, unless ``fit_temperature`` is False.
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
        self.study = Study(population, payoff, limits, rng, self.fit_temperature, briefing.doubt)
        self.held = Commitment(briefing, self.commitment, self.announcements)
        self.x = self.study.best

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
            self.study.learn(seen[0]["announced"], self.held.settled([o["episodes"] for o in seen]))
        self.x = strategy

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        episodes = self.held.add(observation["episodes"])
        if episodes is not None:
            self.study.learn(observation["announced"], episodes)
            # There is no use in a hope that no announcement is left to follow up.
            hopeful = self.held.left >= self.held.count / 4
            self.x = self.study.propose(hopeful) if self.held.left > 1 else self.study.best

    def recommend(self) -> Array:
        return self.study.best

    def report(self) -> dict[str, Any]:
        """The fitted reward (up to shaping) and temperature, and the value that they predict."""
        study, posterior = self.study, self.study.posterior
        return {
            "reward": compact(posterior.rewards(study.fit)),
            "temperature": posterior.followers(study.fit).population.temperatures[0],
            "predicted_value": study.objective(study.fit).value(study.best),
            "trajectories_used": sum(sample.size for sample in posterior.samples),
        }
