"""Whether the uncoupled leaders find the best peak, and what looking for it costs."""

import sys
from pathlib import Path

import numpy as np
from harness import table, verdict

from stackelberg import Pairing
from stackelberg.agents import GradientFollower, HiC, ResponseModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from textbook_games import CLIFFS, FLAT, PEAKS, SMOOTH, Exact

GAMES, SEEDS = 2, 10


def found(family, leader):
    hits = []
    for n in (1, 2, 3):
        games = [family(n, np.random.default_rng([n, number])) for number in range(GAMES)]
        shares = []
        for game in games:
            # A gradient cannot tell a follower to jump.
            follower = Exact(game) if family in CLIFFS else GradientFollower(0.1)
            results = Pairing(game, leader, follower, 3_000).play_many(range(SEEDS))
            shares += [one.value / game.best for one in results]
        assert max(shares) < 1 + 1e-6
        hits.append(sum(share > 0.99 for share in shares))
    return hits


def best_peak():
    for family in (*FLAT, *PEAKS, *CLIFFS):
        hits = [found(family, leader) for leader in (HiC(), ResponseModel())]
        met = verdict(np.min(hits) >= 0.9 * GAMES * SEEDS)
        yield family.__name__, *(", ".join(map(str, row)) for row in hits), met


def price():
    for family in SMOOTH:
        for noise in (0.0, 0.1):
            game = family(2, np.random.default_rng(0), noise)
            lost = []
            for rounds in (1_000, 10_000, 100_000):
                results = Pairing(game, HiC(), GradientFollower(0.3), rounds).play_many(range(8))
                lost.append(float(np.mean([1 - one.mean_reward / game.best for one in results])))
            yield family.__name__, noise, *lost, verdict(lost[0] > lost[1] > lost[2])


if __name__ == "__main__":
    title = f"Runs of {GAMES * SEEDS} within 1% of the best, in 1, 2 and 3 dimensions"
    table(title, ["game", "`HiC()`", "`ResponseModel()`", "nine in ten"], best_peak())
    header = ["game", "noise", "1,000 rounds", "10,000", "100,000", "falls"]
    table("The share of the best reward that `HiC()` loses while it learns", header, price())
