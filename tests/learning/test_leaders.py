import numpy as np
import pytest
from unseen_games import random_game, random_grid_game, random_mdp

from stackelberg import (
    MDP,
    ExpectedSpend,
    FollowerType,
    IncentiveGame,
    InputError,
    L1Cost,
    Leader,
    Pairing,
    sweep,
)
from stackelberg.agents import (
    AdaptiveDesign,
    GradientDesign,
    PolicyGradientFollower,
    RewardLearningDesign,
    SoftmaxFollower,
    SoftQFollower,
)
from stackelberg.incentive.published import grid_game, lemma_game, paper_game, small_game
from stackelberg.learning import curvature

OPTIMA = {"small": 0.381933, "north": 2.242129, "blue": 3.789937}
PLANS = [(RewardLearningDesign(), 16, 50), (AdaptiveDesign(), 200, 400)]
both = pytest.mark.parametrize(("leader", "rounds", "trajectories"), PLANS, ids=["fit", "adapt"])


def play(game, leader, rounds, follower=None, seed=0):
    return Pairing(game, leader, follower or SoftmaxFollower(), rounds).play(seed)


def share_of_gain(game, result):
    best, unpaid = play(game, GradientDesign(effort=0.3), 1).value, game.value(game.limits.low)
    assert best > unpaid + 0.02
    return (result.value - unpaid) / (best - unpaid)


@both
@pytest.mark.parametrize("instance", OPTIMA)
def test_the_papers_cases_need_no_start(instance, leader, rounds, trajectories):
    result = play(paper_game(instance, trajectories=trajectories), leader, rounds)
    assert not result.coupled
    assert min(result.value, result.realised) > 0.99 * OPTIMA[instance]


@both
@pytest.mark.parametrize(("make", "seed"), [(random_game, 50), (random_grid_game, 50)])
def test_unseen_games(make, seed, leader, rounds, trajectories):
    game = make(seed, trajectories=trajectories)
    assert share_of_gain(game, play(game, leader, rounds)) > 0.97


@both
@pytest.mark.parametrize(("make", "cost"), [(lemma_game, 1), (small_game, 0.5), (grid_game, 1.1)])
def test_nothing_is_paid_where_it_does_not_help(make, cost, leader, rounds, trajectories):
    assert not play(make(cost, trajectories=trajectories), leader, rounds).strategy.any()


def test_a_follower_who_never_wavers_is_not_underpaid():
    game = grid_game(payable="blue", temperature=0.001)
    assert share_of_gain(game, play(game, RewardLearningDesign(), 16)) > 0.9


@both
def test_a_budget_of_nothing(leader, rounds, trajectories):
    assert not play(small_game(budget=0.0), leader, rounds).strategy.any()


def test_every_pair_payable_beats_the_papers_best():
    assert play(grid_game(payable="all"), RewardLearningDesign(announcements=12), 60).value > 3.79


@both
@pytest.mark.parametrize(
    "terms",
    [
        {"tollable": "pairs", "budget": 1.5},
        {"cost": L1Cost(0.1), "max_sites": 1},
        {"cost": ExpectedSpend(0.1), "min_payment": 0.01},
    ],
    ids=["tolls", "sites", "spend"],
)
def test_populations_within_limits(terms, leader, rounds, trajectories):
    rng = np.random.default_rng(4)
    mdp = random_mdp(rng, 6, 2, 0.85)
    game = IncentiveGame.population(
        [FollowerType(mdp.replace(terminal=[end]), rng.normal(size=(6, 2))) for end in (4, 5)],
        shares=[0.3, 0.7],
        leader_reward=rng.normal(size=(6, 2)),
        temperature=0.3,
        trajectories=trajectories,
        **terms,
    )
    assert share_of_gain(game, play(game, leader, rounds)) > 0.9


def undiscounted(**options):
    """A corridor with a costly way back, and two exits."""
    transitions = np.zeros((5, 2, 5))
    transitions[[0, 0, 1, 1, 2, 2], [0, 1, 0, 1, 0, 1], [1, 3, 2, 0, 4, 1]] = 1
    mdp = MDP(transitions, initial=0, discount=1.0, terminal=[3, 4])
    leader = np.zeros((5, 2))
    leader[4] = 5
    return IncentiveGame(
        mdp, leader, -np.ones((5, 2)), 0.2, payable=[4], cost=L1Cost(0.5), **options
    )


@both
def test_no_discount(leader, rounds, trajectories):
    game = undiscounted(trajectories=trajectories)
    assert share_of_gain(game, play(game, leader, rounds)) > 0.98


def test_large_models_learn_as_well_without_a_matrix(monkeypatch):
    monkeypatch.setattr(curvature, "DENSE_PAIRS", 0)
    assert play(small_game(), RewardLearningDesign(), 12).value > 0.99 * OPTIMA["small"]


