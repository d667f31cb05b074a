"""Large models: the memory of one gradient on 10⁶ states, and a whole design on 10⁴."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import peak_megabytes, table, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from brute_force import designed
from mdp_instances import random_grid

from stackelberg import IncentiveGame, L1Cost


def design_row():
    game = IncentiveGame(*random_grid(100, 0, spread=True), cost=L1Cost(0.003))
    start = time.perf_counter()
    result = designed(game)
    seconds, unpaid = time.perf_counter() - start, game.value(game.limits.low)
    met = seconds <= 75 and result.value > unpaid
    return unpaid, result.value, result.measures["sites_used"], seconds, verdict(met)


def memory_row():
    game = IncentiveGame(*random_grid(1000, 0, spread=True), max_payment=10, cost=L1Cost(0.0))
    x, start = np.full(4_000_000, 0.01), time.perf_counter()
    gradient = game.gradient(x)
    seconds, peak = time.perf_counter() - start, peak_megabytes()
    slope = (game.value(x + 1e-4) - game.value(x - 1e-4)) / 2e-4
    error = abs(gradient.sum() / slope - 1)
    return seconds, round(peak), error, verdict(peak <= 2048 and error < 1e-4)


if __name__ == "__main__":
    header = ["unpaid value", "design's value", "pairs paid", "s", "about a minute"]
    table("A whole design on 10,000 states, every pair payable", header, [design_row()])
    header = ["s", "peak MB of the process", "error against a difference", "within 2 GB"]
    table("One gradient on a million states, from cold", header, [memory_row()])
