"""A follower that jumps straight to its best response."""

import numpy as np

from stackelberg import Follower, Streams, UtilityBriefing
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array


class BestResponse(Follower):
    """Plays the y that maximises its utility against each announcement of a continuous game."""

    batched = True
    needs = ("utility",)

    def begin(self, briefing: UtilityBriefing, rng: Streams) -> None:
        self.utility = briefing.utility
        self.x = np.full((len(rng), 1), np.nan)
        self.y = np.empty((len(rng), *briefing.action_space.shape))

    def act(self, observation: Observation) -> Array:
        x = observation["announced"]
        changed = (x != self.x).any(axis=1)
        if changed.any():
            self.x, self.y[changed] = x, self.utility.best_y(x[changed])
        return self.y
