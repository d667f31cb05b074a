import numpy as np
import pytest
from lever_families import bridges, cuts, family_game, fences, layered, meshed, unstructured
from lever_instances import brute_force, corridor, random_levers
from markov_games import Dense, best_of_restarts, random_markov
from mdp_instances import differences, random_mdp
from scipy.optimize import LinearConstraint, minimize

from stackelberg import (
    MDP,
    IncentiveGame,
    InputError,
    L1Cost,
    Lever,
    MarkovGame,
    Robust,
    solve,
)

DILEMMA = np.array([[3.0, 0], [5, 1]])


@pytest.mark.parametrize(
    ("family", "limits"),
    [
        (layered, {"max_levers": 3}),
        (meshed, {"budget": 0.2}),
        (unstructured, {"max_levers": 3, "robust": Robust((0.2, 0.3))}),
    ],
)
def test_whole_levers_are_chosen_as_by_brute_force(family, limits):
    game = family_game(family, 100, keep=12, **limits)
    assert solve(game).value == pytest.approx(brute_force(game), abs=1e-7)


def test_levers_that_gain_only_together_are_found():
    mdp, reward, locks = corridor(0.9, doors=3)
    idle = [Lever(f"idle {k}", leader_reward={"out": 0}, price=0.01, whole=True) for k in range(40)]
    reward[1] = 0
    game = IncentiveGame(mdp, -reward, reward, 0.05, levers=idle + locks, max_levers=3)
    result = solve(game)
    assert result.report["levers"].tolist() == ["lock 0", "lock 1", "lock 2"]
    assert result.value == pytest.approx(10 - 0.3)
    np.testing.assert_allclose(result.report["lever_contributions"], 9 - 0.1, atol=1e-6)
    assert result.measures["levers_used"] == 3


@pytest.mark.parametrize(("family", "seed", "best"), [(cuts, 8, -0.565), (bridges, 9, 5.5202)])
def test_a_cut_and_a_chain_are_found_among_forty(family, seed, best):
    """``best`` is that of all 10,701 sets. No two of the levers gain anything."""
    assert solve(family_game(family, seed, max_levers=3)).value == pytest.approx(best, abs=1e-4)


def test_levers_and_decoys_share_a_budget():
    game = family_game(layered, 107, decoys=True, keep=6, max_levers=2, budget=5.0)
    result = solve(game, effort=0.15)
    assert result.value >= brute_force(game, climbs=3) - 1e-6
    assert game.limits.spent(result.strategy) <= 5 + 1e-9 and result.strategy[:3].any()


def test_levers_open_a_cheaper_peak_of_a_payment():
    """The value is by brute force. With the same two levers, a payment of 3.8 is a lower peak."""
    game = family_game(fences, 202, decoys=True, max_levers=2)
    assert solve(game, effort=0.3).value == pytest.approx(8.489838, abs=1e-5)


@pytest.mark.parametrize("payable", [[], [(0, 1)]])
def test_partial_levers_do_as_well_as_restarts_of_slsqp(payable):
    mdp, leader, follower = random_mdp(6, 3)
    rng = np.random.default_rng(3)
    levers = random_levers(mdp, 4, rng, rewards=True)
    game = IncentiveGame(
        mdp, leader, follower, 0.3, levers=levers, payable=payable, cost=L1Cost(0.1), budget=0.05
    )
    rows = [np.r_[[1] * len(payable), [lever.price for lever in levers]] / 0.05]
    rows += [np.r_[[0] * len(payable), group] for group in game.limits.shared.toarray()]
    ends = [
        minimize(
            lambda x: -game.value(game.project(x)),
            game.project(rng.random(len(rows[0]))),
            bounds=[(0, 1)] * len(rows[0]),
            constraints=LinearConstraint(rows, ub=1),
        )
        for _ in range(5)
    ]
    assert solve(game, effort=0.25).value >= -min(end.fun for end in ends) - 1e-7


def test_a_limit_on_partial_levers_keeps_the_best_at_its_best_setting():
    """The follower takes a road while it is less than about half as rough as a lever makes it."""
    mdp = MDP(np.ones((1, 4, 1)), discount=0.0)
    levers = [
        Lever(f"toll {a}", leader_reward={(0, a): 2.0 * a}, follower_reward={(0, a): -1})
        for a in (1, 2, 3)
    ]
    game = IncentiveGame(mdp, [[0] * 4], [[0, 1, 1, 1]], 0.05, levers=levers[::2], max_levers=1)
    grid = np.linspace(0, 1, 201)[:, None]
    best = max(game.values(grid * one).max() for one in np.eye(2))
    result = solve(game, effort=0.2)
    assert (
        best - 1e-9 <= result.value < best + 1e-3
        and 0 == result.strategy[0] < result.strategy[1] < 1
    )


