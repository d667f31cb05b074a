"""Who drives where, as one bush for each class and destination."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.dynamics import frozen
from stackelberg.readers.tntp import Trips
from stackelberg.traffic.network import Network

MAX_SIZE = 200_000_000
"""The most links × destinations × classes."""
UNITS = 2.0**61
"""All trips together, in the whole units that flows are counted in."""


class Graph(NamedTuple):
    """The links out of node i are ``exits[starts[i]:starts[i + 1]]``.

    A node that may not be passed is split in two: its links arrive at a copy that has no way out.
    """

    starts: Indices
    exits: Indices
    tail: Indices
    head: Indices


class Demand:
    """The ``graph`` that routes run on, and the ``trips`` of each bush as ``[bush, node]`` units.

    Bush b is of class ``kinds[b]``, and ``orders[b, :sizes[b]]`` lists its destination and then the
    nodes that lead there.
    """

    def __init__(self, network: Network, classes: Sequence[Trips], shares: Array) -> None:
        arrival = np.arange(network.size)
        arrival[~network.passable] = network.size + np.arange((~network.passable).sum())
        nodes, links = network.size + int((~network.passable).sum()), len(network.tail)
        tail, head = network.tail, arrival[network.head]
        exits = np.argsort(tail, kind="stable")
        exits = exits[(tail != network.head)[exits]]
        starts = tail[exits].searchsorted(np.arange(nodes + 1))
        # A loop leads nowhere. It is given back its own head, so that it never seems a shortcut.
        head = np.where(tail == network.head, tail, head)
        self.graph = Graph(*(frozen(one.astype(np.uint32)) for one in (starts, exits, tail, head)))
        self.leaving, self.entering = (
            sparse.csr_array((np.ones(links), (np.arange(links), end)), shape=(links, nodes))
            for end in (tail, head)
        )

        rows = [_driven(network, one, share) for one, share in zip(classes, shares, strict=True)]
        origins, targets, flow = map(np.concatenate, zip(*rows, strict=True))
        if not len(flow):
            raise InputError("trips holds no trip from one node to another")
        kind = np.repeat(np.arange(len(rows)), [len(row[0]) for row in rows])
        keys, bush = np.unique(kind * network.size + targets, return_inverse=True)
        validate.whole("links × destinations × classes", links * len(keys), high=MAX_SIZE)
        self.kinds, destinations = np.divmod(keys, network.size)
        self.classes, self.total = len(classes), float(flow.sum())
        self.unit = self.total / UNITS
        self.trips = np.zeros((len(keys), nodes), dtype=np.int64)
        np.add.at(self.trips, (bush, origins), np.ceil(flow / self.unit).astype(np.int64))

        back = sparse.csr_array((np.ones(links), (head, tail)), shape=(nodes, nodes))
        self.orders = np.zeros(self.trips.shape, dtype=np.uint32)
        self.sizes = np.zeros(len(keys), dtype=np.int64)
        self.usable = np.zeros(links, dtype=bool)
        """Whether each link leads to anyone's destination."""
        for i, destination in enumerate(destinations):
            order = csgraph.breadth_first_order(back, arrival[destination])[0]
            self.orders[i, : len(order)], self.sizes[i] = order, len(order)
            linked = np.bincount(order, minlength=nodes) > 0
            self.usable |= linked[head] & (tail != destination) & (tail != head)
            for origin in np.flatnonzero((self.trips[i] > 0) & ~linked)[:1]:
                raise InputError(
                    f"{self.trips[i, origin] * self.unit:g} trips go from node "
                    f"{network.numbers[origin]} to node {network.numbers[destination]}, "
                    "but no route does"
                )
        for shared in self.kinds, self.trips, self.orders, self.sizes:
            frozen(shared)

    def by_class(self, flows: Array | Indices) -> Array:
        """``[bush, link]`` flows, summed to ``[class, link]``."""
        edges = self.kinds.searchsorted(np.arange(self.classes + 1))
        return np.array([flows[edges[k] : edges[k + 1]].sum(axis=0) for k in range(self.classes)])


def _driven(network: Network, trips: Trips, share: float) -> tuple[Indices, Indices, Array]:
    """Origins, destinations and numbers. Trips within a zone use no road."""
    flow = validate.array("trips.flow", trips.flow, (None,))
    ends = validate.array("the ends of the trips", trips[:2], (2, len(flow)))
    if flow.min() < 0:
        raise InputError(f"trips.flow[{flow.argmin()}] is {flow.min():g}, below zero")
    driven = (share * flow > 0) & (ends[0] != ends[1])
    origins, targets = (network.nodes(numbers[driven], "trips") for numbers in ends)
    return origins, targets, share * flow[driven]
