"""Leaders on flat ground, among peaks, at cliffs and kinks, and in runs that are too short."""

import numpy as np
import pytest
from continuous_games import errors, unseen_game
from scipy.optimize import Bounds, minimize
from textbook_games import CLIFFS, FLAT, PEAKS, Exact, box, effort, seasons

from stackelberg import ContinuousGame, Pairing, QuadraticGame
from stackelberg.agents import (
    BestResponse,
    GradientFollower,
    HiC,
    HierarchicalGradient,
    ResponseModel,
)

BOTH = pytest.mark.parametrize("leader", [HiC(), ResponseModel()], ids=["HiC", "ResponseModel"])
ALL = pytest.mark.parametrize(
    "leader", [HiC(), ResponseModel(), HierarchicalGradient()], ids=["HiC", "model", "gradient"]
)


def game_of(leader, follower, space):
    return ContinuousGame(leader, follower, space, space, vectorized=True)


def play(game, leader, follower, rounds, seeds=4):
    return Pairing(game, leader, follower, rounds).play_many(range(seeds))


WHOLESALE = game_of(
    lambda x, y: (x[0] - 2) * y[0],
    lambda x, y: 10 * (y[0] - y[0] ** 2 / 200) - x[0] * y[0],
    box(0, 100),
)


@pytest.mark.parametrize(
    ("family", "leader"),
    [
        pair
        for kind in (FLAT, PEAKS, CLIFFS)
        for pair in zip(kind, (HiC(), ResponseModel()), strict=True)
    ],
)
def test_the_best_peak_is_found_without_a_start(family, leader):
    game = family(2, np.random.default_rng(7))
    follower = Exact(game) if family in CLIFFS else GradientFollower(0.1)
    shares = [one.value / game.best for one in play(game, leader, follower, 3_000, 10)]
    assert max(shares) < 1 + 1e-6 and np.sort(shares)[1] > 0.99


@ALL
def test_flat_ground_is_left(leader):
    for one in play(WHOLESALE, leader, GradientFollower(), 1_000):
        assert one.value == pytest.approx(160, abs=1e-3)


@pytest.mark.parametrize("leader", [HiC, ResponseModel, HierarchicalGradient])
def test_a_start_on_flat_ground_is_left_too(leader):
    result = Pairing(WHOLESALE, leader(start=[70]), BestResponse(), 300).play()
    assert result.value == pytest.approx(160, abs=1e-3)


@pytest.mark.parametrize("leader", [HiC, ResponseModel])
def test_with_a_start_it_looks_elsewhere_only_if_asked(leader):
    game, follower = seasons(1, np.random.default_rng(0)), GradientFollower(0.5)
    stays = Pairing(game, leader(start=[6]), follower, 1_000).play()
    assert np.abs(stays.trace.announced - 6).max() < 12 / 9
    assert stays.report["converged"] and stays.value < 0.99 * game.best
    roams = Pairing(game, leader(start=[6], explore=True), follower, 1_000).play()
    assert roams.value == pytest.approx(game.best, rel=1e-5)


def test_told_not_to_explore_it_says_that_flat_ground_is_no_peak():
    result = Pairing(WHOLESALE, HiC(start=[70], explore=False), BestResponse(), 200).play()
    assert result.strategy == pytest.approx([70], abs=10) and not result.report["converged"]


@BOTH
def test_entry_is_deterred(leader):
    game = game_of(
        lambda x, y: x[0] * (90 - x[0] - y[0]),
        lambda x, y: y[0] * (90 - x[0] - y[0]) - 225 * (y[0] > 0),
        box(0, 90),
    )
    for one in play(game, leader, BestResponse(), 600, 2):
        assert 60 - 1e-9 <= one.strategy[0] < 60.01
        assert (one.value, one.realised) == pytest.approx((1800, 1800), abs=0.5)


