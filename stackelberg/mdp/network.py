"""A road network as MDPs, one for each destination. A state is a node, and an action a way out."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.model import MDP
from stackelberg.readers.tntp import Links

_LANDMARKS = 200


class Network:
    """Link i leads from node ``tail[i]`` to ``head[i]``, as action ``exit[i]``.

    Nodes are counted from 0 in the order of their ``numbers``, which are those of the file.
    """

    def __init__(self, links: Links) -> None:
        time = validate.array("links.time", links.time, (None,))
        ends = validate.array("the ends of the links", [links.tail, links.head], (2, len(time)))
        if time.min() < 0 or time.max() == 0:
            raise InputError(f"travel times must be positive, but one is {time.min():g}")
        self.numbers, nodes = np.unique(ends.astype(np.int64), return_inverse=True)
        self.tail, self.head = nodes
        self.size = len(self.numbers)
        order = np.argsort(self.tail, kind="stable")
        self.exit = np.empty(len(time), dtype=np.intp)
        self.exit[order] = np.arange(len(time)) - self.tail[order].searchsorted(self.tail[order])
        self.shape = (self.size, int(self.exit.max()) + 1)
        self.names = [f"{tail}-{head}" for tail, head in self.numbers[nodes.T].tolist()]
        self.typical_time = float(np.median(time[time > 0]))
        roads = self._graph(self.tail != self.head)
        # Passing through the end of a blind road could only mean turning round.
        self.passable = (self.numbers >= links.first_through) & ((roads + roads.T > 0).sum(1) > 1)
        self.through = self.passable[self.tail] & self.passable[self.head]
        # A softmax driver would go round a cycle that takes no time for ever.
        instant = self.through & (time == 0)
        part = csgraph.connected_components(self._graph(instant), connection="strong")[1]
        circular = instant & (part[self.tail] == part[self.head])
        self.time = np.where(circular, self.typical_time / 10, time)

    def nodes(self, numbers: Any, name: str) -> Indices:
        """The nodes with these numbers in the file."""
        found: Indices = np.minimum(self.numbers.searchsorted(numbers), self.size - 1)
        for stray in np.asarray(numbers)[self.numbers[found] != numbers][:1]:
            raise InputError(f"{name}: no link of the network begins or ends at node {stray:.0f}")
        return found

    def find(self, which: str | Iterable[Any], name: str) -> Indices:
        """Links from ``"5-6 6-5"`` or ``[(5, 6), (6, 5)]``. A bare node means all links into it."""
        if isinstance(which, str):
            which = re.sub(r"\s*-+>?\s*", "-", which).replace(",", " ").replace(";", " ").split()
        chosen = np.zeros(len(self.time), dtype=bool)
        for item in which if isinstance(which, Iterable) else [which]:
            try:
                ends = validate.array(name, item.split("-") if isinstance(item, str) else item)
                *tail, head = ends.reshape(2 if ends.size > 1 else 1)
            except ValueError:
                raise InputError(
                    f"{name} must be links such as '5-6 6-5', not {item!r:.40}"
                ) from None
            match = self.numbers[self.head] == head
            if tail:
                match &= self.numbers[self.tail] == tail[0]
            if not match.any():
                start = f" from node {tail[0]:.0f}" if tail else ""
                raise InputError(f"{name}: the network has no link{start} to node {head:.0f}")
            chosen |= match
        if not chosen.any():
            raise InputError(f"{name} must name at least one link")
        return np.flatnonzero(chosen)

    def table(self, values: Any) -> Array:
        """A value for each link as a ``[state, action]`` table."""
        table = np.zeros(self.shape)
        table[self.tail, self.exit] = values
        return table

    def towards(self, destination: int, demand: Array) -> MDP:
        """The model of drivers who set out from each node in proportion to ``demand``.

        It is undiscounted, and the destination is terminal, as is every node cut off from it.
        """
        usable = (self.passable[self.head] | (self.head == destination)) & (
            self.tail != destination
        )
        usable &= self.tail != self.head
        linked = np.zeros(self.size, dtype=bool)
        linked[csgraph.breadth_first_order(self._graph(usable).T, destination)[0]] = True
        for origin in np.flatnonzero((demand > 0) & ~linked)[:1]:
            raise InputError(
                f"{demand[origin]:g} trips go from node {self.numbers[origin]} to node "
                f"{self.numbers[destination]}, but no route does"
            )
        usable &= linked[self.head]
        available = self.table(usable) > 0
        terminal = ~available.any(axis=1)
        available[terminal, 0] = True
        rows = (self.tail * self.shape[1] + self.exit)[usable]
        moves = sparse.csr_array(
            (np.ones(len(rows)), (rows, self.head[usable])), shape=(available.size, self.size)
        )
        return MDP(
            moves,
            demand / demand.sum(),
            1.0,
            terminal,
            available=available,
            state_names=self.numbers,
        )

    def circling(self, temperature: float) -> float:
        """The factor by which one more link multiplies the total softmax weight of all walks.

        It is the spectral radius of exp(−time/τ). From 1 on, drivers never arrive.
        """
        weights = np.exp(-self.time / temperature) * (self.through & (self.tail != self.head))
        step, walks, logs = self._graph(weights), np.ones(self.size), []
        for _ in range(200):
            walks = step @ walks
            if walks.max() == 0:
                return 0.0
            logs.append(np.log(walks.max()))
            walks /= walks.max()
        return float(np.exp(np.mean(logs[100:])))

    def places(self, known: Mapping[int, tuple[float, float]] | None = None) -> Array:
        """``[node, 2]``: the known X and Y, or a drawing in which distance follows travel time."""
        if known is not None:
            if not isinstance(known, Mapping):
                raise InputError(f"places must map each node's number to (X, Y), not {known!r:.80}")
            for number in self.numbers.tolist():
                if number not in known:
                    raise InputError(f"the node file has no place for node {number}")
            return np.array([known[number] for number in self.numbers.tolist()])
        # Classical scaling from a few landmarks (Brandes and Pich's pivot MDS).
        first = np.unique(self.tail * self.size + self.head, return_index=True)[1]
        lengths = np.zeros(len(self.time))
        lengths[first] = np.clip(self.time / self.typical_time, 0.5, 2.0)[first]
        landmarks = np.unique(np.linspace(0, self.size - 1, _LANDMARKS).astype(np.intp))
        far = csgraph.dijkstra(self._graph(lengths), directed=False, indices=landmarks).T
        squares = np.minimum(far, far[np.isfinite(far)].max() + 1) ** 2
        squares -= squares.mean(axis=0)
        squares -= squares.mean(axis=1, keepdims=True)
        axes, sizes, _ = np.linalg.svd(squares, full_matrices=False)
        drawn: Array = axes[:, :2] * np.sqrt(sizes[:2])
        return drawn

    def _graph(self, weights: Any) -> sparse.csr_array:
        """``[tail, head]``, without the links of weight zero."""
        kept = np.flatnonzero(weights)
        entries = np.asarray(weights, dtype=np.float64)[kept], (self.tail[kept], self.head[kept])
        return sparse.csr_array(entries, shape=(self.size, self.size))
