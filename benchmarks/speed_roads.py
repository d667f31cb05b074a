"""Wardrop's equilibrium to a gap of 1e-6, against AequilibraE and pytraf; a large network."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytraf
from harness import best_time, peak_megabytes, table, verdict
from published_roads import NAMES, network

from stackelberg import RoadGame

os.environ["AEQ_SHOW_PROGRESS"] = "FALSE"
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from road_networks import city, relative_gap, times

GAP, CLOCK = 1e-6, time.process_time
TOTALS = {
    "Sioux Falls": (7_480_225.34, 7_194_256.05),
    "Anaheim": (1_419_913.85, 1_395_015.09),
    "Chicago Sketch": (18_935_450.26, 18_518_575.81),
}
"""In equilibrium, and the least possible, from a separate solver."""


def with_pytraf(links, trips):
    columns = {"from_node": links.tail - 1, "to_node": links.head - 1, "free_flow_time": links.time}
    columns |= {"capacity": links.capacity, "b": links.b, "power": links.power}
    closed = np.arange(1, links.tail.max() + 1) < links.first_through
    roads = pytraf.Network.from_tables(columns, is_centroid=closed)
    driven = (trips.origin != trips.destination) & (trips.flow > 0)
    pairs = {"origin": trips.origin - 1, "destination": trips.destination - 1, "flow": trips.flow}
    demand = pytraf.Demand.from_table(roads, {name: one[driven] for name, one in pairs.items()})
    cars = pytraf.TrafficClass(demand, extra_link_cost=links.distance_factor * links.length)
    return best_time(lambda: roads.assign(cars, gap=GAP, threads=1).links.flow, 3, CLOCK)


def with_aequilibrae(links, trips):
    from aequilibrae.matrix import from_dict
    from aequilibrae.routing import Network
    from aequilibrae.traffic import TrafficAssignment, TrafficClass
    from aequilibrae.traffic.vdf import bpr

    ids, zones = np.arange(1, len(links.tail) + 1), np.arange(1, trips.origin.max() + 1)
    columns = {"link_id": ids, "a_node": links.tail, "b_node": links.head, "direction": 1}
    # It refuses a time of zero.
    columns |= {"time": np.maximum(links.time, 1e-9), "added": links.distance_factor * links.length}
    columns |= {"capacity": links.capacity, "b": links.b, "power": links.power, "modes": "c"}
    table = np.zeros((len(zones), len(zones)))
    table[trips.origin - 1, trips.destination - 1] = trips.flow * (
        trips.origin != trips.destination
    )
    closed = {"block_centroid_flows": links.first_through > 1}
    demand = from_dict({"trips": table}, zones)
    cars = TrafficClass(
        mode="c", cost="time", demand=demand, fixed_cost_field="added", graph_options=closed
    )
    job = TrafficAssignment(
        network=Network(pd.DataFrame(columns), centroids=zones),
        classes=[cars],
        time_field="time",
        capacity_field="capacity",
        vdf=bpr,
        name_mapping={"alpha": "b", "beta": "power"},
        algorithm="bfw",
    )
    seconds, found = best_time(
        lambda: job.execute(max_iterations=5000, rgap=GAP, cores=1), 2, CLOCK
    )
    return seconds, found["PCE_AB"].loc[ids].to_numpy()


def compared(name):
    links, trips = network(name)
    game = RoadGame(links, trips, tolls=None)
    for flows, total, marginal in zip(
        (game.untolled, game.optimum.flows), TOTALS[name], (0, 1), strict=True
    ):
        assert abs(flows @ times(links, flows) / total - 1) < 1e-8
        assert abs(relative_gap(links, trips, flows, times(links, flows, marginal))) < 2e-10
    # All of a game is built, so that our time covers the checks of the input too.
    ours = best_time(lambda: RoadGame(links, trips, gap=GAP).drivers.untolled.flows, 3, CLOCK)
    runs = ours, with_aequilibrae(links, trips), with_pytraf(links, trips)
    for _, flows in runs:
        assert abs(relative_gap(links, trips, flows, times(links, flows))) < 3 * GAP
    seconds = [one for one, _ in runs]
    met = 2 * seconds[0] <= seconds[1] and (name != "Chicago Sketch" or seconds[0] <= seconds[2])
    return name, *seconds, verdict(met)


def warm(name):
    game, rng = RoadGame(*network(name), tolls=None), np.random.default_rng(0)
    drivers, marginal = game.drivers, game.optimum.tolls[game.tollable]
    x = np.where(marginal >= np.sort(marginal)[-20], marginal / 4, 0)
    cold, start = best_time(lambda: drivers.assign(drivers.assignment(x), None, GAP), 5, CLOCK)

    def again(x):
        traffic = drivers.respond(x, start, GAP)
        drivers.pull_back(traffic, game.planner.harm(traffic.flows), 1e-3)

    changed = x * rng.uniform(0.99, 1.01, (9, len(x)))
    seconds = np.median([best_time(lambda one=one: again(one), 3, CLOCK)[0] for one in changed])
    return name, 1e3 * cold, 1e3 * seconds, seconds / cold, verdict(seconds <= cold / 5)


def large():
    links, trips = city(88, 900, load=0.6)
    seconds, game = best_time(lambda: RoadGame(links, trips), 1, CLOCK)
    flows = game.drivers.untolled.flows
    gap = relative_gap(links, trips, flows, times(links, flows))
    yield len(flows), 900, f"{gap:.0e}", round(seconds), round(peak_megabytes())


header = ("network", "ours", "AequilibraE", "pytraf", "target")
table("CPU seconds to a gap of 10⁻⁶", header, map(compared, NAMES))
header = ("network", "cold, ms", "warm with the gradient, ms", "ratio", "at most 0.2")
table("After twenty tolls change by up to 1%", header, map(warm, NAMES))
table("A generated grid", ("links", "zones", "gap", "CPU s", "peak MB"), large())
