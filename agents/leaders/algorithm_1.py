"""Algorithm 1 of Ma et al. (2025): incentive design when the follower's reward is known."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import IncentiveBriefing, Leader
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.incentive.contributions import itemised
from stackelberg.learning.design_objective import DesignObjective


class Algorithm1(Leader):
    """x ← Proj(x + step·∇J(x)) once a round, until J changes by less than ``threshold``.

    It begins at ``start``, by default no payment.
    """

    method, coupled = "Algorithm 1 of Ma et al.", True
    needs = ("follower_reward", "ambiguity")

    def __init__(
        self, step: float, start: ArrayLike | None = None, threshold: float = 1e-9
    ) -> None:
        self.step, self.start = validate.positive("step", step), validate.start(start)
        self.threshold = validate.number("threshold", threshold, low=0)

    def begin(self, briefing: IncentiveBriefing, rng: np.random.Generator) -> None:
        self.objective, self.payments = DesignObjective.from_briefing(briefing), briefing.payments
        self.x = self.objective.limits.first(self.start)
        self.value, self.gradient = self.objective.evaluator.gradient(self.x)

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        self.x, before = self.objective.limits(self.x + self.step * self.gradient), self.value
        self.value, self.gradient = self.objective.evaluator.gradient(self.x)
        self.finished = abs(self.value - before) < self.threshold

    def recommend(self) -> Array:
        return self.x

    def report(self) -> dict[str, Any]:
        return {"converged": self.finished} | itemised(self.objective.value, self.payments, self.x)
