"""The system optimum, and tolls under which it is Wardrop's equilibrium."""

from functools import cached_property

import numpy as np

from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array
from stackelberg.traffic.assignment import Assignment
from stackelberg.traffic.delays import Delays
from stackelberg.traffic.drivers import Drivers

_NEAR = 1e-7
"""A total time within this share of the least is as good as it."""
_STEPS, _LEAST_TOLL = 100, 1e-6
"""The multipliers' updates, and the share of a link's time that they stay above, to grow again."""
_NARROWING, _NARROWEST = 0.7, 1e-3
"""The share of a flow over which its toll rises. Less takes fewer steps, each of them harder."""


class SystemOptimum:
    """The ``flows`` and ``times`` on each link that give the least ``total_time``."""

    def __init__(self, drivers: Drivers) -> None:
        self._drivers, delays = drivers.at(0.0), drivers.delays
        free = np.zeros((drivers.demand.classes, len(delays.free)))
        warm = None if drivers.temperature else drivers.untolled
        marginal = delays.marginal()
        found = self._drivers.assign(Assignment(drivers.demand, marginal, free), warm)
        self.flows, self.times = found.flows, delays(found.flows)
        self.total_time = float(delays.total(self.flows))
        self.marginal_costs = self.flows * delays.slopes(self.flows)
        """The time that one more driver on each link would cost the others."""
        self.bound = self.total_time - found.gap * float(marginal.total(self.flows))
        """No flows take less time than this, as the total is convex."""

    def share_removed(self, before: Array, after: Array) -> float:
        """Of the time that the flows ``before`` took beyond the least, the share that is saved.

        Where none was avoidable, it is 1 less the relative rise of the total time.
        """
        first, second = self._drivers.delays.total(np.array([before, after]))
        avoidable = first - self.total_time
        if avoidable <= _NEAR * first:
            return float(1 - (second - first) / (first or 1))
        return float((first - second) / avoidable)

    @cached_property
    def tolls(self) -> Array:
        """For each link, a toll that leads drivers at temperature 0 to these flows.

        It is the marginal cost, in money. Where values of time differ or tolls stand already, it is
        the price of keeping to these flows (Fleischer, Jain and Mahdian, 2004).
        """
        drivers = self._drivers
        values, demand, flows = drivers.values_of_time, drivers.demand, self.flows
        tolls: Array = values.mean() * self.marginal_costs
        if not np.ptp(values) and not drivers.standing.any():
            return tolls
        # The method of multipliers: each step is an equilibrium in which only the tolls depend on
        # the flows, and rise ever more steeply where those pass the optimal ones.
        money, ones = values[:, None] * self.times + drivers.standing, np.ones(len(flows))
        least = _LEAST_TOLL * values.mean() * drivers.network.typical_time * ones
        tolls, priced, reached = tolls + least, None, None
        for step in range(_STEPS):
            width = max(_NARROWING**step, _NARROWEST) * (flows + 1e-3 * flows.mean())
            prices, offset = Delays(least, tolls, width, 4 * ones), width - flows
            priced = drivers.assign(Assignment(demand, prices, money, others=offset), priced, _NEAR)
            tolls = prices(priced.flows + offset)
            extras = (tolls + drivers.standing) / values[:, None]
            reached = drivers.assign(
                Assignment(demand, drivers.delays, extras), reached, _NEAR / 100
            )
            excess = float(drivers.delays.total(reached.flows)) / self.total_time - 1
            if excess <= _NEAR:
                return tolls
        raise DivergenceError(f"the tolls found leave the total time {excess:.3g} above the least")
