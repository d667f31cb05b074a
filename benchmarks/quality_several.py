"""A leader and n Cournot rivals with unequal costs, against the closed form."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import best_time, table

from stackelberg import Pairing, solve
from stackelberg.agents import BestResponse, GradientFollower, HiC, ResponseModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from several_games import cournot, cournot_best

RULES = GradientFollower(), BestResponse(), GradientFollower(step=0.02)
SEEDS = 4


def rows():
    for rivals, rounds in ((5, 1_000), (20, 2_000), (50, 4_000)):
        costs = np.random.default_rng(100 + rivals).uniform(5, 60, rivals)
        game, (x, _) = cournot(costs), cournot_best(costs)
        seconds, best = best_time(lambda game=game: solve(game), 1, time.process_time)
        followers, counts = [RULES[i % 3] for i in range(rivals)], []
        for leader in (HiC(), ResponseModel()):
            results = Pairing(game, leader, followers, rounds).play_many(range(SEEDS))
            counts.append(f"{sum(abs(one.strategy[0] - x) < 0.1 for one in results)} of {SEEDS}")
        yield rivals, f"{abs(best.strategy[0] - x):.0e}", seconds, rounds, *counts


if __name__ == "__main__":
    header = ["rivals", "error of `solve`", "CPU s", "rounds", "`HiC()`", "`ResponseModel()`"]
    table("One market of each size, and the seeds that end within 0.001 widths", header, rows())
