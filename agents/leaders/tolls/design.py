"""The best tolls that a global search finds, when the trips are known."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Leader, RoadBriefing
from stackelberg.agents.leaders.tolls.objective import TollObjective
from stackelberg.agents.leaders.tolls.placement import Placement
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.progress import progress_bar
from stackelberg.core.validate import Array
from stackelberg.traffic.assignment import CALL

_WORK, _MOST_WORK = 3.6e9, 7e10
"""About a minute for a small network, and twenty for the largest."""
_LARGE, _GROWTH = 40_000, 0.68
"""Beyond so many links × bushes, the work grows with this power of them."""
_FEWEST, _EACH, _CANDIDATES = 8000, 80, 100
"""Small problems get so many solves, or so many for each site and each of its likely links."""
_POLISHING, _OVERTIME = 0.15, 1e8
"""Polishing the best design may add this share of the work, and a second or so."""
_SOFTMAX = 5
"""How much more a solve takes for softmax drivers on congested roads."""


class TollDesign(Leader):
    """Searches before round one, and announces its tolls in every round.

    ``effort`` scales the length of the search, and a ``start`` is one more place to search from.
    """

    method, coupled = "global search", True
    needs = ("planner", "followers")

    def __init__(
        self, start: ArrayLike | None = None, effort: float = 1.0, progress: bool = True
    ) -> None:
        self.start, self.progress = validate.start(start), progress
        self.effort = validate.effort(effort)

    def begin(self, briefing: RoadBriefing, rng: np.random.Generator) -> None:
        work = self.effort * _work(briefing)
        objective = TollObjective(briefing, (1 + _POLISHING) * work + _OVERTIME)
        starts = [] if self.start is None else [briefing.limits.first(self.start)]
        with progress_bar("tolls", work, self.progress) as bar:
            search = Placement(
                objective, rng, work, lambda: bar.update(min(objective.work, work) - bar.n)
            )
            self.x = search.best(starts)
        drivers, planner = briefing.followers, briefing.planner
        self.notes = {"bound": objective.ceiling}
        if not planner.nuisance.any():
            before, after = (planner.response(drivers, x).flows for x in (0 * self.x, self.x))
            self.notes["delay_removed"] = objective.optimum.share_removed(before, after)

    def act(self, observation: Observation) -> Array:
        return self.x

    def report(self) -> dict[str, Any]:
        """A ``bound`` on any design's value, and the share of the avoidable delay removed."""
        return self.notes


def _work(briefing: RoadBriefing) -> float:
    drivers, links = briefing.followers, len(briefing.tollable)
    size = len(drivers.demand.kinds) * len(drivers.network.time)
    sites = links if briefing.limits.max_sites is None else briefing.limits.max_sites
    each = (12 * CALL + 8 * size) * (
        _SOFTMAX if drivers.temperature and drivers.delays.scale.any() else 1
    )
    solves = max(_FEWEST, _EACH * sites * min(links, _CANDIDATES))
    return float(min(solves * each, _WORK * (1 + size / _LARGE) ** _GROWTH, _MOST_WORK))
