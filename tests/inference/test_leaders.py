import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
from inference_reference import Small, dense_entropy, standing_types

from stackelberg import ExpectedSpend, InputError, L1Cost, Pairing, sweep
from stackelberg.agents import Identification, InferenceDesign, SoftmaxFollower
from stackelberg.agents.leaders.inference import design_library
from stackelberg.core.env import briefings
from stackelberg.inference.example import sensor_world
from stackelberg.inference.sensor_grid import GridType, SensorGrid

SCENARIOS = Path(__file__).parents[2] / "scenarios"


def play(game, leader, rounds=1, seed=0):
    return Pairing(game, leader, SoftmaxFollower(), rounds).play(seed)


def corridor(worth=(1.0, 0.6, 0.3), **options):
    types = [GridType({"G": one}, slip=0.05) for one in worth]
    settings = {"horizon": 3, "cost": L1Cost(0.1), "payable": [(2, 0), (0, 1)]} | options
    return SensorGrid("GS.", types, "..1", miss=0.3, **settings)


def test_given_a_step_it_is_hypergradient_descent():
    small = Small(0)
    x = small.x
    for _ in range(5):
        x = small.game.project(x + 0.5 * small.game.gradient(x))
    result = play(small.game, InferenceDesign(step=0.5, start=small.x), rounds=5)
    np.testing.assert_allclose(result.strategy, x, atol=1e-9)
    assert result.value > small.game.value(small.x)


@pytest.mark.parametrize("cost", [L1Cost(0.1), ExpectedSpend(0.02)])
def test_the_search_is_as_good_as_brute_force_where_descent_finds_nothing(cost):
    game = corridor(cost=cost)
    best = max(map(game.value, itertools.product(np.linspace(0, 1.2, 61), [0, 0.1, 0.3])))
    assert play(game, InferenceDesign(step=0.1), rounds=20).value < best - 0.3
    assert play(game, InferenceDesign(effort=0.5)).value >= best - 1e-4


def test_a_short_search_of_the_sensor_world_holds_up_in_a_dense_simulation():
    game = sensor_world()
    x = play(game, InferenceDesign(effort=0.2, progress=False)).strategy
    assert dense_entropy(game, x, 4000)[0] + 0.1 * x.sum() < 1.192 + 0.03


@pytest.mark.parametrize(
    "options",
    [
        {"cost": L1Cost(5.0)},
        {"worth": (1, 1)},
        {"worth": (1,)},
        {"prior": [0, 1, 0]},
        {"budget": 0},
    ],
)
def test_it_pays_nothing_where_nothing_pays(options):
    assert not play(corridor(horizon=14, **options), InferenceDesign(effort=0.1)).strategy.any()


@pytest.mark.parametrize("limit", [{"max_sites": 1}, {"budget": 0.5}])
def test_it_designs_within_limits(limit):
    game = corridor(payable="pairs", **limit)
    leader = InferenceDesign(effort=0.1)
    leader.begin(briefings(game, 1, False)["leader_0"], np.random.default_rng(0))
    np.testing.assert_allclose(game.project(leader.x), leader.x)
    assert game.value(leader.x) > game.value(np.zeros(12)) + 0.3


def test_the_belief_is_bayes_rule_over_all_episodes():
    game = standing_types(horizon=0, fixed_type=True)
    for seed in range(10):
        # Each reading moves the odds by 1.5 either way, and 1.5¹² is the first power above 99.
        result = play(game, Identification(), 5000, seed)
        assert result.report["probability"] == pytest.approx(1.5**12 / (1 + 1.5**12))
        assert result.report["confident"]
        assert result.report["episodes"] == result.rounds
        assert result.rounds % 2 == 0


def test_a_run_that_ends_in_doubt_says_so():
    result = play(standing_types(horizon=0, fixed_type=True), Identification(), rounds=3)
    assert not result.report["confident"]


def test_redesigning_is_quicker_than_one_design_and_as_often_right():
    game = corridor(fixed_type=True)

    def episodes(leader):
        results = Pairing(game, leader, SoftmaxFollower(), 20).play_many(range(60))
        sure = [one for one in results if one.report["confident"]]
        assert sum(one.report["type"] != one.hidden["type"] for one in sure) <= 2
        return np.mean([one.rounds for one in results])

    assert episodes(Identification()) < 0.5 * episodes(Identification(redesign=False))


def test_a_run_does_not_depend_on_the_runs_before_it():
    game, leader = corridor(fixed_type=True), Identification(effort=0.1)
    after = Pairing(game, leader, SoftmaxFollower(), 50).play_many(range(6))[-1]
    design_library._latest.clear()
    np.testing.assert_array_equal(play(game, leader, 50, 5).trace.announced, after.trace.announced)


def test_another_game_gets_its_own_designs():
    leader = Identification(effort=0.1)
    assert play(corridor(fixed_type=True), leader).strategy.any()
    assert not play(corridor(fixed_type=True, cost=L1Cost(5.0)), leader).strategy.any()


@pytest.mark.parametrize("leader", [Identification(effort=0.1), InferenceDesign(effort=0.1)])
def test_a_leader_can_be_saved_during_a_run(leader):
    leader.begin(
        briefings(corridor(fixed_type=True), 9, False)["leader_0"], np.random.default_rng(0)
    )
    leader.observe({"readings": np.zeros((1, 4), dtype=int)}, 0.0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(leader)).act({}), leader.act({}))


def test_identification_refuses_a_game_whose_type_changes():
    with pytest.raises(InputError, match="fixed_type=True"):
        play(corridor(), Identification())


@pytest.mark.parametrize(
    ("leader", "settings"),
    [
        (Identification, {"confidence": 99}),
        (Identification, {"start": [0.0]}),
        (InferenceDesign, {"step": -1}),
        (InferenceDesign, {"samples": 0}),
        (InferenceDesign, {"start": [np.nan, 0]}),
    ],
)
def test_bad_settings_are_refused(leader, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        play(corridor(fixed_type=True), leader(**settings))


def test_the_experiment_draws_its_figures(tmp_path):
    settings = {"cost": [0.1, 5.0], "effort": 0.01, "rounds": 1}
    runs = sweep(SCENARIOS / "active_inference.py", **settings, out=tmp_path, workers=0)
    assert runs.summary.entropy[0] < runs.summary.entropy[1] - 0.4
    pictures = " ".join(path.name for path in tmp_path.rglob("*.png"))
    assert all(name in pictures for name in ("map", "confusion", "trade_off"))


def test_the_identification_scenario_reports_its_episodes(tmp_path):
    settings = {"payments": "none", "confidence": 0.5, "seeds": 2, "plots": False}
    runs = sweep(SCENARIOS / "identification.py", **settings, out=tmp_path, workers=0)
    assert runs.report[0].data["episodes"] == pytest.approx([runs.summary.rounds_played.mean()])
