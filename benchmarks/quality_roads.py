"""Three tolls on generated networks, against the obvious plan of tolling the protected links."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import table, verdict

from stackelberg.scenarios.roads import scenario

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from road_networks import write_city


def obvious(game):
    """The best equal toll on any three of the links to avoid."""
    triples = (np.isin(game.tollable, three) for three in itertools.combinations(game.avoid, 3))
    amounts = game.leader_space.high.max() * np.array([0.05, 0.15, 0.45])
    return game.values(np.array([x * amount for x in triples for amount in amounts])).max()


def rows(folder):
    for height, width, zones in ((4, 6, 24), (15, 16, 24), (15, 16, 240)):
        files, begun = write_city(folder, height, width, zones), time.process_time()
        result = scenario(*files).play()
        seconds, baseline = time.process_time() - begun, obvious(result.game)
        sizes = height * width, len(result.game.untolled), zones
        figures = result.measures["traffic_left"], result.value, baseline, seconds
        yield *sizes, *figures, verdict(result.value >= baseline - 1e-6)


with tempfile.TemporaryDirectory() as temporary:
    header = ("nodes", "links", "destinations", "traffic left", "value", "obvious plan", "CPU s")
    table("Three tolls", (*header, "no worse"), rows(Path(temporary)))
