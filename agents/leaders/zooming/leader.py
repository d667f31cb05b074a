"""A leader for followers who learn by trial and error. It needs only its own payoffs."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Leader, LeaderBriefing, Streams
from stackelberg.agents.leaders.zooming.search import Search
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array

_CLOSING = 32
"""The last of so many parts of a run is spent on the recommendation."""


class ZoomingLeader(Leader):
    """Surveys the box, and then splits the gaps between points where a higher step could hide.

    It assumes no slope and no smoothness. It holds each announcement until the payoff has no trend,
    measures its best point again and again, and keeps back from the edge of a cliff.

    Args:
        start: its first announcement. By default that is the point nearest zero.
        explore: whether it surveys the whole box. By default it does without a ``start``, and with
            one only while all is flat.
    """

    method, batched = "zooming search", True

    def __init__(self, start: ArrayLike | None = None, explore: bool | None = None) -> None:
        self.start = validate.start(start)
        self.explore = None if explore is None else validate.flag("explore", explore)

    def begin(self, briefing: LeaderBriefing, rng: Streams) -> None:
        self.searches = [Search(briefing, own, self.start, self.explore) for own in rng.generators]
        self.left, self.closing = briefing.rounds, briefing.rounds // _CLOSING
        self.x = self.recommend()

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: Array) -> None:
        self.left -= 1
        if self.left >= self.closing:
            for search, payoff in zip(self.searches, reward.tolist(), strict=True):
                if ended := search.commitment.add(payoff):
                    search.learn(ended)
                    self.x = np.array([one.x for one in self.searches])
        if self.left == self.closing:
            self.x = self.recommend()

    def recommend(self) -> Array:
        return np.array([search.best for search in self.searches])

    def report(self) -> dict[str, ArrayLike]:
        return {
            "converged": [search.converged for search in self.searches],
            "commitments": [search.made for search in self.searches],
        }
