"""Designs under limits and doubt: Four-Rooms, few sites, budgets and unknown temperatures."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import table, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from brute_force import brute_force, designed, worst_case
from mdp_instances import published_game, random_mdp

from stackelberg import IncentiveGame, L1Cost
from stackelberg.scenarios import four_rooms, robust_design

FOUR_ROOMS = {
    0.001: [(1, 0.91, 1.1485), (3, 0.51, 0.9429), (5, 0.46, 0.6984)],
    0.003: [(1, 1.00, 1.0120), (3, 0.73, 0.7961), (5, 0.32, 0.5115)],
    0.005: [(1, 1.28, 1.4243), (3, 1.13, 1.1335), (5, 0.97, 0.9878)],
}
"""For each temperature: beta, the best figure of Thoma et al., and the best of 12 local climbs."""


def timed(work, *arguments, **settings):
    start = time.process_time()
    return work(*arguments, **settings), time.process_time() - start


def four_rooms_rows():
    for temperature, rows in FOUR_ROOMS.items():
        for beta, published, known in rows:
            result, seconds = timed(designed, four_rooms.scenario(temperature, beta).game)
            met = result.value >= max(published, 0.99 * known) and seconds <= 30
            yield temperature, beta, published, known, result.value, seconds, verdict(met)


def site_rows():
    games = {"the paper's grid": (lambda k: published_game("all", 0.3, max_sites=k), 15)}
    for seed in (50, 51):
        instance = random_mdp(30, seed, actions=4)
        games[f"random MDP {seed}, 120 pairs"] = (
            lambda k, one=instance: IncentiveGame(*one, 0.05, cost=L1Cost(0.3), max_sites=k),
            12,
        )
    for name, (game, top) in games.items():
        for sites in (1, 2):
            result, ours = timed(designed, game(sites))
            best, theirs = timed(
                brute_force, game(sites), sites, top, rungs=40 if sites == 1 else 8
            )
            met = result.value >= best - 1e-6 and (sites == 1 or theirs >= 10 * ours)
            yield name, sites, f"{result.value:.6f}", f"{best:.6f}", ours, theirs, verdict(met)


def growth_rows():
    instance = random_mdp(20, 52)
    games = {
        "the paper's grid": lambda **limit: published_game("all", 0.3, **limit),
        "random MDP 52": lambda **limit: IncentiveGame(*instance, 0.05, cost=L1Cost(0.2), **limit),
    }
    for name, game in games.items():
        for limit, sizes in (("max_sites", (1, 2, 3, 4, 7)), ("budget", (1, 2, 3, 4, 6))):
            values = [designed(game(**{limit: size})).value for size in sizes]
            shown = ", ".join(f"{value:.4f}" for value in values)
            yield name, f"{limit} = {sizes}", shown, verdict(np.diff(values).min() >= -1e-6)


def robust_rows():
    fine = np.geomspace(0.02, 0.5, 200)
    for payable in ("north", "blue", "all"):
        game = robust_design.scenario(payable=payable).game
        result, seconds = timed(designed, game)
        robust, plain = (
            worst_case(game, x, fine) for x in (result.strategy, result.report["plain"])
        )
        best = "not run"
        if payable == "north":
            best = max(worst_case(game, [x], fine[::-8]) for x in np.arange(0, 10, 0.01))
        met = robust >= plain and (payable != "north" or robust >= 0.99 * best)
        yield payable, plain, robust, best, seconds, verdict(met)


if __name__ == "__main__":
    header = ["temperature", "beta", "published", "best of 12 climbs", "ours", "CPU s", ""]
    table("Four-Rooms", header, four_rooms_rows())
    header = ["payable", "plain design", "robust design", "brute force", "CPU s", ""]
    table("The worst case over temperatures from 0.02 to 0.5", header, robust_rows())
    header = ["model", "k", "ours", "brute force", "ours, CPU s", "brute force, CPU s", ""]
    table("At most k paid pairs", header, site_rows())
    table("Value as a limit grows", ["model", "limit", "values", "never falls"], growth_rows())
