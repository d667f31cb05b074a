"""A result says which algorithm ran, and a batch's own faults are not hidden."""

from typing import get_type_hints

import numpy as np
import pytest
from every_game import KINDS, small_game

from stackelberg import Follower, Leader, Pairing, QuadraticGame, StackelbergEnv, sweep
from stackelberg.agents import AdaptiveDesign, BestResponse, GradientDesign, HiC, InferenceDesign
from stackelberg.commitments.schedules import power_law


@pytest.mark.parametrize(
    ("kind", "leader", "method"),
    [
        ("continuous", HiC(), "trust-region"),
        ("continuous", HiC(0.1, 0.1, 1), "Hi-C as published"),
        ("incentive", GradientDesign(effort=0.01), "global search"),
        ("incentive", GradientDesign(0.1), "Algorithm 1"),
        ("incentive", AdaptiveDesign(), "scan and climb"),
        ("incentive", AdaptiveDesign(0.1), "Algorithm 2"),
        ("inference", InferenceDesign(effort=0.01), "global search"),
        ("inference", InferenceDesign(0.1), "hypergradient descent"),
    ],
)
def test_a_result_names_its_method(kind, leader, method):
    game, follower = small_game(kind)
    assert method in Pairing(game, leader, follower, 2).play().method


def test_each_row_of_a_sweep_names_its_method(tmp_path):
    leaders = [HiC(), HiC(power_law(0.1, 0.4), 0.5, 3)]
    done = sweep("cournot", leader=leaders, rounds=9, seeds=1, out=tmp_path, workers=0, plots=False)
    labels = ["HiC", "HiC(step=power_law(0.1, 0.4), perturbation=0.5, commitment=3)"]
    assert done.summary.leader.tolist() == labels
    methods = [leader.method for leader in leaders]
    assert done.summary.method.tolist() == [run.method for run in done.results()] == methods
    assert all(method in (tmp_path / "means.csv").read_text() for method in methods)


def test_a_measure_does_not_replace_a_column(tmp_path):
    class Measured(QuadraticGame):
        def measures(self, x):
            return {"value": np.full(len(x), 7.0), "error": np.full(len(x), 8.0)}

    pairing = Pairing(Measured.random(1, 1), HiC(), BestResponse(), 2)
    row = sweep(lambda: pairing, out=tmp_path, workers=0, plots=False).summary.iloc[0]
    assert (row.measured_value, row.measured_error, row.error) == (7, 8, "")
    assert row.value == pairing.play().value


class Careless(Leader):
    batched = True

    def act(self, observation):
        return observation["announced"] + np.ones(len(observation["announced"])).item()


def test_a_failure_that_only_a_batch_shows_is_raised():
    pairing = Pairing(QuadraticGame.random(1, 1), Careless(), BestResponse(), 2)
    assert pairing.play().rounds == 2
    with pytest.raises(RuntimeError, match=r"in a batch, but none fails alone.*size 1"):
        pairing.play_many(range(64))


@pytest.mark.parametrize("kind", KINDS)
def test_briefings_hold_what_their_classes_declare(kind):
    env = StackelbergEnv(small_game(kind)[0], 1, coupled=True)
    for agent, info in env.reset(seed=0)[1].items():
        declared = set(get_type_hints(type(info["briefing"])))
        absent = {"leader_reward"} if (kind, agent) == ("inference", "follower_0") else set()
        assert set(vars(info["briefing"])) == declared - absent


class Watcher(Leader):
    needs = ("episodes", "visits")

    def act(self, observation):
        return observation["announced"]


class Counter(Follower):
    def begin(self, briefing, rng):
        self.space, self.moves = briefing.action_space, 0

    def act(self, observation):
        self.moves += 1
        return self.space.high

    def report(self):
        return {"moves": self.moves}


def test_needs_can_name_observations_and_a_follower_can_report():
    result = Pairing(small_game("incentive")[0], Watcher(), Counter(), 3).play()
    assert result.report == {"follower_moves": 3}
    with pytest.raises(ValueError, match=r"needs 'episodes'.*observes announced, readings"):
        Pairing(small_game("inference")[0], Watcher(), Counter(), 3)
