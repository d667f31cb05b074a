"""The nodes and links of a road network."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.readers.tntp import Links

_LANDMARKS = 200


class Network:
    """Link i leads from node ``tail[i]`` to ``head[i]``, in ``time[i]`` when it is empty.

    Nodes are counted from 0 in the order of their ``numbers``, which are those of the file.
    """

    def __init__(self, links: Links) -> None:
        self.time = time = validate.array("links.time", links.time, (None,))
        ends = validate.array("the ends of the links", [links.tail, links.head], (2, len(time)))
        if time.min() < 0 or time.max() == 0:
            raise InputError(f"travel times must be positive, but one is {time.min():g}")
        self.numbers, nodes = np.unique(ends.astype(np.int64), return_inverse=True)
        self.tail, self.head = nodes
        self.size = len(self.numbers)
        self.names = [f"{tail}-{head}" for tail, head in self.numbers[nodes.T].tolist()]
        self.typical_time = float(np.median(time[time > 0]))
        roads = self._graph(self.tail != self.head)
        # Passing through the end of a blind road could only mean turning round.
        self.passable = (self.numbers >= links.first_through) & ((roads + roads.T > 0).sum(1) > 1)
        self.through = self.passable[self.tail] & self.passable[self.head]

    def column(self, name: str, values: Any) -> Array:
        """A number for each link, of which none is negative."""
        column = validate.array(f"links.{name}", values, self.time.shape)
        for link in np.flatnonzero(column < 0)[:1]:
            raise InputError(f"the {name} of link {self.names[link]} is negative: {column[link]:g}")
        return column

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

    def padding(self, costs: Array) -> Array:
        """What softmax drivers add to free links in a cycle, which they would go round for ever."""
        free = self.through & (costs == 0)
        part = csgraph.connected_components(self._graph(free), connection="strong")[1]
        padding: Array = (free & (part[self.tail] == part[self.head])) * self.typical_time / 10
        return padding

    def circling(self, costs: Array, temperature: float) -> float:
        """The factor by which one more link multiplies the total softmax weight of all walks.

        It is the spectral radius of exp(−cost/τ). From 1 on, drivers never arrive.
        """
        weights = np.exp(-costs / temperature) * (self.through & (self.tail != self.head))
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
