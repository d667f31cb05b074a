import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st
from inference_reference import Small, operator_product, standing_types

from stackelberg import MDP, FollowerType, InferenceGame, InputError, L1Cost
from stackelberg.inference import forward_backward


def drawn(small, count, seed=0):
    policies = small.game.followers.respond(small.x).policies
    return small.game.observer.sample(
        policies, [count] * len(policies), np.random.default_rng(seed)
    )


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(2, 6), st.integers(0, 9))
def test_likelihoods_equal_the_product_of_observable_operators(seed, types, states, horizon):
    small = Small(seed, types, states, symbols=3, horizon=horizon)
    readings = drawn(small, 30)
    found = np.exp(small.game.log_likelihood(small.x, readings))
    np.testing.assert_allclose(found, small.likelihoods(small.x, readings), rtol=1e-8)


@pytest.mark.parametrize("horizon", [12, 400, 1500])
def test_likelihoods_equal_hmmlearns(horizon):
    small = Small(1, symbols=3, horizon=horizon, zeros=0.0)
    readings = drawn(small, 2)
    found = small.game.log_likelihood(small.x, readings)
    for i, chain in enumerate(small.chains(small.x)):
        model = CategoricalHMM(n_components=4, n_features=3)
        model.startprob_, model.transmat_ = small.starts[i], chain
        model.emissionprob_ = small.emission[i]
        expected = [model.score(row[:, None]) for row in readings]
        np.testing.assert_allclose(found[:, i], expected, rtol=1e-9)


def test_blocks_of_any_size_give_the_same_answers(monkeypatch):
    small = Small(2, symbols=3, horizon=12)
    expected = small.game.gradient(small.x, samples=150)
    monkeypatch.setattr(forward_backward, "_MOST_NUMBERS", 500)
    np.testing.assert_allclose(small.game.gradient(small.x, samples=150), expected, atol=1e-12)


def test_a_step_that_ends_the_episode_leaves_the_follower_where_it_was():
    mdp = MDP([[[0, 0.7]], [[1, 0]]], initial=0, ending=[[0.3], [0]])
    game = InferenceGame([FollowerType(mdp, [[0], [0]])], np.eye(2), horizon=3, max_payment=1)
    chain = np.array([[0, 0.7, 0.3], [1, 0, 0], [0, 0, 1]])
    rng = np.random.default_rng(0)
    sequences, counts = np.unique(
        game.observer.sample([np.ones((2, 1))], [20_000], rng), axis=0, return_counts=True
    )
    expected = [operator_product(chain, np.eye(2)[[0, 1, 0]], [1, 0, 0], y) for y in sequences]
    assert sum(expected) == pytest.approx(1)
    np.testing.assert_allclose(np.exp(game.log_likelihood([0, 0], sequences))[:, 0], expected)
    np.testing.assert_allclose(counts / 20_000, expected, atol=0.015)


def test_a_long_sequence_does_not_underflow():
    posterior = standing_types().posterior([0], [[0, 1] * 1000 + [0]])
    np.testing.assert_allclose(posterior, [[0.6, 0.4]], rtol=1e-9)


def test_a_type_that_trails_for_a_while_is_not_lost():
    posterior = standing_types().posterior([0], [[1] * 5000 + [0] * 5001])
    np.testing.assert_allclose(posterior, [[0.6, 0.4]], rtol=1e-7)


def test_a_state_that_trails_for_a_while_is_not_lost():
    still = FollowerType(MDP(np.eye(2)[:, None]), [[0], [0]])
    emission = [[[1, 0], [0.1, 0.9]], [[1, 0], [0.1, 0.9]]]
    game = InferenceGame([still, still], emission, cost=L1Cost(0.1))
    found = game.log_likelihood([0, 0], [[0] * 600 + [1]])
    np.testing.assert_allclose(found, np.log(0.5 * 0.9) + 600 * np.log(0.1))


def test_an_action_too_unlikely_for_a_float_is_still_possible():
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], initial=0, discount=0)
    types = [FollowerType(mdp, [[0, -loss], [0, 0]]) for loss in (1.0, 1.001)]
    game = InferenceGame(types, np.eye(2), temperature=0.001, cost=L1Cost(0.1))
    assert game.posterior(np.zeros(4), [[0, 1]])[0, 0] == pytest.approx(1 / (1 + np.exp(-1)))


def test_a_likelihood_far_below_the_best_is_still_exact():
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], initial=0, discount=0)
    types = [FollowerType(mdp, [[0, -loss], [0, 0]]) for loss in (0.0, 1.0)]
    game = InferenceGame(types, np.eye(2), temperature=0.001, cost=L1Cost(0.1))
    np.testing.assert_allclose(game.log_likelihood(np.zeros(4), [[0, 1]]), [[np.log(0.5), -1000]])


def test_sequences_of_different_lengths_are_each_as_if_alone():
    game, sequences = standing_types(), [[0, 0, 1], [1], [], [0] * 1200, np.array([1, 1, 1]), [1]]
    odds = [1.5 ** float(len(y) - 2 * sum(y)) for y in sequences]
    expected = [[one / (1 + one), 1 / (1 + one)] for one in odds]
    np.testing.assert_allclose(game.posterior([0], sequences), expected, rtol=1e-8)


def test_an_impossible_sequence_is_named_with_its_step():
    game = standing_types((0.5, 0.5, 0), (0.5, 0, 0.5))
    np.testing.assert_array_equal(game.posterior([0], [[0, 1], [2]]), np.eye(2))
    with pytest.raises(InputError, match=r"sequence 1 .* reading 2 is impossible at step 3"):
        game.posterior([0], [[0, 1], [0, 1, 0, 2, 0]])


def test_a_type_with_no_prior_explains_nothing():
    game = standing_types((1, 0), (0.5, 0.5), prior=[1, 0])
    with pytest.raises(InputError, match=r"sequence 0 .* step 1"):
        game.posterior([0], [[0, 1]])


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ([0, 1, 0], r"\[sequence, time\]"),
        (None, r"\[sequence, time\]"),
        ("0101", r"\[sequence, time\]"),
        ([], "at least one"),
        ([[0, 1], [0, 1, 2]], "sequence 1 .* 2 at step 2"),
        ([[0, -1]], "-1 at step 1"),
        ([[0.5]], "0.5 at step 0"),
        ([[0], [0, np.nan]], "sequence 1 .* nan at step 1"),
        ([[[0, 1]]], r"\[sequence, time\]"),
    ],
)
def test_bad_readings_are_refused(readings, message):
    with pytest.raises(InputError, match=message):
        standing_types().posterior([0], readings)


def test_readings_may_come_as_a_data_frame_or_a_generator():
    import pandas as pd

    game, rows = standing_types(), [[0, 0, 1], [1, 1, 1]]
    for readings in (pd.DataFrame(rows), iter(rows)):
        np.testing.assert_array_equal(game.posterior([0], readings), game.posterior([0], rows))
