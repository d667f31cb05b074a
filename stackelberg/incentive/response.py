"""How followers respond to an announcement, and how that changes with it.

Values, searches, likelihoods and learners all go through here, and never call the solver.

``Followers.respond`` builds each type's problem under ``x``: its model, from ``Population.under``,
and its reward, from ``Followers.reward``. It solves them, and the ``Response`` pulls gradients back
in two steps: to each type's reward, and from there to the payments and the levers' settings.

``crowd.py`` holds the case of followers whose rewards depend on what all of them do.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population
from stackelberg.mdp.chain import TOLERANCE
from stackelberg.mdp.finite import check_finite
from stackelberg.mdp.model import MDP
from stackelberg.mdp.soft import SoftSolution, solve_soft

Tables = Sequence[Array] | Array
"""A ``[state, action]`` table for each type."""
_SURE = 600.0
"""Log-odds that outweigh any others, and do not overflow."""
_BEYOND_REACH = 0.1
"""The exposure of a row that tempts the follower where it never is: others may lead there."""


@dataclass(frozen=True, eq=False)
class Response:
    """Every type's policy and occupancy under ``x``."""

    population: Population
    """Its ``mdps`` are the models under ``x``."""
    x: Array
    solutions: Sequence[SoftSolution]
    lever_rewards: Array | None = None
    """As in ``Followers``."""

    @property
    def policies(self) -> list[Array]:
        return [one.policy for one in self.solutions]

    @property
    def action(self) -> Array:
        """As followers play it: the policies, as ``[type, state, action]``."""
        return np.array(self.policies)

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
        return self._in_x(by_occupancy, self.in_rewards(by_occupancy, by_log_policy))

    def _in_x(self, by_occupancy: Tables | None, in_rewards: Sequence[Array]) -> Array:
        """A lever's row acts like a change of reward by what it gains in the next state's value.

        So ``∂/∂P(s'|s,a) = γ·(d(s,a)·V₁(s') + λ(s,a)·V(s'))``, for the occupancy d, the values V₁
        of ``by_occupancy``, the gradient λ in the reward, and the follower's own values V.
        """
        gradient = self.population.pull(self.x, in_rewards)
        for i, world in enumerate(self.population.worlds):
            by_row = world.at_rows(in_rewards[i]) * self.row_advantages(i)
            if by_occupancy is not None:
                chain = self.solutions[i].chain
                gains = world.mixture.advantages(chain.values(by_occupancy[i], "return"))
                by_row += world.at_rows(chain.occupancy()) * gains
            gradient[-world.size :] += world.by_lever(by_row)
        return gradient

    def exposures(self) -> Array:
        """For each lever, about the share of the episodes that it would change if it were pulled.

        That is how often its pairs are taken, times the odds that its rows would add to them.
        """
        total = np.zeros(self.population.worlds[0].size)
        for i, world in enumerate(self.population.worlds):
            odds = np.clip(self.row_advantages(i) / self.population.temperatures[i], 0.0, _SURE)
            taken = world.at_rows(self.solutions[i].chain.occupancy()) * np.exp(odds)
            by_lever = world.by_lever(taken - _BEYOND_REACH * np.expm1(-odds))
            total += self.population.shares[i] * np.minimum(by_lever, 1.0)
        return total

    def row_advantages(self, kind: int) -> Array:
        """What each of the levers' rows is worth to one type, beyond the pair's own row."""
        gains = self.population.worlds[kind].mixture.advantages(self.solutions[kind].value)
        return gains if self.lever_rewards is None else gains + self.lever_rewards[kind]


@dataclass(frozen=True, eq=False)
class Followers:
    """Softmax followers who do not affect each other. Rewards are ``[type, state, action]``."""

    population: Population
    rewards: Array
    lever_rewards: Array | None = None
    """``[type, row]``: what each of the levers' rows adds to the reward, if any does."""

    crowded: ClassVar[bool] = False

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
        """The best response to ``x``.

        Tables that were ``paid`` stand in for its amounts, and it then needs only its settings.
        """
        population = self.population.under(x)
        rewards = (self.reward(i, x, paid) for i in range(len(population)))
        solutions = _solve(population, rewards, warm, tolerance)
        return Response(population, x, solutions, self.lever_rewards)

    def reward(self, kind: int, x: Array, paid: Tables | None = None) -> Array:
        """One type's ``[state, action]`` reward under ``x``."""
        population = self.population
        reward: Array = self.rewards[kind] + (
            population.payments[kind](x) if paid is None else paid[kind]
        )
        if self.lever_rewards is not None:
            reward += population.worlds[kind].added(x, self.lever_rewards[kind])
        return reward

    def amid(self, occupancies: Tables) -> "Followers":
        """Independent followers, with the rewards that these have while the types play so."""
        return self

    def check_finite(self, x: Array) -> None:
        """Refuse followers who could earn for ever under ``x``."""
        for i, mdp in enumerate(self.population.under(x).mdps):
            check_finite(mdp, self.reward(i, x), self.population.temperatures[i])

    def highest_values(self, paid: Tables) -> list[Array]:
        """Each type's values if every pair had the row that it likes best. Infinite ones raise."""
        population, highest = self.population, []
        for i, temperature in enumerate(population.temperatures):

            def values(mdp: MDP, reward: Array, temperature: float = temperature) -> Array:
                return solve_soft(mdp, reward, temperature).value

            reward = self.rewards[i] + paid[i]
            if population.worlds:
                highest.append(
                    population.worlds[i].mixture.best(values, reward, self.changes(i))[1]
                )
            else:
                highest.append(values(population.mdps[i], reward))
        return highest

    def changes(self, kind: int) -> Array:
        """One type's ``lever_rewards``, zeros included."""
        if self.lever_rewards is None:
            return np.zeros(len(self.population.worlds[kind].owners))
        changes: Array = self.lever_rewards[kind]
        return changes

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
        changes = None if self.lever_rewards is None else self.lever_rewards[[kind]]
        alone = self.population.only(kind)
        return replace(self, population=alone, rewards=self.rewards[[kind]], lever_rewards=changes)

    @cached_property
    def _largest_bonus(self) -> Array:
        choices = np.sum([mdp.available for mdp in self.population.mdps], axis=2, keepdims=True)
        bonus: Array = np.reshape(self.population.temperatures, (-1, 1, 1)) * np.log(choices)
        return bonus


def _solve(
    population: Population, rewards: Iterable[Array], warm: Response | None, tolerance: float
) -> list[SoftSolution]:
    """Each type's soft optimum in its model.

    It starts from the ``warm`` response, or else from the type before, as types tend to be alike.
    Undiscounted, that type's policy might never end this one's episodes.
    """
    solutions = list[SoftSolution]()
    for i, (mdp, reward) in enumerate(zip(population.mdps, rewards, strict=True)):
        before = solutions[-1] if i and mdp.discount < 1 else None
        nearby = warm.solutions[i] if warm else before
        solutions.append(solve_soft(mdp, reward, population.temperatures[i], nearby, tolerance))
    return solutions
