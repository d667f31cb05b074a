"""Tolls on a congested road network."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.utility import Utility
from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit, Game, Outcome
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.text import counted
from stackelberg.core.validate import Array, Indices
from stackelberg.optimize.limits import Limits
from stackelberg.readers.tntp import Links, Trips
from stackelberg.traffic.assignment import Traffic
from stackelberg.traffic.delays import Delays
from stackelberg.traffic.demand import Demand
from stackelberg.traffic.drivers import Drivers
from stackelberg.traffic.inputs import distance_costs, driver_classes, standing_tolls
from stackelberg.traffic.network import Network
from stackelberg.traffic.optimum import SystemOptimum
from stackelberg.traffic.planner import DriversBriefing, Planner, RoadBriefing

if TYPE_CHECKING:
    import pandas as pd

Tolls = ArrayLike | Mapping[Any, float]
"""An amount for each tollable link, or for some by name, as in ``{"5-6": 2.5}``."""
_GRADIENT_TOLERANCE = 1e-9


class RoadGame(Game):
    """The leader tolls at most ``tolls`` of the ``tollable`` links, and drivers choose routes.

    Its value is minus the total travel time. With links to ``avoid``, it is minus the share of
    their traffic that is left, less ``delay`` times the relative rise in that time. Links are named
    as for ``Network.find``.

    Args:
        trips: one table, or one for each class of driver.
        tolls: None sets no limit.
        temperature: 0 is Wardrop's equilibrium, and the default unless times are fixed.
        congestion: False keeps every link at its free-flow time.
        value_of_time: the toll that a unit of time is worth, for all or for each class.
        shares: of each class in one table of trips. By default they are equal.
        distance_factor: the time that a unit of length is worth, which counts as travel time.
        toll_factor: turns the file's own tolls into the unit of ``x``.
        price: what tolls that sum to a mean trip cost the leader, as a share of its untolled value.
            It is 0.01 with ``avoid``, and otherwise 0.
        gap: the relative gap that the referee must reach. By default it aims at 1e-10.
        places: coordinates for the picture.
    """

    briefings, solver = (RoadBriefing, DriversBriefing), "TollDesign"

    def __init__(
        self,
        links: Links,
        trips: Trips | Sequence[Trips],
        avoid: str | Iterable[Any] | None = None,
        tolls: int | None = 3,
        *,
        tollable: str | Iterable[Any] | None = None,
        temperature: float | None = None,
        congestion: bool = True,
        value_of_time: ArrayLike = 1.0,
        shares: ArrayLike | None = None,
        distance_factor: float | None = None,
        toll_factor: float | None = None,
        delay: float = 1.0,
        price: float | None = None,
        max_toll: float | None = None,
        budget: float | None = None,
        gap: float | None = None,
        places: Mapping[int, tuple[float, float]] | None = None,
    ) -> None:
        self._given = {
            name: one for name, one in locals().items() if name not in ("self", "__class__")
        }
        if not isinstance(links, Links):
            raise InputError(f"links must be what read_links returns, not {links!r:.80}")
        self.network = network = Network(links)
        self._places = None if places is None else network.places(places)
        self.avoid: Indices = np.zeros(0, int) if avoid is None else network.find(avoid, "avoid")
        added = distance_costs(network, links, distance_factor)
        delays = Delays.of(network, links, validate.flag("congestion", congestion), added)
        standing = standing_tolls(network, links, toll_factor)
        classes, parts, values = driver_classes(trips, shares, value_of_time)
        demand = Demand(network, classes, parts)
        self.tollable: Indices = np.flatnonzero(demand.usable)
        """The link of each coordinate of ``x``. Links that lead no driver anywhere are left out."""
        if tollable is not None:
            self.tollable = np.intersect1d(self.tollable, network.find(tollable, "tollable"))
            if not len(self.tollable):
                raise InputError("tollable names no link that leads a driver anywhere")
        for name, found in ("avoid", self.avoid), ("tollable", self.tollable):
            if self._given[name] is not None:  # An iterator would not give them again.
                self._given[name] = [network.names[link] for link in found]
        if gap is not None:
            gap = validate.number("gap", validate.positive("gap", gap), high=0.01)
        drivers = Drivers(network, demand, delays, values, standing, self.tollable.copy(), gap=gap)
        if temperature is None:
            temperature = 0.0 if congestion and links.b is not None else drivers.usual_temperature
        self.temperature = validate.number("temperature", temperature, low=0)
        self.drivers = drivers.at(self.temperature)
        self.drivers.check_finite(np.zeros(len(self.tollable)))

        flows = self.drivers.untolled.flows
        trip = float(delays.total(flows)) / demand.total or network.typical_time
        self.planner = self._planner(trip, delay, price)
        self.limits = self._limits(trip, tolls, max_toll, budget)
        self._last: tuple[bytes, Traffic] | None = None
        shape = self.drivers.untolled.action.shape
        super().__init__(self.limits.space, Box(0.0, np.inf, shape, np.float64), self.limits)
        self.records = int(np.clip(3e7 // (len(demand.kinds) * len(flows)), 4, self.records))

    def _planner(self, trip: float, delay: float, price: float | None) -> Planner:
        drivers, flows = self.drivers, self.drivers.untolled.flows
        total, nuisance = trip * drivers.demand.total, np.zeros(len(flows))
        delay = validate.number("delay", delay, low=0)
        price = 0.01 * bool(len(self.avoid)) if price is None else price
        price = validate.number("price", price, low=0) / trip / drivers.values_of_time.mean()
        if not len(self.avoid):
            return Planner(drivers.delays, 1.0, nuisance, price * total)
        if flows[self.avoid].sum() < 1e-9 * drivers.demand.total:
            raise InputError("the links to avoid carry no traffic, even without tolls")
        nuisance[self.avoid] = 1 / flows[self.avoid].sum()
        return Planner(drivers.delays, delay / total, nuisance, price, delay)

    def _limits(
        self, trip: float, sites: int | None, max_toll: float | None, budget: float | None
    ) -> Limits:
        drivers, flows, size = self.drivers, self.drivers.untolled.flows, len(self.tollable)
        worth = drivers.values_of_time.max()
        if max_toll is None:
            high = worth * max(3 * trip, 2 * (flows * drivers.delays.slopes(flows)).max())
        else:
            high = validate.positive("max_toll", max_toll)
        sites = size if sites is None else validate.whole("tolls", sites, low=0)
        budget = math.inf if budget is None else validate.number("budget", budget, low=0)
        most = sites if sites < size else None
        return Limits(np.zeros(size), np.full(size, high), budget, most, usual=worth * trip)

    def recipe(self) -> tuple[str, dict[str, Any]]:
        """The public call that builds this game, for a saved session."""
        return "RoadGame", self._given

    @cached_property
    def untolled(self) -> Array:
        """The flows without tolls."""
        return self.flows(self.limits.low)

    @cached_property
    def optimum(self) -> SystemOptimum:
        """The ``flows``, ``times`` and ``tolls`` of each link at the least ``total_time``."""
        return SystemOptimum(self.drivers)

    def checked(self, x: Tolls) -> Array:
        """The referee also judges tolls beyond the limits."""
        if isinstance(x, Mapping):
            amounts = np.zeros(len(self.network.time))
            for name, amount in x.items():
                found = self.network.find([name], "x")
                if not np.isin(found, self.tollable).any():
                    raise InputError(f"x tolls {name}, which is not tollable")
                amounts[found] = validate.number(f"the toll on {name}", amount)
            x = amounts[self.tollable]
        point = validate.array("x", x, self.leader_space.shape)
        for i in np.flatnonzero(point < -1e-12)[:1]:
            name = self.network.names[self.tollable[i]]
            raise InputError(f"x[{i}], the toll on link {name}, is {point[i]:g}, below zero")
        return np.maximum(point, 0.0)

    def flows(self, x: Tolls) -> Array:
        """The number of drivers on each link in equilibrium, in the order of the file."""
        return self._traffic(self.checked(x)).flows.copy()

    def times(self, x: Tolls) -> Array:
        """The time that each link takes in equilibrium."""
        return self.drivers.delays(self.flows(x))

    def total_time(self, x: Tolls) -> float:
        return float(self.drivers.delays.total(self.flows(x)))

    def gradient(self, x: Tolls) -> Array:
        """The gradient of ``value``. At temperature 0 it holds while the routes in use stay so."""
        traffic, planner = self._traffic(self.checked(x)), self.planner
        harm = self.drivers.pull_back(traffic, planner.harm(traffic.flows), _GRADIENT_TOLERANCE)
        return -harm - planner.price

    def table(self, x: Tolls) -> pd.DataFrame:
        """A row for every link, with its toll, and its flow and time before and after."""
        import pandas as pd

        return pd.DataFrame(self._columns(self.checked(x)))

    def _traffic(self, x: Array) -> Traffic:
        if self._last is None or self._last[0] != x.tobytes():
            self._last = x.tobytes(), self.planner.response(self.drivers, x)
        return self._last[1]

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        counts = self.observed()["response"]
        planner, limits, tollable = copy.deepcopy((self.planner, self.limits, self.tollable))
        utility = Utility("leader", partial(_by_columns, planner), limits.space, counts, True)
        fields = {"planner": planner, "limits": limits, "tollable": tollable, "utility": utility}
        fields |= {"response_space": counts, "status_quo": limits.low.copy()}
        return fields | ({"followers": self.drivers} if coupled else {})

    def follower_briefing(self) -> dict[str, Any]:
        respond = partial(_best_flows, self.drivers, self.planner)
        return {
            "followers": self.drivers,
            "tollable": self.tollable.copy(),
            "best_response": respond,
        }

    def observed(self) -> dict[str, Box]:
        return {"response": Box(0.0, np.inf, self.network.time.shape, np.float64)}

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        paid = np.array(list(map(self._mean_reward, x, y)))
        return Outcome(self.realised(x, y), paid, {"response": self._counts(y)})

    def best_responses(self, x: Array) -> Array:
        return np.array([self._traffic(row).action for row in x])

    def values(self, x: Array) -> Array:
        return self.realised(x, self.best_responses(x))

    def follower_values(self, x: Array) -> Array:
        return np.array(list(map(self._mean_reward, x, self.best_responses(x))))

    def realised(self, x: Array, y: Array) -> Array:
        return self.planner.payoff(x, self._counts(y))

    def _counts(self, y: Array) -> Array:
        counts: Array = y.reshape(len(y), -1, y.shape[-1]).sum(axis=1)
        return counts

    def _mean_reward(self, x: Array, y: Array) -> float:
        """Minus a driver's time and tolls, in units of time."""
        drivers, counts = self.drivers, self._counts(y[None])[0]
        costs = drivers.delays(counts) + drivers.assignment(x).extras
        return -float(np.vdot(y, costs)) / drivers.demand.total

    def measures(self, x: Array) -> dict[str, Any]:
        rows = list(map(self._measures, x))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _measures(self, x: Array) -> dict[str, Any]:
        before, traffic = self.untolled, self._traffic(x)
        total, measures = self.total_time(x), {}
        if len(self.avoid):
            measures["traffic_left"] = traffic.flows[self.avoid].sum() / before[self.avoid].sum()
        else:
            measures["delay_removed"] = self.optimum.share_removed(before, traffic.flows)
        return measures | {
            "total_time": total,
            "mean_trip_time": total / self.drivers.demand.total,
            "revenue": x @ traffic.flows[self.tollable],
            "total_toll": x.sum(),
            "sites_used": np.count_nonzero(x),
            "follower_value": self._mean_reward(x, traffic.by_class),
            "gap": traffic.gap,
        }

    def outline(self) -> str:
        nodes, links = len(self.network.numbers), len(self.network.time)
        return f"{nodes:,} nodes, {counted(links, 'link')}, {len(self.tollable):,} tollable"

    def x_names(self, coordinates: Indices) -> list[str]:
        return [self.network.names[link] for link in self.tollable[coordinates]]

    def y_names(self, coordinates: Indices) -> list[str]:
        names = self.network.names
        several = self.follower_space.low.size > len(names)
        places = (divmod(int(i), len(names)) for i in coordinates)
        return [f"class {kind} on " * several + names[link] for kind, link in places]

    def design_table(self, x: Array) -> dict[str, Any]:
        used = np.flatnonzero(x)
        before, after = (flows[self.tollable[used]] for flows in (self.untolled, self.flows(x)))
        columns = {"link": self.x_names(used), "toll": x[used]}
        return columns | {"flow_before": before, "flow_after": after}

    def doing_nothing(self) -> tuple[str, Array]:
        return "no tolls", self.limits.low.copy()

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        network, columns = self.network, self._columns(result.strategy)
        avoided = np.isin(np.arange(len(network.time)), self.avoid)
        listed = avoided | (columns["toll"] > 0)
        places = network.places() if self._places is None else self._places
        drawing = {"numbers": network.numbers, "places": places, "avoided": avoided}
        drawing |= {"tail": network.tail, "head": network.head}
        drawing |= {name: columns[name] for name in ("toll", "before", "after")}
        if not len(self.avoid):
            drawing |= {name: columns[name] for name in ("time_before", "time_after")}
            drawing["free"] = self.drivers.delays.free
            drawing["delay_removed"] = np.array(self._measures(result.strategy)["delay_removed"])
        return [
            Exhibit("tolls", "table", {name: column[listed] for name, column in columns.items()}),
            Exhibit("links", "table", columns),
            Exhibit("flows", "flows", drawing),
        ]

    def _columns(self, x: Array) -> dict[str, Any]:
        network, before, after = self.network, self.untolled, self.flows(x)
        toll, delays = np.zeros(len(after)), self.drivers.delays
        toll[self.tollable] = x
        columns = {"from": network.numbers[network.tail], "to": network.numbers[network.head]}
        columns |= {"toll": toll, "before": before, "after": after}
        columns |= {"time_before": delays(before), "time_after": delays(after)}
        if len(self.avoid):
            return columns | {"avoided": np.isin(np.arange(len(after)), self.avoid)}
        return columns | {"optimum": self.optimum.flows}


def _best_flows(drivers: Drivers, planner: Planner, x: Array) -> Array:
    return np.array([planner.response(drivers, row).action for row in x])


def _by_columns(planner: Planner, x: Array, counts: Array) -> Array:
    return planner.payoff(x.T, counts.T)