@pytest.mark.parametrize("limit", [{"max_levers": 0}, {"budget": 0}, {"budget": 0.05}])
@pytest.mark.parametrize("payable", [None, "pairs"])
def test_limits_that_allow_no_lever(limit, payable):
    mdp, reward, locks = corridor(0.9, doors=2)
    terms = {"payable": payable, "cost": L1Cost(1)}
    game = IncentiveGame(mdp, -reward, reward, 0.1, levers=locks, **terms, **limit)
    assert not solve(game, effort=0.02).strategy[-2:].any()


def test_the_search_keeps_clear_of_traps_at_discount_1():
    mdp, reward, locks = corridor(1.0, doors=3)
    reward[0, :3] = -1, -2, -3
    game = IncentiveGame(mdp, -reward, reward, 0.1, levers=locks, max_levers=2)
    assert solve(game).strategy.tolist() == [1, 1, 0]


def test_the_leader_extorts_in_the_prisoners_dilemma():
    game = MarkovGame.repeated(DILEMMA, DILEMMA.T, discount=0.9, temperature=0.05)
    assert solve(game, effort=0.3).value == pytest.approx(42.991, abs=1e-3)
    grim = [[1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    assert game.value(grim) == pytest.approx(30, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_markov_games_value_and_gradient(seed):
    instance = transitions, ours, theirs, discount, temperature = random_markov(seed, states=4)
    game = MarkovGame(transitions, ours, theirs, 0, discount, temperature)
    policy = np.random.default_rng(seed).dirichlet(np.full(ours.shape[1], 3), 4)
    assert game.value(policy.ravel()) == pytest.approx(Dense(*instance)(policy)[0], abs=1e-8)
    slopes = differences(game.value, policy.ravel())
    np.testing.assert_allclose(game.gradient(policy), slopes, rtol=1e-4, atol=1e-4)


def test_a_markov_game_is_solved_as_well_as_by_restarts():
    instance = random_markov(100, states=5)
    game = MarkovGame(*instance[:3], 0, *instance[3:])
    result = solve(game, effort=0.3)
    assert result.value >= best_of_restarts(instance, 10) - 1e-6
    np.testing.assert_allclose(result.strategy.reshape(5, -1).sum(axis=1), 1)


def test_announcements_are_projected_onto_policies():
    game = MarkovGame.repeated(np.eye(3), np.eye(3), temperature=0.1)
    wanted = np.resize([0.2, 0.1, 0.1, 2, 1.5, -1], 30)
    np.testing.assert_allclose(game.project(wanted)[:6], [0.4, 0.3, 0.3, 0.75, 0.25, 0])
    with pytest.raises(InputError, match=r"in state start sum to 0\.4"):
        game.value(wanted)


def test_a_markov_game_may_end_and_go_undiscounted():
    transitions = np.zeros((2, 2, 2, 2))
    transitions[0] = [[[0.5, 0.5], [0, 1]], [[0.75, 0.25], [0, 1]]]
    ours, theirs = np.zeros((2, 2, 2, 2))
    ours[0, :, 0], theirs[0, :, 0] = 1, [1, -1]
    game = MarkovGame(transitions, ours, theirs, 0, 1.0, 0.01, terminal=[1])
    # The follower stays while it gains, so the leader takes its second action nearly half the time.
    assert 2.55 < solve(game, effort=0.1).value < 1 / 0.375
    transitions[0, 1] = [1, 0]
    with pytest.raises(InputError, match="could trap the follower"):
        MarkovGame(transitions, ours, theirs, 0, 1.0, 0.01, terminal=[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.ones((2, 2, 2))}, "transitions must have shape"),
        ({"transitions": np.ones((2, 3, 2, 4)) / 4}, "next state"),
        ({"transitions": np.ones((2, 3, 2, 2))}, "state 0, leader's action 0, .* sum to 2"),
        ({"leader_reward": np.zeros((2, 2, 3))}, r"leader_reward must have shape \(2, 3, 2\)"),
        ({"leader_actions": "aab"}, "holds 'a' twice"),
    ],
)
def test_bad_markov_games_are_refused(change, message):
    tables = dict.fromkeys(("leader_reward", "follower_reward"), np.zeros((2, 3, 2)))
    with pytest.raises(InputError, match=message):
        MarkovGame(**{"transitions": np.full((2, 3, 2, 2), 0.5), **tables} | change)
