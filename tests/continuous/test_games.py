import itertools

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, minimize

from stackelberg import ContinuousGame, Pairing, QuadraticGame
from stackelberg.agents import BestResponse, FixedLeader, GradientFollower
from stackelberg.continuous.published import GAMES
from stackelberg.optimize.box_quadratic import newton_step

UNIT = Box(0.0, 1.0, (1,), dtype=np.float64)
LINE = Box(-np.inf, np.inf, (1,), dtype=np.float64)
quick = settings(derandomize=True, deadline=None, max_examples=20)


def track(x, y):
    return -((y[0] - x[0]) ** 2)


@pytest.mark.parametrize(
    ("name", "response", "value"),
    [
        ("cournot", [12.25], 300.125),
        ("duopoly", [26], 1058),
        ("henderson_quandt", [26.667], 3266.667),
        ("lampariello_sagratella", [0.5], -0.5),
        ("falk_liu", [0.75, 0.75], 2.25),
        ("macal_hurter", [0.81967], -81.328),
        ("tullock", [2.4], 3.6),
    ],
)
def test_the_referee_confirms_each_published_solution(name, response, value):
    game = GAMES[name]()
    assert game.response(game.solution) == pytest.approx(response, abs=1e-3)
    assert game.value(game.solution) == pytest.approx(value, abs=1e-3)
    assert game.is_equilibrium(game.solution)
    assert not game.is_equilibrium(game.solution * 1.05)
    assert not game.is_equilibrium(game.solution, np.add(response, 0.02 * game.follower_space.high))


def test_an_equilibrium_needs_a_maximum_inside_the_bounds():
    bowl = ContinuousGame(lambda x, y: (y[0] - 0.4) ** 2, track, UNIT, LINE)
    assert not bowl.is_equilibrium([0.4])
    assert bowl.is_equilibrium([1.0])
    assert not bowl.is_equilibrium([1.5])
    assert not ContinuousGame(lambda x, y: 1.0, track, UNIT, UNIT).is_equilibrium([0.5])


@quick
@given(st.integers(0, 999), st.integers(1, 7))
def test_the_box_step_equals_scipys_bounded_least_squares(seed, size):
    rng = np.random.default_rng(seed)
    root, target = rng.normal(size=(4, size + 2, size)), rng.normal(size=(4, size + 2)) * 3
    low, high = -rng.random((4, size)) * (rng.random((4, size)) < 0.7), rng.random((4, size))
    steps = newton_step(np.vecmat(target, root), root.mT @ root, low, high)
    for step, a, b, *bounds in zip(steps, root, target, low, high, strict=True):
        assert step == pytest.approx(lsq_linear(a, b, bounds, method="bvls").x, abs=1e-8)


@quick
@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_random_quadratic_games_are_as_hard_as_promised(seed, n, m):
    game = QuadraticGame.random(n, m, seed)
    x, y = game.equilibrium()
    assert minimize(lambda x: -game.value(x), np.zeros(n), bounds=[(-5, 5)] * n).x == pytest.approx(
        x, abs=1e-3
    )
    assert game.is_equilibrium(x, y)
    curvatures = np.linalg.eigvalsh(-game.follower_utility.hessian_yy(x, y))
    assert curvatures[[0, -1]] == pytest.approx([1, 5])
    drop = lambda step: game.value(x) - game.value(x + step)  # noqa: E731
    hessian = [[drop(a + b) - drop(a) - drop(b) for a in np.eye(n)] for b in np.eye(n)]
    assert np.linalg.cond(hessian) == pytest.approx(10)
    assert np.abs(x).min() >= 1.5 and np.abs(game.nash()[0] - x).max() == pytest.approx(2)


@quick
@given(st.integers(0, 999))
def test_numerical_derivatives_and_responses_equal_the_exact_ones(seed):
    forms = QuadraticGame.random(2, 3, seed)
    one, two = forms.leader_utility.form, forms.follower_utility.form
    spaces = forms.leader_space, Box(-1.0, 1.0, (3,), dtype=np.float64)
    exact = QuadraticGame(one.matrix, one.vector, two.matrix, two.vector, *spaces)
    plain = ContinuousGame(one, two, *spaces)
    x, y = np.split(np.random.default_rng(seed).uniform(-1, 1, 5) * [4, 4, 0.9, 0.9, 0.9], [2])
    for name in ("gradient_x", "gradient_y", "hessian_yy", "hessian_yx"):
        numerical, known = (getattr(game.follower_utility, name)(x, y) for game in (plain, exact))
        assert numerical == pytest.approx(known, abs=1e-2)
    assert plain.response(x) == pytest.approx(exact.response(x), abs=1e-6)


