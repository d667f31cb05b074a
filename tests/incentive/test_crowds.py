"""Followers who mind each other, against a dense solver and finite differences."""

import math

import numpy as np
import pytest
from scipy.special import logsumexp

from stackelberg import (
    MDP,
    Crowding,
    DivergenceError,
    ExpectedSpend,
    FollowerType,
    Grid,
    IncentiveGame,
    InputError,
    L1Cost,
    Lever,
    LiveSession,
    Pairing,
    Robust,
    Streams,
    solve,
)
from stackelberg.agents import (
    FixedLeader,
    GradientDesign,
    OptimalFollower,
    PolicyGradientFollower,
    RewardLearningDesign,
    SoftmaxFollower,
    SoftQFollower,
)
from stackelberg.incentive.published import grid_game


def linear(weight, over="states"):
    return Crowding(lambda load: -weight * load, over)


def two_doors(crowding, temperature=0.1, **terms):
    """The near door is worth 1 more to a follower. The leader gains from the far one."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, [0, 1], [1, 2]] = 1
    available = [[True, True], [True, False], [True, False]]
    mdp = MDP(transitions, initial=0, discount=1.0, terminal=[1, 2], available=available)
    leader, follower = np.zeros((2, 3, 2))
    leader[2], follower[1] = 3, 1
    terms = {"payable": [(2, 0)], "cost": ExpectedSpend(1), "max_payment": 5} | terms
    return IncentiveGame(mdp, leader, follower, temperature, crowding=crowding, **terms)


def mixed_game(crowding, **options):
    """Two types with their own dynamics and temperatures, payments, a toll and two levers."""
    rng = np.random.default_rng(3)
    mdps = [MDP(rng.dirichlet(np.full(5, 0.4), (5, 2)), discount=0.8, terminal=[4]) for _ in "ab"]
    types = [
        FollowerType(mdp, rng.random((5, 2)), temperature=t)
        for mdp, t in zip(mdps, (0.1, 0.3), strict=True)
    ]
    levers = [
        Lever("door", {(0, 1): {2: 0.7, 3: 0.3}}, 0.05, follower_reward={(0, 1): 0.9}),
        Lever("wall", {(1, 0): {0: 1.0}}, 0.02),
    ]
    terms = {
        "payable": [(0, 0), (2, 1)],
        "tollable": [3],
        "levers": levers,
        "cost": ExpectedSpend(0.3),
    }
    terms |= {"max_payment": 2, "max_toll": 2, "leader_reward": rng.random((5, 2))}
    return IncentiveGame.population(types, [0.3, 0.7], crowding=crowding, **terms | options)


def test_the_published_grid():
    assert grid_game(crowding=linear(0.5)).value(0) == pytest.approx(0.005713, abs=1e-6)
    game = grid_game(payable="blue", crowding=linear(2))
    assert game.value(np.zeros(8)) == pytest.approx(0.300056, abs=1e-6)
    assert game.value(3 * np.eye(8)[0]) + 0.9 == pytest.approx(0.884772, abs=1e-6)


@pytest.mark.parametrize(
    ("function", "over"),
    [
        (lambda load: -np.arange(5) * load**2, "states"),
        (lambda load: -0.4 * np.log(load), "pairs"),
        (lambda load: -3 * np.maximum(load - 0.3, 0), "pairs"),
    ],
)
def test_a_population_agrees_with_a_dense_solver(function, over):
    game, x = mixed_game(Crowding(function, over)), np.array([0.3, 0.1, 0.2, 0, 0])

    def load_under(bonus):
        load = 0
        for kind, (one, share) in enumerate(zip(game.types, (0.3, 0.7), strict=True)):
            ahead, tau = 0.8 * one.mdp.transitions.toarray().reshape(5, 2, 5), one.temperature
            values, reward = np.zeros(5), one.reward + game.payments(x, kind) + bonus.reshape(5, -1)
            for _ in range(130):
                q = reward + ahead @ values
                values = tau * np.logaddexp(*q.T / tau)
            policy = np.exp(q / tau - logsumexp(q / tau, axis=1, keepdims=True))
            visits = np.linalg.solve(
                np.eye(5) - np.einsum("sa,sat->ts", policy, ahead), one.mdp.initial
            )
            load += share * visits[:, None] * policy
        return load

    def entries(load):
        return load if over == "pairs" else load.sum(axis=1)

    ours = np.tensordot([0.3, 0.7], game.occupancies(x), axes=1)
    np.testing.assert_allclose(load_under(function(entries(ours))), ours, atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"crowding": linear(1.5)},
        {"crowding": Crowding(lambda load: -math.sqrt(load), "pairs")},
        {"crowding": linear(1), "robust": Robust(temperatures=(0.1, 0.3), criterion="mean")},
    ],
)
def test_the_gradient_is_that_of_finite_differences(options):
    game, x = mixed_game(**options), np.array([0.3, 0.1, 0.2, 0.4, 0.6])
    slopes = [(game.value(x + h) - game.value(x - h)) / 2e-4 for h in 1e-4 * np.eye(5)]
    np.testing.assert_allclose(game.gradient(x), slopes, atol=1e-6)


def test_a_large_model_has_the_same_exact_gradient():
    grid = Grid("\n".join(["S" + "." * 19, *["." * 20] * 18, "B" + "." * 18 + "G"]))
    mdp, rewards = (
        grid.mdp(0.95, "S", "GB", 0.1),
        (grid.reward({"B": 9}), grid.reward({"G": 40, "B": 9})),
    )
    game = IncentiveGame(
        mdp, *rewards, 0.1, crowding=linear(2), payable="states", cost=L1Cost(0.01)
    )
    x, step = 0.1 + 0.1 * np.random.default_rng(0).random((2, 400))
    slope = (game.value(x + 1e-3 * step**2) - game.value(x - 1e-3 * step**2)) / 2e-3
    assert game.gradient(x) @ step**2 == pytest.approx(slope, abs=1e-6)


def test_a_cold_crowd_splits_so_that_both_doors_cost_the_same():
    game = two_doors(linear(4), temperature=1e-6)
    assert game.occupancies([0.2])[0, 2, 0] == pytest.approx(0.4, abs=1e-6)
    assert game.follower_value([0.2]) == pytest.approx(-4 + 1 - 4 * 0.6, abs=1e-5)
    rational = Pairing(two_doors(linear(4)), FixedLeader([0.2]), OptimalFollower(), 1).play()
    assert rational.realised == pytest.approx(0.4 * 2.8, abs=1e-4)


def best_for_two_doors(weight):
    """Over the share p at the far door, whose payment is 1 + weight·(2p − 1) + τ·logit p."""
    p = np.linspace(1e-3, 0.999, 100_000)
    payment = 1 + weight * (2 * p - 1) + 0.1 * np.log(p / (1 - p))
    return (p * (3 - payment))[payment >= 0].max()


def test_solve_finds_the_closed_form_and_keeps_the_limits():
    assert solve(two_doors(linear(1.5)), effort=0.1).value == pytest.approx(best_for_two_doors(1.5))
    game = mixed_game(linear(1), budget=0.4, max_sites=1, max_levers=1)
    result = solve(game, effort=0.02)
    np.testing.assert_array_equal(game.project(result.strategy), result.strategy)
    assert result.value >= max(game.value(game.project(x)) for x in np.eye(5)) - 1e-9


@pytest.mark.parametrize(
    ("follower", "rounds", "error"),
    [(PolicyGradientFollower(), 80, 1e-4), (SoftQFollower(), 300, 0.06)],
)
def test_followers_that_learn_come_to_the_equilibrium(follower, rounds, error):
    result = Pairing(two_doors(linear(3)), FixedLeader([0.5]), follower, rounds).play()
    assert result.realised == pytest.approx(result.value, abs=error)


def test_a_round_pays_the_followers_for_the_crowd():
    game = two_doors(linear(3), trajectories=20_000)
    x, rng = np.array([[0.5]]), Streams([0], 0)
    paid = game.play(x, game.best_responses(x), rng, {}).follower_reward
    assert paid == pytest.approx(game.follower_value(x[0]), abs=0.01)


def test_a_leader_learns_the_crowding_with_the_reward():
    game = two_doors(linear(1.5), trajectories=400)
    result = Pairing(game, RewardLearningDesign(announcements=10), SoftmaxFollower(), 10).play()
    assert result.value > 0.99 * best_for_two_doors(1.5)
    assert result.report["predicted_value"] == pytest.approx(result.value, abs=0.05)
    assert "followers" not in game.leader_briefing(coupled=False)


def test_a_saved_session_goes_on(tmp_path):
    game = two_doors(linear(3))
    session = LiveSession(GradientDesign(effort=0.02), game, rounds=3)
    session.save(tmp_path / "crowd.session")
    loaded = LiveSession.load(tmp_path / "crowd.session")
    assert game.value(loaded.announce()) == pytest.approx(game.value(session.announce()))
    assert loaded._parts["setting"].value([0.5]) == game.value([0.5])


def test_a_crowd_with_no_equilibrium_is_an_error():
    with pytest.raises(DivergenceError, match="residual is"):
        two_doors(Crowding(lambda load: -5.0 * (load > 0.7))).value([0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Crowding(lambda load: 0.5 * load), "rises at load .* in state"),
        (lambda: Crowding(lambda load: (load - 1) ** 2, "pairs"), "rises at .*, action"),
        (lambda: Crowding(lambda load: -np.roll(load, 1)), "each entry"),
        (lambda: Crowding(lambda load: np.sqrt(0.5 - load)), "is nan at load"),
        (lambda: Crowding(lambda load: -load[:2]), "shape"),
        (lambda: Crowding(np.negative, over="links"), "over must be"),
        (lambda: Crowding(0.5), "function of the load"),
        (lambda: np.negative, "must be Crowding"),
    ],
)
def test_bad_crowding_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        two_doors(make())
