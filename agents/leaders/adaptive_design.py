"""Incentive design from trajectories, with no reward learnt (Ma et al., 2025, Section 3.2)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Briefing, InputError, Leader, validate
from stackelberg.agent import Observation
from stackelberg.learning.commitment import Commitment
from stackelberg.learning.estimators import Estimator
from stackelberg.learning.prospect import Prospect
from stackelberg.mdp.sampler import shortest_cut
from stackelberg.validate import Array

_ITERATIONS = 200


class AdaptiveDesign(Leader):
    """Scans for the payments at which the follower moves, and climbs on estimated gradients.

    It spreads 200 iterations over the run, so a follower that learns needs only a longer run. With
    a ``start``, it only climbs from there.

    Given a ``step``, it is the paper's Algorithm 2 instead: from ``start`` (by default no payment),
    ``x ← Proj(x + step·estimate)``, with half of a round's trajectories in each of the two samples,
    until the sampled value changes by less than ``threshold``.

    Either way, an iteration lasts at least ``commitment`` rounds.
    """

    needs = ("population", "reward", "cost", "limits", "trajectories")

    def __init__(
        self,
        step: float | None = None,
        start: ArrayLike | None = None,
        threshold: float = 0.0,
        commitment: int = 1,
    ) -> None:
        self.step = None if step is None else validate.positive("step", step)
        self.start = None if start is None else validate.array("start", start, (None,))
        self.threshold = validate.number("threshold", threshold, low=0)
        if self.threshold and step is None:
            raise InputError(
                "threshold stops Algorithm 2, which needs a step: give both or neither"
            )
        self.commitment = validate.whole("commitment", commitment)

    def begin(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.limits, self.estimator = briefing.limits, Estimator(briefing, rng)
        start = self.limits.low if self.start is None else self.start
        self.x: Array = self.limits(validate.array("start", start, briefing.action_space.shape))
        most = _ITERATIONS if self.step is None else briefing.rounds
        self.held = Commitment(briefing, self.commitment, most)
        if self.step is None:
            if briefing.doubt.criterion:
                raise InputError(
                    "AdaptiveDesign learns no reward, so it cannot design for followers that it "
                    "does not meet: use RewardLearningDesign, or leave out robust"
                )
            local = self.start is not None
            self.prospect = Prospect(self.x, self.estimator, self.limits, self.held.count, local)
        else:
            validate.whole("trajectories, for Algorithm 2's two samples,", briefing.trajectories, 2)
            self.value, self.cut = math.inf, shortest_cut(briefing.mdp, briefing.trajectories)
            self.too_short = briefing.mdp.discount**self.cut > 0.01

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        episodes = self.held.add(observation["episodes"])
        if episodes is None:
            return
        if self.step is not None:
            if self.too_short and (episodes.lengths[~episodes.terminated] >= self.cut).any():
                raise InputError(
                    f"Algorithm 2 needs whole returns, but episodes are cut after {self.cut:,} "
                    "steps: lower the discount or the trajectories, or leave out step"
                )
            estimate = self.estimator.published(self.x, episodes)
            self.finished = abs(estimate.value - self.value) < self.threshold
            self.value = estimate.value
            if not self.finished:
                self.x = self.limits(self.x + self.step * estimate.gradient)
        elif self.held.left:
            self.prospect.tell(self.estimator.plug_in(self.x, episodes))
            # The last iteration announces the recommendation, for a slow follower to adapt to.
            self.x = self.prospect.x if self.held.left > 1 else self.prospect.best()

    def recommend(self) -> Array:
        return self.prospect.best() if self.step is None and self.held.left > 1 else self.x
