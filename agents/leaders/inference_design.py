"""Payments that make the follower show its type (Wei et al., 2026)."""

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Briefing, Leader, validate
from stackelberg.agent import Observation
from stackelberg.inference.design import design
from stackelberg.inference.problem import InferenceProblem
from stackelberg.validate import Array


class InferenceDesign(Leader):
    """Searches for the global design before round one, and announces it in every round.

    ``effort`` scales the length of the search, and a ``start`` is one more place to search from.

    Given a ``step``, it is the paper's hypergradient descent instead: from ``start`` (by default no
    payment), ``x ← Proj(x − step·∇(H + cost))`` once a round, from ``samples`` simulated sequences.
    """

    needs = ("observer", "types")

    def __init__(
        self,
        step: float | None = None,
        start: ArrayLike | None = None,
        samples: int = 200,
        effort: float = 1.0,
        progress: bool = True,
    ) -> None:
        self.step = None if step is None else validate.positive("step", step)
        self.start = None if start is None else validate.array("start", start, (None,))
        self.samples = validate.whole("samples", samples)
        self.effort, self.progress = validate.number("effort", effort, 1e-3, 1e4), progress

    def begin(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.problem, self.limits = InferenceProblem.from_briefing(briefing), briefing.limits
        self.rng, shape = rng, briefing.action_space.shape
        starts = [] if self.start is None else [validate.array("start", self.start, shape)]
        self.x: Array = self.limits(starts[0] if starts else np.zeros(shape))
        if self.step is None:
            self.x = design(self.problem, self.limits, rng, self.effort, starts, self.progress)[0]

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        if self.step is not None:
            solutions = self.problem.respond(self.x)
            evidence = self.problem.evidence(solutions, self.samples, self.rng)
            gradient = self.problem.gradient(self.x, solutions, evidence)
            self.x = self.limits(self.x + self.step * gradient)

    def recommend(self) -> Array:
        return self.x
