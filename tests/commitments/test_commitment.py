import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textbook_games import box

from stackelberg import Commitment
from stackelberg.commitments.settling import warm_up


def held(commitment, rounds):
    return next(ended for reward, move in rounds if (ended := commitment.add(reward, move)))


def approach(rates, sizes, limit=7.0, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    for time in range(100_000):
        move = np.array(sizes) * np.array(rates) ** time
        yield limit + move.sum() + noise * rng.normal(), move


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(0.3, 0.95), st.floats(0.1, 100), st.floats(-1e3, 1e3))
def test_a_geometric_approach_is_read_long_before_it_ends(rate, size, limit):
    commitment = Commitment()
    commitment.tolerance = 1e-6 * size
    ended = held(commitment, approach([rate], [size], limit))
    assert ended.payoff == pytest.approx(limit, abs=1e-6 * size) and ended.rounds <= 8
    assert ended.response == pytest.approx([0], abs=1e-6 * size)


def test_several_rates_and_an_overshoot_are_read_too():
    commitment = Commitment()
    commitment.tolerance = 1e-6
    ended = held(commitment, approach([0.9, 0.6, -0.5], [3, -2, 1]))
    assert ended.payoff == pytest.approx(7, abs=1e-5) and ended.rounds < 20


def test_under_noise_the_error_is_honest_and_near_the_least_possible():
    misses, errors = [], []
    for seed in range(200):
        commitment = Commitment()
        commitment.tolerance, commitment.patience = 0, 200
        ended = held(commitment, approach([0.8], [20], noise=1, seed=seed))
        misses.append(ended.payoff - 7), errors.append(ended.error)
    assert np.mean(np.abs(misses) < 2.5 * np.array(errors)) > 0.9
    assert np.median(np.abs(misses)) < 2 * 0.67 / 200**0.5


def test_a_follower_that_answers_at_once_is_soon_given_one_round():
    commitment = Commitment()
    lengths = [held(commitment, [(x * x, [x])] * 9).rounds for x in range(1, 31)]
    assert lengths[:4] == [2, 2, 1, 1] and sum(lengths) == 33


def test_a_drift_towards_a_bound_is_followed_to_there():
    commitment = Commitment(box(0, 1))
    ended = held(commitment, ((3 - 2e-3 * time, [1e-3 * time]) for time in range(1, 999)))
    assert (ended.payoff, *ended.response) == pytest.approx((1, 1)) and ended.rounds < 10


def test_a_follower_that_never_settles_is_given_up_on():
    ended = held(Commitment(), ((time**1.5, [time**1.5]) for time in range(10_000)))
    assert ended.rounds < 1_000 and ended.error > 1_000


def test_each_seed_of_a_batch_ends_as_it_would_alone():
    runs = [([0.5], [1], 1, 0), ([0.9, 0.4], [1, 1], 2, 0), ([0.7], [5], 3, 0.5)]
    runs = [
        (rates * (3 - len(rates)), sizes * (3 - len(sizes)), *rest) for rates, sizes, *rest in runs
    ]
    alone = [held(Commitment(), approach(*run)) for run in runs]
    batch, first = Commitment(), {}
    for _, rounds in zip(
        range(300), zip(*(approach(*run) for run in runs), strict=True), strict=False
    ):
        if ended := batch.add(*map(np.array, zip(*rounds, strict=True))):
            first = dict(zip(ended.rows, ended.payoff, strict=True)) | first
    assert [first[row] for row in range(3)] == [one.payoff for one in alone]


def test_the_warm_up_is_the_cut_of_least_standard_error():
    moves = np.random.default_rng(0).normal(size=(60, 2)) + 30 * 0.7 ** np.arange(60)[:, None]
    errors = [moves[cut:].var(axis=0).sum() / (60 - cut) for cut in range(58)]
    assert warm_up(moves) == np.argmin(errors) > 3
