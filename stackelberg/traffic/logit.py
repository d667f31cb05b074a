"""Softmax drivers: a walk's chance is proportional to exp(−cost/τ), as in Akamatsu's loading."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from stackelberg.core.compiled import kernel
from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.dynamics import frozen
from stackelberg.optimize.congestion import DENSE, Equilibrium, equilibrate
from stackelberg.traffic.assignment import CALL, Assignment, Traffic

_EXACT, _MOST_SWEEPS = 1e-14, 100_000
_SWEEP_WORK, _DENSE_SPEED = 0.3, 60
"""The work of a sweep's visit to a link, and the multiplications of matrices that make one."""
_FINER = 1e-3
"""A loading's derivative is so much more exact than the equilibrium that it serves."""


class Logit(Traffic):
    """The equilibrium to a residual of ``gap``. It may try temperatures up to ``hottest``."""

    share: float
    _equilibrium: "Equilibrium[_Loading]"

    def __init__(
        self,
        problem: Assignment,
        warm: "Logit | None",
        gap: float,
        temperature: float,
        hottest: float,
    ) -> None:
        def choose(times: Array, nearby: _Loading | None, heat: float) -> _Loading:
            orders = nearby.orders if nearby else problem.demand.orders
            return _Loading(problem, times, heat * temperature, orders, _FINER * gap, tally)

        tally = self._tally = [0.0]

        self._equilibrium = equilibrate(
            choose,
            _Times(problem),
            warm.flows * problem.share / warm.share if warm else 0 * problem.delays.free,
            warm._equilibrium.loading if warm else None,
            gap,
            lambda: hottest / temperature,
        )
        self.flows, self.gap = self._equilibrium.loading.load, self._equilibrium.residual
        self.share = problem.share

    @property
    def work(self) -> float:
        return self._tally[0]

    @property
    def by_class(self) -> Array:
        return self._equilibrium.loading.by_class

    def pull_back(self, by_flow: Array, tolerance: float) -> Array:
        loading = self._equilibrium.loading
        feedback = self._equilibrium.feedback(loading.derivative(by_flow), tolerance)
        return -loading.derivatives(by_flow + feedback)


class _Times:
    """The times as a function of the flows of those who choose."""

    def __init__(self, problem: Assignment) -> None:
        self.delays, self.others = problem.delays, problem.others

    def __call__(self, flows: Array) -> Array:
        return self.delays(flows + self.others)

    def slopes(self, flows: Array) -> Array:
        return self.delays.slopes(flows + self.others)


class _Loading:
    """The flows at fixed times. It keeps each bush's chances of links and visits to nodes."""

    def __init__(
        self,
        problem: Assignment,
        times: Array,
        temperature: float,
        orders: Indices,
        accuracy: float,
        tally: list[float],
    ) -> None:
        self.demand = demand = problem.demand
        self.temperature, self.accuracy, self._tally = temperature, max(accuracy, _EXACT), tally
        starts, exits, self._tail, self._head = demand.graph
        tally[0] += 8 * CALL
        tail, head, roots = self._tail, self._head, (np.arange(len(orders)), orders[:, 0])
        costs, distances = times + problem.extras, np.full(orders.shape, np.inf)
        chances = self._chances = np.zeros((len(demand.kinds), len(times)))
        known = demand.kinds, demand.sizes, orders, costs, temperature
        _weigh(starts, exits, head, *known, distances, chances)
        distances[roots] = -1.0
        self.orders = distances.argsort(axis=1).astype(np.uint32)
        distances[roots] = 0.0
        # The total weight of the walks from each node, of which the shortest weighs 1.
        walks = np.zeros(orders.shape)
        walks[roots] = 1.0
        walks = self._accumulated(walks, False, _EXACT)
        walks[walks == 0] = 1.0
        chances *= walks[:, head]
        chances /= walks[:, tail]
        trips = demand.unit * problem.share * demand.trips
        self._visits = self._accumulated(trips, True, _EXACT)
        self.by_class = frozen(demand.by_class(chances * self._visits[:, tail]))
        self.load = frozen(self.by_class.sum(axis=0))
        values = temperature * np.log(walks) - np.where(trips, distances, 0.0)
        self.surplus = float(np.vdot(trips, values))

    @cached_property
    def matrix(self) -> Array | None:
        """``Σ Aᵀ·diag(flows/τ)·A``, where A takes rewards to each link's advantage in a bush."""
        (bushes, links), tail, head = self._chances.shape, self._tail, self._head
        if bushes * links**3 > DENSE:
            return None
        nodes = np.eye(self._visits.shape[1])
        policies = nodes[:, tail] * self._chances[:, None]
        values = np.linalg.inv(nodes - policies @ nodes[head]) @ policies
        advantages = np.eye(links) + values[:, head] - values[:, tail]
        advantages *= np.sqrt(self._chances * self._visits[:, tail] / self.temperature)[..., None]
        self._tally[0] += 3 * CALL + bushes * links**3 / _DENSE_SPEED
        stacked: Array = advantages.reshape(-1, links)
        return stacked.T @ stacked

    def derivative(self, rewards: Array) -> Array:
        if self.matrix is not None:
            return self.matrix @ rewards
        total: Array = self.derivatives(rewards).sum(axis=0)
        return total

    def derivatives(self, rewards: Array) -> Array:
        """The change of ``[class, link]`` flows for a small reward on each link."""
        tail, head, chances = self._tail, self._head, self._chances
        values = self._accumulated(chances * rewards @ self.demand.leaving, False, self.accuracy)
        moved = values[:, head] - values[:, tail]
        moved += rewards
        moved *= chances
        moved *= (self._visits / self.temperature)[:, tail]
        visits = self._accumulated(moved @ self.demand.entering, True, self.accuracy)
        moved += chances * visits[:, tail]
        return self.demand.by_class(moved)

    def _accumulated(self, sources: Any, onwards: bool, accuracy: float) -> Array:
        starts, exits, _, head = self.demand.graph
        sums, known = np.zeros(sources.shape), (self.demand.sizes, self.orders, self._chances)
        sources = np.ascontiguousarray(sources)
        sweeps = _accumulate(starts, exits, head, *known, sources, onwards, accuracy, sums)
        self._tally[0] += 1.5 * CALL + self._chances.size + _SWEEP_WORK * sweeps * len(head)
        if not sweeps:
            raise DivergenceError(f"at temperature {self.temperature:g} drivers go in circles")
        return sums