@BOTH
@pytest.mark.parametrize("follower", [BestResponse(), GradientFollower()], ids=["exact", "learner"])
def test_a_recommendation_at_a_cliff_is_on_its_safe_side(leader, follower):
    game = game_of(
        lambda x, y: 3 + x[0] - 2 * y[0],
        lambda x, y: x[0] * y[0] + (1 - x[0]) * (1 - y[0]),
        box(0, 1),
    )
    for one in play(game, leader, follower, 1_500, 3):
        assert 0.499 < one.strategy[0] <= 0.5
        assert (one.value, one.realised) == pytest.approx((3.5, 3.5), abs=1e-3)


@BOTH
def test_a_short_run_recommends_the_best_so_far_and_says_so(leader):
    game = QuadraticGame.random(10, 10, seed=1)
    for one in play(game, leader, GradientFollower(0.1), 100):
        assert one.value > game.value(one.trace.announced[0]) and not one.report["converged"]


@ALL
@pytest.mark.parametrize("unit", [1e5, 1e-5])
def test_prices_in_any_unit_on_an_open_box(leader, unit):
    game = game_of(
        lambda x, y: (x[0] / unit - 2) * (20 - (2 * x[0] - y[0]) / unit),
        lambda x, y: (y[0] / unit - 3) * (20 - (2 * y[0] - x[0]) / unit),
        box(0, np.inf),
    )
    for one in play(game, leader, GradientFollower(), 1_500, 6):
        assert one.strategy / unit == pytest.approx([60 / 7], rel=1e-3)
        assert one.measures["equilibrium"]
    assert not game.is_equilibrium([max(unit, 1) * 8.7])


@BOTH
def test_a_contest_that_is_undefined_at_one_corner(leader):
    game = game_of(
        lambda x, y: 12 * x[0] / (x[0] + y[0]) - x[0],
        lambda x, y: 10 * y[0] / (x[0] + y[0]) - y[0],
        box(0, 10),
    )
    for one in play(game, leader, BestResponse(), 300):
        assert one.strategy == pytest.approx([3.6], abs=0.01)


@BOTH
def test_a_logarithmic_response(leader):
    best = np.array([1.2, 2.5, 4.0])
    game = ContinuousGame(
        lambda x, y: -((y.T - np.log(best)) ** 2 + 0.1 * (x.T - best) ** 2).sum(-1),
        lambda x, y: (x * y - np.exp(y)).sum(0),
        box(0.5, 5, 3),
        box(-3, 3, 3),
        vectorized=True,
        solution=best,
    )
    assert errors(game, play(game, leader, GradientFollower(0.25), 2_000)).max() < 1e-3


@pytest.mark.parametrize(("leader", "rounds"), [(HiC(), 10_000), (ResponseModel(), 2_000)])
def test_an_oblique_kink_in_five_dimensions(leader, rounds):
    game = unseen_game("ridge", 5, seed=3)
    assert np.sort(errors(game, play(game, leader, GradientFollower(0.1), rounds, 5)))[3] < 1e-3


@pytest.mark.parametrize(("leader", "share"), [(HiC(), 1.5), (ResponseModel(), 0.8)])
def test_a_prompt_follower_costs_about_as_many_rounds_as_cobyqa(leader, share):
    game, needed = effort(5, np.random.default_rng(3)), []
    for start in np.random.default_rng(0).uniform(0, 5, (5, 5)):
        tried = []

        def loss(x, tried=tried):
            tried.append(np.abs(x - game.solution).max() / 5)
            return -game.value(x)

        minimize(loss, start, method="COBYQA", bounds=Bounds(0, 5))
        needed.append(1 + np.argmax(np.array(tried) < 1e-3))
    results = play(game, leader, BestResponse(), 200, 9)
    first = [
        one.trace.round[np.abs(one.trace.strategy - game.solution).max(1) < 5e-3][0]
        for one in results
    ]
    assert np.median(first) <= share * np.median(needed) + 5


def test_the_reward_lost_grows_more_slowly_than_the_rounds():
    game = effort(2, np.random.default_rng(0))
    short, long = (
        np.mean([game.best - one.mean_reward for one in play(game, HiC(), GradientFollower(), n)])
        for n in (500, 8_000)
    )
    assert 0 < long < short / 3
