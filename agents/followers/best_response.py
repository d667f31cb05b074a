"""A follower that jumps straight to its best response."""

from __future__ import annotations

import numpy as np

from stackelberg import Follower, FollowerBriefing, Streams
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array


class BestResponse(Follower):
    """Answers each announcement as the referee assumes, in any game that can say how.

    Among several followers, all of this kind play their Nash equilibrium against the last moves of
    the rest.
    """

    batched = anticipates = True
    needs = ("best_response",)

    def begin(self, briefing: FollowerBriefing, rng: Streams) -> None:
        self.respond = briefing.best_response
        self.x = np.full((len(rng), 1), np.nan)
        self.y = np.empty((len(rng), *briefing.action_space.shape))

    def act(self, observation: Observation) -> Array:
        if "best_response" in observation:
            return np.asarray(observation["best_response"])
        x = observation["announced"]
        changed = (x != self.x).any(axis=1)
        if changed.any():
            self.x, self.y[changed] = x, self.respond(x[changed])
        return self.y