@kernel(writes="distances weights")
def _weigh(
    starts: Indices,
    exits: Indices,
    head: Indices,
    kinds: Indices,
    sizes: Indices,
    orders: Indices,
    costs: Array,
    temperature: float,
    distances: Array,
    weights: Array,
) -> None:
    """Weigh each link by its detour from the shortest route, which cannot underflow for all."""
    for bush in range(len(kinds)):
        order, cost, distance = orders[bush], costs[kinds[bush]], distances[bush]
        distance[order[0]], changed = 0.0, True
        while changed:
            changed = False
            for node in order[1 : sizes[bush]]:
                for link in exits[starts[node] : starts[node + 1]]:
                    if cost[link] + distance[head[link]] < distance[node]:
                        distance[node], changed = cost[link] + distance[head[link]], True
        for node in order[1 : sizes[bush]]:
            for link in exits[starts[node] : starts[node + 1]]:
                detour = max(cost[link] + distance[head[link]] - distance[node], 0.0) / temperature
                weights[bush, link] = math.exp(-detour) if detour < 200 else 0.0


@kernel(writes="sums")
def _accumulate(
    starts: Indices,
    exits: Indices,
    head: Indices,
    sizes: Indices,
    orders: Indices,
    weights: Array,
    sources: Array,
    onwards: bool,
    accuracy: float,
    sums: Array,
) -> int:
    """Gauss and Seidel's method for ``sums = sources + W·sums``, or ``onwards`` with Wᵀ.

    Return the sweeps of all bushes, or 0 if one did not converge.
    """
    waiting, sweeps = np.empty(sums.shape[1]), 0
    for bush in range(len(sizes)):
        order, weight, total, size = orders[bush], weights[bush], sums[bush], sizes[bush]
        for node in range(len(waiting)):
            waiting[node] = sources[bush, node]
        for sweep in range(_MOST_SWEEPS + 1):
            settled, sweeps = True, sweeps + 1
            for rank in range(size):
                node = order[size - 1 - rank if onwards else rank]
                if onwards:
                    change, waiting[node] = waiting[node], 0.0
                    for slot in range(starts[node], starts[node + 1]):
                        waiting[head[exits[slot]]] += weight[exits[slot]] * change
                    total[node] += change
                else:
                    ahead = waiting[node]
                    for slot in range(starts[node], starts[node + 1]):
                        ahead += weight[exits[slot]] * total[head[exits[slot]]]
                    change, total[node] = ahead - total[node], ahead
                settled &= abs(change) <= accuracy * abs(total[node])
            if settled:
                break
            if sweep == _MOST_SWEEPS:
                return 0
    return sweeps
