"""Algorithm 2 of Ma et al. (2025): incentive design from trajectories, with no reward learnt."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import IncentiveBriefing, InputError, Leader
from stackelberg.commitments.episodes import EqualCommitments
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimator
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP
from stackelberg.mdp.sampler import shortest_cut


class Algorithm2(Leader):
    """x ← Proj(x + step·(DJ₁·DQ*·DR₂ − ∇h)), with DJ₁ and DQ* estimated from two samples.

    It begins at ``start``, by default no payment, and stops when the sampled value changes by less
    than ``threshold``. An iteration lasts ``commitment`` rounds.
    """

    method = "Algorithm 2 of Ma et al."
    needs = ("population", "reward", "cost", "limits", "episodes")

    def __init__(
        self,
        step: float,
        start: ArrayLike | None = None,
        threshold: float = 0.0,
        commitment: int = 1,
    ) -> None:
        self.step, self.start = validate.positive("step", step), validate.start(start)
        self.threshold = validate.number("threshold", threshold, low=0)
        self.commitment = validate.whole("commitment", commitment)

    def begin(self, briefing: IncentiveBriefing, rng: np.random.Generator) -> None:
        if briefing.population.worlds:
            raise InputError(
                "Algorithm 2 has no gradient for levers, which would take the follower's own "
                "values: leave out step, or use RewardLearningDesign"
            )
        validate.whole("trajectories, for Algorithm 2's two samples,", briefing.trajectories, 2)
        self.limits, self.estimator = briefing.limits, Estimator(briefing, rng)
        self.held = EqualCommitments(briefing, self.commitment, briefing.rounds)
        self.x: Array = self.limits.first(self.start)
        self.value, cut = math.inf, shortest_cut(briefing.mdp, briefing.trajectories)
        self.too_soon = cut if briefing.mdp.discount**cut > 0.01 else math.inf

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        if (episodes := self.held.add(observation["episodes"])) is None:
            return
        if (episodes.lengths[~episodes.terminated] >= self.too_soon).any():
            raise InputError(
                f"Algorithm 2 needs whole returns, but episodes are cut after {self.too_soon:,} "
                "steps: lower the discount or the trajectories, or leave out step"
            )
        value, gradient = self.estimator.sampled(self.x, episodes, two_sample_gradient)
        self.finished, self.value = abs(value - self.value) < self.threshold, value
        if not self.finished:
            self.x = self.limits(self.x + self.step * gradient)

    def recommend(self) -> Array:
        return self.x


def two_sample_gradient(mdp: MDP, reward: Array, temperature: float, episodes: Episodes) -> Array:
    """DJ₁·DQ*: the gradient of the return of ``reward`` in the follower's reward table.

    The first half of the episodes gives the policy and the policy gradient (equation 13), and the
    second gives DQ* by first-visit Monte Carlo.
    """
    first, second = (episodes.take(part) for part in np.array_split(np.arange(len(episodes)), 2))
    counts = first.visits(mdp.shape)
    policy = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    earned = first.visits(mdp.shape, np.repeat(first.returns(reward, mdp.discount), first.lengths))
    in_q = (earned - policy * earned.sum(axis=1, keepdims=True)) / (temperature * len(first))
    gradient: Array = in_q + second.later_visits(in_q, mdp.discount)
    return gradient
