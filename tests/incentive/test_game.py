import pickle

import numpy as np
import pytest
from mdp_instances import dense_occupancy, dense_response, paper_grid, published_game, random_mdp

from stackelberg import (
    MDP,
    ExpectedSpend,
    FollowerType,
    IncentiveGame,
    InputError,
    L1Cost,
    Pairing,
    StackelbergEnv,
)
from stackelberg.agents import FixedLeader, GradientDesign, OptimalFollower, SoftmaxFollower
from stackelberg.incentive.instruments import Features, PaymentRule
from stackelberg.incentive.robust import Robust

MODEL, LEADER, FOLLOWER = random_mdp(4, 0)
TYPES = [
    FollowerType(MODEL, FOLLOWER),
    FollowerType(MODEL.replace(terminal=[3], discount=0.7), -FOLLOWER, 0.6, exempt=[0]),
]


def mixed(**options):
    terms = {"payable": [(0, 1)], "tollable": [0, 2], "max_toll": 2, "max_payment": 2}
    settings = terms | {"cost": ExpectedSpend(0.5, revenue=0.8)} | options
    return IncentiveGame.population(TYPES, [0.25, 0.75], leader_reward=LEADER, **settings)


@pytest.mark.parametrize(
    ("name", "leader", "follower"),
    [("small", 0.147802, 0.534445), ("north", 0.00129448, 8.242311)],
)
def test_the_unpaid_values_of_the_paper(name, leader, follower):
    game = published_game(name, 0.3)
    assert game.value([0]) == pytest.approx(leader, rel=1e-5)
    assert game.follower_value([0]) == pytest.approx(follower, rel=1e-6)


def test_a_population_with_tolls_and_revenue_by_hand():
    game, x = mixed(), np.array([1.0, 0.4, 0.3])
    paid, tolled = np.zeros((2, 4, 3))
    paid[0, 1], tolled[0], tolled[2] = x
    np.testing.assert_array_equal(game.payments(x), paid - tolled)
    total = 0
    for i, (share, temperature) in enumerate([(0.25, 0.1), (0.75, 0.6)]):
        liable = ~TYPES[i].exempt[:, None]
        reward = TYPES[i].reward + liable * (paid - tolled)
        policy = dense_response(TYPES[i].mdp, reward, temperature)[1]
        np.testing.assert_allclose(game.response(x, type=i), policy, atol=1e-9)
        net = LEADER + liable * (0.8 * tolled - 0.5 * paid)
        total += share * np.vdot(dense_occupancy(TYPES[i].mdp, policy), net)
    assert game.value(x) == pytest.approx(total)


def test_sampled_rewards_average_to_the_referees():
    game, x = mixed(trajectories=1000), np.array([1.0, 0.4, 0.3])
    env, earned = StackelbergEnv(game, rounds=100), []
    policies = np.array([game.response(x, type=i) for i in range(2)])
    env.reset(seed=0)
    while env.agents:
        env.step({"leader_0": x})
        seen, rewards, _, _, infos = env.step({"follower_0": 0.5 * policies})
        earned.append([rewards["leader_0"], rewards["follower_0"]])
    errors = np.mean(earned, axis=0) - [game.value(x), game.follower_value(x)]
    assert (np.abs(errors) < 3.5 * np.std(earned, axis=0) / 10).all()
    episodes = infos["leader_0"]["episodes"]
    np.testing.assert_array_equal(seen["leader_0"]["visits"], episodes.visits((4, 3)))
    early, late = episodes.terminated.reshape(2, -1).mean(axis=1)
    assert 0.2 < early == pytest.approx(late, abs=0.1), "the order must not show the types"


def test_episodes_that_a_user_recorded():
    game = published_game("small", 0.1)
    seen = game.observation_of([[(0, 0), (1, 0), (5, 2)], [(0, 1), 2]])
    assert seen["visits"].sum() == 4
    assert seen["episodes"].next_states.tolist() == [1, 5, -1, 2]
    for response, words in [
        ([], "list of episodes"),
        ([[]], "episode 0 has no steps"),
        ([[(0, 0), (9, 0), 11]], "episode 0, step 0.*cannot lead to state 9"),
        ([[(0, 0), (1, 4), 5]], "episode 0, step 1"),
        ([[(0, 0)]], "add the state"),
    ]:
        with pytest.raises(InputError, match=words):
            game.observation_of(response)