@pytest.mark.parametrize(
    ("utility", "space", "best"),
    [
        (lambda x, y: -abs(y[0] - x[0]), UNIT, 0.3),
        (lambda x, y: y[0], UNIT, 1),
        (lambda x, y: np.cos(20 * y[0] - 14) - (y[0] - 0.7) ** 2, UNIT, 0.7),
        (lambda x, y: -np.hypot(1, y[0] - 5000), LINE, 5000),
    ],
)
def test_a_best_response_is_found_at_kinks_bounds_and_far_away(utility, space, best):
    game = ContinuousGame(track, utility, UNIT, space)
    played = Pairing(game, FixedLeader([0.3]), BestResponse(), 2).play().trace.response[-1]
    assert played == pytest.approx([best], abs=1e-4)


def test_a_follower_without_a_best_response_is_an_error():
    with pytest.raises(ValueError, match="no best response"):
        ContinuousGame(track, lambda x, y: y[0], UNIT, LINE).value([0.5])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("player", ["leader", "follower"])
def test_a_utility_that_is_not_finite_names_the_player_round_and_point(player, bad):
    calls = itertools.count(1)
    utilities = {"leader": track, "follower": track}
    utilities[player] = lambda x, y: bad if next(calls) == 7 else 0.0
    game = ContinuousGame(*utilities.values(), UNIT, UNIT, follower_gradient_y=None)

    class Still(GradientFollower):
        def act(self, observation):
            return self.y

    with pytest.raises(ValueError, match=rf"{player}'s utility is {bad} at x = \[0.25\].*round 7"):
        Pairing(game, FixedLeader([0.25]), Still(), 20).play()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"leader_space": (0, 1)}, "leader_space must be a gymnasium Box"),
        ({"follower_space": Box(0, 1, (2, 2))}, "follower_space"),
        ({"leader_space": Box(0, 1, (10**5,))}, "at most"),
        ({"noise": -1}, "noise"),
        ({"leader_utility": 3}, "must be a function"),
        ({"follower_utility": lambda y: 0.0}, "follower_utility must be a function of x and y"),
        ({"leader_utility": lambda x, y: np.sum(x * y), "vectorized": True}, "axis=0"),
        ({"leader_utility": lambda x, y: x[0] - x.mean(), "vectorized": True}, "other values"),
        ({"follower_gradient_y": lambda x, y: x - y}, "where differences give"),
    ],
)
def test_a_bad_game_is_refused(change, cause):
    parts = dict(leader_utility=track, follower_utility=track, leader_space=UNIT)  # noqa: C408
    with pytest.raises(ValueError, match=cause):
        ContinuousGame(**parts | {"follower_space": UNIT} | change)


@pytest.mark.parametrize("x", [[1, 2], [np.nan], [], [51], "a"])
def test_a_bad_point_is_refused(x):
    with pytest.raises(ValueError, match=r"^x"):
        GAMES["cournot"]().value(x)


def test_the_gradient_follower_takes_the_heavy_ball_step():
    game = ContinuousGame(track, track, UNIT, UNIT, follower_gradient_y=lambda x, y: 2 * (x - y))
    follower = GradientFollower(step=0.25, momentum=0.8, start=[0])
    moves = Pairing(game, FixedLeader([0.9]), follower, 3).play().trace.response
    assert moves.ravel() == pytest.approx([0.45, 1.0, 1.0])
    follower = GradientFollower(step=0.1, momentum=0.5, start=[0])
    moves = Pairing(game, FixedLeader([0.5]), follower, 2).play().trace.response
    assert moves.ravel() == pytest.approx([0.1, 0.1 + 0.08 + 0.05])


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_gradient_follower_finds_its_own_step(scale):
    box = Box(-10.0, 10.0, (2,), dtype=np.float64)
    game = ContinuousGame(track, lambda x, y: -scale * np.cosh(y - x) @ [1, 20], box, box)
    for result in Pairing(game, FixedLeader([1, -2]), GradientFollower(), 300).play_many(range(4)):
        assert result.trace.response[-1] == pytest.approx([1, -2], abs=1e-4)


@pytest.mark.parametrize("space", [UNIT, LINE])
@pytest.mark.parametrize("step", [1.01, 50])
def test_a_follower_whose_step_is_too_large_is_said_to_diverge(space, step):
    game = ContinuousGame(track, track, UNIT, space)
    with pytest.raises(ValueError, match="diverged"):
        Pairing(game, FixedLeader([0.5]), GradientFollower(step, start=[0.9]), 200).play()


def test_a_follower_of_many_dimensions_responds_in_little_memory():
    box, targets = Box(-1.0, 1.0, (1200,), dtype=np.float64), np.linspace(0, 5, 1200)
    game = ContinuousGame(track, lambda x, y: -np.cosh(y - targets * x[0]).sum(), UNIT, box)
    assert game.response([0.3]) == pytest.approx(np.minimum(0.3 * targets, 1), abs=1e-4)
