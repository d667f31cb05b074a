"""The continuous referee against each family's own solution, beside differential evolution."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import table
from scipy.optimize import differential_evolution

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from follower_utilities import FAMILIES, instance

SEEDS = (2000,)
UNDEFINED = 1e30
"""The loss that SciPy is given where a utility has no value."""


def by_scipy(game, x):
    space, x = game.follower_space, np.array(x)
    function = game.follower_utility.function
    bounds = np.column_stack([space.low, space.high])

    def loss(y):
        value = function(x, y)
        return -value if value > -np.inf else UNDEFINED

    return differential_evolution(loss, bounds, tol=1e-10, rng=0).x


@np.errstate(all="ignore")
def score(respond, cases):
    right, seconds = 0, []
    for game, x, best in cases:
        start = time.process_time()
        y = respond(game, x)
        seconds.append(time.process_time() - start)
        utilities = game.leader_utility.function, game.follower_utility.function
        right += all(abs(f(np.array(x), y) - f(np.array(x), best)) <= 1e-4 for f in utilities)
    return f"{right} of {len(cases)}", 1e3 * np.median(seconds)


def rows():
    for n in range(1, 7):
        cases = [instance(f, n, wide, s) for f in FAMILIES for wide in (1, 1000) for s in SEEDS]
        yield n, *score(lambda game, x: game.response(x), cases), *score(by_scipy, cases)


if __name__ == "__main__":
    table(
        "Best responses that are right to 0.0001 in both players' values",
        ["dimensions", "the referee", "median CPU ms", "differential evolution", "median CPU ms"],
        rows(),
    )
