"""What a sweep prints and draws, and its progress bars."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.text import Text
from sweep_kit import quiet

from stackelberg import (
    MDP,
    InputError,
    MatrixGame,
    Pairing,
    QuadraticGame,
    compare,
    load_sweep,
    sweep,
)
from stackelberg.agents import BestResponse, FixedLeader, NaiveGradient
from stackelberg.cli import main
from stackelberg.core.progress import progress_bar
from stackelberg.plots.render import built_in, picture
from stackelberg.sweeps.running.time_left import TimeLeft

MODEL = """state,action,next_state,probability,reward,leader_reward
home,car,work,1,1,0
home,bus,work,1,0.5,3
work,stay,work,1,0,0
"""


def naive(instance: int = 0, rounds: int = 5):
    game = QuadraticGame.random(3, 1, seed=instance)
    return Pairing(game, NaiveGradient(), BestResponse(), rounds)


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_spread_is_drawn_only_for_several_seeds():
    for seeds in (1, 2):
        figures = quiet(naive, "out", instance=[0, 1], seeds=seeds).figures()
        (axes,) = figures["convergence"].axes
        assert axes.get_yscale() == "log" and len(axes.collections) == 2 * (seeds > 1)
        assert ("95%" in words(figures["against-instance"])) == (seeds > 1)


@pytest.mark.parametrize(("shift", "kind"), [(5, PolyCollection), (1, LineCollection)])
def test_bands_that_overlap_become_whiskers(shift, kind):
    band = np.tile([[0.0], [1], [2]], 3)
    data = {"panel": ["", ""], "line": ["a", "b"], "seeds": [9, 9], "note": ""}
    data |= {"round": [[1, 2, 3]] * 2, "band": [band, band + shift]}
    data |= dict.fromkeys(("optimum", "baseline"), [np.nan] * 2)
    (axes,) = picture(built_in("convergence"), data).axes
    assert [isinstance(one, kind) for one in axes.collections] == [True, True]


def test_a_value_that_one_leader_proves_is_the_best_for_all():
    def build():
        return Pairing(
            MatrixGame([[2, 4], [1, 3]], np.eye(2)), FixedLeader([1, 0]), BestResponse(), 2
        )

    saved = quiet(build, "out", leader=["FixedLeader([1, 0])", "OptimalCommitment"])
    (axes,) = saved.figures()["convergence"].axes
    assert axes.get_yscale() == "log" and axes.lines[0].get_ydata() == pytest.approx(3.5 - 2)


def test_runs_of_one_round_get_bars_and_no_curve():
    assert list(quiet(naive, "one", rounds=1).figures()) == ["design"]
    leaders = [FixedLeader([0, 0, 1]), FixedLeader([0, 1, 0])]
    assert list(quiet(naive, "two", rounds=1, leader=leaders).figures()) == ["value-by-setting"]


def test_a_sweeps_leaders_are_compared():
    saved = quiet(naive, "out", leader=["NaiveGradient", "FixedLeader([0, 0, 0])"], seeds=3)
    runs = naive().play_many(range(3))
    found = saved.compare("NaiveGradient", "FixedLeader([0, 0, 0])")
    assert found.difference == pytest.approx(np.mean([one.value - one.baseline for one in runs]))
    assert compare(saved.results(leader="NaiveGradient"), runs).high == pytest.approx(0, abs=1e-9)


def test_a_model_file_takes_limits_and_prints_its_baseline(capsys):
    Path("model.csv").write_text(MODEL)
    assert MDP.from_csv("model.csv", reward="leader_reward")[1].max() == 3
    given = "own_model model=model.csv start=home temperature=0.5 rounds=1 effort=0.1"
    limits = "payable=home:bus;work max_payment=0.25 max_sites=1"
    assert main(f"{given} {limits} --format pdf --workers 0 --quiet --out out".split()) == 0
    (run,), printed = load_sweep("out").results(), capsys.readouterr()
    assert run.strategy.tolist() == [0.25, 0] and run.baseline == pytest.approx(3 / (1 + np.e))
    assert f"{run.baseline:.6g}" in printed.out and "no payments" in printed.out and not printed.err
    assert Path("out/design.pdf").read_bytes().startswith(b"%PDF")
    ((file, figure),) = load_sweep("out").plot(format="svg").items()
    assert b"<svg" in file.read_bytes() and "home, bus" in words(figure)
    with pytest.raises(InputError, match="png, pdf or svg"):
        sweep(naive, plots="doc", out="never")
    assert not Path("never").exists()


@pytest.mark.parametrize("shown", [False, True])
def test_one_switch_silences_a_leaders_bar_too(shown, capsys):
    class Searching(FixedLeader):
        def begin(self, briefing, rng):
            with progress_bar("searching", 1, delay=0):
                super().begin(briefing, rng)

    sweep(naive, leader=Searching([0, 0, 0]), workers=0, plots=False, progress=shown)
    printed = capsys.readouterr().err
    assert "searching" in printed if shown else not printed


def test_wide_rows_are_folded(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    class Measured(QuadraticGame):
        def measures(self, x):
            names = [f"follower_{i}_value" for i in range(40)] + [
                f"{i}_long_name" for i in range(12)
            ]
            return dict.fromkeys(names, x[:, 0])

    def build():
        (pairing := naive()).game.__class__ = Measured
        return pairing

    text = str(quiet(build, "out"))
    assert max(map(len, text.splitlines())) <= 120 and "11_long_name" in text
    assert "follower_3" not in text and "follower_39_value" in Path("out/means.csv").read_text()


def test_time_left_leaves_out_a_slow_start_and_follows_a_change_of_pace():
    clock = TimeLeft(0, 1000)
    assert clock.seconds(30, 0) is None and clock.seconds(40, 1) is None
    estimates = [clock.seconds(40 + done / 10, 1 + done) for done in range(1, 100)]
    assert estimates[0] is None and estimates[-1] == pytest.approx(90)
    estimates = [clock.seconds(50 + done, 101 + done) for done in range(100)]
    assert estimates[-1] == pytest.approx(800)
    assert clock.seconds(159, 200) == pytest.approx(790) and clock.seconds(2000, 200) is None
