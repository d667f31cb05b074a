"""The global search and the scan, on functions whose best points are known."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit

from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.global_search import search
from stackelberg.optimize.search.objective import Design, Objective, Scales
from stackelberg.optimize.search.scan import Scan

PRIZES = np.array([3.0, 1.0, 6.0, 2.5, 0.5, 4.0])
THRESHOLDS = np.array([1.0, 2.0, 2.5, 2.0, 0.2, 5.0])


class Cliffs(Objective):
    """Each amount wins its prize once it passes its threshold. It refuses to be changed."""

    scales = Scales(amount=2.0, stake=PRIZES.sum(), sharpness=2000.0)

    def __init__(self, **limits):
        vars(self)["limits"] = Limits(np.zeros(6), np.full(6, 20.0), **limits)

    def __setattr__(self, name, value):
        raise AssertionError(f"the search set {name}")

    def judge(self, x):
        return Design(x, self.smoothed(0.0, 0.0, None)(x)[0], x.sum())

    def smoothed(self, smoothing, precision, rng):
        width, price = max(1e-3, 2 * smoothing), 1 / (1 + 10 * smoothing)

        def evaluate(x):
            won = expit((x - THRESHOLDS) / width)
            return PRIZES @ won - price * x.sum(), PRIZES * won * (1 - won) / width - price

        return evaluate

    def initial(self, rng):
        return rng.exponential(2.0, 6)


@pytest.mark.parametrize(
    ("limits", "paid"),
    [
        ({}, [0, 2, 3, 4]),
        ({"max_sites": 1}, [2]),
        ({"max_sites": 3}, [0, 2, 3]),
        ({"budget": 4.0}, [0, 2, 4]),
        ({"budget": 2.0}, [0, 4]),
    ],
)
def test_the_search_solves_a_knapsack_of_cliffs_and_leaves_it_as_it_was(limits, paid):
    x = search(Cliffs(**limits), np.random.default_rng(0), 2000, runs=3)[0].x
    assert np.flatnonzero(x).tolist() == paid
    np.testing.assert_allclose(x[paid], THRESHOLDS[paid], atol=0.02)


class Outcome(NamedTuple):
    value: float
    cost: float


@pytest.mark.parametrize("threshold", [0.07, 3.0, 400.0])
def test_a_scan_closes_in_on_a_cliff_even_beyond_the_usual_amounts(threshold):
    limits = Limits(np.zeros(3), np.full(3, np.inf), usual=10.0)
    scan = Scan(limits.low, Outcome(0.0, 0.0), np.eye(3), limits, 1.0, 0.01)
    for _ in range(80):
        x = scan.ask()
        cost = 0.3 * x.sum() / threshold
        scan.tell(Outcome((x[1] >= threshold) - cost, cost))
    ((x, _),) = scan.peaks(1)
    assert x[0] == x[2] == 0 and threshold <= x[1] < 1.1 * threshold
