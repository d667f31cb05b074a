"""How drivers respond to tolls. The referee, the searches and the followers all go through here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.traffic.assignment import Assignment, Traffic
from stackelberg.traffic.delays import Delays
from stackelberg.traffic.demand import Demand
from stackelberg.traffic.logit import Logit
from stackelberg.traffic.network import Network
from stackelberg.traffic.wardrop import Wardrop

_GAP, _PASSABLE = 1e-10, 1e-8
"""The default gap, and what will do where classes that are all but tied crawl towards it."""
_NUDGE = 1e-5
"""The share of a link's time that breaks a tie. Less would not show within the gap."""


@dataclass(frozen=True, eq=False)
class Drivers:
    """Class k takes a toll for ``toll / values_of_time[k]`` of time. Temperature 0 is Wardrop's."""

    network: Network
    demand: Demand
    delays: Delays
    values_of_time: Array
    standing: Array
    """The tolls that are there already, on each link."""
    tollable: Indices
    temperature: float = 0.0
    gap: float | None = None

    def assignment(self, x: Array) -> Assignment:
        tolls = self.standing.copy()
        tolls[self.tollable] += x
        extras = tolls / self.values_of_time[:, None]
        if self.temperature:
            extras += self._padding
        return Assignment(self.demand, self.delays, extras)

    def assign(self, problem: Assignment, warm: Any = None, gap: float | None = None) -> Traffic:
        """The equilibrium, from a ``warm`` one of the same drivers or else from empty roads.

        A ``gap`` is one to aim at, in place of the referee's.
        """
        passable = 100 * gap if gap else self.gap or _PASSABLE
        gap = gap or self.gap or _GAP
        if self.temperature:
            return Logit(problem, warm, gap, self.temperature, self.usual_temperature)
        return Wardrop(problem, warm, gap, passable)

    @cached_property
    def untolled(self) -> Traffic:
        return self.assign(self.assignment(np.zeros(len(self.tollable))))

    def respond(self, x: Array, warm: Traffic | None = None, gap: float | None = None) -> Traffic:
        return self.assign(self.assignment(x), warm or self.untolled, gap)

    def obliging(self, x: Array, harm: Array) -> Traffic:
        """Of several equilibria, one with the least ``harm`` for each driver on each link.

        They differ only where time does not depend on flow. Drivers are nudged off the harmful ones
        of those links, and then settle without the nudge.
        """
        harm, problem, warm = harm * (self.delays.scale == 0), self.assignment(x), self.untolled
        if harm.any() and not self.temperature:
            nudge = _NUDGE * self.network.typical_time * harm / harm.max()
            warm = self.assign(problem._replace(extras=problem.extras + nudge), warm)
        return self.assign(problem, warm)

    def pull_back(self, traffic: Traffic, by_flow: Array, tolerance: float) -> Array:
        """A gradient in the flows, as one in ``x``."""
        by_toll: Array = (1 / self.values_of_time) @ traffic.pull_back(by_flow, tolerance)
        return by_toll[self.tollable]

    def at(self, temperature: float) -> Self:
        """The same drivers at another temperature."""
        return replace(self, temperature=temperature)

    def check_finite(self, x: Array) -> None:
        """Refuse a temperature at which drivers on empty roads would never arrive."""
        costs = self.delays.free + self.assignment(x).extras.min(axis=0)
        if self.temperature and self.network.circling(costs, self.temperature) >= 1:
            raise InputError(
                f"at temperature {self.temperature:g} drivers would rather go in circles than "
                f"arrive; {self.usual_temperature:.3g} suits this network"
            )

    @cached_property
    def usual_temperature(self) -> float:
        """A quarter of the median link time, or less where drivers would go in circles."""
        temperature = self.network.typical_time / 4
        while self.network.circling(self.delays.free + self._padding, temperature) > 0.5:
            temperature /= 1.5
        return temperature

    @cached_property
    def _padding(self) -> Array:
        return self.network.padding(self.delays.free)