def test_the_default_bound_is_the_leaders_span_over_the_price():
    mdp = MDP(np.ones((1, 2, 1)), discount=0.5)
    game = IncentiveGame(mdp, [[3, -1]], [[0, 9]], cost=L1Cost(0.25))
    np.testing.assert_allclose(game.leader_space.high, [32, 32])
    assert game.value([40, 0]) == pytest.approx(6 - 10)


def test_the_environment_keeps_any_leader_within_the_limits():
    game = IncentiveGame(MODEL, LEADER, FOLLOWER, budget=1, max_payment=0.4, max_states=2)
    wanted = np.array([9, 0, -1, 0.1, 0.1, 0, 0.2, 0.3, 9, 0, 0, 0])
    result = Pairing(game, FixedLeader(wanted), SoftmaxFollower(), 1).play()
    np.testing.assert_allclose(result.strategy, [0.4, 0, 0, 0, 0, 0, 0.05, 0.15, 0.4, 0, 0, 0])


def test_an_uncoupled_briefing_does_not_depend_on_the_followers_reward():
    def briefing(reward):
        robust = Robust(models=[FollowerType(MODEL, reward)])
        game = IncentiveGame(MODEL, LEADER, reward, cost=L1Cost(0.3), robust=robust)
        game.gradient(np.ones(12))
        return pickle.dumps(vars(StackelbergEnv(game, 1).reset(seed=0)[1]["leader_0"]["briefing"]))

    assert briefing(FOLLOWER) == briefing(-2 * FOLLOWER)


def test_a_follower_at_another_temperature():
    game = IncentiveGame(*paper_grid(), 0.1, payable=[(3, 3)], cost=L1Cost(0.3))
    result = Pairing(game, FixedLeader([2.87]), SoftmaxFollower(temperature=0.3), 2).play()
    hotter = IncentiveGame(*paper_grid(), 0.3, payable=[(3, 3)], cost=L1Cost(0.3))
    assert result.value == pytest.approx(2.242129, abs=1e-5)
    assert result.realised == pytest.approx(hotter.value([2.87]))
    assert result.realised == pytest.approx(game.value_at([2.87], 0.3))


@pytest.mark.parametrize(("payment", "earned"), [(0.99, 0), (1.0, 2)])
def test_the_optimal_follower_breaks_a_tie_for_the_leader(payment, earned):
    mdp = MDP(np.ones((1, 2, 1)), discount=0.5)
    game = IncentiveGame(mdp, [[1, 0]], [[0, 1]], payable=[(0, 0)], max_payment=2)
    result = Pairing(game, FixedLeader([payment]), OptimalFollower(), 1).play()
    assert result.realised == pytest.approx(earned)


def test_payments_are_shown_by_name_and_measured():
    mdp = MODEL.replace(state_names="wxyz", action_names=["stay", "walk", "run"])
    terms = {"payable": [("x", "run"), "w"], "tollable": ["z"], "cost": L1Cost(0.1)}
    game = IncentiveGame(mdp, LEADER, FOLLOWER, **terms)
    result = Pairing(game, FixedLeader([2, 0, 0.5]), SoftmaxFollower(), 1).play()
    columns = {name: list(one) for name, one in game.exhibits(result)[0].data.items()}
    assert columns["state"] == ["x", "z"]
    assert columns["action"] == ["run", "any"]
    assert columns["payment"] == [2, -0.5]
    assert columns["contribution"][0] == pytest.approx(result.value - game.value([0, 0, 0.5]))
    measures = result.measures
    assert measures["leader_value"] - measures["cost_paid"] == pytest.approx(result.value)
    assert (measures["total_payment"], measures["total_toll"], measures["sites_used"]) == (
        2,
        0.5,
        2,
    )


