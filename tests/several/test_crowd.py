"""Crowds, against the same game stated follower by follower, and against a convex program."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from several_games import box, cournot, cournot_best, households, potential_response

from stackelberg import Constraint, ContinuousGame, InputError, Pairing, solve
from stackelberg.agents import BestResponse, FixedLeader, GradientFollower, HierarchicalGradient
from stackelberg.optimize.constrained.dual import project_rows


def sellers(costs, **options):
    return ContinuousGame.crowd(
        lambda x, total: x[0] * (90 - x[0] - total[0]),
        lambda x, y, total, trait: y[0] * (100 - trait[0] - x[0] - total[0]),
        box(0, 100),
        box(0, 100),
        costs,
        **options,
    )


@pytest.mark.parametrize("n", [1, 7, 300])
def test_a_crowd_of_rivals_has_their_closed_form(n):
    costs = np.random.default_rng(n).uniform(5, 60, n)
    assert solve(sellers(costs)).value == pytest.approx(cournot_best(costs)[1], abs=1e-6)


def test_households_agree_with_a_convex_program():
    game, traits = households(10, hours=6)
    result = solve(game)

    def value(x):
        load = potential_response(traits, x).mean(axis=0)
        return (x * load - load**2 - 0.5 * (x - 1) ** 2).sum()

    assert result.response == pytest.approx(
        potential_response(traits, result.strategy).ravel(), abs=1e-5
    )
    best = minimize(lambda x: -value(x), np.ones(6), bounds=[(0, 3)] * 6, options={"eps": 1e-4})
    assert result.value == pytest.approx(-best.fun, abs=1e-5)


def test_followers_at_their_bounds_fill_the_cheapest_hours():
    needs = np.linspace(1, 3, 40)
    game = ContinuousGame.crowd(
        lambda x, total: 0 * x[0],
        lambda x, y, total, trait: -(y * (x + 1e-4 * total)).sum(axis=0),
        box(0, 1, 4),
        box(0, 1, 4),
        needs,
        follower_constraints=Constraint(lambda x, y, total, trait: y.sum(axis=0) - trait[0], 0, 0),
    )
    wanted = (needs[:, None] - [2, 0, 3, 1]).clip(0, 1)
    assert game.response([0.6, 0.1, 0.9, 0.3]) == pytest.approx(wanted.ravel(), abs=1e-7)


def test_a_crowd_that_chooses_whether_to_join():
    worth = np.linspace(1, 4, 30)
    game = ContinuousGame.crowd(
        lambda x, total: x[0] * total[0],
        lambda x, y, total, trait: y[0] * (trait[0] - x[0] + 0.02 * total[0]),
        box(0, 10),
        box(0, 1),
        worth,
    )
    joining = max(k for k in range(1, 31) if worth[-k] + 0.02 * k > 2.5)
    assert game.value([2.5]) == pytest.approx(2.5 * joining)


def test_the_price_stops_where_the_poorest_could_no_longer_buy_what_it_needs():
    budget = Constraint(lambda x, y, total, trait: [y[0] - 2, trait[0] - x[0] * y[0]], low=0)
    game = ContinuousGame.crowd(
        lambda x, total: x[0] * total[0],
        lambda x, y, total, trait: -y[0],
        box(0, 10),
        box(0, 10),
        [6, 7, 8],
        follower_constraints=budget,
    )
    assert game.value([3.1]) == -np.inf
    assert solve(game).value == pytest.approx(18, abs=1e-4)


def test_functions_written_for_one_follower_are_called_so():
    def own(x, y, total, trait):
        return trait[0] * y.sum() - x @ y - y @ y / 2 if y[0] >= 0 else 0.0

    game = ContinuousGame.crowd(lambda x, total: x @ total, own, box(0, 5, 2), box(0, 9, 2), [3, 4])
    assert game.response([1.0, 2.0]) == pytest.approx([2, 1, 3, 2], abs=1e-7)


def test_a_team_plays_as_its_members_would_alone():
    costs, noisy = [10.0, 20.0, 15.0, 30.0], GradientFollower(0.1, noise=0.5)
    followers = [noisy, BestResponse(), GradientFollower(0.1, noise=0.5), noisy]
    together, apart = (
        Pairing(game, FixedLeader([20.0]), followers, 30).play_many([3, 4])
        for game in (sellers(costs), cournot(costs))
    )
    for one, other in zip(together, apart, strict=True):
        assert one.trace.response == pytest.approx(other.trace.response, abs=1e-5)


def test_learning_households_keep_their_totals_and_reach_the_equilibrium():
    game, traits = households(60, hours=6)
    result = Pairing(game, HierarchicalGradient(), GradientFollower(), 150).play()
    loads = result.trace.response.reshape(-1, 60, 6)
    assert loads.sum(axis=2) == pytest.approx(np.tile(traits[:, 0], (len(loads), 1)), abs=1e-9)
    assert result.realised == pytest.approx(solve(game, effort=0.2).value, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_projections_of_many_rows_agree_with_slsqp(seed):
    rng, k = np.random.default_rng(seed), 1 + seed % 3
    normals, equal = rng.normal(size=(5, k, 6)), rng.random(k) < 0.4
    wanted, squares = rng.normal(0.5, 1, (5, 6)), rng.uniform(0.5, 2, 6)
    at, points = np.matvec(normals, rng.uniform(0.2, 0.8, (5, 6))), wanted.copy()
    done = project_rows(points, squares, np.zeros(6), np.ones(6), normals, at, equal)
    assert done.mean() > 0.5
    for row in np.flatnonzero(done):
        kept = [
            LinearConstraint(a, b, b if e else np.inf)
            for a, b, e in zip(normals[row], at[row], equal, strict=True)
        ]
        best = minimize(
            lambda y, row=row: (y - wanted[row]) ** 2 @ (1 / squares),
            np.full(6, 0.5),
            bounds=[(0, 1)] * 6,
            constraints=kept,
            tol=1e-13,
        )
        assert points[row] == pytest.approx(best.x, abs=1e-5)


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ([1.0, np.nan], "traits"),
        (np.ones((2, 2, 2)), r"\[follower, trait\]"),
        (np.ones(200_000), "100,?000"),
    ],
)
def test_bad_traits_are_refused(traits, message):
    with pytest.raises(InputError, match=message):
        sellers(traits)


@pytest.mark.parametrize("traits", [[1.0], [1.0, 2.0]])
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"leader_utility": lambda x, y, total: 0.0}, "leader_utility.*x and total"),
        ({"follower_utility": lambda x, y, total: 0.0}, "follower_utility.*total, trait"),
        ({"follower_gradient_y": lambda x, y: y}, "follower_gradient_y.*total, trait"),
        ({"follower_constraints": Constraint(lambda x, y: y, high=1)}, r"\[0\].*total, trait"),
    ],
)
def test_a_function_of_the_wrong_arguments_is_named(wrong, cause, traits):
    right = {"leader_utility": lambda x, total: 0.0, "follower_utility": lambda x, y, t, c: -y[0]}
    with pytest.raises(InputError, match=cause):
        ContinuousGame.crowd(
            **right | wrong, leader_space=box(0, 1), follower_space=box(0, 1), traits=traits
        )
