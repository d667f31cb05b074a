"""Many followers: a round against a bare NumPy loop, its growth, and ``solve``."""

import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from harness import best_time, table

from stackelberg import Pairing, solve
from stackelberg.agents import FixedLeader, GradientFollower

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from several_games import households

STEP, ROUNDS = 0.3, 1_000
PRICES = 1 + 0.5 * np.sin(np.arange(24) / 2)


def slope(x, y, total, trait, count):
    return trait[1] * (trait[2:] - y) - x - 0.3 * (total + y) / count


def bare(traits, rounds):
    """The same steps and payoffs. It projects by Newton's method on each household's multiplier."""
    count, trait, x = len(traits), traits.T.copy(), PRICES[:, None]
    y = np.ones((24, count))
    for _ in range(rounds):
        wanted = y + STEP * slope(x, y, y.sum(axis=1, keepdims=True), trait, count)
        wanted += (trait[0] - wanted.sum(axis=0)) / 24
        while np.abs(gap := trait[0] - (y := wanted.clip(0, 3)).sum(axis=0)).max() > 1e-12:
            wanted += gap / np.maximum((y == wanted).sum(axis=0), 1)
        total = y.sum(axis=1, keepdims=True)
        (x * total / count - (total / count) ** 2 - 0.5 * (x - 1) ** 2).sum()
        (y * (x + 0.3 * total / count) + trait[1] / 2 * (y - trait[2:]) ** 2).sum(axis=0)
    return y.T.ravel()


def rounds_rows():
    for count in (100, 1_000, 10_000):
        game, traits = households(count, follower_gradient_y=lambda *a, n=count: slope(*a, n))
        game.values = game.realised = lambda x, *_: np.zeros(len(x))  # Only the rounds are timed.
        rounds = ROUNDS * 1_000 // max(count, 1_000)
        pairing = Pairing(
            game, FixedLeader(PRICES), GradientFollower(STEP, start=np.ones(24)), rounds
        )
        pairing.play()
        ours, result = best_time(pairing.play, clock=time.process_time)
        theirs, y = best_time(lambda: bare(traits, rounds), clock=time.process_time)  # noqa: B023
        assert np.abs(result.trace.response[-1] - y).max() < 1e-8
        tracemalloc.start()
        pairing.play()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        yield count, 1e3 * ours / rounds, 1e3 * theirs / rounds, ours / theirs, peak


def solve_rows():
    for count in (10, 1_000, 10_000):
        seconds, result = best_time(lambda n=count: solve(households(n)[0]), 1, time.process_time)
        yield count, seconds, result.value


if __name__ == "__main__":
    header = ["households", "ms a round", "bare NumPy", "ratio", "peak MB"]
    table("A round of gradient followers, given their gradient", header, rounds_rows())
    table("`solve`, given only the utilities", ["households", "CPU seconds", "value"], solve_rows())
