"""How a link's time rises with its traffic."""

from typing import NamedTuple, Self

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.readers.tntp import Links
from stackelberg.traffic.network import Network

LEAST_RATIO = 1e-12
"""Below this share of capacity a time is linear in the flow, so that its slope stays finite."""


class Delays(NamedTuple):
    """The Bureau of Public Roads' function, ``free + scale·(flow/capacity)^power``, by link."""

    free: Array
    scale: Array
    capacity: Array
    power: Array

    @classmethod
    def of(cls, network: Network, links: Links, congestion: bool, added: Array) -> Self:
        """The links' times, with something ``added``. Without ``congestion`` they are fixed."""
        given, ones = (
            {"capacity": links.capacity, "B": links.b, "power": links.power},
            1 + 0 * added,
        )
        lacking = [name for name, column in given.items() if column is None]
        if not congestion or len(lacking) == len(given):
            return cls(network.time + added, 0 * ones, ones, ones)
        if lacking:
            raise InputError(
                f"the links have no {' and no '.join(lacking)}: add that column, or give "
                "congestion=False for fixed times"
            )
        unlimited = np.asarray(links.capacity) == np.inf
        given["capacity"] = np.where(unlimited, 1.0, np.asarray(links.capacity))
        capacity, b, power = (network.column(*one) for one in given.items())
        for link in np.flatnonzero((capacity == 0) & (b > 0))[:1]:
            raise InputError(
                f"link {network.names[link]} has capacity 0 and B = {b[link]:g}: give it a "
                "capacity, or B = 0 for a fixed time, or the time inf to close it"
            )
        scale = network.time * b * (power > 0) * ~unlimited
        free = network.time * (1 + b * (power == 0)) + added
        return cls(free, scale, np.where(scale, capacity, 1.0), np.where(scale, power, 1.0))

    def __call__(self, flows: Array) -> Array:
        return self.free + flows * self._per_driver(flows)

    def slopes(self, flows: Array) -> Array:
        return self.power * self._per_driver(flows)

    def total(self, flows: Array) -> Array:
        """The time that all drivers take together, for ``[..., link]`` flows."""
        total: Array = (flows * self(flows)).sum(axis=-1)
        return total

    def marginal(self) -> Self:
        """What one more driver adds to everyone's time. Its equilibrium is the system optimum."""
        return self._replace(scale=self.scale * (1 + self.power))

    def _per_driver(self, flows: Array) -> Array:
        ratio = np.maximum(flows / self.capacity, LEAST_RATIO)
        delay: Array = self.scale * ratio ** (self.power - 1) / self.capacity
        return delay
