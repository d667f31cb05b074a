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


CASES = {
    "small MDP, payments near the best": lambda _: (small_game(), [0, 0.6, 1.25, 1.35]),
    "small MDP at temperature 0.5": lambda _: (small_game(0.1, temperature=0.5), [0, 1, 2, 3]),
    "grid, payments near the best": lambda _: (grid_game(), [0, 2.7, 2.85, 3.2]),
    "grid, payments far from the best": lambda _: (grid_game(), [0, 4, 8]),
    "grid, nothing ever paid": lambda _: (grid_game(), [0]),
    "random MDPs, random payments": lambda seed: spread(random_game(200 + seed)),
    "random grids, random payments": lambda seed: spread(random_grid_game(200 + seed)),
}
GUESSES = {f"÷{factor}": 1 / factor for factor in (100, 10, 5, 2)} | {"right": 1}
GUESSES |= {f"×{factor}": factor for factor in (2, 5, 10, 100)}


def outcome(path, case, factor, seed):
    game, announcements = case(seed)
    guess = factor * game.temperature
    found = logged_design(path, game, announcements, 100, seed, temperature=guess)
    low, high = found.interval
    covered = low <= game.value(found.design) <= high
    return covered, found.conclusive, found.conclusive and not covered, high - low


def rows(logs, path):
    for name, case in CASES.items():
        outcomes = np.array(
            [
                [outcome(path, case, factor, 1000 + logs * i + k) for k in range(logs)]
                for i, factor in enumerate(GUESSES.values())
            ]
        )
        covered, conclusive, wrong = outcomes[..., :3].sum(axis=1).astype(int).T
        plausible = binom.cdf(covered.sum(), logs * len(GUESSES), 0.95) > 0.025
        widths = np.median(outcomes[..., 3])
        yield name, *covered, conclusive.sum(), wrong.sum(), widths, verdict(plausible)


if __name__ == "__main__":
    logs = int(sys.argv[1]) if sys.argv[1:] else 5
    with tempfile.TemporaryDirectory() as folder:
        table(
            f"95% intervals that cover the truth, of {logs} for each guess of the temperature",
            ["log", *GUESSES, "conclusive", "and wrong", "median width", "target"],
            rows(logs, Path(folder) / "log.csv"),
        )
