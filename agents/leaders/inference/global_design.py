"""The most revealing payments that a global search finds."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import InferenceBriefing, Leader
from stackelberg.agents.leaders.inference.design import design
from stackelberg.agents.leaders.inference.objective import SampledObjective
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.incentive.contributions import lever_items
from stackelberg.inference.problem import InferenceProblem

_REPORTED = 1000
"""The size of the sample on which each lever's contribution is measured."""


class GlobalInferenceDesign(Leader):
    """Searches before round one, and announces its design in every round.

    ``effort`` scales the length of the search, and a ``start`` is one more place to search from.
    """

    method = "global search"
    needs = ("observer", "types")

    def __init__(
        self, start: ArrayLike | None = None, effort: float = 1.0, progress: bool = True
    ) -> None:
        self.start, self.progress = validate.start(start), progress
        self.effort = validate.effort(effort)

    def begin(self, briefing: InferenceBriefing, rng: np.random.Generator) -> None:
        problem, limits = InferenceProblem.from_briefing(briefing), briefing.limits
        starts = [] if self.start is None else [limits.first(self.start)]
        self.x = design(problem, limits, rng, self.effort, starts, self.progress)[0]
        self.notes: dict[str, ArrayLike] = {}
        if briefing.payments.levers:
            judge = SampledObjective(
                problem, limits, min(_REPORTED, problem.observer.most_samples // 3), rng
            )
            self.notes = lever_items(judge.value, briefing.payments, self.x)

    def act(self, observation: Observation) -> Array:
        return self.x

    def report(self) -> dict[str, ArrayLike]:
        return self.notes
