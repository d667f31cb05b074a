"""The followers as anyone may know them: dynamics, shares and temperatures, but no rewards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.validate import Array
from stackelberg.incentive.follower_type import FollowerType
from stackelberg.incentive.payments import Payments
from stackelberg.incentive.world import World
from stackelberg.mdp.chain import Chain
from stackelberg.mdp.dynamics import Reward, distribution, frozen, is_sparse_list
from stackelberg.mdp.model import MDP


@dataclass(frozen=True, eq=False)
class Population:
    """One entry for each type."""

    mdps: tuple[MDP, ...]
    shares: tuple[float, ...]
    temperatures: tuple[float, ...]
    payments: tuple[Payments, ...]
    worlds: tuple[World, ...] = ()
    """How levers change each type's model, if there are any. ``under`` applies them."""

    @classmethod
    def of(
        cls,
        types: Sequence[FollowerType],
        shares: ArrayLike | None,
        temperature: float,
        payments: Payments,
        worlds: Iterable[World] = (),
    ) -> "Population":
        """The types without their rewards. Shares are equal unless given."""
        even = np.full(len(types), 1 / len(types))
        return cls(
            tuple(one.mdp for one in types),
            tuple(distribution("shares", even if shares is None else shares, len(types)).tolist()),
            tuple(one.temperature or temperature for one in types),
            tuple(payments.exempting(one.exempt) for one in types),
            tuple(worlds),
        )

    def __len__(self) -> int:
        return len(self.mdps)

    def under(self, x: Array) -> "Population":
        """The same followers, with the ``mdps`` that the levers' settings in ``x`` give them."""
        if not self.worlds:
            return self
        return replace(self, mdps=tuple(world.model(x) for world in self.worlds))

    def heated(self, factor: float) -> "Population":
        """The same followers, with every temperature multiplied."""
        return replace(self, temperatures=tuple(factor * one for one in self.temperatures))

    def mixed(self, shares: Iterable[float]) -> "Population":
        """The same types in other shares."""
        return replace(self, shares=tuple(map(float, shares)))

    def only(self, kind: int) -> "Population":
        part = slice(kind, kind + 1)
        each = self.temperatures[part], self.payments[part], self.worlds[part]
        return Population(self.mdps[part], (1.0,), *each)

    def tables(self, name: str, rewards: Any) -> Array:
        """One ``[state, action]`` table for all types, or one for each, as a table for each."""
        return tables_for(self.mdps, name, rewards)

    def paid(self, x: Array) -> Array:
        """What ``x`` adds to the rewards, as ``[type, state, action]``."""
        return np.array([table(x) for table in self.payments])

    def leader_rewards(self, rewards: Array, x: Array) -> Array | list[Array]:
        """The leader's ``[type, state, action]`` rewards, as the levers in ``x`` change them."""
        if not any(world.pays_leader for world in self.worlds):
            return rewards
        each = zip(rewards, self.worlds, strict=True)
        return [table + world.added(x, world.leader_changes) for table, world in each]

    def pull(self, x: Array, gradients: Sequence[Array]) -> Array:
        """Gradients in each type's reward, as one gradient in ``x``."""
        total = self.payments[0].pull(x, gradients[0])
        for payments, gradient in zip(self.payments[1:], gradients[1:], strict=True):
            total += payments.pull(x, gradient)
        return total

    def occupancies(self, policies: Array) -> list[Array]:
        """The discounted ``[state, action]`` counts of each type under any policies."""
        return [Chain(mdp, one).occupancy() for mdp, one in zip(self.mdps, policies, strict=True)]


def tables_for(mdps: Sequence[MDP], name: str, rewards: Any) -> Array:
    """A user's table, or tables, as read-only ``[type, state, action]``."""
    return stacked(rewards_for(mdps, name, rewards))


def rewards_for(mdps: Sequence[MDP], name: str, rewards: Any) -> list[Reward]:
    """A user's reward, or a table for each type, as one for each type."""
    if not is_sparse_list(rewards):
        given = np.ascontiguousarray(validate.array(name, rewards))
        if given.shape == (len(mdps), *mdps[0].shape):
            return list(map(Reward, given))
        if given.ndim == 2:
            return [mdps[0].reward(name, given)] * len(mdps)
    # Next states are reached by each type's own dynamics.
    return [mdp.reward(name, rewards) for mdp in mdps]


def stacked(rewards: Sequence[Reward]) -> Array:
    """Their tables as read-only ``[type, state, action]``. One that all share is held once."""
    if all(one is rewards[0] for one in rewards):
        return np.broadcast_to(rewards[0].table, (len(rewards), *rewards[0].table.shape))
    return frozen(np.array([one.table for one in rewards]))
