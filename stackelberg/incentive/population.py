"""The followers as anyone may know them: dynamics, shares and temperatures, but no rewards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Behaviour, Cost
from stackelberg.incentive.follower_type import FollowerType
from stackelberg.incentive.payments import Payments
from stackelberg.mdp.chain import TOLERANCE, Chain
from stackelberg.mdp.model import MDP, distribution, frozen, is_sparse_list
from stackelberg.mdp.soft import SoftSolution, solve_soft


@dataclass(frozen=True, eq=False)
class Population:
    """One entry for each type. Rewards are arguments, as ``[type, state, action]``."""

    mdps: tuple[MDP, ...]
    shares: tuple[float, ...]
    temperatures: tuple[float, ...]
    payments: tuple[Payments, ...]

    @classmethod
    def of(
        cls,
        types: Sequence[FollowerType],
        shares: ArrayLike | None,
        temperature: float,
        payments: Payments,
    ) -> "Population":
        """The types without their rewards. Shares are equal unless given."""
        even = np.full(len(types), 1 / len(types))
        return cls(
            tuple(one.mdp for one in types),
            tuple(distribution("shares", even if shares is None else shares, len(types)).tolist()),
            tuple(one.temperature or temperature for one in types),
            tuple(payments.exempting(one.exempt) for one in types),
        )

    def __len__(self) -> int:
        return len(self.mdps)

    def at(self, temperature: float) -> "Population":
        """The same followers, all at another temperature."""
        return replace(self, temperatures=(temperature,) * len(self))

    def softened(self, softness: float, rewards: Array) -> tuple["Population", Array]:
        """Followers at higher temperatures, and rewards that take back the added entropy bonus.

        With that bonus they would rather never end an episode, which is another problem altogether.
        """
        hotter = tuple(softness * temperature for temperature in self.temperatures)
        return replace(self, temperatures=hotter), rewards - (softness - 1) * self._largest_bonus

    @cached_property
    def _largest_bonus(self) -> Array:
        choices = np.sum([mdp.available for mdp in self.mdps], axis=2, keepdims=True)
        bonus: Array = np.reshape(self.temperatures, (-1, 1, 1)) * np.log(choices)
        return bonus

    def tables(self, name: str, rewards: Any) -> Array:
        """One ``[state, action]`` table for all types, or one for each, as a table for each."""
        return tables_for(self.mdps, name, rewards)

    def respond(
        self,
        x: Array,
        rewards: Array,
        warm: Sequence[SoftSolution] | None = None,
        tolerance: float = TOLERANCE,
    ) -> list[SoftSolution]:
        """Each type's best response to ``x``, starting from its last one if that is given.

        Otherwise it starts from the type before, as types tend to be alike. Undiscounted, that
        type's policy might never end this one's episodes.
        """
        solutions: list[SoftSolution] = []
        for i, mdp in enumerate(self.mdps):
            nearby = warm[i] if warm else solutions[-1] if i and mdp.discount < 1 else None
            reward = rewards[i] + self.payments[i](x)
            solutions.append(solve_soft(mdp, reward, self.temperatures[i], nearby, tolerance))
        return solutions

    def pull(self, x: Array, gradients: Sequence[Array]) -> Array:
        """Gradients in each type's reward, as one gradient in ``x``."""
        total = self.payments[0].pull(x, gradients[0])
        for payments, gradient in zip(self.payments[1:], gradients[1:], strict=True):
            total += payments.pull(x, gradient)
        return total

    def cost(self, cost: Cost, x: Array, solutions: Sequence[SoftSolution]) -> float:
        """What ``x`` costs, given the responses."""
        if not cost.behavioural:
            return cost(x)
        return -self.net_value(x, [one.chain.occupancy() for one in solutions], cost)

    def occupancies(self, policies: Array) -> list[Array]:
        """The discounted ``[state, action]`` counts of each type under any policies."""
        return [Chain(mdp, one).occupancy() for mdp, one in zip(self.mdps, policies, strict=True)]

    def net_value(
        self,
        x: Array,
        occupancies: Sequence[Array],
        cost: Cost,
        leader_rewards: Array | None = None,
        cost_weight: float = 1.0,
    ) -> float:
        """The leader's return, if it has rewards, less the cost."""
        total = 0.0 if cost.behavioural else -cost_weight * cost(x)
        for i, (share, occupancy) in enumerate(zip(self.shares, occupancies, strict=True)):
            if leader_rewards is not None:
                total += share * float(np.vdot(occupancy, leader_rewards[i]))
            if cost.behavioural:
                behaviour = Behaviour(occupancy, self.mdps[i], self.payments[i])
                total -= share * cost_weight * cost(x, behaviour)
        return total

    def net_gradient(
        self,
        x: Array,
        solutions: Sequence[SoftSolution],
        cost: Cost,
        leader_rewards: Array | None = None,
        cost_weight: float = 1.0,
    ) -> tuple[float, Array]:
        """``net_value`` under the best responses, and its gradient in ``x``.

        To first order, a cost of behaviour is one more reward of the leader's, so a single
        pull-back for each type serves both.
        """
        unseen: Any = None
        gradient = np.zeros(len(x))
        if not cost.behavioural:
            gradient -= cost_weight * cost.slopes(x, unseen)[0]
            if leader_rewards is None:
                return -cost_weight * cost(x), gradient
        occupancies = [solution.chain.occupancy() for solution in solutions]
        for i, (share, solution) in enumerate(zip(self.shares, solutions, strict=True)):
            reward = np.zeros(solution.mdp.shape) if leader_rewards is None else leader_rewards[i]
            if cost.behavioural:
                behaviour = Behaviour(occupancies[i], self.mdps[i], self.payments[i])
                in_x, charges = cost.slopes(x, behaviour)
                gradient -= share * cost_weight * in_x
                reward = reward if charges is None else reward - cost_weight * charges
            gradient += share * self.payments[i].pull(x, solution.return_gradient(reward))
        return self.net_value(x, occupancies, cost, leader_rewards, cost_weight), gradient


def tables_for(mdps: Sequence[MDP], name: str, rewards: Any) -> Array:
    """A user's table, or tables, as read-only ``[type, state, action]``."""
    shape = (len(mdps), *mdps[0].shape)
    if is_sparse_list(rewards) or validate.array(name, rewards).shape != shape:
        if np.ndim(rewards) != 2:  # Next states are reached by each type's own dynamics.
            return frozen(np.array([mdp.reward_table(name, rewards) for mdp in mdps]))
        rewards = mdps[0].reward_table(name, rewards)
    return np.broadcast_to(np.ascontiguousarray(validate.array(name, rewards)), shape)
