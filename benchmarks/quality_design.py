"""GradientDesign with no settings: the paper's instances, and models that it was not tuned on."""

import sys
import time
from pathlib import Path

import design_models
import numpy as np
from harness import table, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from brute_force import designed, objective_of, polished
from mdp_instances import PUBLISHED, published_game
from quality_limits import timed

BEST_KNOWN = {0.1: 5.963, 0.3: 4.3413, 1.1: 1.0708}
TERMS = ("posted", "cold", "spend", "population")
"""All but the terms with a budget, which L-BFGS-B cannot take."""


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


def restarts(game, limits):
    """The best of SciPy's L-BFGS-B from random starts, by each of some limits on CPU seconds.

    The starts are sparse and dense, small and large, around the scale that our own search uses.
    """
    objective, rng, size = objective_of(game), np.random.default_rng(0), game.payment_map.size
    best, amount, begun = game.value(np.zeros(size)), objective.scales.amount, time.process_time()
    for limit in limits:
        while time.process_time() < begun + limit:
            paid = rng.random(size) < size ** -rng.random()
            start = game.project(paid * rng.exponential(amount * 10 ** rng.uniform(-1, 0.5), size))
            best = max(best, polished(objective, start, list(range(size))))
        yield best


def equal_time_rows(families):
    for place, family in enumerate(families):
        for terms in (TERMS[place % 4], TERMS[(place + 2) % 4]):
            game = design_models.game(family, terms)
            runs = [timed(designed, game, effort=effort) for effort in (0.1, 1)]
            ours, seconds = [run.value for run, _ in runs], [spent for _, spent in runs]
            theirs, unpaid = list(restarts(game, seconds)), game.value(game.limits.low)
            gains = np.array([ours, theirs]) - unpaid + 1e-9
            shares = gains / gains.max()
            name = f"{family.__name__.replace('_', ' ')}, {terms}"
            cells = [(f"{seconds[i]:.1f}", *(f"{one:.2%}" for one in shares[:, i])) for i in (0, 1)]
            met = shares[0, 1] >= shares[1, 1] - 1e-4
            yield name, game.payment_map.size, *cells[0], *cells[1], verdict(met)


if __name__ == "__main__":
    header = ["instance", "costs", "largest error in x", "largest error in J", ""]
    table("The paper's instances", header, published_rows())
    header = ["c", "best known", "ours, worse of 2 seeds", "CPU s", ""]
    table("All 144 pairs payable", header, all_pairs_rows())
    header = [
        "model",
        "pairs",
        "CPU s",
        "effort=0.1",
        "restarts",
        "CPU s",
        "default",
        "restarts",
        "",
    ]
    for name, families in (("Tuning", design_models.TUNING), ("Held-out", design_models.HELD_OUT)):
        title = f"{name} families against restarts of L-BFGS-B, at equal time"
        table(title, header, equal_time_rows(families))
