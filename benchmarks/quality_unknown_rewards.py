"""What the uncoupled leaders reach, from how many trajectories. Name parts to run only those."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import table, verdict

from stackelberg import Pairing
from stackelberg.agents import (
    AdaptiveDesign,
    GradientDesign,
    PolicyGradientFollower,
    RewardLearningDesign,
    SoftmaxFollower,
    SoftQFollower,
)
from stackelberg.agents.leaders.algorithm_2 import two_sample_gradient
from stackelberg.core.env import briefings
from stackelberg.core.roster import LEADER_ID
from stackelberg.incentive.published import grid_game, small_game
from stackelberg.learning.estimators import Estimator
from stackelberg.mdp.sampler import sample_episodes
from stackelberg.scenarios import four_rooms

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from unseen_games import random_game, random_grid_game

PAPER = {
    "small MDP": small_game,
    "grid, one pair": grid_game,
    "grid, blue cells": partial(grid_game, payable="blue"),
}
PUBLISHED = {0.001: (0.91, 0.51, 0.46), 0.003: (1.00, 0.73, 0.32), 0.005: (1.28, 1.13, 0.97)}
"""Thoma et al. (2024), for β = 1, 3 and 5: the best of their three methods."""


def known_best(game):
    return Pairing(game, GradientDesign(progress=False), SoftmaxFollower(), 1).play()


def run(game, leader, rounds, seeds, follower=None):
    """The values reached, and the CPU seconds a seed."""
    start = time.process_time()
    results = Pairing(game, leader, follower or SoftmaxFollower(), rounds).play_many(seeds)
    return np.array([one.value for one in results]), (time.process_time() - start) / len(results)


def exact_follower():
    plans = [(RewardLearningDesign(), 16, 50, 0.99, 0.9), (AdaptiveDesign(), 200, 400, 0.98, 0.8)]
    unseen = {"20 random MDPs": random_game, "20 random grids": random_grid_game}
    families = {name: ([make], range(10)) for name, make in PAPER.items()} | {
        name: ([partial(make, seed) for seed in range(100, 120)], [0])
        for name, make in unseen.items()
    }
    for name, (makers, seeds) in families.items():
        optima = [known_best(make()).value for make in makers]
        for leader, rounds, trajectories, goal, needed in plans:
            runs = [run(make(trajectories=trajectories), leader, rounds, seeds) for make in makers]
            shares = np.ravel([one[0] / best for one, best in zip(runs, optima, strict=True)])
            hits = np.count_nonzero(shares >= goal)
            yield (
                *(name, type(leader).__name__, f"{rounds} × {trajectories}"),
                f"{hits} of {len(shares)} at {goal:.0%}",
                *(shares.min(), f"{np.mean([one[1] for one in runs]):.1f}"),
                verdict(hits >= needed * len(shares)),
            )


def no_use():
    games = {"small MDP, c = 0.5": small_game(0.5), "grid, one pair, c = 1.1": grid_game(1.1)}
    for name, game in (games | {"grid, blue cells, c = 0.8": grid_game(0.8, "blue")}).items():
        results = Pairing(game, RewardLearningDesign(), SoftmaxFollower(), 16).play_many(range(10))
        unpaid = sum(not result.strategy.any() for result in results)
        worst = min(result.value for result in results) - game.value(game.limits.low)
        yield name, f"{unpaid} of 10", abs(worst), verdict(unpaid >= 9)


def all_pairs():
    for leader, rounds in ((RewardLearningDesign(), 16), (RewardLearningDesign(), 400)):
        values, seconds = run(grid_game(payable="all"), leader, rounds, range(5))
        hits = np.count_nonzero(values > 3.79)
        yield 50 * rounds, f"{hits} of 5", np.median(values), f"{seconds:.1f}", verdict(hits > 2)


def learning_follower():
    plans = [
        (PolicyGradientFollower(), RewardLearningDesign(), 500),
        (PolicyGradientFollower(), AdaptiveDesign(), 2000),
        (SoftQFollower(), RewardLearningDesign(), 2000),
        (SoftQFollower(), AdaptiveDesign(), 10_000),
    ]
    for name, make in PAPER.items():
        best = known_best(make()).value
        for follower, leader, rounds in plans:
            shares = (
                run(make(), leader, rounds, range(5 if rounds < 5000 else 2), follower)[0] / best
            )
            hits = np.count_nonzero(shares >= 0.95)
            kinds = type(follower).__name__, type(leader).__name__
            yield (
                name,
                *kinds,
                rounds,
                f"{hits} of {len(shares)}",
                shares.min(),
                verdict(hits > len(shares) / 2),
            )


def bias():
    rng, draws = np.random.default_rng(0), 3000
    for name, game, x in (("small MDP", small_game(), 1.27), ("grid", grid_game(), 2.75)):
        estimator = Estimator(briefings(game, 1, coupled=False)[LEADER_ID], rng)
        policy, exact, x = game.response(x), game.gradient(x)[0] + game.cost.c, np.array([x])
        for size in (20, 100, 200, 2000):
            count = draws if size < 2000 else draws // 10
            samples = (sample_episodes(game.mdp, policy, 2 * size, rng) for _ in range(count))
            slopes = np.array(
                [estimator.sampled(x, one, two_sample_gradient)[1][0] for one in samples]
            )
            errors = (slopes + game.cost.c) / exact - 1
            yield name, x[0], size, f"{errors.mean():+.1%} ± {errors.std() / count**0.5:.1%}"


def rooms():
    for temperature, figures in PUBLISHED.items():
        for beta, published in zip((1, 3, 5), figures, strict=True):
            game = four_rooms.scenario(temperature, beta).game
            game.trajectories = 100
            learnt = run(game, RewardLearningDesign(), 10, [0])[0][0]
            adapted = run(game, AdaptiveDesign(), 200, range(3))[0].mean()
            yield temperature, beta, published, learnt, adapted


PARTS = {
    exact_follower: (
        "Against an exact follower, with no start given",
        "instance; leader; rounds × trajectories; runs; worst share of best; CPU s a run; target",
    ),
    no_use: (
        "RewardLearningDesign where paying does not help (16 × 50)",
        "instance; seeds that pay nothing; worst loss; target",
    ),
    all_pairs: (
        "RewardLearningDesign with all 144 pairs payable, c = 0.3",
        "trajectories; seeds above 3.79; median value; CPU s a run; target",
    ),
    bias: (
        "Bias of Algorithm 2's estimate of the gradient of the return",
        "instance; x; trajectories in each sample; bias ± standard error",
    ),
    learning_follower: (
        "Against followers that learn, with 50 trajectories a round",
        "instance; follower; leader; rounds; seeds at 95%; worst share of optimum; target",
    ),
    rooms: (
        "Four-Rooms with the rewards unknown",
        "τ; β; best published; RewardLearningDesign, 10 × 100, seed 0; "
        "AdaptiveDesign, 200 × 100, mean of 3 seeds",
    ),
}

if __name__ == "__main__":
    for part, (title, header) in PARTS.items():
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table(title, header.split("; "), part())
