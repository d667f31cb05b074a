import numpy as np
import pytest
from brute_force import brute_force, designed, worst_case
from mdp_instances import (
    PUBLISHED,
    dense_occupancy,
    dense_response,
    paper_grid,
    published_game,
    random_grid,
    random_mdp,
)

from stackelberg import MDP, ExpectedSpend, FollowerType, IncentiveGame, L1Cost, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.incentive.robust import Robust
from stackelberg.plots.render import built_in, picture
from stackelberg.scenarios import four_rooms, robust_design


@pytest.mark.parametrize(("name", "cost", "payment", "value"), PUBLISHED)
def test_the_papers_instances_with_no_start(name, cost, payment, value):
    result = designed(published_game(name, cost), effort=0.3)
    assert result.value == pytest.approx(value, abs=1e-6)
    assert result.strategy.sum() == pytest.approx(payment, abs=1e-4)


def test_every_pair_payable():
    game = published_game("all", 0.3)
    result = designed(game, effort=0.3)
    assert result.value >= 0.99 * 4.3413
    report, without = result.report, result.strategy.copy()
    np.testing.assert_array_equal(report["pairs"] @ [4, 1], report["paid"])
    np.testing.assert_array_equal(game.payments(without)[*report["pairs"].T], report["amounts"])
    without[report["paid"][0]] = 0
    assert report["contributions"][0] == pytest.approx(result.value - game.value(without))


@pytest.mark.parametrize("seed", range(4))
def test_three_pairs_against_brute_force(seed):
    mdp, leader, follower = random_mdp(10, seed)
    pairs = [divmod(int(pair), 3) for pair in np.argsort(-leader.ravel())[:3]]
    game = IncentiveGame(mdp, leader, follower, 0.03, payable=pairs, cost=L1Cost(0.3))
    best = brute_force(game, 3, top=8, rungs=10, climbs=20)
    assert designed(game, effort=0.5).value >= best - 1e-6


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_units_of_either_reward_do_not_matter(factor):
    mdp, leader, follower = paper_grid()
    cost = L1Cost(0.3 / factor**2)
    game = IncentiveGame(mdp, leader / factor, follower * factor, 0.1 * factor, cost=cost)
    assert designed(game, effort=0.15).value * factor >= 0.99 * 4.3413


def test_a_nearly_rational_follower_is_paid_its_regret():
    """With one state and no entropy, the least payment that works is the follower's loss."""
    mdp = random_mdp(1, 0)[0]
    game = IncentiveGame(mdp, [[0, 1, 3]], [[2, 1.9, 0.5]], 1e-6, cost=ExpectedSpend(1.0))
    np.testing.assert_allclose(designed(game, effort=0.3).strategy, [0, 0, 1.5], atol=1e-3)


def test_a_payment_far_from_the_choice_that_it_must_sway():
    """The leader's end lies twelve steps off at discount 0.5, so it takes 2¹² times the regret."""
    transitions = np.zeros((14, 2, 14))
    transitions[np.arange(13), :, np.arange(1, 14)] = 1
    transitions[0, 1] = np.eye(14)[13]
    leader, follower = np.zeros((2, 14, 2))
    leader[0, 0] = follower[0, 1] = 1
    mdp = MDP(transitions, 0, 0.5, [12, 13])
    game = IncentiveGame(mdp, leader, follower, 0.01, payable=[12], cost=L1Cost(1e-5))
    assert 2**12 < designed(game).strategy[0] < 1.2 * 2**12


