"""What the leader earns from the followers' play, less what it pays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Behaviour, Cost
from stackelberg.incentive.population import Population
from stackelberg.incentive.response import Response


class Play(NamedTuple):
    """Occupancies under ``x`` that need not be a best response, such as those of a sample."""

    population: Population
    """Its ``mdps`` are the models under ``x``."""
    x: Array
    occupancies: Sequence[Array]


class Payoff(NamedTuple):
    """The mean by share of the return of ``[type, state, action]`` rewards, if any, less a cost."""

    rewards: Array | None
    cost: Cost
    cost_weight: float = 1.0

    def value(self, play: Play | Response) -> float:
        return self.earned(play) - self.cost_weight * self.spent(play)

    def earned(self, play: Play | Response) -> float:
        if self.rewards is None:
            return 0.0
        rewards = play.population.leader_rewards(self.rewards, play.x)
        returns = list(map(np.vdot, play.occupancies, rewards))
        return float(np.dot(play.population.shares, returns))

    def spent(self, play: Play | Response) -> float:
        if not self.cost.behavioural:
            return self.cost(play.x)
        return float(np.dot(play.population.shares, self.spent_by_type(play)))

    def spent_by_type(self, play: Play | Response) -> list[float]:
        return [self.cost(play.x, behaviour) for behaviour in _behaviours(play)]

    def slopes(self, play: Play | Response) -> tuple[Array, list[Array] | None]:
        """The partial derivatives of ``value`` in ``x`` and, if it reads them, the occupancies."""
        shares, weight = play.population.shares, self.cost_weight
        in_x, worlds, tables = np.zeros(len(play.x)), play.population.worlds, None
        if self.rewards is not None:
            rewards = play.population.leader_rewards(self.rewards, play.x)
            tables = list(map(np.multiply, shares, rewards))
            for i, world in enumerate(worlds):
                by_row = world.at_rows(play.occupancies[i]) * world.leader_changes
                in_x[-world.size :] += shares[i] * world.by_lever(by_row)
        if not self.cost.behavioural:
            unseen: Any = None
            return in_x - weight * self.cost.slopes(play.x, unseen)[0], tables
        tables = tables or [0 * one for one in play.occupancies]
        for i, behaviour in enumerate(_behaviours(play)):
            slope, charges = self.cost.slopes(play.x, behaviour)
            in_x -= weight * shares[i] * slope
            tables[i] -= 0.0 if charges is None else weight * shares[i] * charges
            if worlds:
                through_model = self.cost.by_model(play.x, behaviour, worlds[i])
                in_x[-worlds[i].size :] -= weight * shares[i] * through_model
        return in_x, tables

    def gradient(self, response: Response) -> Array:
        """The gradient of ``value`` in ``x``, with the followers responding to it."""
        in_x, by_occupancy = self.slopes(response)
        return in_x if by_occupancy is None else in_x + response.pull_back(by_occupancy)


def _behaviours(play: Play | Response) -> list[Behaviour]:
    return list(map(Behaviour, play.occupancies, play.population.mdps, play.population.payments))