@both
@pytest.mark.parametrize("guess", [0.005, 0.5])
def test_a_guessed_temperature_is_not_trusted(guess, leader, rounds, trajectories):
    game = small_game(temperature=guess, trajectories=trajectories)
    result = play(game, leader, rounds, SoftmaxFollower(0.05))
    truth = small_game(temperature=0.05)
    result.value = truth.value(result.strategy)
    assert share_of_gain(truth, result) > 0.95


def test_the_temperature_can_be_fitted():
    result = play(small_game(), RewardLearningDesign(), 32, SoftmaxFollower(0.05))
    assert result.report["temperature"] == pytest.approx(0.05, rel=0.25)
    assert result.realised > 0.98 * play(small_game(temperature=0.05), GradientDesign(), 1).value


@pytest.mark.parametrize("leader", [RewardLearningDesign(), AdaptiveDesign()])
@pytest.mark.parametrize("rounds", [1, 2, 3, 5])
def test_the_shortest_runs_finish(leader, rounds):
    assert play(small_game(trajectories=1), leader, rounds).rounds == rounds


@pytest.mark.parametrize(
    "leader", [RewardLearningDesign(commitment=5), AdaptiveDesign(0.01, [1.4], commitment=5)]
)
def test_an_announcement_is_held_for_its_commitment(leader):
    announced = play(small_game(), leader, 20).history["announced_0"].to_numpy().reshape(4, 5)
    assert (announced == announced[:, :1]).all()
    assert len(np.unique(announced)) > 2


def test_algorithm_2_stays_local_and_stops_at_its_threshold():
    game = grid_game(trajectories=400)
    assert play(game, AdaptiveDesign(0.012, [3.2]), 200).value > 0.99 * OPTIMA["north"]
    assert play(game, AdaptiveDesign(0.05, [1.0]), 100).strategy[0] < 0.01
    assert play(game, AdaptiveDesign(0.012, [3.2], threshold=0.05), 200).rounds < 50


def test_theorem_2_the_smallest_gradient_shrinks_as_the_run_grows():
    game = lemma_game(trajectories=100)
    smoothness = np.abs(np.diff([game.gradient(x)[0] for x in np.arange(0, 2, 0.01)])).max() / 0.01
    smallest = []
    for rounds in (2, 16, 200):
        leader = AdaptiveDesign(np.sqrt(2 / rounds) / smoothness, [2.0])
        runs = Pairing(game, leader, SoftmaxFollower(), rounds).play_many(range(3))
        squares = [[game.gradient(x)[0] ** 2 for x in run.trace.announced] for run in runs]
        smallest.append(np.mean(squares, axis=0).min())
    assert smallest[0] > smallest[1] > 20 * smallest[2]


class Switch(Leader):
    """Pays nothing for 100 rounds, and then ``x``."""

    def __init__(self, x):
        self.x, self.round = np.array(x), 0

    def act(self, observation):
        self.round += 1
        return self.x * (self.round > 100)


@pytest.mark.parametrize("follower", [PolicyGradientFollower(), SoftQFollower()])
@pytest.mark.parametrize(("make", "x"), [(small_game, 1.4), (grid_game, 3.0), (undiscounted, 3.0)])
def test_a_learning_follower_takes_ten_rounds_or_more_to_best_respond(follower, make, x):
    game = make()
    realised = play(game, Switch([x]), 200, follower).history["realised"].to_numpy()
    assert realised[99] == pytest.approx(game.value(0), abs=0.03)
    assert realised[108] < 0.95 * game.value(x)
    assert realised[-1] == pytest.approx(game.value(x), rel=0.03)


@pytest.mark.parametrize("follower", [PolicyGradientFollower(), SoftQFollower()])
def test_a_longer_run_is_all_that_a_learning_follower_needs(follower):
    result = play(small_game(), RewardLearningDesign(), 1000, follower)
    assert min(result.value, result.realised) > 0.95 * OPTIMA["small"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AdaptiveDesign(step=-1), "step"),
        (lambda: AdaptiveDesign(threshold=0.1), "needs a step"),
        (lambda: RewardLearningDesign(commitment=0), "commitment"),
        (lambda: SoftQFollower(rate=2), "rate"),
        (lambda: PolicyGradientFollower(rate=0), "rate"),
        (lambda: play(small_game(), AdaptiveDesign(0.1, [1, 2]), 5), "start must have shape"),
        (lambda: play(small_game(trajectories=1), AdaptiveDesign(0.1), 5), "two samples"),
        (lambda: play(small_game(), RewardLearningDesign(commitment=9), 5), "fit into the rounds"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_scenario_plots_value_against_trajectories(tmp_path):
    leaders, quiet = ["AdaptiveDesign", "HiC"], {"workers": 0, "plots": False, "progress": False}
    axes = {"rounds": [4, 40], "leader": leaders, "follower": ["SoftmaxFollower"]}
    done = sweep("unknown_reward", seeds=2, out=tmp_path / "out", **axes, **quiet)
    (exhibit,) = done.report
    assert list(exhibit.data["at"]) == [200, 2000, 200, 2000]
    means = done.summary.groupby(["leader", "rounds"])["value"].mean()
    np.testing.assert_allclose(exhibit.data["mean"][0], means)
