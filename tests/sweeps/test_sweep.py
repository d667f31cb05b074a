"""What a sweep in one process computes."""

import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sweep_kit import needs_ray, quiet, table

from stackelberg import InputError, Leader, Pairing, QuadraticGame, sweep
from stackelberg.agents import BestResponse, FixedLeader, GradientFollower, HiC
from stackelberg.sweeps.reporting.means import student
from stackelberg.sweeps.running import dispatch


def quadratic(dim: int = 2, noise: float = 0.0, rounds: int = 60):
    game = QuadraticGame.random(dim, dim, seed=1, noise=noise)
    return Pairing(game, HiC(), GradientFollower(step=0.1), rounds)


class Unlucky(Leader):
    """Raises for any batch that holds seed 5."""

    batched = True

    def __init__(self, pause=0.0):
        self.pause = pause

    def begin(self, briefing, rng):
        self.x = rng.random(2)
        if any(one.bit_generator.seed_seq.entropy == 5 for one in rng.generators):
            time.sleep(self.pause)
            raise ArithmeticError("unlucky")

    def act(self, observation):
        return self.x


def test_ten_seeds_differ_and_each_replays_alone():
    saved = quiet(quadratic, "out", noise=[0, 0.1], seeds=10)
    assert saved.summary.groupby("noise").value.nunique().tolist() == [10, 10]
    for run in saved.results(noise=0.1):
        alone = quadratic(noise=0.1).play(run.seed)
        assert run.strategy == pytest.approx(alone.strategy)
        assert (run.value, run.realised) == pytest.approx((alone.value, alone.realised))
        assert run.measures == pytest.approx(alone.measures)
        assert run.report.keys() == alone.report.keys()
        assert_frame_equal(run.history, alone.history)
    assert len(saved.histories) == 2 * 10 * 60
    assert saved.history(noise=0.1).noise.unique().tolist() == [0.1]


@pytest.mark.parametrize("freedom", [1, 2, 3, 9, 40, 41, 255, 2_000_000])
def test_students_percentile(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-6)


