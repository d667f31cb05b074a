"""Tolls on a road network, as an incentive game with one type of driver for each destination."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.run import TracedRun
from stackelberg.core.validate import Array, Indices
from stackelberg.incentive.costs import L1Cost
from stackelberg.incentive.follower_type import FollowerType
from stackelberg.incentive.game import IncentiveGame
from stackelberg.incentive.response import unpaid
from stackelberg.incentive.terms import TermOptions
from stackelberg.mdp.network import Network
from stackelberg.readers.tntp import Links, Trips

MAX_CHOICES = 20_000_000
"""The most destinations × nodes × exits of the busiest node."""
_BUSIEST = 6


class RoadGame(IncentiveGame):
    """Drivers choose routes by softmax on travel time plus tolls, which are in units of time.

    The leader tolls at most ``tolls`` of the ``tollable`` links, by default any, to keep traffic
    off the links to ``avoid``, by default the six busiest. Links are named as for ``Network.find``.
    Its value is minus the traffic left on them, as a share of what they carry without tolls, less
    ``delay`` times the relative rise in total travel time, less ``price`` times the sum of the
    tolls, measured in mean trips. ``places`` are coordinates for the picture.
    """

    def __init__(
        self,
        links: Links,
        trips: Trips,
        avoid: str | Iterable[Any] | None = None,
        tolls: int = 3,
        *,
        tollable: str | Iterable[Any] | None = None,
        temperature: float | None = None,
        delay: float = 1.0,
        price: float = 0.01,
        max_toll: float | None = None,
        budget: float | None = None,
        places: Mapping[int, tuple[float, float]] | None = None,
    ) -> None:
        if not isinstance(links, Links) or not isinstance(trips, Trips):
            raise InputError("links and trips must be what read_links and read_trips return")
        self.network = network = Network(links)
        self.places = network.places(places)
        temperature = _checked_temperature(network, temperature)
        types, self.demand = _drivers(network, trips)
        self._driving = np.array([~one.mdp.terminal for one in types])[:, :, None]
        usable = (self._driving & [one.mdp.available for one in types]).any(axis=0)
        self.tollable = np.flatnonzero(usable[network.tail, network.exit])
        """The link of each coordinate of ``x``. Links that lead no driver anywhere are left out."""
        if tollable is not None:
            self.tollable = np.intersect1d(self.tollable, network.find(tollable, "tollable"))
        self.untolled = self._on_links(np.array(unpaid(types, temperature).occupancies))
        # A link to or from a zone often has no alternative, so it is the last to be chosen.
        self.avoid: Indices = np.lexsort((-self.untolled, ~network.through))[:_BUSIEST]
        if avoid is not None:
            self.avoid = network.find(avoid, "avoid")
        drivers, traffic = self.demand.sum(), self.untolled[self.avoid].sum()
        if traffic < 1e-9 * drivers:
            raise InputError("the links to avoid carry no traffic, even without tolls")

        trip = self.untolled @ network.time / drivers or network.typical_time
        self._delay = validate.number("delay", delay, low=0)
        harm = self._delay * network.time / trip
        harm[self.avoid] += drivers / traffic
        rewards = -network.table(harm) * self._driving
        # Arriving gives the untolled travel time back, so that only its rise counts.
        rewards += self._delay * ~self._driving
        terms = TermOptions(
            tollable=list(
                zip(network.tail[self.tollable], network.exit[self.tollable], strict=True)
            ),
            cost=L1Cost(validate.number("price", price, low=0) / trip),
            max_toll=3 * trip if max_toll is None else max_toll,
            budget=budget,
            max_sites=validate.whole("tolls", tolls, low=0),
        )
        super().__init__(types, rewards, None, temperature, shares=self.demand / drivers, **terms)

    def flows(self, x: ArrayLike) -> Array:
        """The expected number of drivers on each link, in the order of the file."""
        return self._on_links(self.occupancies(x))

    def measures(self, x: Array) -> dict[str, Any]:
        flows, before = np.array([self.flows(row) for row in x]), self.untolled
        return super().measures(x) | {
            "traffic_left": flows[:, self.avoid].sum(axis=1) / before[self.avoid].sum(),
            "mean_trip_time": flows @ self.network.time / self.demand.sum(),
        }

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        network, after = self.network, self.flows(result.strategy)
        toll, avoided = np.zeros(len(after)), np.isin(np.arange(len(after)), self.avoid)
        toll[self.tollable] = result.strategy
        columns = {"toll": toll, "avoided": avoided, "before": self.untolled, "after": after}
        listed = avoided | (toll > 0)
        ends = {"from": network.numbers[network.tail], "to": network.numbers[network.head]}
        table = {name: column[listed] for name, column in (ends | columns).items()}
        drawing = {"numbers": network.numbers, "places": self.places}
        drawing |= {"tail": network.tail, "head": network.head}
        return [Exhibit("links", "table", table), Exhibit("flows", "flows", drawing | columns)]

    def _on_links(self, occupancies: Array) -> Array:
        total = np.tensordot(self.demand, occupancies * self._driving, axes=1)
        flows: Array = total[self.network.tail, self.network.exit]
        return flows


def _drivers(network: Network, trips: Trips) -> tuple[list[FollowerType], Array]:
    """A type for each destination, and its number of trips. Trips within a zone use no road."""
    flow = validate.array("trips.flow", trips.flow, (None,))
    ends = validate.array("the ends of the trips", trips[:2], (2, len(flow)))
    if flow.min() < 0:
        raise InputError(f"trips.flow[{flow.argmin()}] is {flow.min():g}, below zero")
    driven = (flow > 0) & (ends[0] != ends[1])
    if not driven.any():
        raise InputError("trips holds no trip from one node to another")
    origins, targets = (network.nodes(numbers[driven], "trips") for numbers in ends)
    destinations, kind = np.unique(targets, return_inverse=True)
    choices = len(destinations) * network.shape[0] * network.shape[1]
    validate.whole("destinations × nodes × exits of the busiest node", choices, high=MAX_CHOICES)
    demand = np.zeros((len(destinations), network.size))
    np.add.at(demand, (kind, origins), flow[driven])
    types, times = [], network.table(network.time)
    for destination, starts in zip(destinations, demand, strict=True):
        mdp = network.towards(destination, starts)
        reward, name = -times * ~mdp.terminal[:, None], f"to {network.numbers[destination]}"
        types.append(FollowerType(mdp, reward, exempt=mdp.terminal, name=name))
    return types, demand.sum(axis=1)


def _checked_temperature(network: Network, given: float | None) -> float:
    """By default a quarter of the median link time, or less where drivers would go in circles."""
    if given is not None and network.circling(validate.positive("temperature", given)) < 1:
        return given
    temperature = network.typical_time / 4
    while network.circling(temperature) > 0.5:
        temperature /= 1.5
    if given is not None:
        raise InputError(
            f"at temperature {given:g} drivers would rather go in circles than arrive; "
            f"{temperature:.3g} suits this network"
        )
    return temperature
