"""A leader that never changes its mind."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Leader, LeaderBriefing, Streams
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array


class FixedLeader(Leader):
    """Announces ``x`` in every round, in any game."""

    batched = True

    def __init__(self, x: ArrayLike) -> None:
        self.x = validate.array("x", x, (None,))

    def begin(self, briefing: LeaderBriefing, rng: Streams) -> None:
        x = validate.array("FixedLeader's x", self.x, briefing.action_space.shape)
        self.announcement = np.tile(briefing.project(x), (len(rng), 1))

    def act(self, observation: Observation) -> Array:
        return self.announcement
