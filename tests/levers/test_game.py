import pickle

import numpy as np
import pytest
from lever_instances import by_hand, corridor, dense_value, random_levers
from mdp_instances import differences, random_grid, random_mdp
from scipy.optimize import LinearConstraint, minimize

from stackelberg import (
    MDP,
    ChargeAtEnd,
    Cost,
    ExpectedSpend,
    FollowerType,
    IncentiveGame,
    InputError,
    L1Cost,
    Lever,
    Pairing,
    Robust,
    StackelbergEnv,
    agents,
)

AMOUNTS = {"payable": [(0, 1), 2], "tollable": [(1, 0)], "max_payment": 2, "max_toll": 2}


class Wear(Cost):
    """A user's cost that reads the model, and the settings too."""

    def value(self, x, behaviour):
        onward = behaviour.mdp.expect(np.arange(behaviour.mdp.states) / 5)
        return np.vdot(behaviour.occupancy, onward) * 0.1 + 0.2 * x[-1] ** 2


def instance(seed, **options):
    mdp, leader, follower = random_mdp(7, seed)
    levers = random_levers(mdp, 5, np.random.default_rng(seed), **options)
    return mdp, leader, follower, levers


def inside(game, seed):
    return game.project(np.random.default_rng(seed).uniform(0.1, 0.5, game.limits.low.shape)) * 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("by_next_state", [False, True])
def test_the_value_is_that_of_the_model_mixed_by_hand(seed, by_next_state):
    mdp, leader, follower, levers = instance(seed, rewards=True)
    if by_next_state:
        leader, follower = np.random.default_rng(seed).normal(size=(2, 7, 3, 7))
        for lever in levers:  # Such a reward has no entry for the end of an episode.
            for row in lever.transitions.values():
                row[next(iter(row))] += row.pop(None)
    game = IncentiveGame(mdp, leader, follower, 0.2, levers=levers, cost=L1Cost(0.3), **AMOUNTS)
    x = inside(game, seed)
    model, ours, theirs = by_hand(mdp, leader, follower, levers, x[3:])
    theirs[0, 1] += x[0]
    theirs[2] += x[1]
    theirs[1, 0] -= x[2]
    cost = 0.3 * x[:3].sum() + np.dot([lever.price for lever in levers], x[3:])
    assert game.value(x) == pytest.approx(dense_value(model, ours, theirs, 0.2) - cost, abs=1e-8)


def test_a_large_model_is_mixed_rightly_too():
    mdp, leader, follower = random_mdp(400, 0)
    levers = random_levers(mdp, 6, np.random.default_rng(0), rewards=True)
    game = IncentiveGame(mdp, leader, follower, 0.2, levers=levers)
    x = inside(game, 0)
    cost = np.dot([lever.price for lever in levers], x)
    assert game.value(x) + cost == pytest.approx(
        dense_value(*by_hand(mdp, leader, follower, levers, x), 0.2), abs=1e-8
    )
    np.testing.assert_allclose(game.gradient(x), differences(game.value, x, 1e-5), atol=1e-5)


@pytest.mark.parametrize(
    "cost", [None, L1Cost(0.2) + ChargeAtEnd(0.3), ExpectedSpend(0.5, 0.2), Wear()], ids=type
)
@pytest.mark.parametrize("robust", [None, "worst", "mean", "models"])
@pytest.mark.parametrize("population", [False, True])
def test_gradients_agree_with_differences(cost, robust, population):
    mdp, leader, follower, levers = instance(1, rewards=True)
    other, _, wish = random_mdp(7, 2)
    types = [FollowerType(mdp, follower), FollowerType(other.replace(terminal=[1]), wish, 0.5)]
    types = types[: 1 + population]
    if robust == "models":
        robust = Robust(models=[types, [FollowerType(other, -follower)] * len(types)])
    elif robust:
        robust = Robust((0.2, 0.6), criterion=robust)
    game = IncentiveGame(
        types, leader, temperature=0.3, levers=levers, cost=cost, robust=robust, **AMOUNTS
    )
    x = inside(game, 3)
    np.testing.assert_allclose(game.gradient(x), differences(game.value, x, 1e-5), atol=2e-5)


