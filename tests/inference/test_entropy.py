import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inference_reference import Small, dense_entropy, standing_types
from scipy.stats import binom, binomtest

from stackelberg import ExpectedSpend, L1Cost
from stackelberg.inference.example import sensor_world


def differences(function, x, step=1e-5):
    return np.array([function(x + d) - function(x - d) for d in step * np.eye(len(x))]) / (2 * step)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 5), st.sampled_from([0, 0.3, 0.7]))
def test_the_entropy_equals_enumeration(seed, types, horizon, zeros):
    small = Small(seed, types, horizon=horizon, zeros=zeros)
    expected = small.entropy(small.x)
    assert small.game.entropy(small.x) == pytest.approx((expected, 0), abs=1e-9)
    assert small.game.value(small.x) == pytest.approx(-expected - 0.05 * small.x.sum(), abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.3, 0.7]),
    st.sampled_from([L1Cost(0.05), ExpectedSpend(0.1)]),
    st.sampled_from([{}, {"payable": [(0, 1), 2], "tollable": [1], "max_toll": 1}]),
)
def test_the_gradient_equals_finite_differences(seed, zeros, cost, terms):
    small = Small(seed, symbols=3, zeros=zeros, cost=cost, **terms)
    expected = differences(small.game.value, small.x)
    np.testing.assert_allclose(small.game.gradient(small.x), expected, atol=2e-6)


def test_enough_samples_for_every_sequence_give_the_exact_answer():
    small = Small(3)
    np.testing.assert_array_equal(small.game.gradient(small.x, 200), small.game.gradient(small.x))


def test_sampled_figures_are_unbiased_and_their_error_is_honest():
    small = Small(4, symbols=3, horizon=6, zeros=0.0)
    game, x, seeds = small.game, small.x, range(400)
    values, errors = np.array([game.entropy(x, 60, seed) for seed in seeds]).T
    assert values.mean() == pytest.approx(game.entropy(x).value, abs=4 * values.std() / 20)
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)
    gradients = np.array([game.gradient(x, 60, seed) for seed in seeds])
    assert (abs(gradients.mean(axis=0) - game.gradient(x)) <= 4 * gradients.std(axis=0) / 20).all()
    assert gradients.std(axis=0).max() > 0


def test_a_long_horizon_is_sampled_and_agrees_with_the_binomial():
    game, zeros = standing_types(horizon=99), np.arange(101)
    first, second = binom.pmf(zeros, 100, 0.6), binom.pmf(zeros, 100, 0.4)
    expected = -(first * np.log2(first / (first + second))).sum()
    value, error = game.entropy([0])
    assert 0 < error < 0.003
    assert value == pytest.approx(expected, abs=4 * error)


def test_the_confusion_matrix_equals_enumeration():
    small = Small(5)
    joint = small.joint(small.x)
    expected = joint.T @ np.eye(3)[joint.argmax(axis=1)]
    found = small.game.confusion(small.x)
    np.testing.assert_allclose(found.matrix, expected / small.prior[:, None], atol=1e-9)
    assert found.accuracy == pytest.approx((np.trace(expected), 0))
    np.testing.assert_array_equal(found.low, found.high)


def test_the_intervals_are_wilsons():
    found = standing_types(horizon=30).confusion([0], samples=400)
    expected = binomtest(round(200 * found.matrix[0, 1]), 200).proportion_ci(method="wilson")
    assert (found.low[0, 1], found.high[0, 1]) == pytest.approx(expected)


def test_types_that_look_alike_share_the_guess():
    game = standing_types((0.5, 0.5), (0.5, 0.5), horizon=3)
    np.testing.assert_allclose(game.confusion([0]).matrix, 0.5)


def test_the_sensor_world_agrees_with_a_dense_simulation():
    game, x = sensor_world(), np.zeros(80)
    assert game.entropy(x).value == pytest.approx(2.121, abs=0.007)
    assert game.confusion(x).accuracy.value == pytest.approx(0.345, abs=0.01)
    x[[8, 25]] = 0.55, 0.35
    expected, error = dense_entropy(game, x, 4000)
    assert expected < 1.9
    assert game.entropy(x).value == pytest.approx(expected, abs=4 * error)
