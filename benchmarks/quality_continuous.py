"""How close the uncoupled leaders come in continuous games, beside the published update."""

import contextlib
import itertools
import sys
from pathlib import Path

import numpy as np
from harness import table, verdict

from stackelberg import DivergenceError, Pairing, QuadraticGame
from stackelberg.agents import GradientFollower, HiC, ResponseModel
from stackelberg.commitments.schedules import logarithmic_commitment, power_law
from stackelberg.continuous.published import GAMES
from stackelberg.core.loop import play_batch
from stackelberg.scenarios import cournot

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from continuous_games import KINDS, errors, unseen_game

STEP = 0.1
FOLLOWER = GradientFollower(STEP)


def distances(game, results):
    return [np.linalg.norm(one.strategy - game.solution) for one in results]


def median_distance(games, leader, rounds, seeds, follower=FOLLOWER):
    runs = ((game, play_batch(game, leader, follower, rounds, range(seeds))) for game in games)
    return float(np.median([distances(game, run.results()) for game, run in runs]))


def solved(games, slowness=1):
    """For each leader, the runs within 0.001 widths, and the median error in widths."""
    for leader, rounds in ((HiC(), 10_000), (ResponseModel(), 2_000)):
        follower = GradientFollower(STEP / slowness)
        pairings = [Pairing(game, leader, follower, slowness * rounds) for game in games]
        misses = np.concatenate([errors(one.game, one.play_many(range(10))) for one in pairings])
        yield f"{(misses < 1e-3).sum()} of {len(misses)}"
        yield f"{np.median(misses):.0e}"


def accuracy():
    for name, build in GAMES.items():
        yield name, *solved([build()])
    for kind in KINDS:
        games = [unseen_game(kind, dim, seed=100) for dim in (1, 2, 3, 4)]
        yield f"random, {kind}", *solved(games)
    slow = [GAMES["tullock"](), unseen_game("smooth", 3, seed=100)]
    yield "ten times slower, ten times the rounds", *solved(slow, slowness=10)


def noise():
    for name, deviation, limit in (("cournot", 1, 0.1), ("tullock", 0.1, 0.04)):
        error = median_distance([GAMES[name](noise=deviation)], HiC(), 50_000, 64)
        yield f"{name}, reward sd {deviation}", "50,000", error, verdict(error <= limit)
    earlier, noisy = None, GradientFollower(STEP, noise=1)
    for rounds in (2_000, 20_000, 200_000):
        error = median_distance([GAMES["cournot"]()], HiC(), rounds, 64, noisy)
        improved = "" if earlier is None else verdict(error < earlier)
        yield "cournot, follower's gradient sd 1", f"{rounds:,}", error, improved
        earlier = error


def schedules(step, size):
    perturbation = power_law(size, 0.101)
    commitment = logarithmic_commitment(perturbation, (1 - STEP) ** 2, diameter=10, exponent=0.1)
    return power_law(step, 0.602), perturbation, commitment


def tuned_poster(games, **options):
    best = np.inf
    for step, size in itertools.product((0.003, 0.01, 0.03, 0.1, 0.3, 1), (1, 4)):
        with contextlib.suppress(DivergenceError):
            leader = HiC(*schedules(step, size), **options)
            best = min(best, median_distance(games, leader, 100_000, 8))
    return best


def ten_dimensions():
    games = [QuadraticGame.random(10, 10, seed) for seed in (100, 101, 102)]
    poster = tuned_poster(games)
    yield "the poster's update, best of 12 tunings", "100,000", poster, ""
    averaged = tuned_poster(games, payoff_average=0.9, burn_in=20)
    yield "with the payoff average, best of 12", "100,000", averaged, ""
    ours = median_distance(games, HiC(), 10_000, 8)
    yield "`HiC()`", "10,000", ours, verdict(ours < poster)
    ours = median_distance(games, ResponseModel(), 2_000, 8)
    yield "`ResponseModel()`", "2,000", ours, verdict(ours < 1e-3)
    ours = median_distance([QuadraticGame.random(100, 100, 100)], ResponseModel(), 20_000, 3)
    yield "`ResponseModel()`, 100 dimensions", "20,000", ours, verdict(ours < 1e-3)


def authors_settings():
    pairing = cournot.scenario(published=True, rounds=1_000_000)
    error = float(np.median(distances(pairing.game, pairing.play_many(range(32)))))
    yield error, 0.28, verdict(0.14 <= error <= 0.56)


if __name__ == "__main__":
    header = ["game", "`HiC()`, 10,000 rounds", "median", "`ResponseModel()`, 2,000", "median"]
    table("Runs that end within 0.001 of the box's width", header, accuracy())
    table("`HiC()` under noise", ["game", "rounds", "median error", "target"], noise())
    header = ["leader", "rounds", "median distance", "target"]
    table("Random 10-dimensional quadratic games", header, ten_dimensions())
    header = ["median error of 32 seeds", "published", "within a factor of two"]
    table("The authors' settings on Cournot, a million rounds", header, authors_settings())