def test_gradients_agree_at_discount_1():
    mdp, leader, _ = random_grid(4, 0, discount=1.0)
    levers = random_levers(mdp, 4, np.random.default_rng(0))
    game = IncentiveGame(mdp, leader, -np.ones(mdp.shape), 0.3, levers=levers)
    x = inside(game, 0)
    np.testing.assert_allclose(game.gradient(x), differences(game.value, x, 1e-5), atol=1e-5)


def test_a_lever_that_could_trap_the_follower_is_refused_at_discount_1():
    mdp, reward, locks = corridor(1.0, doors=3)
    with pytest.raises(InputError, match=r"'lock 0', 'lock 1', 'lock 2' could trap.*room"):
        IncentiveGame(mdp, -reward, reward, 0.2, levers=locks)
    for limit in ({"max_levers": 2}, {"budget": 0.25}):
        game = IncentiveGame(mdp, -reward, reward, 0.2, levers=locks, **limit)
        designs = np.array([[1.0, 1, 0], [0, 1, 1], [1, 0, 1]])
        assert np.ptp(game.values(designs)) < 1e-9
    IncentiveGame(mdp.replace(discount=0.99), -reward, reward, 0.2, levers=locks)


def test_a_lever_that_makes_a_cycle_pay_is_refused_at_discount_1():
    mdp, reward, _ = corridor(1.0, doors=2)
    with pytest.raises(InputError, match=r"'treat' could trap.*earn for ever"):
        IncentiveGame(mdp, reward, reward, 0.2, levers=[Lever("treat", follower_reward={0: 0.1})])
    reward[0, 0] = 2
    back = Lever("back", {(0, 0): {"room": 1}})
    with pytest.raises(InputError, match=r"'back' could trap.*earn for ever"):
        IncentiveGame(mdp, reward, reward, 0.2, levers=[back])
    IncentiveGame(mdp, reward, reward, 0.2, levers=[Lever("leak", {(0, 0): {0: 0.9, 1: 0.1}})])


