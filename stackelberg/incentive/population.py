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
from stackelberg.mdp.chain import Chain
from stackelberg.mdp.dynamics import distribution, frozen, is_sparse_list
from stackelberg.mdp.model import MDP


@dataclass(frozen=True, eq=False)
class Population:
    """One entry for each type."""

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

    def heated(self, factor: float) -> "Population":
        """The same followers, with every temperature multiplied."""
        return replace(self, temperatures=tuple(factor * one for one in self.temperatures))

    def mixed(self, shares: Iterable[float]) -> "Population":
        """The same types in other shares."""
        return replace(self, shares=tuple(map(float, shares)))

    def only(self, kind: int) -> "Population":
        part = slice(kind, kind + 1)
        return Population(self.mdps[part], (1.0,), self.temperatures[part], self.payments[part])

    def tables(self, name: str, rewards: Any) -> Array:
        """One ``[state, action]`` table for all types, or one for each, as a table for each."""
        return tables_for(self.mdps, name, rewards)

    def paid(self, x: Array) -> Array:
        """What ``x`` adds to the rewards, as ``[type, state, action]``."""
        return np.array([table(x) for table in self.payments])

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
    shape = (len(mdps), *mdps[0].shape)
    if is_sparse_list(rewards) or validate.array(name, rewards).shape != shape:
        if np.ndim(rewards) != 2:  # Next states are reached by each type's own dynamics.
            return frozen(np.array([mdp.reward_table(name, rewards) for mdp in mdps]))
        rewards = mdps[0].reward_table(name, rewards)
    return np.broadcast_to(np.ascontiguousarray(validate.array(name, rewards)), shape)
