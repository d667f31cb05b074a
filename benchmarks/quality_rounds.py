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


def rival_rounds(rival, game, step, hold, within, most, seed):
    """When its recommendation came within so many widths: its best point, or CMA's mean.

    The follower takes gradient steps, or with no ``step`` answers at once. Under noise a point's
    value is the mean over the later half of its hold, and the recommendation must then stay.
    """
    rng, space, ys = np.random.default_rng(seed), game.leader_space, game.follower_space
    width = space.high - space.low
    goal, y, played, top = (
        (game.solution - space.low) / width,
        rng.uniform(ys.low, ys.high),
        0,
        -np.inf,
    )
    hit = np.inf

    def check(point):
        nonlocal hit
        if point is not None:
            hit = min(hit, played) if np.abs(point - goal).max() < within else np.inf
        if played >= most or (hit <= played and not game.noise):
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
    return hit


def our_rounds(leader, game, follower, within, most, seeds):
    """The same, read off the results' histories, which rounds it up by a few per cent."""
    width, hits = game.leader_space.high - game.leader_space.low, []
    for result in Pairing(game, leader, follower, most).play_many(range(seeds)):
        near = np.abs((result.trace.strategy - game.solution) / width).max(axis=1) < within
        if game.noise:
            near = np.logical_and.accumulate(near[::-1])[::-1]
        hits.append(result.trace.round[near].min() if near.any() else np.inf)
    return float(np.median(hits))


def at_once():
    for family in (substitutes, effort):
        for n in (2, 5, 10, 20):
            game, seeds = family(n, np.random.default_rng(n)), 9 if n < 20 else 5
            runs = [rival_rounds(cobyqa, game, None, 1, 1e-3, 2_000, seed) for seed in range(seeds)]
            theirs = float(np.median(runs))
            hic, model = (
                our_rounds(leader, game, BestResponse(), 1e-3, 40 * n + 60, seeds)
                for leader in (HiC(), ResponseModel())
            )
            met = verdict(hic <= 1.5 * theirs + 5), verdict(model <= 0.8 * theirs + 5)
            yield family.__name__, n, theirs, hic, met[0], model, met[1]


def held(cases, holds, within, most):
    for family, n, step, noise in cases:
        game, best = family(n, np.random.default_rng(n), noise), (np.inf, "none", "")
        for name, rival in RIVALS.items():
            for hold in holds:
                limit = most if noise else min(most, best[0])
                runs = [rival_rounds(rival, game, step, hold, within, limit, s) for s in range(5)]
                best = min(best, (float(np.median(runs)), name, hold), key=lambda row: row[0])
        hic, model = (
            our_rounds(leader, game, GradientFollower(step), within, most, 9)
            for leader in (HiC(), ResponseModel())
        )
        theirs = min(best[0], most)
        met = verdict(hic <= theirs / 2), verdict(model <= theirs / 2)
        yield family.__name__, n, step, noise, *best, hic, met[0], model, met[1]


if __name__ == "__main__":
    ours = ["`HiC()`", "target", "`ResponseModel()`", "target"]
    title = "Median rounds to 0.001 widths, against a follower who answers at once"
    table(title, ["game", "dimensions", "COBYQA", *ours], at_once())
    header = ["game", "dimensions", "step", "noise", "best rival", "which", "hold", *ours]
    slow = [
        (effort, 2, 0.1, 0),
        (effort, 5, 0.1, 0),
        (effort, 10, 0.1, 0),
        (substitutes, 3, 0.2, 0),
    ]
    rows = held(slow, (20, 40, 80, 160), 1e-3, 20_000)
    table("Median rounds to 0.001 widths, against a slow follower", header, rows)
    noisy = [(effort, 2, 0.4, 0.3), (effort, 5, 0.4, 0.3), (effort, 2, 0.1, 0.3)]
    rows = held(noisy, (32, 128, 512), 1e-2, 10_000)
    table("Median rounds to 0.01 widths, with noise in the reward", header, rows)
