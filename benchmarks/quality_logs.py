"""How often a log's 95% interval covers the true value. The argument is the number of logs."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import table, verdict
from scipy.stats import binom

from stackelberg.incentive.published import grid_game, small_game

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from episode_logs import logged_design
from unseen_games import random_game, random_grid_game


def spread(game):
    """No payment, and three at random below half of the bounds."""
    high = game.limits.high
    return game, [0 * high, *(np.random.default_rng(0).random((3, len(high))) * high / 2)]


def rows(logs, path):
    cases = {
        "small MDP, payments near the best": lambda _: (small_game(), [0, 0.6, 1.25, 1.35]),
        "grid, payments near the best": lambda _: (grid_game(), [0, 2.7, 2.85, 3.2]),
        "grid, payments far from the best": lambda _: (grid_game(), [0, 4, 8]),
        "grid, nothing ever paid": lambda _: (grid_game(), [0]),
        "random MDPs, random payments": lambda seed: spread(random_game(200 + seed)),
        "random grids, random payments": lambda seed: spread(random_grid_game(200 + seed)),
    }
    for name, case in cases.items():
        outcomes = []
        for seed in range(1000, 1000 + logs):
            game, announcements = case(seed)
            found = logged_design(path, game, announcements, 100, seed)
            low, high = found.interval
            outcomes.append((low <= game.value(found.design) <= high, high - low, found.conclusive))
        covered, widths, conclusive = np.array(outcomes).T
        plausible = binom.cdf(covered.sum(), logs, 0.95) > 0.025
        counts = (f"{int(one.sum())} of {logs}" for one in (covered, conclusive))
        yield name, *counts, np.median(widths), verdict(plausible)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        table(
            "95% intervals from logs of 100 episodes a payment",
            ["log", "covered", "called conclusive", "median width", "target"],
            rows(int(sys.argv[1]) if sys.argv[1:] else 40, Path(folder) / "log.csv"),
        )
