"""Constraints: what the referee, the environment and the followers make of them."""

import math

import numpy as np
import pytest
from constrained_games import box
from follower_utilities import content, entry, error, instance, island, tied
from pettingzoo.test import parallel_api_test, parallel_seed_test
from scipy.optimize import linprog

from stackelberg import (
    Constraint,
    ContinuousGame,
    InputError,
    LiveSession,
    Pairing,
    StackelbergEnv,
    solve,
)
from stackelberg.agents import BestResponse, FixedLeader, GradientFollower


def first(x, y):
    return y[0]


def bard():
    """The follower has a move only for x from 1 to 5."""
    return ContinuousGame(
        lambda x, y: -((x[0] - 5) ** 2) - (2 * y[0] + 1) ** 2,
        lambda x, y: 1.5 * x[0] * y[0] - (y[0] - 1) ** 2,
        box(0, np.inf),
        box(0, np.inf),
        follower_constraints=[
            Constraint(lambda x, y: [3 * x[0] - y[0] - 3, 4 - x[0] + y[0] / 2], low=0),
            Constraint(lambda x, y: x[0] + y[0], high=7),
        ],
    )


def spend(x, y):
    return x[0] * y[0] + y[1]


def total(x, y):
    return y.sum()


@pytest.mark.parametrize(
    ("utility", "space", "constraint", "best"),
    [
        (lambda x, y: y[0] * y[1], box(0, np.inf, 2), Constraint(spend, high=12), [3, 6]),
        (lambda x, y: y[0] * y[1], box(0, np.inf, 2), Constraint(spend, high=12e6), [3e6, 6e6]),
        (lambda x, y: np.log(y).sum(), box(0, 1e6, 2), Constraint(spend, high=12e-4), [3e-4, 6e-4]),
        (lambda x, y: min(y[0], y[1] / 2), box(0, 100, 2), Constraint(spend, high=12), [3, 6]),
        (lambda x, y: y @ [3, 4], box(-9, 9, 2), Constraint(lambda x, y: y @ y, 25, 25), [3, 4]),
        (lambda x, y: y @ y + y[1], box(0, 9, 3), Constraint(total, 4, 4), [0, 4, 0]),
        (lambda x, y: y[0] + 1e-7 * y[1], box(0, 1, 2), Constraint(total, high=3), [1, 1]),
        (lambda x, y: y @ [1, 1 + 1e-7], box(0, 9, 2), Constraint(total, high=3), [0, 3]),
        (
            lambda x, y: y @ [1, 1e-8],
            box(0, np.inf, 2),
            Constraint(lambda x, y: y @ [1, 1e-9], high=1),
            [0, 1e9],
        ),
        (
            lambda x, y: -((y[0] - 4.9) ** 2),
            box(0, 9),
            Constraint(lambda x, y: abs(y[0] - 5), 2),
            [3],
        ),
        (
            lambda x, y: -(y @ y) - 9 * (y > 0).sum() + y[1],
            box(0, 9, 2),
            Constraint(total, 3, 3),
            [0, 3],
        ),
        (lambda x, y: -((y - 1) ** 2).sum(), box(0, 9, 2), [Constraint(total, 4, 4)] * 3, [2, 2]),
    ],
)
def test_the_response_is_the_best_feasible_one(utility, space, constraint, best):
    game = ContinuousGame(first, utility, box(1, 5), space, follower_constraints=constraint)
    assert game.response([2]) == pytest.approx(best, rel=1e-5, abs=1e-6 * max(best))


@pytest.mark.parametrize(("family", "n"), [(content, 2), (island, 1), (entry, 2), (tied, 2)])
def test_bounds_may_be_stated_as_constraints(family, n):
    game, x, best = instance(family, n, 1, seed=7)
    low, high = game.follower_space.low, game.follower_space.high
    utilities, cap = (
        [game.recipe()[1][f"{who}_utility"] for who in ("leader", "follower")],
        Constraint(lambda x, y: y, high=high),
    )
    restated = ContinuousGame(
        *utilities, game.leader_space, box(low, 2 * high, n), follower_constraints=cap
    )
    assert error(restated, x, best) < 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_follower_against_highs(seed):
    rng = np.random.default_rng(seed)
    rows, room = rng.standard_normal((6, 8)), rng.uniform(1, 3, 6)
    limit = Constraint(lambda x, y: rows @ y, high=room)
    game = ContinuousGame(first, np.dot, box(-1, 1, 8), box(0, 5, 8), follower_constraints=limit)
    for x in rng.uniform(-1, 1, (5, 8)):
        assert game.response(x) == pytest.approx(linprog(-x, rows, room, bounds=(0, 5)).x, abs=1e-8)