def test_algorithm_1_takes_one_projected_step_a_round():
    game = published_game("blue", 0.3)
    x = start = np.linspace(0, 9, 8)
    result = Pairing(game, GradientDesign(step=2.0, start=start), SoftmaxFollower(), 5).play()
    for announced in result.trace.announced:
        np.testing.assert_allclose(announced, x, atol=1e-6)
        x = np.maximum(x + 2.0 * game.gradient(x), 0)
    np.testing.assert_allclose(result.strategy, x, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_theorem_1_small_steps_rise_to_a_stationary_point(seed):
    game = IncentiveGame(*random_mdp(3, seed), 1.0, cost=L1Cost(0.5))
    leader = GradientDesign(step=0.2, start=np.ones(9), threshold=1e-12)
    result = Pairing(game, leader, SoftmaxFollower(), 20_000).play()
    assert result.rounds < 20_000 and result.report["converged"]
    assert np.diff(result.history.value).min() > -1e-11
    x = result.strategy
    np.testing.assert_allclose(game.project(x + game.gradient(x)), x, atol=1e-4)


def test_algorithm_1_from_zero_stays_on_the_plateau():
    result = Pairing(published_game("blue", 0.3), GradientDesign(0.1), SoftmaxFollower(), 9).play()
    assert (result.rounds, result.value) == (1, pytest.approx(0.001294, abs=1e-6))


@pytest.mark.parametrize("sites", [1, 2])
@pytest.mark.parametrize("seed", range(2))
def test_few_sites_against_brute_force(sites, seed):
    game = IncentiveGame(*random_mdp(6, seed), 0.05, cost=L1Cost(0.2), max_sites=sites)
    result = designed(game, effort=0.5)
    assert np.count_nonzero(result.strategy) <= sites
    assert result.value >= brute_force(game, sites, top=10) - 1e-6


@pytest.mark.parametrize(
    ("limit", "sizes"),
    [("max_sites", (0, 1, 2, 3, 5)), ("max_states", (1, 2, 3)), ("budget", (0, 0.5, 1, 2, 4))],
)
def test_looser_limits_never_do_worse(limit, sizes):
    instance = random_mdp(10, 2)
    games = [IncentiveGame(*instance, cost=L1Cost(0.1), **{limit: size}) for size in sizes]
    values = [designed(game, effort=0.1).value for game in games]
    assert np.diff(values).min() >= -1e-7
    assert values[-1] > values[0] + 0.01


def test_least_payments_are_kept_and_count_as_sites():
    least = np.zeros(18)
    least[4] = 0.3
    terms = {"min_payment": least, "max_sites": 2, "budget": 1.0, "cost": L1Cost(0.1)}
    game = IncentiveGame(*random_mdp(6, 0), **terms)
    result = designed(game, effort=0.2)
    trials = least + np.linspace(0, 0.7, 15)[:, None, None] * np.eye(18)
    assert result.strategy[4] >= 0.3
    assert result.value >= game.values(trials.reshape(-1, 18)).max() - 1e-9


def test_payments_that_are_never_collected_are_left_out():
    mdp, leader, follower = random_grid(5, 0)
    # Nothing leads out of the start, so no other state is reached.
    game = IncentiveGame(
        mdp.replace(terminal=range(25)), leader + np.arange(4), follower, cost=ExpectedSpend()
    )
    assert set(designed(game, effort=0.1).report["pairs"][:, 0]) == {mdp.initial.argmax()}


def test_the_robust_design_against_brute_force(tmp_path):
    game, temperatures = robust_design.scenario().game, np.geomspace(0.02, 0.5, 25)
    result = designed(game, effort=0.2)
    best = max(worst_case(game, [x], temperatures) for x in np.linspace(2, 6, 41))
    worst = worst_case(game, result.strategy, np.geomspace(0.02, 0.5, 100))
    assert result.value == pytest.approx(worst, abs=1e-4)
    assert worst >= best - 1e-6
    assert worst > worst_case(game, result.report["plain"], temperatures) + 0.1
    for exhibit in game.exhibits(result)[2:]:
        picture(built_in(exhibit.kind), exhibit.data).savefig(tmp_path / "robustness.png")
    assert (tmp_path / "robustness.png").stat().st_size > 10_000


def test_the_worst_and_the_mean_over_temperatures_and_models():
    mdp, leader, follower = random_mdp(5, 3)
    x, temperatures = np.linspace(0, 1, 15), np.geomspace(0.1, 3, 201)

    def game(reward, robust=None):
        return IncentiveGame(mdp, leader, reward, cost=L1Cost(0.1), robust=robust)

    rewards = [follower, follower[::-1]]
    plain = [game(reward) for reward in rewards]
    values = np.array([[one.value_at(x, t) for t in temperatures] for one in plain])
    models = [FollowerType(mdp, reward) for reward in rewards]
    mean = np.trapezoid(values, dx=1 / 200).mean()
    for criterion, expected in (("worst", values.min()), ("mean", mean)):
        robust = Robust((0.1, 3), models, criterion)
        assert game(follower, robust).value(x) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("temperature", "value"), [(0.001, 0.409885), (0.003, 0.320986), (0.005, 0.299429)]
)
def test_four_rooms_without_tolls(temperature, value):
    game = four_rooms.scenario(temperature).game
    assert game.value(np.zeros(104)) == pytest.approx(value, abs=1e-6)


def test_four_rooms_design_by_a_dense_solver():
    game = four_rooms.scenario(temperature=0.005, beta=3).game
    result = designed(game, effort=0.15)
    tolls, value = result.strategy, 0.0
    for one in game.types:
        goal, target = one.mdp.terminal, game.mdp.layout.marks.index("L")
        reward = np.where(goal, 1.0, -tolls)[:, None]
        visits = dense_occupancy(one.mdp, dense_response(one.mdp, reward, 0.005)[1]).sum(axis=1)
        value += (visits[target] - 3 * tolls.sum() * visits[goal].sum()) / 2
    assert tolls.sum() <= 0.2
    assert result.value == pytest.approx(value, abs=1e-7)
    assert value >= 1.1335
