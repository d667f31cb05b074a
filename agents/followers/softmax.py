"""The follower of Ma et al. (2025), which plays the entropy-regularised optimum."""

from __future__ import annotations

import numpy as np

from stackelberg import Follower, PolicyBriefing
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.incentive.response import Response


class SoftmaxFollower(Follower):
    """Best responds at once, with one policy for each type, or on roads with its flows.

    Its ``temperature`` is the one that the leader believes, unless another is given.
    """

    needs = ("followers",)

    def __init__(self, temperature: float | None = None) -> None:
        self.temperature = (
            None if temperature is None else validate.positive("temperature", temperature)
        )

    def begin(self, briefing: PolicyBriefing, rng: np.random.Generator) -> None:
        believed = briefing.followers
        self.followers = believed.at(self.temperature) if self.temperature else believed
        self.x = np.zeros(0)
        self.response: Response | None = None

    def act(self, observation: Observation) -> Array:
        x = observation["announced"]
        if self.response is None or not np.array_equal(x, self.x):
            if self.temperature:  # The game has vouched only for the temperature that it knows.
                self.followers.check_finite(x)
            self.x = x.copy()
            self.response = self.followers.respond(x.copy(), self.response)
        return self.response.action
