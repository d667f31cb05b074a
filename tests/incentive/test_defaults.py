"""What is left out of a game must not change its answer."""

import numpy as np
import pytest
from brute_force import designed
from mdp_instances import random_mdp
from scipy import sparse

from stackelberg import (
    MDP,
    ExpectedSpend,
    Features,
    FollowerType,
    IncentiveGame,
    InferenceGame,
    InputError,
    L1Cost,
    Pairing,
    Robust,
)
from stackelberg.agents import (
    AdaptiveDesign,
    HiC,
    Identification,
    InferenceDesign,
    RewardLearningDesign,
    SoftmaxFollower,
)
from stackelberg.incentive.published import grid_game


def seldom(chance, lure=False):
    """State 1 is reached by chance. The leader wants action 1 there or, to ``lure``, before it."""
    transitions, (leader, follower) = np.zeros((3, 2, 3)), np.zeros((2, 3, 2))
    transitions[0, :] = 0, chance, 1 - chance
    if lure:
        transitions[0, 0] = 0, 0, 1
    leader[1 - lure, 1], follower[1 - lure, 1] = 20, -5
    return MDP(transitions, 0, 0.95, [1, 2]), leader, follower


def on_a_grid(game):
    return game.values(np.geomspace(0.1, 1e5, 4000)[:, None]).max()


def test_a_payment_that_is_seldom_collected_may_be_large():
    result = designed(IncentiveGame(*seldom(0.2), payable=[(1, 1)], cost=ExpectedSpend(1)))
    assert (result.strategy[0], result.value) == pytest.approx((5.50, 2.74), abs=0.01)


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        (seldom(0.001), {}),
        (seldom(0.01, lure=True), {}),
        (seldom(0.01, lure=True), {"budget": 1000}),
        (seldom(0.2), {"cost": ExpectedSpend(1) + L1Cost(0.01)}),
        (seldom(0.2), {"payable": Features(1e-3 * (np.arange(6) == 3).reshape(3, 2, 1))}),
    ],
)
def test_no_default_bound_cuts_off_the_best_design(model, terms):
    game = IncentiveGame(*model, **{"payable": [(1, 1)], "cost": ExpectedSpend(1)} | terms)
    assert designed(game).value >= on_a_grid(game) - 1e-9 > 0.01


@pytest.mark.parametrize(("seed", "value"), [(2, 213.198), (5, 339.865), (11, 326.873)])
def test_a_nearly_rational_follower_with_no_bound_on_payments(seed, value):
    rng = np.random.default_rng(seed)
    mdp = MDP(rng.dirichlet(np.full(4, 0.3), (4, 2)), np.full(4, 0.25), 0.95)
    leader, follower = rng.uniform(0, 20, (4, 2)), rng.uniform(0, 10, (4, 2))
    result = designed(IncentiveGame(mdp, leader, follower, cost=ExpectedSpend(1)))
    assert result.value == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("leader", "rounds"), [(RewardLearningDesign(), 16), (AdaptiveDesign(), 200)]
)
@pytest.mark.parametrize("model", [seldom(0.2), seldom(0.1, lure=True)])
def test_nor_does_one_for_the_leaders_that_learn(model, leader, rounds):
    game = IncentiveGame(*model, payable=[(1, 1)], cost=ExpectedSpend(1), trajectories=200)
    assert Pairing(game, leader, SoftmaxFollower(), rounds).play().value > 0.95 * on_a_grid(game)


def test_hic_plays_without_a_bound():
    game = IncentiveGame(*seldom(0.2), 2.0, payable=[(1, 1)], cost=ExpectedSpend(1))
    assert Pairing(game, HiC(), SoftmaxFollower(), 2000).play().value > 0.8 * on_a_grid(game)


def test_nor_does_one_in_inference():
    mdp, _, follower = seldom(0.2)
    mdp = MDP(np.eye(3)[[[1, 1], [0, 2], [2, 2]]], 0, 0.05)
    types = [FollowerType(mdp, follower), FollowerType(mdp, 2 * follower)]
    game = InferenceGame(types, np.eye(3), 2, payable=[(1, 1)], cost=ExpectedSpend(1))
    result = Pairing(game, InferenceDesign(), SoftmaxFollower(), 1).play()
    assert result.strategy[0] > 5 and result.value > -0.2


def test_the_bound_covers_every_model_of_a_robust_game():
    near, leader, follower = seldom(1.0)
    robust = Robust(models=[FollowerType(near, follower)])
    terms = {"payable": [(1, 1)], "cost": L1Cost(1), "robust": robust}
    assert designed(IncentiveGame(seldom(0.01)[0], leader, follower, **terms)).value > 13


