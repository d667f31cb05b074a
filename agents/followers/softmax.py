"""The follower of Ma et al. (2025), which plays the entropy-regularised optimum."""

import numpy as np

from stackelberg import Follower, PolicyBriefing
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.incentive.response import Response
from stackelberg.mdp.finite import check_finite


class SoftmaxFollower(Follower):
    """Best responds at once, with one policy for each type.

    Its ``temperature`` is the one that the leader believes, unless another is given.
    """

    needs = ("population", "reward")

    def __init__(self, temperature: float | None = None) -> None:
        self.temperature = (
            None if temperature is None else validate.positive("temperature", temperature)
        )

    def begin(self, briefing: PolicyBriefing, rng: np.random.Generator) -> None:
        believed = briefing.followers_with(briefing.reward)
        self.followers = believed.at(self.temperature) if self.temperature else believed
        self.response: Response | None = None

    def act(self, observation: Observation) -> Array:
        x, followers = observation["announced"], self.followers
        if self.response is None or not np.array_equal(x, self.response.x):
            if self.temperature:  # The game has vouched only for the temperature that it knows.
                for i, mdp in enumerate(followers.population.under(x).mdps):
                    check_finite(mdp, followers.reward(i, x), self.temperature)
            self.response = followers.respond(x.copy(), self.response)
        return np.array(self.response.policies)
