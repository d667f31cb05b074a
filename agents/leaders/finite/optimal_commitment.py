"""The best commitment in a finite game, when the follower's payoffs are known."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from stackelberg import FiniteBriefing, InputError, Leader
from stackelberg.agents.leaders.finite import quantal
from stackelberg.agents.leaders.finite.exact import exact
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.finite.response import Players


class OptimalCommitment(Leader):
    """Solves the game before round one, and announces the solution in every round.

    Against rational followers that is the strong Stackelberg equilibrium, with a proven ``bound``
    and the ``gap`` to it in the report. Against quantal ones it is the best of a global search.

    Args:
        margin: each type must prefer its response by this much of its own payoff. The bound is
            then on the strategies that keep the margin.
        time_limit: in seconds, after which the best strategy so far is taken.
        effort: scales the search against quantal followers.
    """

    method, coupled = "optimal commitment", True
    needs = ("follower_payoff", "prior")

    def __init__(
        self, margin: float = 0.0, time_limit: float | None = None, effort: float = 1.0
    ) -> None:
        self.margin, self.effort = validate.number("margin", margin, low=0), validate.effort(effort)
        self.time_limit = (
            None if time_limit is None else validate.positive("time_limit", time_limit)
        )

    def begin(self, briefing: FiniteBriefing, rng: np.random.Generator) -> None:
        deadline = time.monotonic() + (self.time_limit or np.inf)
        players = Players(
            briefing.payoff, briefing.follower_payoff, briefing.prior, briefing.temperature
        )
        self.notes: dict[str, Any] = {}
        if players.temperature:
            if self.margin:
                raise InputError(
                    f"margin is {self.margin:g}, but a quantal follower has no one response to "
                    "keep: leave out the margin, or give the game temperature=0"
                )
            self.x = quantal.search(players, briefing.project, rng, self.effort, deadline)
            return
        x, value, bound = exact(players, briefing.project, self.margin, deadline)
        if x is None:
            cause = "there is no strategy" if bound == -np.inf else "no strategy was found in time"
            raise InputError(
                f"{cause} at which the follower prefers its response by a margin of "
                f"{self.margin:g}; its payoffs span {np.ptp(players.follower.table):g}"
            )
        self.x, self.notes = x, {"bound": bound, "gap": bound - value}

    def act(self, observation: Observation) -> Array:
        return self.x

    def report(self) -> dict[str, Any]:
        return self.notes
