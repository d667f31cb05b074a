"""The follower of Ma et al. (2025), which plays the entropy-regularised optimum."""

import numpy as np

from stackelberg import Briefing, Follower
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.mdp.finite import check_finite
from stackelberg.mdp.soft import SoftSolution


class SoftmaxFollower(Follower):
    """Best responds at once, with one policy for each type.

    Its ``temperature`` is the one that the leader believes, unless another is given.
    """

    needs = ("population", "reward")

    def __init__(self, temperature: float | None = None) -> None:
        self.temperature = (
            None if temperature is None else validate.positive("temperature", temperature)
        )

    def begin(self, briefing: Briefing, rng: np.random.Generator) -> None:
        believed = briefing.population
        self.population = believed.at(self.temperature) if self.temperature else believed
        self.rewards = believed.tables("reward", briefing.reward)
        self.solutions: list[SoftSolution] = []
        self.announced: Array | None = None

    def act(self, observation: Observation) -> Array:
        x, population = observation["announced"], self.population
        if self.announced is None or not np.array_equal(x, self.announced):
            if self.temperature:  # The game has vouched only for the temperature that it knows.
                for i, mdp in enumerate(population.mdps):
                    check_finite(mdp, self.rewards[i] + population.payments[i](x), self.temperature)
            self.solutions = population.respond(x, self.rewards, self.solutions)
            self.announced = x.copy()
        return np.array([solution.policy for solution in self.solutions])
