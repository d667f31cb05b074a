"""The best announcement of a continuous game that a global search finds."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import ContinuousBriefing, InputError, Leader
from stackelberg.agents.leaders.bilevel.search import Search
from stackelberg.continuous.several.crowd import Crowd
from stackelberg.continuous.several.problem import Equilibrium
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import inside
from stackelberg.core.validate import Array

_SAMPLE = 24
"""A large crowd is searched through so many of its followers, and only the last climb has all."""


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
        problem, crowd = briefing.problem, getattr(briefing.problem, "players", None)
        large = isinstance(crowd, Crowd) and len(crowd) > 2 * _SAMPLE and crowd.monotone
        self.search = Search(problem, briefing.project, rng, self.effort)
        with np.errstate(all="ignore"):
            if large:
                assert isinstance(problem, Equilibrium) and isinstance(crowd, Crowd)
                few = replace(problem, players=crowd.sample(_SAMPLE))
                with suppress(InputError):  # What the few cannot do, the whole crowd may.
                    starts.append(Search(few, briefing.project, rng, self.effort).run(starts))
            self.x = self.search.run(starts, sample=not large)

    def act(self, observation: Observation) -> Array:
        return self.x

    def report(self) -> dict[str, int]:
        """How many climbs it made, and at how many different heights they ended."""
        climber = self.search.climber
        return {"climbs": climber.climbs, "peaks": len(climber.heights)}