@pytest.mark.parametrize(
    ("leader", "own", "best"),
    [
        (first, None, [3, 0]),
        (lambda x, y: -((y[0] - 1) ** 2), None, [1, 2]),
        (lambda x, y: (y[0] - 1.6) ** 2, None, [0, 3]),
        (first, Constraint(lambda x, y: y[1], low=0.5), [2.5, 0.5]),
    ],
)
def test_a_face_of_ties_goes_to_the_leader_within_its_constraints(leader, own, best):
    spaces, cap = (box(1, 5), box(0, 9, 2)), Constraint(total, high=3)
    game = ContinuousGame(leader, total, *spaces, follower_constraints=cap, leader_constraints=own)
    assert game.response([2]) == pytest.approx(best, abs=1e-4)
    played = Pairing(game, FixedLeader([2]), BestResponse(), 1).play()
    assert played.realised == pytest.approx(played.value, abs=1e-7)


def test_of_separate_ties_the_leader_gets_the_best_that_its_constraints_allow():
    own = Constraint(first, high=1.5)
    game = ContinuousGame(
        first,
        lambda x, y: np.cos(2 * np.pi * y[0]),
        box(0, 1),
        box(-0.5, 3.5),
        leader_constraints=own,
    )
    assert game.value([0]) == pytest.approx(1, abs=1e-6)


def test_an_infeasible_announcement_has_no_value():
    game = bard()
    assert [game.value([x]) for x in (0.999, 1, 5, 5.001)] == pytest.approx(
        [-np.inf, -17, -25, -np.inf]
    )
    result = Pairing(game, FixedLeader([0.5]), GradientFollower(), 5).play()
    assert result.value == -np.inf and (result.history.value == -np.inf).all()
    assert (result.measures["feasible"], result.measures["violation"]) == (False, 1.5)


def test_an_equilibrium_may_lie_on_a_constraint():
    game = bard()
    verdicts = [game.is_equilibrium([x]) for x in (0.5, 1, 1.0001, 1.1, 3, 5)]
    assert verdicts == [False, True, True, False, False, True]
    assert not game.is_equilibrium([5], [1])


def played(game, x, y):
    env = StackelbergEnv(game, 1)
    env.reset(seed=0)
    env.step({"leader_0": np.array(x, float)})
    seen = env.step({"follower_0": np.array(y, float)})[0]["leader_0"]
    assert env.observation_space("leader_0").contains(seen)
    return seen


@pytest.mark.parametrize(
    ("limit", "x", "nearest"),
    [
        (Constraint(np.sum, high=2), [3, 1], [2, 0]),
        (Constraint(np.sum, high=2), [9, -1], [2, 0]),
        (Constraint(np.sum, high=2), [0.5, 1], [0.5, 1]),
        (Constraint(np.sum, low=2, high=2), [0.5, 1], [0.75, 1.25]),
        (Constraint(lambda x: x @ x, high=4), [3, 4], [1.2, 1.6]),
        (Constraint(lambda x: x @ x, low=4), [0.3, 0.4], [1.2, 1.6]),
        (Constraint(lambda x: x, low=[1, 0], high=[2, 3]), [0, 4], [1, 3]),
    ],
)
def test_the_environment_projects_both_actions(limit, x, nearest):
    same = Constraint(lambda x, y: limit.function(y), limit.low, limit.high)
    game = ContinuousGame(
        first, first, box(0, 5, 2), box(0, 5, 2), limits=limit, follower_constraints=same
    )
    seen = played(game, x, x)
    assert np.array([seen["announced"], seen["response"]]) == pytest.approx(
        np.array([nearest] * 2), abs=1e-6
    )
    assert seen["violation"] == 0
    assert (game.project(seen["announced"]) == seen["announced"]).all()


def test_without_a_move_the_follower_plays_the_least_violation():
    seen = played(bard(), [6], [0])
    # y >= 4 counts half, and y <= 1 whole: the least squares are at 1.6.
    assert seen["response"] == pytest.approx([1.6], abs=1e-6)
    assert seen["violation"] == pytest.approx(math.hypot(1.2, 0.6))
    assert bard().response([6]) == pytest.approx([1.6], abs=1e-6)


def test_the_leader_observes_its_own_violation_but_nothing_is_projected():
    game = ContinuousGame(
        first, first, box(0, 5), box(0, 5), leader_constraints=Constraint(first, high=1)
    )
    assert [played(game, [1], [y])["violation"] for y in (0.5, 3)] == [0, 2]
    assert "violation" not in played(ContinuousGame(first, first, box(0, 5), box(0, 5)), [1], [1])


