"""Toll placement on published networks, with default settings, and tolls learnt from counts."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import table, verdict
from published_roads import network

from stackelberg import Pairing, RoadGame, solve
from stackelberg.agents import BestResponse, DayToDayDrivers, ResponseModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from road_networks import relative_gap, times

KNOWN = {("Sioux Falls", 10): 20.0, ("Sioux Falls", 20): 5.86, ("Sioux Falls", 30): 0.66}
"""The percentage of the avoidable delay that a separate local search left."""
CASES = [*KNOWN, ("Sioux Falls", None), ("Anaheim", 20), ("Chicago Sketch", 20)]
designs = {}


def left(game, x):
    return 100 * (1 - game.measures(x[None])["delay_removed"][0])


def placements():
    for name, tolls in CASES:
        links, trips = network(name)
        begun = time.process_time()
        game = RoadGame(links, trips, tolls=tolls)
        x = solve(game, progress=False).strategy
        seconds, flows = time.process_time() - begun, game.flows(x)
        designs[name, tolls], costs = (game, x), times(links, flows)
        costs[game.tollable] += x
        assert abs(relative_gap(links, trips, flows, costs)) < 1e-9
        obvious = game.project(game.optimum.tolls[game.tollable])
        chosen = [game.network.names[link] for link in game.tollable[obvious > 0]]
        tuned = RoadGame(links, trips, tolls=None, tollable=chosen)
        rivals = (
            left(game, obvious),
            left(tuned, solve(tuned, effort=0.02, progress=False).strategy),
        )
        known = KNOWN.get((name, tolls))
        met = left(game, x) <= (known + 0.5 if known else min(rivals) if tolls else 1)
        figures = (f"{max(one, 0):.2f}" for one in (left(game, x), *rivals))
        yield name, tolls or "all", *figures, known or "", round(seconds), verdict(met)


def from_counts():
    whole, x = designs["Sioux Falls", 10]
    chosen = [whole.network.names[link] for link in whole.tollable[x > 0]]
    game = RoadGame(*network("Sioux Falls"), tolls=10, tollable=chosen)
    none, best = game.value(np.zeros(10)), whole.value(x)
    drivers = {
        "at once": BestResponse(),
        "30% a day": DayToDayDrivers(),
        "10% a day": DayToDayDrivers(0.1),
    }
    for name, follower in drivers.items():
        history = Pairing(game, ResponseModel(), follower, rounds=1000).play().history
        share = (history.value - none) / (best - none)
        days = history["round"][share[::-1].cummin()[::-1] >= 0.9].min()
        yield name, days, f"{share.iloc[-1]:.1%}", verdict(share.iloc[-1] >= 0.9)


header = (
    "`solve`",
    "highest marginal costs",
    "their amounts tuned",
    "best known",
    "CPU s",
    "target",
)
table("Percentage of the avoidable delay that is left", ("network", "tolls", *header), placements())
header = ("drivers adjust", "days to 90% of the gain", "after 1,000 days", "target")
table("`ResponseModel()` on ten given links of Sioux Falls", header, from_counts())
