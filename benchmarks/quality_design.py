"""GradientDesign with no settings: the paper's instances, and models that it was not tuned on."""

import sys
from pathlib import Path

import numpy as np
from harness import table, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from brute_force import designed, objective_of, polished
from mdp_instances import PUBLISHED, published_game, random_grid, random_mdp
from quality_limits import timed

from stackelberg import ExpectedSpend, IncentiveGame, L1Cost

BEST_KNOWN = {0.1: 5.963, 0.3: 4.3413, 1.1: 1.0708}
RESTARTS = 150


def published_rows():
    for name in ("small", "north", "blue"):
        rows = [row[1:] for row in PUBLISHED if row[0] == name]
        errors = []
        for cost, payment, value in rows:
            result = designed(published_game(name, cost))
            errors.append((abs(result.strategy.sum() - payment), abs(result.value - value)))
        yield name, len(rows), *np.max(errors, axis=0), verdict(np.max(errors) <= 1e-4)


def all_pairs_rows():
    for cost, known in BEST_KNOWN.items():
        runs = [timed(designed, published_game("all", cost), seed) for seed in range(2)]
        worst, slowest = min(run.value for run, _ in runs), max(seconds for _, seconds in runs)
        yield cost, f"{known}", f"{worst:.4f}", slowest, verdict(worst >= 0.99 * known)


def restarts(game):
    """SciPy's L-BFGS-B from random starts, sparse and dense, small and large."""
    objective, rng, size = objective_of(game), np.random.default_rng(0), game.payment_map.size
    best = game.value(np.zeros(size))
    for _ in range(RESTARTS):
        paid = rng.random(size) < size ** -rng.random()
        start = game.project(paid * rng.exponential(10 ** rng.uniform(-0.5, 1), size))
        best = max(best, polished(objective, start, list(range(size))))
    return best


def unseen_rows():
    for seed in range(200, 208):
        rng = np.random.default_rng(seed)
        instance = random_mdp(rng.integers(20, 45), seed) if seed % 2 else random_grid(7, seed)
        cost = ExpectedSpend(0.5) if seed >= 206 else L1Cost(rng.choice([0.1, 0.3, 0.6]))
        game = IncentiveGame(*instance, rng.choice([0.02, 0.1]), cost=cost)
        result, seconds = timed(designed, game)
        peer, peer_seconds = timed(restarts, game)
        longer = designed(game, seed=1, effort=2).value
        unpaid = game.value(game.limits.low)
        best = max(result.value, peer, longer)
        ours, theirs = (
            (value - unpaid + 1e-9) / (best - unpaid + 1e-9) for value in (result.value, peer)
        )
        name = f"{'random MDP' if seed % 2 else 'grid'}, {game.payment_map.size} pairs, {cost}"
        yield (
            name,
            best,
            f"{ours:.2%}",
            seconds,
            f"{theirs:.2%}",
            peer_seconds,
            verdict(ours >= 0.99),
        )


if __name__ == "__main__":
    header = ["instance", "costs", "largest error in x", "largest error in J", ""]
    table("The paper's instances", header, published_rows())
    header = ["c", "best known", "ours, worse of 2 seeds", "CPU s", ""]
    table("All 144 pairs payable", header, all_pairs_rows())
    header = [
        "model",
        "best found",
        "ours",
        "CPU s",
        f"{RESTARTS} restarts of L-BFGS-B",
        "CPU s",
        "",
    ]
    title = "Share of the best gain found by either method or a search twice as long"
    table(title, header, unseen_rows())