def test_the_environment_keeps_to_pettingzoo():
    parallel_api_test(StackelbergEnv(bard(), 5))
    parallel_seed_test(lambda: StackelbergEnv(bard(), 5))


@pytest.mark.parametrize("follower", [GradientFollower(), GradientFollower(0.2, momentum=0.3)])
def test_a_gradient_follower_settles_on_its_constraints(follower):
    widths = box(0, np.array([10.0, 3.0, 30.0]), 3)
    game = ContinuousGame(
        first,
        lambda x, y: y @ [4, 3, -1] - y @ y / 2,
        box(1, 5),
        widths,
        follower_constraints=Constraint(lambda x, y: y.sum() - x[0], 0, 0),
    )
    for result in Pairing(game, FixedLeader([3]), follower, 600).play_many(range(2)):
        assert result.trace.response.sum(axis=1) == pytest.approx(3, abs=1e-9)
        assert result.trace.response[-1] == pytest.approx([2, 1, 0], abs=1e-4)


def test_a_live_session_keeps_its_constraints(tmp_path):
    game = ContinuousGame(
        first,
        first,
        box(0, 5),
        box(0, 5),
        limits=Constraint(np.sum, high=2),
        leader_constraints=Constraint(first, high=1),
    )
    session = LiveSession(FixedLeader([4]), game, rounds=3)
    session.announce()
    session.observe(3.0, [3.0])
    session.save(tmp_path / "saved")
    assert LiveSession.load(tmp_path / "saved").announce() == pytest.approx([2])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"limits": Constraint(np.sum, low=9)}, r"cannot be met.* limits\[0\] is off by 4"),
        (
            {
                "follower_constraints": [
                    Constraint(first, low=1),
                    Constraint(lambda x, y: y @ y, high=-1, name="ring"),
                ]
            },
            r"cannot be met.*follower_constraints\[1\] \(ring\)",
        ),
        (
            {
                "limits": Constraint(np.sum, high=1),
                "leader_constraints": Constraint(lambda x, y: [y[0], x[0]], low=2),
            },
            r"cannot be met.*entry 1 of leader_constraints\[0\]",
        ),
        ({"limits": Constraint(lambda x: np.nan, low=0)}, r"limits\[0\] is NaN at x"),
        (
            {"follower_constraints": Constraint(lambda x, y: np.sqrt(y - 0.01), low=0)},
            r"follower_constraints\[0\] is NaN",
        ),
        (
            {"follower_constraints": Constraint(lambda x, y: math.log(y[0] - 1), low=0)},
            r"follower_constraints\[0\].* domain",
        ),
        (
            {"leader_constraints": Constraint(lambda x, y: [y[0]] * (1 + (y[0] > 4.99)), low=0)},
            r"leader_constraints\[0\] changes shape",
        ),
        (
            {"leader_constraints": Constraint(lambda x, y: y[0] <= 1, low=0)},
            "bounds as low and high",
        ),
        ({"leader_constraints": Constraint(first, low=[0, 0])}, "1 numbers for 2 bounds"),
        ({"limits": Constraint(first, low=0)}, r"limits\[0\], a function of x, fails"),
        ({"limits": [np.sum]}, r"limits\[0\] must be a Constraint"),
    ],
)
def test_a_faulty_constraint_is_named(given, message):
    with pytest.raises(InputError, match=message):
        solve(ContinuousGame(first, lambda x, y: x[0] * y[0] - y[0], box(0, 5), box(0, 5), **given))


@pytest.mark.parametrize(
    "bounds", [{}, {"low": 2, "high": 1}, {"low": np.nan}, {"high": "1"}, {"low": np.inf}]
)
def test_bounds_that_make_no_sense_are_refused(bounds):
    with pytest.raises(InputError, match="Constraint"):
        Constraint(first, **bounds)


def test_a_constraint_may_lack_a_value_on_a_bound():
    entropy = Constraint(lambda x, y: y @ np.log(y), high=0)
    game = ContinuousGame(first, first, box(0, 1), box(0, 5), follower_constraints=entropy)
    assert game.response([0]) == pytest.approx([1])


@pytest.mark.parametrize("function", [lambda x, y: y.sum(axis=0), total])
def test_a_vectorized_game_takes_constraints_of_either_form(function):
    game = ContinuousGame(
        first,
        lambda x, y: y[0] + 2 * y[1],
        box(0, 1),
        box(0, 2, 2),
        vectorized=True,
        follower_constraints=Constraint(function, high=3),
    )
    assert game.response([0]) == pytest.approx([1, 2])
