"""Nothing that was saved is lost, repeated or mixed with other results."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from sweep_kit import contents, quiet, table, wait_for

from stackelberg import InputError, Pairing, load_sweep
from stackelberg.agents import FixedLeader, SoftmaxFollower
from stackelberg.incentive.published import small_game

BRIEFLY = ("--no-plots", "--quiet", "--workers", 0, "--out", "out")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_resumes_and_shuts_out_a_second_driver(scenario, shell, stop):
    (shell.signals / "hold").touch()
    driver = shell.start(scenario, "--seeds", 8, *BRIEFLY)
    wait_for(lambda: shell.begun() == [0, 1, 2])
    before = contents("out")
    with pytest.raises(InputError, match="another sweep is writing"):
        quiet(scenario, "out", seeds=8)
    assert contents("out") == before
    assert load_sweep("out").summary.seed.tolist() == [0, 1]

    os.kill(driver.pid, stop)
    assert driver.wait() == (130 if stop == signal.SIGINT else -stop)
    assert ("--out out" in shell.output) == (stop == signal.SIGINT)
    Path("out/histories/.1.partial").write_bytes(b"half a file")
    for name in ("hold", "begun"):
        (shell.signals / name).unlink()
    assert shell.run(scenario, "--seeds", 8, *BRIEFLY) == 0
    assert shell.begun() == [2, 3, 4, 5, 6, 7]
    quiet(scenario, "whole", seeds=8)
    assert Path("out/summary.csv").read_bytes() == Path("whole/summary.csv").read_bytes()
    assert not list(Path("out").rglob("*.partial"))


def test_seeds_and_values_can_be_added_and_none_dropped(scenario, shell, monkeypatch):
    monkeypatch.setenv("SIGNALS", str(shell.signals))
    quiet(scenario, "out", dim=2, seeds=2)
    grown = quiet(scenario, "out", dim=[1, 2], seeds=3)
    assert shell.begun() == [0, 0, 1, 1, 2, 2]
    whole = quiet(scenario, "whole", dim=[1, 2], seeds=3)
    assert_frame_equal(grown.summary, whole.summary)
    assert_frame_equal(grown.histories, whole.histories)
    quiet(scenario, "out", dim=1, seeds=1)
    assert_frame_equal(table("out"), table("whole"))


def test_a_failed_row_is_tried_again(scenario, shell, monkeypatch):
    monkeypatch.setenv("SIGNALS", str(shell.signals))
    (shell.signals / "hold").touch()
    assert [row["seed"] for row in quiet(scenario, "out", seeds=3, time_limit=0.5).failures] == [2]
    (shell.signals / "hold").unlink()
    assert quiet(scenario, "out", seeds=3).summary.status.tolist() == ["ok"] * 3
    assert shell.begun() == [0, 1, 2, 2]


@pytest.mark.parametrize(
    "name",
    ["guess.py", "beside.py", "lazy/inner.py", "lazy/factor.txt", "data/shift.txt", "mine.py"],
)
def test_an_edit_is_refused_and_the_old_results_stay(scenario, name):
    quiet(scenario, "out", leader="project/mine.py")
    before = contents("out")
    with (scenario.parent / name).open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match="the scenario" if name == "guess.py" else name):
        quiet(scenario, "out", leader="project/mine.py", seeds=2)
    assert contents("out") == before


def test_an_unrelated_edit_or_a_move_is_no_change(scenario):
    quiet(scenario, "out")
    for name in ("unrelated.txt", "mine.py"):
        scenario.with_name(name).write_text("changed")
    shutil.move(scenario.parent, "moved")
    assert len(quiet("moved/guess.py", "out", seeds=2).summary) == 2


def test_a_scenario_that_never_gave_a_result_may_be_mended(scenario):
    source = scenario.read_text()
    scenario.write_text(source.replace("self.offset += 0.01", "self.ofset += 0.01"))
    assert not quiet(scenario, "out", seeds=2).ok
    scenario.write_text(source)
    assert quiet(scenario, "out").summary.status.tolist() == ["ok"]


SCRIPT = """
from stackelberg import Leader, Pairing, QuadraticGame, sweep
from stackelberg.agents import BestResponse, FixedLeader
SHIFT = {shift}
class Shifted(Leader):
    def act(self, observation):
        return [SHIFT] if "a" in {{"a", "b", "c"}} else None
def build():
    return Pairing(QuadraticGame.random(1, 1, seed=0), Shifted(), BestResponse(), 2)
sweep(build, seeds={seeds}, out="out", workers=0, plots=False)
"""


def test_a_script_may_change_its_call_but_not_its_functions(shell):
    for blank, shift, seeds, status in [(0, 0.1, 1, 0), (3, 0.1, 2, 0), (3, 0.2, 3, 1)]:
        Path("script.py").write_text("\n" * blank + SCRIPT.format(shift=shift, seeds=seeds))
        assert shell.run("script.py", program=[sys.executable]) == status, shell.output
    assert "the scenario changed" in shell.output and len(table("out")) == 2


def test_other_files_are_never_overwritten(scenario):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("a year of work")
    for out, message in [("out", "holds other files"), ("out/summary.csv", "is a file")]:
        with pytest.raises(InputError, match=message):
            quiet(scenario, out)
    assert contents("out") == {Path("out/summary.csv"): b"a year of work"}
    quiet(scenario, "other")
    with pytest.raises(InputError, match="holds results of guess"):
        quiet("cournot", "other", rounds=5)


def test_a_game_that_has_been_played_is_still_the_same_game():
    game = small_game(0.2)
    for seeds in (1, 2):
        saved = quiet(
            lambda: Pairing(game, FixedLeader([1.0]), SoftmaxFollower(), 1), "out", seeds=seeds
        )
    assert saved.summary.status.tolist() == ["ok", "ok"]
