"""The rules and the referee of matrix and security games."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from stackelberg import InputError, MatrixGame, Pairing, SecurityGame, StackelbergEnv, solve
from stackelberg.agents import BestResponse, FixedLeader

A, B = [[2, 4], [1, 3]], [[1, 0], [0, 1]]


def guarded(targets, guards):
    ones = np.ones(targets)
    return SecurityGame(ones, -ones, -ones, ones, guards)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("penalty", [-1, -1e15])
def test_a_tie_goes_to_the_leader_and_a_near_tie_does_not(scale, penalty):
    game = MatrixGame([[2, 4, 9], [1, 3, 9]], scale * np.array([[1, 0, penalty], [0, 2, penalty]]))
    assert game.value([2 / 3, 1 / 3]) == pytest.approx(11 / 3)
    assert game.value([2 / 3 + 1e-9, 1 / 3 - 1e-9]) == pytest.approx(5 / 3)
    guards = SecurityGame([0, 1, 9], [-2, -1, 9], [0, 0, 0], scale * np.array([1, 2, penalty]))
    assert guards.value([1 / 3, 2 / 3, 0]) == pytest.approx(1 / 3)
    assert guards.value([1 / 3 - 1e-9, 2 / 3, 0]) == pytest.approx(-4 / 3)


def test_the_leader_sees_one_action_of_a_type_drawn_from_the_prior():
    game = MatrixGame(A, [B, [[0, 1], [0, 1]]], prior=[0.7, 0.3])
    env = StackelbergEnv(game, rounds=1, batch=2_000)
    told = env.reset(seed=range(2_000))[1]["leader_0"]["briefing"]
    assert set(vars(told)) == {"action_space", "rounds", "project", "payoff", "prior"}
    x = env.step({"leader_0": np.tile([0.75, 0.25], (2_000, 1))})[0]["follower_0"]["announced"]
    seen, rewards, *_ = env.step({"follower_0": game.best_responses(x)})
    action = seen["leader_0"]["action"][:, 0]
    assert set(seen["leader_0"]) == {"announced", "action"}
    assert action.mean() == pytest.approx(0.3, abs=0.03)
    assert rewards["leader_0"] == pytest.approx(1.75 + 2 * action)
    assert game.value([0.75, 0.25]) == pytest.approx(1.75 + 2 * 0.3)
    assert game.follower_value([0.75, 0.25]) == pytest.approx(0.7 * 0.75 + 0.3)


def test_a_quantal_follower_plays_the_logit():
    game = MatrixGame(A, B, temperature=0.5)
    result = Pairing(game, FixedLeader([1, 0]), BestResponse(), 1_000).play()
    second = 1 / (1 + np.exp(2))
    assert result.response == pytest.approx(np.array([[1 - second, second]]))
    assert result.value == pytest.approx(2 + 2 * second)
    assert result.mean_reward == pytest.approx(result.value, abs=0.06)


@pytest.mark.parametrize("guards", [None, 0, 1, 3, 9])
def test_projection_finds_the_nearest_strategy(guards):
    game = MatrixGame(np.eye(6), np.eye(6)) if guards is None else guarded(6, guards)
    rule = {"type": "eq", "fun": lambda x: 1 - x.sum()}
    rule = rule if guards is None else {"type": "ineq", "fun": lambda x: guards - x.sum()}
    points = np.random.default_rng(0).normal(0.5, 1, (12, 6)).round(1)
    for point, x in zip(points, game.project(points), strict=True):
        nearest = minimize(
            lambda z, p: (z - p) @ (z - p),
            x * 0,
            (point,),
            bounds=[(0, 1)] * 6,
            constraints=rule,
            tol=1e-12,
        )
        assert x == pytest.approx(nearest.x, abs=1e-5)
        assert np.array_equal(game.project(x), x)
    game.checked(game.project(1e25 * points[0]))


@pytest.mark.parametrize("guards", [0, 1, 3, 7, 20])
def test_a_schedule_can_be_flown_and_has_the_cover_as_its_mean(guards):
    game, rng = guarded(7, guards), np.random.default_rng(guards)
    for x in game.project([*rng.normal(0.5, 0.5, (20, 7)), np.full(7, 1 / 3), np.ones(7)]):
        allocations, chances = game.schedule(x)
        assert set(allocations.flat) <= {0, 1} and len(chances) <= 8
        assert (np.abs(allocations.sum(axis=1) - x.sum()) < 1 - 1e-9).all()
        assert chances.min() > 1e-9 and chances.sum() == 1
        assert chances @ allocations == pytest.approx(x, abs=1e-9)


def test_draws_have_the_cover_as_their_mean_and_serve_where_a_schedule_is_too_long():
    rng, x = np.random.default_rng(0), [0.9, 0.25, 0, 0.85]
    game = guarded(4, 2)
    assert np.mean([game.draw(x, rng) for _ in range(1_000)], axis=0) == pytest.approx(x, abs=0.04)
    large, x = guarded(50_000, 50_000), rng.random(50_000)
    assert abs(large.draw(x).sum() - x.sum()) < 1
    with pytest.raises(InputError, match=r"draw\(x\)"):
        large.schedule(x)


def test_exhibits_go_by_name():
    game = SecurityGame([0, 1], [-2, -1], [0, 0], [1, 2], targets=["gate", "pier"])
    shown = {one.name: one.data for one in game.exhibits(solve(game))}
    assert shown["strategy"]["target"] == shown["schedule"]["covered"] == ["gate", "pier"]
    assert shown["schedule"]["chance"] == pytest.approx([1 / 3, 2 / 3])
    assert shown["response"]["target"] == ["pier"]


def test_data_frames_lend_their_names_and_must_agree_on_them():
    a, b = (pd.DataFrame(one, ["up", "down"], ["left", "right"]) for one in (A, B))
    game = MatrixGame(a, b)
    assert (game.leader_actions, game.follower_actions) == (["up", "down"], ["left", "right"])
    assert SecurityGame(a.left, a.right, b.left, b.right).targets == ["up", "down"]
    with pytest.raises(InputError, match="follower_payoff has 'down' where leader_payoff has 'up'"):
        MatrixGame(a, b.iloc[::-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MatrixGame(A, [[1, 0, 0], [0, 1, 0]]), r"follower_payoff has shape \(2, 3\)"),
        (lambda: MatrixGame([1, 2], [1, 2]), "leader_payoff must be"),
        (lambda: MatrixGame([[]], [[]]), "leader_payoff must be"),
        (lambda: MatrixGame(A, [[1, np.nan], [0, 1]]), r"follower_payoff .* nan at index \[0, 1\]"),
        (lambda: MatrixGame([[1, -1e300]], [[1, 1]]), r"leader_payoff\[0, 1\] is -1e\+300"),
        (lambda: MatrixGame(A, B, prior=[0.5, 0.5]), "prior has 2 entries"),
        (lambda: MatrixGame(A, [B, B], prior=[0.5, 0.6]), r"prior must sum to 1, not 1\.1"),
        (lambda: MatrixGame(A, [B, B], prior=[1.5, -0.5]), r"prior\[1\] is -0\.5"),
        (lambda: MatrixGame(A, B, temperature=-1), "temperature must be at least 0"),
        (lambda: MatrixGame(A, B, leader_actions=["up"]), "leader_actions must have 2 names"),
        (lambda: MatrixGame(A, B, follower_actions=["a", "a"]), "'a' at both 0 and 1"),
        (lambda: MatrixGame(A, B).value([0.5, 0.4]), r"x must sum to 1, not 0\.9"),
        (lambda: guarded(3, 1.5), "guards must be a whole number"),
        (lambda: guarded(3, -1), "guards must be at least 0"),
        (lambda: guarded(3, 1).schedule([0.5, 0.5, 0.5]), r"at most the 1 guards, not 1\.5"),
        (lambda: solve(guarded(3, 1), time_limit=0), "time_limit must be above 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