@pytest.mark.parametrize("leader", [0 * LEADER, LEADER])
def test_equal_rewards_and_identical_actions_finish(leader):
    game = IncentiveGame(MDP(np.full((4, 3, 4), 0.25)), leader, 0 * FOLLOWER, cost=L1Cost(0.3))
    result = Pairing(game, GradientDesign(effort=0.05), SoftmaxFollower(), 1).play()
    assert result.value >= game.value(np.zeros(12))
    assert result.strategy.any() == leader.any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"leader_reward": LEADER.T}, r"leader_reward must have shape \(4, 3\)"),
        ({"follower_reward": FOLLOWER * np.nan}, "follower_reward must be finite"),
        ({"mdp": np.eye(3)}, "mdp must be"),
        ({"temperature": 0}, "temperature must be above 0"),
        ({"trajectories": 10**9}, "trajectories must be at most"),
        ({"payable": []}, "nothing to design"),
        ({"payable": (3, 2)}, r"\[\(3, 2\)\]"),
        ({"payable": [(4, 0)]}, r"the state of payable\[0\] must be at most 3"),
        ({"payable": [(1, 0), (1, 0)]}, r"payable\[1\] repeats"),
        ({"payable": [(1, 0, 2)]}, "pair or a state"),
        ({"payable": np.ones((3, 4), bool)}, "payable must have shape"),
        ({"payable": "all"}, "'pairs', 'states'"),
        ({"payable": Features(np.ones((3, 4, 1)))}, "features for"),
        ({"payable": PaymentRule(lambda x: x, 2)}, "rule of payable"),
        ({"cost": 0.3}, "L1Cost"),
        ({"cost": None}, "give max_payment or a budget"),
        ({"tollable": "states", "cost": ExpectedSpend()}, "give max_toll or a budget"),
        ({"max_toll": 1}, "nothing is tollable"),
        ({"max_payment": -1}, "at least 0"),
        ({"max_payment": [1, 2]}, "max_payment must have shape"),
        ({"min_payment": 2, "max_payment": 1}, "above max_payment"),
        ({"min_payment": 0.1, "budget": 1}, "budget of 1 cannot be met.*sum to 1.2"),
        ({"min_payment": 0.1, "max_states": 3}, "max_states = 3 cannot be met.*use 4"),
        ({"budget": -1}, "budget must be at least 0"),
        ({"max_sites": 1.5}, "whole number"),
        ({"max_site": 1}, "no argument 'max_site'"),
        ({"robust": (0.1, 1)}, "must be Robust"),
        ({"robust": Robust(models=[TYPES])}, r"models\[0\] has"),
    ],
)
def test_bad_games_are_refused(options, words):
    settings = {"leader_reward": LEADER, "follower_reward": FOLLOWER, "cost": L1Cost(0.3)}
    with pytest.raises(InputError, match=words):
        IncentiveGame(**{"mdp": MODEL} | settings | options)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mixed().value([1, 1]), "shape"),
        (lambda: mixed().gradient([1, -1, 0]), r"x\[1\] is -1"),
        (lambda: mixed().payments([3, 0, 0]), r"x\[0\] is 3"),
        (lambda: mixed().response([0, 0, 0], type=2), "type must be at most 1"),
        (lambda: mixed(cost=lambda x: np.nan).value([0, 0, 0]), "cost must be finite"),
        (lambda: IncentiveGame.population([], leader_reward=LEADER), "list of FollowerType"),
        (lambda: IncentiveGame.population(TYPES, [1, 1], leader_reward=LEADER, budget=1), "sum"),
        (lambda: Robust((0.5, 0.1)), "highest temperature"),
        (lambda: Robust(), "needs a range"),
        (lambda: L1Cost(-1), "at least 0"),
        (lambda: Pairing(mixed(), GradientDesign(0.1, [1]), SoftmaxFollower(), 1).play(), "start"),
    ],
)
def test_bad_calls_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
