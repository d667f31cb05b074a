"""The best design that a global search finds, when the follower's reward is known."""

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


class GlobalDesign(Leader):
    """Searches before round one, and announces its design in every round.

    ``effort`` scales the length of the search, and a ``start`` is one more place to search from.
    """

    method, coupled = "global search", True
    needs = ("follower_reward", "ambiguity")

    def __init__(
        self, start: ArrayLike | None = None, effort: float = 1.0, progress: bool = True
    ) -> None:
        self.start, self.progress = validate.start(start), progress
        self.effort = validate.effort(effort)

    def begin(self, briefing: IncentiveBriefing, rng: np.random.Generator) -> None:
        self.objective, self.payments = DesignObjective.from_briefing(briefing), briefing.payments
        starts = [] if self.start is None else [briefing.limits.first(self.start)]
        self.notes: dict[str, Any] = {}
        if briefing.ambiguity.criterion:  # Starting from the plain design, it cannot do worse.
            plain = DesignObjective.from_briefing(briefing, plain=True)
            found = plain.designs(rng, self.effort, starts, self.progress, thorough=True)
            self.notes, starts = {"plain": found[0].x}, starts + [one.x for one in found[:3]]
        self.x = self.objective.designs(rng, self.effort, starts, self.progress, thorough=True)[0].x

    def act(self, observation: Observation) -> Array:
        return self.x

    def report(self) -> dict[str, Any]:
        """The design item by item. A robust design also reports the ``plain`` one."""
        return self.notes | itemised(self.objective.value, self.payments, self.x)
