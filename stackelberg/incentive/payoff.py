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
        returns = list(map(np.vdot, play.occupancies, self.rewards))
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
        tables = None if self.rewards is None else list(map(np.multiply, shares, self.rewards))
        if not self.cost.behavioural:
            unseen: Any = None
            return -weight * self.cost.slopes(play.x, unseen)[0], tables
        in_x, tables = np.zeros(len(play.x)), tables or [0 * one for one in play.occupancies]
        for share, table, behaviour in zip(shares, tables, _behaviours(play), strict=True):
            slope, charges = self.cost.slopes(play.x, behaviour)
            in_x -= weight * share * slope
            table -= 0.0 if charges is None else weight * share * charges
        return in_x, tables

    def gradient(self, response: Response) -> Array:
        """The gradient of ``value`` in ``x``, with the followers responding to it."""
        in_x, by_occupancy = self.slopes(response)
        return in_x if by_occupancy is None else in_x + response.pull_back(by_occupancy)


def _behaviours(play: Play | Response) -> list[Behaviour]:
    return list(map(Behaviour, play.occupancies, play.population.mdps, play.population.payments))
