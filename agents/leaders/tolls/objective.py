"""Tolls on roads as a problem for the global search."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array
from stackelberg.optimize.lbfgs import Evaluate
from stackelberg.optimize.search.objective import Design, Objective, Scales
from stackelberg.traffic.assignment import CALL, Traffic
from stackelberg.traffic.optimum import SystemOptimum
from stackelberg.traffic.planner import RoadBriefing

_GAPS = 1e-10, 1e-6
"""The range of the gaps that a search solves to."""
_ERROR = 10.0
"""A gap misstates the payoff by about so many times its share of the drivers' harm."""
_JUDGED, _RESOLUTION, _NOISE = 1e-4, 1e-6, 1e-7
"""Shares of the stake: by which designs are ranked, that are worth having, and that climbs seek."""
_LEAST_CHARGE = 0.05
"""A toll below this share of a usual link's time changes little."""
_GRADIENT_TOLERANCE = 1e-3


class TollObjective(Objective):
    """The leader's payoff. Each solve starts from the last, and their ``work`` is counted.

    Once that passes ``most_work``, all slopes are zero, which ends any climb where it stands.
    """

    def __init__(self, briefing: RoadBriefing, most_work: float) -> None:
        self.most_work = most_work
        self.drivers, self.planner, self.limits = (
            briefing.followers,
            briefing.planner,
            briefing.limits,
        )
        self.optimum, self.work = SystemOptimum(self.drivers), 0.0
        self._x, self._traffic, self._gap = self.limits.low, self.drivers.untolled, 0.0
        self.ceiling = self.planner.base - self.planner.haste * self.optimum.bound
        """No design earns more."""
        untolled = float(self.planner.payoff(self._x, self._traffic.flows))
        self._harm = self.planner.base - untolled or 1.0
        stake = max(self.ceiling - untolled, _RESOLUTION * self._harm)
        self.resolution = max(_RESOLUTION * stake, _ERROR * _GAPS[0] * self._harm)
        amount = np.average(self.charges(self._x), weights=self.flows(self._x) + 1e-9)
        self._scales = Scales(float(amount), stake, noise=_NOISE * stake)

    @property
    def scales(self) -> Scales:
        return self._scales

    @property
    def exhausted(self) -> bool:
        return self.work > self.most_work

    @cached_property
    def first_best(self) -> Array:
        """Tolls that would be about the best, if there were no limits."""
        drivers, optimum = self.drivers, self.optimum
        if self.planner.nuisance.any():
            return self._charges(optimum.flows)
        if self.limits.max_sites is None and drivers.demand.usable.sum() == len(drivers.tollable):
            with suppress(DivergenceError):  # It is only a start.
                return optimum.tolls[drivers.tollable]
        return optimum.marginal_costs[drivers.tollable] * float(drivers.values_of_time.mean())

    def charges(self, x: Array) -> Array:
        """For each coordinate, about the toll that would make its drivers pay for their harm."""
        return self._charges(self._respond(x, np.inf).flows)

    def flows(self, x: Array) -> Array:
        return self._respond(x, np.inf).flows[self.drivers.tollable]

    def judge(self, x: Array, precision: float = 0.0) -> Design:
        flows = self._respond(x, precision or _JUDGED * self.scales.stake).flows
        return Design(x, float(self.planner.payoff(x, flows)), self.planner.price * x.sum())

    def verdict(self, x: Array) -> float:
        """The value as the referee finds it, to the resolution, so that rounding breaks no tie."""
        value = self.planner.payoff(x, self.planner.response(self.drivers, x).flows)
        return float(np.ceil((value - self.ceiling) / self.resolution * 10 - 0.5))

    def smoothed(self, smoothing: float, precision: float, rng: np.random.Generator) -> Evaluate:
        """Congestion leaves no cliffs to smooth."""

        def evaluate(x: Array) -> tuple[float, Array]:
            traffic, planner = self._respond(x, precision or np.inf), self.planner
            value, before = float(planner.payoff(x, traffic.flows)), traffic.work
            if self.exhausted:
                return value, np.zeros(len(x))
            harm = self.drivers.pull_back(traffic, planner.harm(traffic.flows), _GRADIENT_TOLERANCE)
            self.work += traffic.work - before + 3 * CALL
            return value, -harm - planner.price

        return evaluate

    def initial(self, rng: np.random.Generator) -> Array:
        return self.first_best * rng.uniform(0, 1.5) * rng.uniform(0.5, 1.5, len(self._x))

    def _charges(self, flows: Array) -> Array:
        drivers, avoided = self.drivers, self.planner.nuisance > 0
        charges = flows * drivers.delays.slopes(flows)
        charges += drivers.network.typical_time * (_LEAST_CHARGE + avoided)
        return charges[drivers.tollable] * float(drivers.values_of_time.mean())

    def _respond(self, x: Array, precision: float) -> Traffic:
        gap = min(max(precision / (_ERROR * self._harm), _GAPS[0]), _GAPS[1])
        self.work += CALL
        if gap < self._gap or not np.array_equal(x, self._x):
            self._x, self._gap = x.copy(), gap
            self._traffic = self.drivers.respond(x, self._traffic, gap)
            self.work += self._traffic.work + CALL
        return self._traffic