def test_a_payment_on_a_cycle_needs_a_bound_at_discount_1():
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], 0, 1.0, [1])
    rewards = [[0, 1], [0, 0]], [[-9, -9], [0, 0]]
    IncentiveGame(mdp, *rewards, 0.1, payable=[(0, 1)], cost=ExpectedSpend())
    with pytest.raises(InputError, match="give max_payment"):
        IncentiveGame(mdp, *rewards, 0.1, payable=[(0, 0)], cost=ExpectedSpend())


def test_budgets_that_leave_room_for_the_best_design_all_give_it():
    def best(**limit):
        game = IncentiveGame(*random_mdp(15, 7), cost=L1Cost(0.2), **limit)
        return designed(game, effort=0.02)

    free = best()
    for room in (1.0001, 1.5, 20):
        assert best(budget=room * free.strategy.sum()).value == free.value


COMMUTE = MDP(np.eye(2)[[[1, 1], [0, 0]]], 0)
CITY, COMMUTER = np.array([[0, 1], [0, 1]]), np.array([[1, 0.5], [1, 0.2]])


@pytest.mark.parametrize("reward", [1e-3 * COMMUTER, 1e-3 * COMMUTER + [[5], [9]]])
def test_the_default_temperature_is_refused_where_it_drowns_the_rewards(reward):
    with pytest.raises(InputError, match=r"give a temperature.*random"):
        IncentiveGame(COMMUTE, CITY, reward, cost=L1Cost(2))
    with pytest.raises(InputError, match="give a temperature"):
        InferenceGame([FollowerType(COMMUTE, reward)], np.eye(2), cost=L1Cost(2))
    assert IncentiveGame(COMMUTE, CITY, reward, 0.1, cost=L1Cost(2)).temperature == 0.1


@pytest.mark.parametrize("reward", [COMMUTER, 0 * COMMUTER])
def test_the_default_temperature_stands_otherwise(reward):
    assert IncentiveGame(COMMUTE, CITY, reward, cost=L1Cost(2)).temperature == 0.1


def test_a_leader_who_learns_the_reward_designs_for_a_range_of_temperatures():
    game = grid_game(robust=Robust(temperatures=(0.02, 0.5)))
    result = Pairing(game, RewardLearningDesign(), SoftmaxFollower(), 16).play()
    assert result.value > 0.9 * 1.361


def test_a_leader_who_cannot_design_robustly_says_so():
    plain = grid_game()
    for leader, robust in [
        (AdaptiveDesign(), Robust(temperatures=(0.02, 0.5))),
        (RewardLearningDesign(), Robust(models=plain.types)),
    ]:
        with pytest.raises(InputError, match="cannot design"):
            Pairing(grid_game(robust=robust), leader, SoftmaxFollower(), 16).play()


def test_models_in_the_shapes_of_other_libraries():
    rng = np.random.default_rng(0)
    chances, by_step = rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3, 4))
    mdp = MDP([sparse.csr_matrix(chances[:, action]) for action in range(3)])
    np.testing.assert_allclose(mdp.transitions.toarray().reshape(4, 3, 4), chances)
    listed = [sparse.coo_array(by_step[:, action]) for action in range(3)]
    for reward in (by_step, listed):
        game = IncentiveGame(mdp, reward, [1, 2, 3, 4], budget=1)
        np.testing.assert_allclose(game.leader_rewards[0], (chances * by_step).sum(axis=2))
        assert game.follower_rewards[0].tolist() == [[state + 1] * 3 for state in range(4)]
    with pytest.raises(InputError, match="state 3, action 0 depends on the next state"):
        FollowerType(mdp.replace(terminal=[3]), by_step)
    by_step[3] = 7
    assert FollowerType(mdp.replace(terminal=[3]), by_step).reward[3].tolist() == [7] * 3
    with pytest.raises(InputError, match=r"one .state, next state. matrix for each action"):
        MDP([sparse.csr_array(chances[state]) for state in range(4)])


@pytest.mark.parametrize("shape", [(2,), (2, 2, 2)])
def test_a_shape_that_leaves_a_doubt_is_refused(shape):
    with pytest.raises(InputError, match="as many states as actions"):
        IncentiveGame(COMMUTE, np.ones(shape), COMMUTER, budget=1)


def test_identification_reports_what_this_follower_collected():
    mdp = MDP(np.eye(2)[[[0, 1], [0, 1]]], 0, 0.9)
    types = [FollowerType(mdp, [[home, 0], [home, 0]]) for home in (1.0, 9.0)]
    terms = {"payable": [(0, 1), (1, 1)], "cost": ExpectedSpend(0.01), "fixed_type": True}
    pairing = Pairing(
        InferenceGame(types, np.eye(2), 5, **terms),
        Identification(redesign=False, start=[5, 5]),
        SoftmaxFollower(),
        rounds=9,
    )
    spent = {run.hidden["type"]: run.report["spent"] for run in pairing.play_many(range(6))}
    assert spent == pytest.approx({0: 0.01 * 5 / (1 - 0.9), 1: 0}, abs=1e-6)
