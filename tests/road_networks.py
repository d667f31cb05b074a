"""Small and generated road networks, and checks of flows that share no code with the solvers."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from stackelberg.readers.tntp import Links, Trips


def links(rows, first_through=0):
    """From rows of (tail, head, time), and perhaps capacity, B, power, length and toll."""
    tail, head, time, *more = map(np.array, zip(*rows, strict=True))
    return Links(tail, head, time, first_through, *more)


def trips(*rows):
    return Trips(*map(np.array, zip(*rows, strict=True)))


def braess():
    """Times of 10v, 50 + v and 10 + v, as near as a free-flow time can give them."""
    steep, slow, across = (1e-9, 1, 1e10, 1), (50, 1, 0.02, 1), (10, 1, 0.1, 1)
    rows = [(1, 2, *steep), (1, 3, *slow), (2, 3, *across), (2, 4, *slow), (3, 4, *steep)]
    return links(rows), trips((1, 4, 6))


def nine_nodes():
    """Hearn and Ramana's network."""
    rows = [
        (1, 5, 5, 12), (1, 6, 6, 18), (2, 5, 3, 35), (2, 6, 9, 35), (5, 6, 9, 20), (5, 7, 2, 11),
        (5, 9, 8, 26), (6, 5, 4, 11), (6, 8, 6, 33), (6, 9, 7, 32), (7, 3, 3, 25), (7, 4, 6, 24),
        (7, 8, 2, 19), (8, 3, 8, 39), (8, 4, 6, 43), (8, 7, 4, 36), (9, 7, 4, 26), (9, 8, 8, 30),
    ]  # fmt: skip
    demand = trips((1, 3, 10), (1, 4, 20), (2, 3, 30), (2, 4, 40))
    return links([(*row, 0.15, 4) for row in rows]), demand


def city(side, zones, seed=0, load=1.0):
    """A square of uneven two-way streets. At ``load`` 1 the busiest carry twice their capacity."""
    rng = np.random.default_rng(seed)
    number = rng.permutation(side * side).reshape(side, side) + 1
    one = np.r_[number[:, :-1].ravel(), number[:-1].ravel()]
    other = np.r_[number[:, 1:].ravel(), number[1:].ravel()]
    tail, head = np.array(sorted(zip(np.r_[one, other], np.r_[other, one], strict=True))).T
    flows, ones = rng.random(zones * zones) ** 2, np.ones(len(tail))
    flows *= 1000 * load * len(tail) / side / flows.sum()
    time, capacity = rng.uniform(1, 5, len(tail)), rng.uniform(500, 2000, len(tail))
    demand = Trips(*np.indices((zones, zones)).reshape(2, -1) + 1, flows)
    return Links(tail, head, time, 0, capacity, 0.15 * ones, 4 * ones, time, 0 * ones), demand


def odd_city(seed):
    """Closed zones, parallel links, a loop, free cycles, fixed times and powers of every sort."""
    rng, (roads, demand) = np.random.default_rng(seed), city(6, 8, seed)
    tail = np.r_[roads.tail, roads.tail[:9], 20] + 8
    head = np.r_[roads.head, roads.head[:9], 20] + 8
    zones, size = np.arange(1, 9), len(tail) + 32
    tail = np.r_[tail, zones, zones, zones + 8, zones + 20]
    head = np.r_[head, zones + 8, zones + 20, zones, zones]
    time = rng.integers(0, 4, size).astype(float)
    b, power = rng.choice([0, 0.15, 2], size), rng.choice([0, 0.5, 1, 2.7, 4, 8], size)
    capacity = rng.uniform(500, 3000, size) * (b > 0)
    return links(zip(tail, head, time, capacity, b, power, strict=True), 9), demand


def write(folder, roads, demand):
    """The two TNTP files."""
    network, table = folder / "city_net.tntp", folder / "city_trips.tntp"
    columns = *roads[:2], roads.capacity, roads.time, roads.time, roads.b, roads.power
    network.write_text(
        "".join("\t".join(map(str, row)) + "\t;\n" for row in zip(*columns, strict=True))
    )
    table.write_text("".join(f"Origin {a}\n{b} : {n};\n" for a, b, n in zip(*demand, strict=True)))
    return network, table


def times(roads, flows, marginal=False):
    """Each link's time, or what one more driver there adds to the total."""
    rise = roads.b * (flows / np.where(roads.b, roads.capacity, 1)) ** roads.power
    added = roads.distance_factor * roads.length if roads.distance_factor else 0
    return roads.time * (1 + rise * (1 + marginal * roads.power)) + added


def relative_gap(roads, demand, flows, costs):
    """By SciPy's Dijkstra. It first checks that the flows carry the trips."""
    size = max(roads.tail.max(), roads.head.max()) + 1
    arriving = np.bincount(roads.head, flows, size) - np.bincount(roads.tail, flows, size)
    wanted = np.bincount(demand.destination, demand.flow, size)
    wanted -= np.bincount(demand.origin, demand.flow, size)
    np.testing.assert_allclose(arriving, wanted, atol=1e-8 * demand.flow.sum())

    def arrival(nodes):
        return nodes + size * (nodes < roads.first_through)

    order = np.argsort(costs)
    kept = order[np.unique((roads.tail * size + roads.head)[order], return_index=True)[1]]
    entries = costs[kept] + 1e-300, (roads.tail[kept], arrival(roads.head[kept]))
    origins, row = np.unique(demand.origin, return_inverse=True)
    far = csgraph.dijkstra(csr_array(entries, shape=(2 * size, 2 * size)), indices=origins)
    driven = (demand.origin != demand.destination) & (demand.flow > 0)
    return 1 - demand.flow[driven] @ far[row, arrival(demand.destination)][driven] / (flows @ costs)
