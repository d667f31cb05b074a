"""How followers respond to an announcement, and how that changes with it.

Values, searches, likelihoods and learners all go through here, and never call the solver.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.follower_type import FollowerType
from stackelberg.incentive.payments import Payments
from stackelberg.incentive.population import Population
from stackelberg.mdp.chain import TOLERANCE
from stackelberg.mdp.soft import SoftSolution, solve_soft

Tables = Sequence[Array] | Array
"""A ``[state, action]`` table for each type."""


@dataclass(frozen=True, eq=False)
class Response:
    """Every type's policy and occupancy under ``x``."""

    population: Population
    x: Array
    solutions: Sequence[SoftSolution]

    @property
    def policies(self) -> list[Array]:
        return [one.policy for one in self.solutions]

    @property
    def log_policies(self) -> list[Array]:
        return [one.log_policy for one in self.solutions]

    @property
    def occupancies(self) -> list[Array]:
        """The discounted number of times that each type takes each pair."""
        return [one.chain.occupancy() for one in self.solutions]

    @property
    def value(self) -> float:
        """The followers' own mean value, entropy bonus included."""
        return float(np.dot(self.population.shares, [one.start_value for one in self.solutions]))

    def in_rewards(
        self, by_occupancy: Tables | None = None, by_log_policy: Tables | None = None
    ) -> list[Array]:
        """Gradients in the occupancies and the log-policies, as one in each type's reward."""
        return [
            one.pull_back(
                None if by_occupancy is None else by_occupancy[i],
                None if by_log_policy is None else by_log_policy[i],
            )
            for i, one in enumerate(self.solutions)
        ]

    def pull_back(
        self, by_occupancy: Tables | None = None, by_log_policy: Tables | None = None
    ) -> Array:
        """The same, as a gradient in ``x``."""
        return self.population.pull(self.x, self.in_rewards(by_occupancy, by_log_policy))


@dataclass(frozen=True, eq=False)
class Followers:
    """Softmax followers who do not affect each other. Rewards are ``[type, state, action]``."""

    population: Population
    rewards: Array

    @classmethod
    def playing(cls, population: Population, x: Array, policies: Array) -> Self:
        """Followers whose response to ``x`` is these policies: π is the optimum of τ·log π."""
        temperatures = np.reshape(population.temperatures, (-1, 1, 1))
        logs = np.log(np.maximum(policies, 1e-12))
        return cls(population, temperatures * logs - population.paid(x))

    def respond(
        self,
        x: Array,
        warm: Response | None = None,
        tolerance: float = TOLERANCE,
        paid: Tables | None = None,
    ) -> Response:
        """The best response to ``x``. Tables that were ``paid`` stand in for those of ``x``.

        Each type starts from the ``warm`` response, or else from the type before, as types tend to
        be alike. Undiscounted, that type's policy might never end this one's episodes.
        """
        population, solutions = self.population, list[SoftSolution]()
        for i, mdp in enumerate(population.mdps):
            before = solutions[-1] if i and mdp.discount < 1 else None
            reward = self.rewards[i] + (population.payments[i](x) if paid is None else paid[i])
            nearby = warm.solutions[i] if warm else before
            solutions.append(solve_soft(mdp, reward, population.temperatures[i], nearby, tolerance))
        return Response(population, x, solutions)

    def at(self, temperature: float) -> Self:
        """The same followers, all at another temperature."""
        temperatures = (temperature,) * len(self.population)
        return replace(self, population=replace(self.population, temperatures=temperatures))

    def softened(self, softness: float) -> Self:
        """At higher temperatures, with rewards that take back the added entropy bonus.

        With that bonus they would rather never end an episode, which is another problem altogether.
        """
        if softness == 1:
            return self
        rewards = self.rewards - (softness - 1) * self._largest_bonus
        return replace(self, population=self.population.heated(softness), rewards=rewards)

    def only(self, kind: int) -> Self:
        """One of the types by itself."""
        return replace(self, population=self.population.only(kind), rewards=self.rewards[[kind]])

    @cached_property
    def _largest_bonus(self) -> Array:
        choices = np.sum([mdp.available for mdp in self.population.mdps], axis=2, keepdims=True)
        bonus: Array = np.reshape(self.population.temperatures, (-1, 1, 1)) * np.log(choices)
        return bonus


def unpaid(types: Sequence[FollowerType], temperature: float) -> Response:
    """What the types do where there is nothing to announce."""
    rewards = np.array([one.reward for one in types])
    population = Population.of(types, None, temperature, Payments(types[0].mdp, None, None))
    return Followers(population, rewards).respond(np.zeros(0))