@pytest.mark.parametrize("seed", range(5))
def test_partial_levers_are_projected_to_the_nearest_point(seed):
    mdp, leader, follower, levers = instance(seed)
    game = IncentiveGame(mdp, leader, follower, 0.2, levers=levers, budget=0.3, **AMOUNTS)
    wanted = np.random.default_rng(seed).normal(0.5, 0.6, 8)
    rows = [np.r_[1, 1, 1, [lever.price for lever in levers]] / 0.3]
    rows += [np.r_[0, 0, 0, [p in one.transitions for one in levers]] for p in np.ndindex(7, 3)]
    nearest = minimize(
        lambda x: np.sum((x - wanted) ** 2),
        np.zeros(8),
        bounds=[(0, 2)] * 3 + [(0, 1)] * 5,
        constraints=LinearConstraint(rows, ub=1),
        tol=1e-12,
    )
    np.testing.assert_allclose(game.project(wanted), nearest.x, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_every_announcement_is_brought_within_all_limits(seed):
    mdp, leader, follower, levers = instance(seed)
    rng = np.random.default_rng(seed)
    for lever in levers:
        lever.whole = bool(rng.random() < 0.6)
    limits = {"budget": 0.15, "max_levers": 2, "max_sites": 1}
    game = IncentiveGame(mdp, leader, follower, 0.2, levers=levers, **limits, **AMOUNTS)
    for x in game.project(rng.normal(0.5, 1, (20, 8)) * 10.0 ** rng.choice([0, 0, 20], (20, 1))):
        assert x[:3].sum() + np.dot([one.price for one in levers], x[3:]) <= 0.15 + 1e-12
        assert np.count_nonzero(x[3:]) <= 2 and np.count_nonzero(x[:3]) <= 1 and x.min() >= 0
        assert all(x[3 + k] in (0, 1) for k, one in enumerate(levers) if one.whole)
        assert np.array_equal(game.project(x), x) and np.isfinite(game.value(x))


def test_prices_that_sum_to_the_budget_fit_it():
    mdp, reward, locks = corridor(0.9, doors=4)
    game = IncentiveGame(mdp, -reward, reward, 0.2, levers=locks, budget=0.3)
    assert game.project([1, 0.9, 0.8, 0.7]).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("follower", "rounds"),
    [("SoftmaxFollower", 1), ("BestResponse", 1), ("PolicyGradientFollower", 80)],
)
def test_followers_meet_the_changed_world(follower, rounds):
    mdp, leader, wish, levers = instance(0, rewards=True)
    game = IncentiveGame(mdp, leader, wish, 0.3, levers=levers, trajectories=4000 // rounds)
    x = game.project(np.ones(5))
    result = Pairing(game, agents.FixedLeader(x), getattr(agents, follower)(), rounds).play()
    assert abs(result.value - game.value(0 * x)) > 0.3
    assert result.realised == pytest.approx(result.value, abs=1e-3)
    assert rounds > 1 or result.mean_reward == pytest.approx(result.value, abs=0.1)


def test_an_uncoupled_leader_is_not_told_what_levers_give_the_follower():
    mdp, leader, follower, _ = instance(0)
    secret = 0.123456789
    follower[0, 0] = 0
    lever = Lever("fine", follower_reward={(0, 0): secret})
    game = IncentiveGame(mdp, leader, follower, 0.2, levers=[lever])
    for coupled in (False, True):
        briefing = StackelbergEnv(game, 1, coupled=coupled).reset()[1]["leader_0"]["briefing"]
        assert (np.float64(secret).tobytes() in pickle.dumps(briefing)) == coupled


@pytest.mark.parametrize(
    ("levers", "options", "message"),
    [
        ([{("room", 0): {"room": 0.5}}], {}, r"'0'.* sum to 0.5"),
        ([{("room", 0): {"room": 1.5, "out": -0.5}}], {}, "-0.5, which is not a probability"),
        ([{("room", 0): {"hall": 1}}], {}, "'hall', but no state has that name"),
        ([{("room", 7): {"out": 1}}], {}, "action of .* at most 1"),
        ([{("room", 0): {"out": np.nan}}], {}, "finite"),
        ([{("out", 0): {"room": 1}}], {}, "terminal state"),
        ([{("room", 0): "out"}], {}, "next state: chance"),
        ([{"room": {"out": 1}, (0, 0): {"out": 1}}], {}, "repeats state room"),
        ([{}], {}, "changes nothing"),
        ([], {}, "nothing to design"),
        ([{"room": {"out": 1}}], {"max_sites": 1}, "max_levers"),
        ([{"room": {"out": 1}}], {"max_levers": -1}, "max_levers must be at least 0"),
        ([], {"max_levers": 1, "payable": "pairs", "budget": 1}, "no levers"),
    ],
)
def test_bad_levers_are_refused(levers, options, message):
    mdp, reward, _ = corridor(0.9)
    with pytest.raises(InputError, match=message):
        listed = [Lever(str(k), rows) for k, rows in enumerate(levers)]
        IncentiveGame(mdp, reward, reward, 0.2, levers=listed, **options)


def test_levers_on_one_pair_share_it():
    mdp = MDP(np.ones((1, 2, 1)), discount=0.5)
    levers = [Lever(name, leader_reward={0: 1}) for name in "ab"]
    game = IncentiveGame(mdp, [[0, 0]], [[0, 1]], 0.1, levers=levers)
    assert game.value([0.25, 0.5]) == pytest.approx(1.5)
    with pytest.raises(InputError, match="'a', 'b' share state 0, action 0"):
        game.value([0.75, 0.5])
    with pytest.raises(InputError, match=r"levers\[2\] is named 'a'"):
        IncentiveGame(mdp, [[0, 0]], [[0, 1]], 0.1, levers=[*levers, levers[0]])
