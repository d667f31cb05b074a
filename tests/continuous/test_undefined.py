"""Utilities that have no value on a bound of their boxes, or in a whole part of them."""

import math

import numpy as np
import pytest
from gymnasium.spaces import Box

from stackelberg import ContinuousGame, Pairing
from stackelberg.agents import BestResponse, FixedLeader, GradientFollower, HiC

BOX = Box(0.0, 20.0, (1,), dtype=np.float64)


def first(x, y):
    return y[0]


def contest(number=np.float64, **options):
    """The follower answers √(10x) − x, so the leader's best is 3.6, at x = 3.6."""
    return ContinuousGame(
        lambda x, y: 12 * number(x[0]) / number(x[0] + y[0]) - x[0],
        lambda x, y: 10 * number(y[0]) / number(x[0] + y[0]) - y[0],
        BOX,
        BOX,
        **options,
    )


def saver(x, y):
    return np.log(y[0]) + np.log(x[0] - y[0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"number": float},
        {"vectorized": True},
        {"follower_gradient_y": lambda x, y: 10 * x / (x + y) ** 2 - 1},
    ],
)
def test_a_contest_is_played_from_the_corner_where_it_is_zero_over_zero(options):
    game = contest(**options)
    assert (game.value([0]), game.follower_value([0])) == pytest.approx((0, 10), abs=1e-6)
    stuck = Pairing(game, FixedLeader([0]), GradientFollower(step=0.1, start=[0]), 3).play()
    assert stuck.realised == pytest.approx(0, abs=1e-6) and not stuck.measures["equilibrium"]
    result = Pairing(game, HiC(start=[0]), GradientFollower(start=[0]), 600).play(seed=0)
    assert (result.strategy[0], result.value) == pytest.approx((3.6, 3.6), abs=0.01)


@pytest.mark.parametrize(
    ("leader", "x", "limit"),
    [
        (lambda x, y: 1 + x[0] * math.log(x[0]), 0, 1),
        (lambda x, y: np.sin(20 - x[0]) / (20 - x[0]), 20, 1),
        (lambda x, y: (1 - np.exp(-y[0])) / y[0] + 5 * (x[0] > 0), 0, 1),
        (lambda x, y: x[0] * np.log(x[0]) + 5 * (y[0] == 0), 0, 5),
        (lambda x, y: x[0] * np.log(x[0]) + y[0] * np.log(y[0]), 0, 0),
    ],
)
def test_the_value_on_a_bound_is_the_limit_there(leader, x, limit):
    game = ContinuousGame(leader, lambda x, y: -y[0], BOX, BOX)
    assert game.value([x]) == pytest.approx(limit, abs=1e-6)


@pytest.mark.parametrize(
    ("leader", "error"),
    [
        (lambda x, y: np.sqrt(x[0] - 5), r"leader's utility is nan at x = \[0.\], y = \[0.\]"),
        (lambda x, y: 1 / y[0], "leader's utility is inf"),
        (lambda x, y: math.sqrt(x[0] - 5), "math domain error|nonnegative"),
    ],
)
def test_a_real_mistake_is_still_an_error(leader, error):
    with pytest.raises(ValueError, match=error):
        ContinuousGame(leader, lambda x, y: -y[0], BOX, BOX).value([0])


@pytest.mark.parametrize(
    "options", [{}, {"vectorized": True}, {"follower_gradient_y": lambda x, y: 1 / y - 1 / (x - y)}]
)
def test_a_follower_keeps_to_where_its_utility_is_defined(options):
    game = ContinuousGame(lambda x, y: 4 * y[0] ** 0.5 - x[0], saver, BOX, BOX, **options)
    for x in (0, 0.001, 10):
        assert game.response([x]) == pytest.approx([x / 2], abs=1e-6)
    result = Pairing(game, HiC(start=[0]), BestResponse(), 60).play(seed=0)
    assert result.value == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"follower_gradient_y": lambda x, y: 1 / y + 1 / (x - y)}, "where differences give"),
        ({"follower_utility": lambda x, y: saver(x - 30, y), "vectorized": True}, "is nan at"),
    ],
)
def test_gaps_do_not_hide_a_mistake_when_the_game_is_built(options, cause):
    with pytest.raises(ValueError, match=cause):
        ContinuousGame(
            first, leader_space=BOX, follower_space=BOX, **{"follower_utility": saver} | options
        )


def test_a_response_on_the_brink_of_a_gap_is_judged():
    game = ContinuousGame(first, lambda x, y: y[0] if y[0] <= x[0] else -np.inf, BOX, BOX)
    result = Pairing(game, FixedLeader([3]), BestResponse(), 2).play()
    assert result.value == pytest.approx(3) and not result.measures["equilibrium"]


@pytest.mark.parametrize(
    ("leader", "verdict"),
    [
        (lambda x, y: np.sqrt(x[0]) - x[0], False),
        (lambda x, y: np.log(x[0]) - x[0], False),
        (lambda x, y: -((x[0] - 0.001) ** 2), True),
    ],
)
def test_an_infinite_slope_on_a_bound_is_no_equilibrium(leader, verdict):
    game = ContinuousGame(leader, lambda x, y: -((y[0] - 1) ** 2), BOX, BOX)
    assert game.is_equilibrium([0]) == verdict
