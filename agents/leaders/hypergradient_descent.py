"""Hypergradient descent (Wei et al., 2026): payments that make the follower show its type."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import InferenceBriefing, Leader
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.inference.problem import InferenceProblem


class HypergradientDescent(Leader):
    """x ← Proj(x − step·∇(H(type | readings) + cost)) once a round.

    It begins at ``start``, by default no payment. Each gradient is from ``samples`` sequences.
    """

    method = "hypergradient descent of Wei et al."
    needs = ("observer", "types")

    def __init__(self, step: float, start: ArrayLike | None = None, samples: int = 200) -> None:
        self.step, self.start = validate.positive("step", step), validate.start(start)
        self.samples = validate.whole("samples", samples)

    def begin(self, briefing: InferenceBriefing, rng: np.random.Generator) -> None:
        self.problem, self.limits = InferenceProblem.from_briefing(briefing), briefing.limits
        self.x: Array = self.limits.first(self.start)
        self.rng = rng

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        response = self.problem.followers.respond(self.x)
        evidence = self.problem.evidence(response, self.samples, self.rng)
        # The problem's value is minus the entropy and the cost.
        self.x = self.limits(self.x + self.step * self.problem.gradient(response, evidence))

    def recommend(self) -> Array:
        return self.x