def test_intervals_are_students():
    saved = quiet(quadratic, "out", seeds=7)
    means = pd.read_csv("out/means.csv").iloc[0]
    expected = stats.ttest_1samp(saved.summary.value, 0).confidence_interval(0.95)
    assert (means.value_low, means.value_high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_bars_of_unknown_reward_are_the_intervals_of_its_table(seeds):
    axes = {"leader": "AdaptiveDesign", "follower": "SoftmaxFollower", "rounds": [4, 8]}
    saved = quiet("unknown_reward", "out", instance="small", trajectories=5, seeds=seeds, **axes)
    means = pd.read_csv("out/means.csv")
    expected = (means.value_high - means.value).tolist() if seeds > 1 else [0, 0]
    assert seeds == 1 or min(expected) > 0
    assert saved.report[0].data["margin"][0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("pause", "limit", "cause"), [(0, None, "ArithmeticError: unlucky"), (60, 0.5, "time limit")]
)
def test_one_seed_of_a_batch_fails_alone(pause, limit, cause):
    saved = quiet(quadratic, "out", leader=Unlucky(pause), rounds=3, seeds=12, time_limit=limit)
    rows = table("out")
    assert rows.seed.tolist() == list(range(12)) and not saved.ok
    assert rows.seed[rows.status == "failed"].tolist() == [5] and cause in rows.error[5]
    assert np.isnan(rows.value[5]) and rows.value.count() == 11


def test_a_setting_that_cannot_be_built_fails_alone():
    def fragile(dim: int = 2):
        return quadratic(2 // (dim - 3))

    saved = quiet(fragile, "out", dim=[3, 4, 3], seeds=2)
    assert saved.summary.status.tolist() == ["failed", "failed", "ok", "ok"]
    with pytest.raises(ZeroDivisionError):
        quiet(fragile, "none", dim=3)


class Untidy(Leader):
    def __init__(self, fault):
        self.fault = fault

    def begin(self, briefing, rng):
        self.odd = rng.bit_generator.seed_seq.entropy == 17

    def act(self, observation):
        if self.odd and self.fault == "exit":
            raise SystemExit(4)
        return observation["announced"]

    def report(self):
        return {"thing": object() if self.odd else 1}


@pytest.mark.parametrize(("fault", "cause"), [("exit", "exit(4)"), ("report", "can be saved")])
def test_an_exit_or_a_report_that_cannot_be_saved_fails_alone(fault, cause):
    saved = quiet(quadratic, "out", leader=Untidy(fault), rounds=2, seeds=20)
    assert [(row["seed"], cause in row["error"]) for row in saved.failures] == [(17, True)]


def test_a_vector_is_one_value():
    def fixed(x: tuple[float, ...] = (0.0, 0.0)):
        return Pairing(quadratic().game, FixedLeader(x), BestResponse(), 1)

    assert quiet(fixed, "one", x=[0.5, 1]).summary.x.tolist() == ["[0.5, 1.0]"]
    assert quiet(fixed, "two", x=[[0, 1], [1, 0]]).summary.strategy_0.tolist() == [0, 1]


def test_objects_that_read_alike_stay_apart():
    class Hidden(FixedLeader):
        def __init__(self, secret):
            super().__init__([secret, 0])

    saved = quiet(quadratic, "out", leader=[Hidden(0), Hidden(1), HiC])
    assert saved.summary.leader.tolist() == ["Hidden", "Hidden #2", "HiC"]
    assert saved.summary.strategy_0.tolist()[:2] == [0, 1]


def test_a_figure_gives_way_to_a_parameter_of_its_name():
    saved = quiet(lambda distance=7, rounds=3: quadratic(rounds=2), "out")
    row = saved.summary.iloc[0]
    assert (row.distance, row.rounds, row.rounds_played) == (7, 3, 2)
    assert row.measured_distance == pytest.approx(quadratic(rounds=2).play().measures["distance"])
    with pytest.raises(InputError, match="rename it"):
        quiet(lambda seed=0: quadratic(), "other")


def test_two_projects_keep_their_own_modules(scenario):
    first = quiet(scenario, "first").summary.report_drift[0]
    scenario.with_name("beside.py").write_text("SCALE = 1.500\n")
    assert quiet(scenario, "second").summary.report_drift[0] == pytest.approx(first + 0.2)


def test_two_projects_keep_their_own_packages_that_have_no_init(scenario):
    scenario.write_text(scenario.read_text().replace("beside import SCALE", "parts import beside"))
    scenario.write_text(scenario.read_text().replace("SCALE", "beside.SCALE"))
    scenario.with_name("parts").mkdir()
    drifts = []
    for out, scale in (("first", "0.5"), ("second", "1.500")):
        (scenario.parent / "parts/beside.py").write_text(f"SCALE = {scale}\n")
        drifts.append(quiet(scenario, out).summary.report_drift[0])
    assert drifts[1] == pytest.approx(drifts[0] + 0.2)


def test_a_long_sweep_moves_to_ray_and_a_short_one_stays(monkeypatch):
    left = []

    def run(driver, workers, address):
        dispatch.run_in_process(driver, cores=4)
        left.append(bool(driver.queue))

    monkeypatch.setattr(dispatch, "run", run)
    monkeypatch.setattr(dispatch, "_EVIDENCE", 0.05)
    quiet(quadratic, "short", rounds=[500, 501])
    quiet(quadratic, "long", rounds=[10**6 + more for more in range(8)])
    assert left == [False, True]


@pytest.mark.parametrize(("seconds", "played"), [(0.01, 6), (60, 1)])
def test_runs_whose_first_round_is_their_cost_move_after_one(monkeypatch, seconds, played):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    class Planner(Leader):
        def begin(self, briefing, rng):
            # The first run also compiles.
            clock.now += seconds + 10 * (clock.now == 0)

        def act(self, observation):
            return observation["announced"]

    monkeypatch.setattr(dispatch, "time", clock)
    monkeypatch.setattr(
        dispatch, "run", lambda driver, *_: dispatch.run_in_process(driver, cores=2)
    )
    assert len(quiet(quadratic, "out", leader=Planner(), rounds=3, seeds=6).summary) == played


@needs_ray
def test_what_cannot_travel_is_refused_for_workers_and_otherwise_stays(monkeypatch):
    lock = threading.Lock()

    def locked(rounds: int = 60):
        with lock:
            return quadratic(rounds=rounds)

    with pytest.raises(InputError, match="cannot be sent to a worker"):
        quiet(locked, "refused", workers=1)
    monkeypatch.setattr(dispatch, "_EVIDENCE", 0)
    monkeypatch.setattr(dispatch, "RAY_START", -1e9)
    with pytest.warns(UserWarning, match="goes on in this process"):
        assert len(quiet(locked, "out", rounds=[60, 61, 62], workers=None).summary) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": []}, "dim has no values"),
        ({"noise": float("nan")}, "NaN"),
        ({"dims": 2}, "did you mean dim"),
        ({"seeds": []}, "at least 1"),
        ({"seeds": [1.5]}, "whole number"),
        ({"seeds": range(10**30)}, "at most"),
        ({"dim": range(10**12)}, "at most"),
        ({"dim": range(2000), "rounds": range(2000)}, "4,000,000 settings"),
        ({"workers": 10**6}, "at most"),
        ({"out": 3}, "out must name a folder"),
        ({"leader": 3}, "leader must be"),
    ],
)
def test_bad_arguments_are_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        sweep(quadratic, **options)
    assert not Path("runs").exists()


@pytest.mark.parametrize("scenario", [3, lambda: None, lambda dim: quadratic(dim)])
def test_what_is_no_scenario_is_refused(scenario):
    with pytest.raises(InputError, match=r"scenario must be|must return a Pairing|no default"):
        sweep(scenario)
