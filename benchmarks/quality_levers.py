"""Levers against brute force and a greedy choice, learnt from episodes, and Markov games."""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from harness import best_time, table, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from lever_families import FAMILIES, enterprise, family_game, layered
from lever_instances import brute_force, greedy, subsets
from markov_games import best_of_restarts, random_markov

from stackelberg import MarkovGame, Pairing, solve
from stackelberg.agents import RewardLearningDesign, SoftmaxFollower

SEEDS = range(200, 205)


def timed(work, *arguments, **settings):
    return best_time(lambda: work(*arguments, **settings), 1, time.process_time)


def solved(game):
    seconds, result = timed(solve, game, progress=False)
    return seconds, result.value


@cache
def exact(family, seed):
    game = family_game(family, seed, max_levers=3)
    designs = np.array(list(subsets(game)))
    return game, designs, *timed(game.values, designs)


def whole_rows():
    for family in FAMILIES:
        equal, alone, together = 0, [], []
        for seed in SEEDS:
            game, designs, warm, values = exact(family, seed)
            cold = 25 * timed(list, map(game.value, designs[::25]))[0]
            seconds, value = solved(game)
            equal += value >= values.max() - 1e-7
            alone, together = [*alone, cold / seconds], [*together, warm / seconds]
        ratios = (f"{np.median(one):.1f} ({min(one):.1f})" for one in (alone, together))
        met = equal == len(SEEDS) and np.median(alone) >= 10
        yield family.__name__, f"{equal} of {len(SEEDS)}", *ratios, verdict(met)


def decoy_rows():
    cases = [(family, 2, SEEDS[3:4]) for family in FAMILIES]
    for family, most, seeds in [*cases, (layered, 3, SEEDS[4:])]:
        equal, ours, theirs = 0, 0.0, 0.0
        for seed in seeds:
            game = family_game(family, seed, True, max_levers=most, budget=(None, 6.0)[seed % 2])
            (slow, best), (seconds, value) = timed(brute_force, game, rungs=8), solved(game)
            equal, ours, theirs = equal + (value >= best - 1e-6), ours + seconds, theirs + slow
        met = equal == len(seeds) and (most < 3 or theirs >= 10 * ours)
        yield family.__name__, most, f"{equal} of {len(seeds)}", ours, theirs, verdict(met)


def large_rows():
    game = enterprise(1, max_levers=5)
    (seconds, value), (slow, added) = solved(game), timed(greedy, game)
    nothing = game.value(game.limits.low)
    yield nothing, value, added, seconds, slow, verdict(value >= added - 1e-7 and seconds < 75)


def learning_rows():
    for family in FAMILIES:
        cases = [exact(family, seed) for seed in SEEDS]
        cases = [(game, values) for game, *_, values in cases if values.max() > values[0] + 1e-3]
        shares = []
        for run in range(10):
            game, values = cases[run % len(cases)]
            value = Pairing(game, RewardLearningDesign(), SoftmaxFollower(), 20).play(run).value
            shares.append((value - values[0]) / (values.max() - values[0]))
        reached = np.count_nonzero(np.array(shares) >= 0.99)
        yield family.__name__, reached, min(shares), verdict(reached >= 9)


def markov_rows():
    dilemma = np.array([[3, 0], [5, 1]])
    seconds, value = solved(MarkovGame.repeated(dilemma, dilemma.T, 0.9, 0.05))
    yield "prisoner's dilemma", f"value {value:.4f}", seconds, "", verdict(value >= 42.991)
    runs = []
    for seed in range(200, 220):
        instance = random_markov(seed)
        ours = solved(MarkovGame(*instance[:3], 0, *instance[3:]))
        runs.append((*ours, *timed(best_of_restarts, instance, 100)))
    seconds, values, slow, best = np.transpose(runs)
    ahead, behind = (np.count_nonzero(sign * (values - best) > 1e-6) for sign in (1, -1))
    sooner = np.count_nonzero(seconds < slow)
    found = f"better in {ahead}, worse in {behind}, sooner in {sooner}"
    met = not behind and sooner == len(runs)
    yield "20 random games", found, np.median(seconds), np.median(slow), verdict(met)


TABLES = {
    "Three whole levers of 40: how many times as fast as brute force, median (least)": (
        ["family", "equal", "`value` for each set", "`values` for all", ""],
        whole_rows,
    ),
    "Whole levers of 40, with two or three decoys": (
        ["family", "levers", "at least as good", "CPU s", "brute force, CPU s", ""],
        decoy_rows,
    ),
    "Five of 1,000 levers on 10,000 hosts": (
        ["no lever", "ours", "one at a time", "ours, CPU s", "one at a time, CPU s", ""],
        large_rows,
    ),
    "`RewardLearningDesign()` with 1,000 trajectories, for three levers of 40": (
        ["family", "runs of 10 with 99% of the gain", "least share", ""],
        learning_rows,
    ),
    "Markov games against 100 restarts of L-BFGS-B": (
        ["game", "ours", "CPU s", "restarts, CPU s", ""],
        markov_rows,
    ),
}

if __name__ == "__main__":
    solve(family_game(layered, 0, True, keep=3, budget=1.0), effort=0.01)  # Loads the kernels.
    for title, (header, rows) in TABLES.items():
        table(title, header, rows())
