"""What drivers mind beside time, and their classes, from a user's arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.dynamics import distribution
from stackelberg.readers.tntp import Links, Trips
from stackelberg.traffic.network import Network


def distance_costs(network: Network, links: Links, factor: float | None) -> Array:
    """The time that each link's length is worth, by the given factor or else the file's."""
    factor = links.distance_factor if factor is None else factor
    return _scaled(network, "length", links.length, "distance_factor", factor or 0.0)


def standing_tolls(network: Network, links: Links, factor: float | None) -> Array:
    """The file's own tolls. Their unit is anyone's guess, so they need a factor."""
    factor = links.toll_factor if factor is None else factor
    if factor is None and links.toll is not None:
        for link in np.flatnonzero(network.column("toll", links.toll))[:1]:
            raise InputError(
                f"link {network.names[link]} has a toll of {links.toll[link]:g} already: give "
                "toll_factor, the time that one unit of it is worth, or 0 to leave it out"
            )
    return _scaled(network, "toll", links.toll, "toll_factor", factor or 0.0)


def _scaled(network: Network, name: str, column: Any, argument: str, factor: float) -> Array:
    if not validate.number(argument, factor, low=0):
        return np.zeros(len(network.time))
    if column is None:
        raise InputError(f"{argument} is {factor:g}, but the links have no {name}")
    return factor * network.column(name, column)


def driver_classes(
    trips: Any, shares: ArrayLike | None, value_of_time: ArrayLike
) -> tuple[Sequence[Trips], Array, Array]:
    """Each class's table of trips, its share of that table, and its value of time."""
    values = validate.array("value_of_time", value_of_time, (None,))
    if values.min() <= 0:
        raise InputError(f"value_of_time must be above 0, not {values.min():g}")
    if isinstance(trips, Trips):
        even = np.full(len(values), 1 / len(values))
        parts = distribution("shares", even if shares is None else shares, len(values))
        return [trips] * len(values), parts, values
    if not isinstance(trips, Sequence) or not all(isinstance(one, Trips) for one in trips or [0]):
        raise InputError(
            f"trips must be what read_trips returns, or a list of such, not {trips!r:.80}"
        )
    if shares is not None or len(values) not in (1, len(trips)):
        raise InputError(
            f"{len(trips)} tables of trips take as many of value_of_time, and no shares"
        )
    return trips, np.ones(len(trips)), values * np.ones(len(trips))
