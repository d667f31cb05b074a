"""HiC() in simulators whose best rule is known, against a grid search that trains new followers."""

import sys
from functools import cache
from itertools import islice, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import table, verdict

from stackelberg import StackelbergEnv
from stackelberg.agents import HiC
from stackelberg.core.loop import play_batch
from stackelberg.core.rounds import follow
from stackelberg.core.seats import lineup, seat_followers

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulators import CASES

SEEDS, ENOUGH, SHARE, BUDGETS = 10, 8, 0.95, (5_000, 20_000)
SIDE, STRIDES = 96, (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
LENGTHS, MOST = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128), 6_144
"""The episodes of each point of a grid, and the most of a whole grid."""


def hic(case, gain):
    """The rounds played, the seeds that end at the share, and the round from which enough stay."""
    for rounds in BUDGETS:
        marks = np.geomspace(25, rounds, 30).round().astype(int).tolist()
        with patch("stackelberg.core.recorder.record_rounds", return_value=marks):
            runs = [play_batch(case.game, HiC(), case.follower, rounds, [s]) for s in range(SEEDS)]
        met = np.sum([[gain(x) >= SHARE for x in run.traces()[0].strategy] for run in runs], axis=0)
        stays = np.logical_and.accumulate(met[::-1] >= ENOUGH)[::-1]
        if stays[-1]:
            return rounds, met[-1], marks[stays.argmax()]
    return rounds, met[-1], None


def payoffs(case, x, seed):
    """The leader's reward in each episode of new followers under one rule."""
    env = StackelbergEnv(case.game, LENGTHS[-1])
    followers = seat_followers(env, lineup(case.game, case.follower), env.reset(seed)[1], [seed])
    while env.agents:
        seen = env.step({"leader_0": x})[0]
        while env.stage.acting:
            seen, rewards = follow(env, followers, seen)
        yield rewards["leader_0"]


def grid(case, gain):
    """The fewest points and episodes that do as well, chosen with hindsight. Each seed shifts the
    grid at random, and a point is judged by the second half of its episodes."""
    high = case.game.leader_space.high

    @cache
    def trial(seed, place):
        x = high * (place + np.random.default_rng(seed).random(len(high))) / SIDE
        return x, [], payoffs(case, x, int(np.random.default_rng([seed, *place]).integers(2**31)))

    def score(seed, place, length):
        _, earned, more = trial(seed, place)
        earned += islice(more, max(0, length - len(earned)))
        return np.mean(earned[length // 2 : length])

    def fails(seed, stride, length):
        firsts = np.random.default_rng([seed, stride]).integers(stride, size=len(high))
        places = product(*(range(first, SIDE, stride) for first in firsts))
        return gain(trial(seed, max(places, key=lambda at: score(seed, at, length)))[0]) < SHARE

    def passes(first, *size):
        failures = filter(None, (fails(seed, *size) for seed in range(first, first + SEEDS)))
        return next(islice(failures, SEEDS - ENOUGH, None), None) is None

    grids = [((SIDE // s) ** len(high), n, s) for s, n in product(STRIDES, LENGTHS)]
    for points, length, stride in sorted(grids, key=lambda one: one[0] * one[1]):
        # Among so many grids some pass by luck, so one must pass on as many fresh seeds too.
        if points * length <= MOST and all(passes(first, stride, length) for first in (0, SEEDS)):
            return points, length
    return None


def rows(names):
    for name in names:
        case = CASES[name]()
        gain = case.gain()
        (rounds, seeds, needs), best = hic(case, gain), grid(case, gain)
        theirs = np.prod(best) if best else MOST
        shown = f"{theirs:,} ({best[0]} × {best[1]})" if best else f"over {MOST:,}"
        half = verdict(needs and 2 * needs <= theirs)
        half = half if best or half == verdict(True) else "not known"
        ours = f"{needs:,}" if needs else "never"
        yield name, f"{seeds}, after {rounds:,}", verdict(seeds >= ENOUGH), ours, shown, half


if __name__ == "__main__":
    header = [
        "simulator",
        "seeds of 10",
        "at least 8",
        "episodes",
        "the best grid's",
        "at most half",
    ]
    table("95% of the best gain within 20,000 episodes", header, rows(sys.argv[1:] or CASES))
