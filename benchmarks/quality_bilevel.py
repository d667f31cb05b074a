"""``solve`` on two-level problems, against differential evolution around a nested solve.

Without arguments it runs the generated families, and the learners on both scenarios.
Given the path of a file of published problems,
as bilevel_problems.py reads them, it runs those instead.
"""

import argparse
import dataclasses
import sys
import time
from pathlib import Path

import numpy as np
from bilevel_problems import broken, fault, follower_ends, reaches, read, window
from harness import table
from scipy.optimize import Bounds, differential_evolution

from stackelberg import InputError, solve
from stackelberg.agents import HiC, ResponseModel
from stackelberg.core.boxes import units
from stackelberg.scenarios import balanced_budget, hourly_prices

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from constrained_games import FAMILIES

PENALTY = 1e6


def by_solve(problem):
    result = solve(problem.game())
    return result.strategy, result.response


def by_evolution(problem, starts, seconds):
    """SciPy's defaults outside, and SLSQP inside, from the middle and from random starts."""
    rng, (low, high), best = np.random.default_rng(0), window(problem.y_box), [np.inf, None, None]
    deadline = time.process_time() + seconds

    def loss(x):
        points = [(low + high) / 2, *rng.uniform(low, high, (starts - 1, len(low)))]
        y = min(
            follower_ends(problem, x, points, 1e-9),
            key=lambda y: (
                max(broken(problem.follower_slacks, x, y), 1e-7),
                -problem.follower(x, y),
            ),
        )
        off = broken(problem.follower_slacks, x, y) + broken(problem.leader_slacks, x, y)
        value = np.nan_to_num(PENALTY * off * (off > 1e-6) - problem.leader(x, y), nan=np.inf)
        best[:] = min(best, [value, x.copy(), y], key=lambda one: one[0])
        return value

    def late(intermediate_result):
        return time.process_time() > deadline

    differential_evolution(loss, Bounds(*window(problem.x_box)), rng=0, polish=False, callback=late)
    return best[1:]


@np.errstate(all="ignore")
def published(name, method, problems):
    times, missed, wrong = [], [], []
    for title, problem in problems.items():
        start = time.process_time()
        try:
            x, y = method(problem)
        except InputError:
            x = None
        times.append(time.process_time() - start)
        if x is not None and fault(problem, x, y):
            wrong.append(title)
        elif x is None or not reaches(problem, problem.leader(x, y)):
            missed.append(title)
    print(f"{name} missed {missed}, and was wrong on {wrong}", file=sys.stderr)
    reached = len(problems) - len(missed) - len(wrong)
    return name, f"{reached} of {len(problems)}", len(wrong), np.median(times), max(times)


def generated(family, seeds):
    times, errors = [], []
    for seed in seeds:
        game, best = family(np.random.default_rng(seed))
        start = time.process_time()
        errors.append((solve(game).value - best) / max(1, abs(best)))
        times.append(time.process_time() - start)
    errors = np.array(errors)
    reached = f"{np.count_nonzero(errors > -1e-4)} of {len(errors)}"
    return family.__name__, reached, np.count_nonzero(errors > 1e-4), np.median(times), max(times)


def learnt(pairing, seeds):
    best, width = solve(pairing.game).strategy, units(pairing.game.leader_space)
    start = time.process_time()
    results = [pairing.play(seed) for seed in seeds]
    seconds = (time.process_time() - start) / len(results)
    error = max(np.abs((result.strategy - best) / width).max() for result in results)
    violation = max(result.measures["violation"] for result in results)
    return type(pairing.leader).__name__, pairing.rounds, len(results), error, violation, seconds


def learners():
    for leader in (HiC(), ResponseModel()):
        pairing = dataclasses.replace(balanced_budget.scenario(), leader=leader)
        yield "balanced_budget", *learnt(pairing, range(4))
        yield "hourly_prices", *learnt(hourly_prices.scenario(leader=leader), range(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="?")
    parser.add_argument("--starts", type=int, nargs="*", default=[5], help="of the nested solve")
    parser.add_argument("--seconds", type=float, default=8, help="after which evolution stops")
    parser.add_argument("--seeds", type=int, default=2, help="of each generated family")
    options = parser.parse_args()
    solve(FAMILIES[0](np.random.default_rng(0))[0], effort=0.1)  # Imports are not timed.
    figures = ["reached", "wrong", "median, CPU s", "longest"]
    if options.problems:
        problems, methods = read(options.problems), {"`solve`": by_solve}
        for n in options.starts:
            methods[f"evolution, {n} inner starts"] = lambda p, n=n: by_evolution(
                p, n, options.seconds
            )
        rows = (published(name, method, problems) for name, method in methods.items())
        table("Published two-level problems", ["method", *figures], rows)
    else:
        rows = (generated(family, range(100, 100 + options.seeds)) for family in FAMILIES)
        table("Generated games with constraints", ["family", *figures], rows)
        header = ["scenario", "leader", "rounds", "seeds", "worst error, widths", "violation"]
        table("Learning under constraints", [*header, "CPU s a run"], learners())
