import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from stackelberg.optimize.lbfgs import climb
from stackelberg.optimize.limits import Limits

seeded = settings(derandomize=True, deadline=None, max_examples=30)


def slsqp(loss, limits):
    budget = {"type": "ineq", "fun": lambda x: limits.budget - x.sum()}
    bounds = np.c_[limits.low, limits.high]
    return minimize(
        loss, limits.low, method="SLSQP", bounds=bounds, constraints=budget, tol=1e-13
    ).x


def random_limits(rng):
    low = rng.choice([0, 0, 0.1], 6)
    return Limits(low, low + rng.choice([0, 0.5, 3], 6), low.sum() + rng.uniform(0, 3))


@seeded
@given(st.integers(0, 9999))
def test_the_projection_is_the_nearest_point(seed):
    rng = np.random.default_rng(seed)
    limits, points = random_limits(rng), 2 * rng.normal(size=(2, 6))
    for point, projected in zip(points, limits(points), strict=True):
        nearest = slsqp(lambda x, point=point: ((x - point) ** 2).sum(), limits)
        np.testing.assert_allclose(projected, nearest, atol=1e-5)
        assert projected.sum() <= limits.budget
        np.testing.assert_array_equal(limits(projected), projected)


@seeded
@given(st.integers(0, 9999), st.integers(0, 3))
def test_the_projection_keeps_the_best_sites(seed, most):
    point = 2 * np.random.default_rng(seed).normal(size=6)
    limits = Limits(np.zeros(6), np.ones(6), 1.5, most)
    supports = (np.isin(np.arange(6), chosen) for chosen in itertools.combinations(range(6), most))
    nearest = min(np.linalg.norm(limits.only(support)(point) - point) for support in supports)
    assert np.count_nonzero(limits(point)) <= most
    assert np.linalg.norm(limits(point) - point) == pytest.approx(nearest)


def test_huge_announcements_still_spend_the_budget():
    limits = Limits(np.zeros(3), np.ones(3), 1.5)
    assert limits([1e25, 1e25, 1e25]) == pytest.approx([0.5, 0.5, 0.5])
    assert limits([3e25, 2e25, 1e25]) == pytest.approx([1, 0.5, 0])


@seeded
@given(st.integers(0, 9999))
def test_the_climb_solves_a_quadratic_programme(seed):
    rng = np.random.default_rng(seed)
    limits, root, target = random_limits(rng), rng.normal(size=(8, 6)), rng.normal(1, 1, 6)

    def evaluate(x):
        return -((root @ (x - target)) ** 2).sum(), -2 * root.T @ root @ (x - target)

    best = evaluate(slsqp(lambda x: -evaluate(x)[0], limits))[0]
    assert evaluate(climb(evaluate, limits.low, limits, 200, 1.0))[0] == pytest.approx(
        best, abs=1e-6
    )


@pytest.mark.parametrize("speck", [1e-140, 1e-162, 1e-183, 1e-300])
@pytest.mark.parametrize("height", [1e-161, 1e-155, 1.0, 1e150])
def test_the_climb_survives_moves_and_slopes_whose_squares_underflow(speck, height):
    """The first step only clears a speck, and the slope turns by far more than that explains."""

    def evaluate(x):
        if x[0] > 0:
            return -height, np.array([-height, 0.0])
        return height * (2 * x[1] - x[1] ** 2), height * np.array([1 - 2 * x[1], 2 - 2 * x[1]])

    x = climb(evaluate, np.array([speck, 0.0]), Limits(np.zeros(2), np.full(2, np.inf)), 50, 0.3)
    assert np.isfinite(x).all() and evaluate(x)[0] >= -height
