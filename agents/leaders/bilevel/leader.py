"""The best announcement of a continuous game that a global search finds."""

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import ContinuousBriefing, Leader
from stackelberg.agents.leaders.bilevel.search import Search
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import inside
from stackelberg.core.validate import Array


class BilevelSearch(Leader):
    """Searches before round one, and announces what it found in every round.

    ``effort`` scales the length of the search, and a ``start`` is one more place to search from.
    """

    method, coupled = "global two-level search", True
    needs = ("problem",)

    def __init__(self, start: ArrayLike | None = None, effort: float = 1.0) -> None:
        self.start, self.effort = validate.start(start), validate.effort(effort)

    def begin(self, briefing: ContinuousBriefing, rng: np.random.Generator) -> None:
        space = briefing.action_space
        starts = [] if self.start is None else [inside("BilevelSearch's start", self.start, space)]
        self.search = Search(briefing.problem, briefing.project, rng, self.effort)
        with np.errstate(all="ignore"):
            self.x = self.search.run(starts)

    def act(self, observation: Observation) -> Array:
        return self.x

    def report(self) -> dict[str, int]:
        """How many climbs it made, and at how many different heights they ended."""
        climber = self.search.climber
        return {"climbs": climber.climbs, "peaks": len(climber.heights)}
