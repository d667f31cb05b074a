"""The rounds that the uncoupled leaders need, beside optimisers with a fixed hold."""

import contextlib
import sys
import warnings
from pathlib import Path

import cma
import numpy as np
import pybobyqa
from harness import table, verdict
from scipy.optimize import Bounds, minimize

from stackelberg import Pairing
from stackelberg.agents import BestResponse, GradientFollower, HiC, ResponseModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from continuous_games import errors
from textbook_games import effort, substitutes

RADIUS = 0.2
"""The rivals' first step, in widths of the box. It is also ours."""


class Over(Exception):
    pass


def cobyqa(loss, start, noisy):
    options = {"initial_tr_radius": RADIUS, "final_tr_radius": 1e-6, "maxfev": 10**4}
    minimize(loss, start, method="COBYQA", bounds=Bounds(0, 1), options=options)


def bobyqa(loss, start, noisy):
    box = 0 * start, 0 * start + 1
    pybobyqa.solve(loss, start, bounds=box, rhobeg=RADIUS, maxfun=10**4, objfun_has_noise=noisy)


def cma_es(loss, start, noisy):
    search = cma.CMAEvolutionStrategy(start, RADIUS, {"bounds": [0, 1], "verbose": -9, "seed": 1})
    while not search.stop():
        search.tell(points := search.ask(), [loss(point) for point in points])
        yield search.result.xfavorite


RIVALS = {"COBYQA": cobyqa, "Py-BOBYQA": bobyqa, "CMA-ES": cma_es}


def rival_run(rival, game, step, hold, within, most, seed):
    """When its recommendation came within so many widths, and how far away it ended.

    That is its best point, or CMA's mean. The follower takes gradient steps, or with no ``step``
    answers at once. Under noise a point's value is the mean over the later half of its hold.
    """
    rng, space, ys = np.random.default_rng(seed), game.leader_space, game.follower_space
    width, y = space.high - space.low, rng.uniform(ys.low, ys.high)
    goal, played, top, error = (game.solution - space.low) / width, 0, -np.inf, np.inf

    def check(point):
        nonlocal error
        error = error if point is None else np.abs(point - goal).max()
        if played >= most or error < within:
            raise Over

    def loss(point):
        nonlocal y, played, top
        x, moves = space.low + np.clip(point, 0, 1) * width, []
        for _ in range(hold):
            y = np.clip(y + step * game.slope(x, y), ys.low, ys.high) if step else game.response(x)
            moves.append(y)
        kept = np.array(moves[hold // 2 if game.noise else -1 :])
        values = game.leader_utility(np.tile(x, (len(kept), 1)), kept)
        value, played = rng.normal(values, game.noise).mean(), played + hold
        if rival is not cma_es:
            check(point if value > top else None)
        top = max(top, value)
        return -value

    with contextlib.suppress(Over), warnings.catch_warnings(action="ignore"):
        for mean in rival(loss, rng.random(len(goal)), game.noise > 0) or ():
            check(mean)
    return (played if error < within else np.inf), error


def our_rounds(leader, game, follower, within, most, seeds):
    """The same, read off the results' histories, which rounds it up by a few per cent."""
    width, hits = game.leader_space.high - game.leader_space.low, []
    for result in Pairing(game, leader, follower, most).play_many(range(seeds)):
        near = np.abs((result.trace.strategy - game.solution) / width).max(axis=1) < within
        hits.append(result.trace.round[near].min() if near.any() else np.inf)
    return float(np.median(hits))


def at_once():
    for family in (substitutes, effort):
        for n in (2, 5, 10, 20):
            game, seeds = family(n, np.random.default_rng(n)), 9 if n < 20 else 5
            runs = [rival_run(cobyqa, game, None, 1, 1e-3, 2_000, seed)[0] for seed in range(seeds)]
            theirs = float(np.median(runs))
            hic, model = (
                our_rounds(leader, game, BestResponse(), 1e-3, 40 * n + 60, seeds)
                for leader in (HiC(), ResponseModel())
            )
            met = verdict(hic <= 1.5 * theirs + 5), verdict(model <= 0.8 * theirs + 5)
            yield family.__name__, n, theirs, hic, met[0], model, met[1]


def best_rival(score, holds):
    """The least median over five seeds, with the rival and the hold that give it."""
    best = np.inf, "none", 0
    for name, rival in RIVALS.items():
        for hold in holds:
            scores = [score(rival, hold, seed, best[0]) for seed in range(5)]
            best = min(best, (float(np.median(scores)), name, hold))
    return best


def slow():
    for family, n, step in (
        (effort, 2, 0.1),
        (effort, 5, 0.1),
        (effort, 10, 0.1),
        (substitutes, 3, 0.2),
    ):
        game = family(n, np.random.default_rng(n))

        def rounds(rival, hold, seed, best, game=game, step=step):
            return rival_run(rival, game, step, hold, 1e-3, min(best, 20_000), seed)[0]

        row = [family.__name__, n, step, *best_rival(rounds, (20, 40, 80, 160))]
        for leader in (HiC(), ResponseModel()):
            ours = our_rounds(leader, game, GradientFollower(step), 1e-3, 10_000, 9)
            row += ours, verdict(ours <= row[3] / 2)
        yield row


def noisy():
    for family, n, step in (
        (effort, 2, 0.4),
        (effort, 5, 0.4),
        (effort, 2, 0.1),
        (substitutes, 2, 0.3),
    ):
        game = family(n, np.random.default_rng(n), noise=0.3)

        def error(rival, hold, seed, best, game=game, step=step):
            return rival_run(rival, game, step, hold, 0, 8_000, seed)[1]

        row = [family.__name__, n, step, *best_rival(error, (64, 256))]
        for leader in (HiC(), ResponseModel()):
            results = Pairing(game, leader, GradientFollower(step), 4_000).play_many(range(15))
            ours = float(np.median(errors(game, results)))
            row += ours, verdict(ours <= row[3])
        yield row


if __name__ == "__main__":
    ours = ["`HiC()`", "target", "`ResponseModel()`", "target"]
    title = "Median rounds to 0.001 widths, against a follower who answers at once"
    table(title, ["game", "dimensions", "COBYQA", *ours], at_once())
    header = ["game", "dimensions", "follower's step", "best rival", "which", "hold", *ours]
    table("Median rounds to 0.001 widths, against a slow follower", header, slow())
    table(
        "Median error in widths under noise: rivals have 8,000 rounds, and we 4,000",
        header,
        noisy(),
    )
