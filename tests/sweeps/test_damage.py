"""Whatever befalls a folder or its disk, the intact runs open, each once, and the user is told."""

import errno
import os
import random
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sweep_kit import RUN, contents, quiet, table

from stackelberg import InputError, Pairing, QuadraticGame, load_sweep
from stackelberg.agents import BestResponse, FixedLeader
from stackelberg.cli import main
from stackelberg.sweeps.storing import writer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

OLD = Path(__file__).with_name("format_1")
AXES = {"dim": [1, 2], "seeds": 2}
BRIEFLY = ["--quiet", "--workers", "0"]


def cut(file, share=0.5):
    content = Path(file).read_bytes()
    Path(file).write_bytes(content[: int(share * len(content))])


def whole(folder):
    saved = load_sweep(folder)
    runs = [(run.parameters, run.seed, run.value) for run in saved.results()]
    return saved.summary, saved.histories, runs


def assert_same(found, expected):
    assert_frame_equal(found[0], expected[0])
    assert_frame_equal(found[1], expected[1])
    assert found[2] == expected[2]


@pytest.fixture
def before(scenario):
    return whole(quiet(scenario, "out", **AXES).path)


def batches():
    return sorted(Path("out/histories").iterdir(), key=lambda file: file.stem[-8:])


RECORD_DAMAGE = {
    "cut short": cut,
    "empty": lambda file: cut(file, 0),
    "missing": os.remove,
    "other JSON": lambda file: Path(file).write_text('{"format": 1, "settings": []}'),
    "a wrong digit": lambda f: Path(f).write_text(Path(f).read_text().replace('m": 2', 'm": 3')),
}


@pytest.mark.parametrize("damage", RECORD_DAMAGE)
def test_a_sweep_with_a_damaged_record_opens_and_still_knows_its_code(scenario, before, damage):
    RECORD_DAMAGE[damage]("out/sweep.json")
    with pytest.warns(UserWarning, match="sweep.json is missing, damaged"):
        assert_same(whole("out"), before)
        scenario.with_name("beside.py").write_text("SCALE = 0.75\n")
        with pytest.raises(InputError, match=r"beside\.py changed"):
            quiet(scenario, "out", **AXES)
        scenario.with_name("beside.py").write_text("SCALE = 0.5\n")
        quiet(scenario, "out", **AXES)
    assert_same(whole("out"), before)
    assert len(batches()) == 4


def test_batches_alone_open_but_do_not_resume(scenario, before):
    shutil.copytree("out/histories", "bare/histories")
    with pytest.warns(UserWarning, match="sweep.json is missing"):
        assert_same(whole("bare"), before)
        assert load_sweep("bare").record["scenario"] == "guess"
        with pytest.raises(InputError, match=r"no intact sweep\.json"):
            quiet(scenario, "bare", **AXES)
    assert len(list(Path("bare/histories").iterdir())) == 4


def test_a_record_that_a_sync_tool_put_back_hides_no_runs(scenario):
    quiet(scenario, "out")
    stale = Path("out/sweep.json").read_bytes()
    before = whole(quiet(scenario, "out", **AXES).path)
    os.rename("out/sweep.json", "out/sweep (conflicted copy).json")
    for name in ("sweep.json", "sweep.json.bak"):
        Path("out", name).write_bytes(stale)
    with pytest.warns(UserWarning, match="read from sweep .conflicted copy"):
        assert_same(whole("out"), before)
    os.remove("out/sweep (conflicted copy).json")
    assert_same(whole("out"), before)
    with pytest.raises(InputError, match=r"no intact sweep\.json"):
        quiet(scenario, "out", **AXES)


@pytest.mark.parametrize("share", [0, 0.3, 0.9, 0.99])
def test_a_folder_of_the_first_release_opens_whole_with_its_record_cut(share):
    cut(Path(shutil.copytree(OLD, "out"), "sweep.json"), share)
    with pytest.warns(UserWarning, match="sweep.json is missing, damaged"):
        assert_same(whole("out"), whole(OLD))


def test_runs_whose_parameters_are_lost_still_open():
    cut(Path(shutil.copytree(OLD, "out"), "sweep.json"), 0.93)
    os.remove("out/summary.csv")
    with pytest.warns(UserWarning, match="sweep.json|the parameters of 1 of its settings"):
        rows = load_sweep("out").summary
        assert main(["--redraw", "out"]) == 1
    assert rows.value.tolist()[:2] == load_sweep(OLD).summary.value.tolist()[:2]
    assert rows.step.tolist()[:3] == [1, 1, 1]
    assert rows.setting.tolist()[3:] == ["8bc83409fe71eeda"] * 3


def test_labels_of_every_kind_are_recovered_from_the_summary(monkeypatch):
    def labelled(text: str = "", flag: bool = False, size: float | None = None):
        return Pairing(QuadraticGame.random(1, 1, seed=0), FixedLeader([0]), BestResponse(), 1)

    # Batches as the first release wrote them.
    monkeypatch.setattr(writer, "pack", lambda tables, documents, onto: onto)
    first = writer._first_record
    monkeypatch.setattr(writer, "_first_record", lambda *given: first(*given) | {"origin": None})
    texts = ["", "1", "-x", "'q", "True", "é,\n"]
    before = whole(quiet(labelled, "out", text=texts, size=[None, 1, 1e-7]).path)
    for name in ("sweep.json", "sweep.json.bak"):
        os.remove(Path("out", name))
    with pytest.warns(UserWarning, match="sweep.json is missing"):
        assert_same(whole("out"), before)


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        "{} (1).npz",
        "{} 2.npz",
        "{} (Ann's conflicted copy 2031-05-06).npz",
        "{}.sync-conflict-20310506-101112-ABCDEFG.npz",
        "{}-LAPTOP.npz",
        "Copy of {}.npz",
    ],
)
def test_a_sync_tools_copies_count_once(scenario, before, name, keep):
    for file in batches():
        (shutil.copy if keep else shutil.move)(file, file.with_name(name.format(file.stem)))
        file.with_name(f"._{file.name}").write_text("a resource fork")
    assert_same(whole("out"), before)
    grown = quiet(scenario, "out", dim=[1, 2], seeds=3)
    assert_same(whole(grown.path), whole(quiet(scenario, "whole", dim=[1, 2], seeds=3).path))


def test_copies_in_a_folder_of_the_first_release_count_once():
    for file in list(Path(shutil.copytree(OLD, "out"), "histories").iterdir()):
        shutil.copy(file, file.with_stem(f"{file.stem} (1)"))
    assert_same(whole("out"), whole(OLD))


def test_a_batch_of_other_code_is_left_out(scenario, before):
    scenario.with_name("beside.py").write_text("SCALE = 0.75\n")
    stray = max(quiet(scenario, "other", dim=1, seeds=3).path.glob("histories/*"))
    shutil.copy(stray, Path("out/histories", f"{stray.stem} (1).npz"))
    with pytest.warns(UserWarning, match=r"\(1\)\.npz is from another sweep"):
        assert_same(whole("out"), before)


def test_a_damaged_batch_is_named_and_run_again_and_kept(scenario, before, capsys):
    file = batches()[1]
    cut(file)
    assert main(["--redraw", "out"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("warning: ") and f"{file.name} is damaged" in line
    with pytest.warns(UserWarning, match=f"{file.name} is damaged"):
        saved = load_sweep("out")
        assert saved.summary.seed.tolist() == [0, 0, 1] and list(saved.unread) == [file.absolute()]
        quiet(scenario, "out", **AXES)
    assert_same(whole("out"), before)
    assert len(list(Path("out/unread").iterdir())) == 1


def test_no_damage_to_a_batch_gives_a_wrong_figure(scenario):
    before = whole(quiet(scenario, "out", seeds=2).path)
    file, chance, lost = batches()[1], random.Random(0), 0
    sound = file.read_bytes()
    for place in chance.sample(range(len(sound)), 60) + list(
        range(len(sound) - 440, len(sound), 7)
    ):
        flipped = sound[place] ^ (1 << chance.randrange(8))
        file.write_bytes(sound[:place] + bytes([flipped]) + sound[place + 1 :])
        with warnings.catch_warnings(record=True, action="always") as told:
            found = whole("out")
        lost += bool(told)
        assert_same(found, (before[0][:1], before[1][:5], before[2][:1]) if told else before)
    assert lost > 40


def test_a_damaged_report_leaves_the_runs():
    cut(Path(shutil.copytree(OLD, "out"), "report.npz"))
    with pytest.warns(UserWarning, match=r"report\.npz is damaged"):
        assert load_sweep("out").report == []
    assert_same(whole("out"), whole(OLD))


@pytest.mark.parametrize(("count", "name"), [(300, "measure"), (5000, "λ of the link")])
def test_many_measures_are_saved_and_read_back(count, name, capsys):
    class Measured(QuadraticGame):
        def measures(self, x):
            return {f"{name} {i}": x[:, 0] + i for i in range(count)}

    def measured():
        game = QuadraticGame.random(1, 1, seed=0)
        game.__class__ = Measured
        return Pairing(game, FixedLeader([0.5]), BestResponse(), 1)

    quiet(measured, "out", seeds=2)
    expected = 0.5 + np.arange(count)
    assert (table("out").filter(like=name) == expected).all(axis=None)
    assert list(load_sweep("out").results(seed=1)[0].measures.values()) == expected.tolist()
    assert main(["--redraw", "out"]) == 0
    assert max(map(len, capsys.readouterr().out.splitlines())) < 1000


def test_a_disk_may_fill_at_any_write(scenario, monkeypatch, capsys):
    scenario.write_text(scenario.read_text() + "\ndef report(saved):\n    return []\n")
    words = [str(scenario), "--seeds", "2", *BRIEFLY]
    real, room = {name: getattr(os, name) for name in ("fsync", "mkdir")}, 0

    def filling(name):
        def write(target, *more):
            nonlocal left
            if name == "fsync" or not os.path.exists(target):
                left -= 1
                if left < 0:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real[name](target, *more)

        return write

    expected = table(quiet(scenario, "whole", seeds=2).path)
    while True:
        out, left = ["--out", f"out-{room}"], room
        with monkeypatch.context() as patch:
            for name in real:
                patch.setattr(os, name, filling(name))
            status = main([*words, *out])
        if status == 0:
            break
        (line,) = capsys.readouterr().err.splitlines()
        assert status == 2 and "No space left on device" in line
        assert not list(Path().rglob("*.partial"))
        assert main([*words, *out, "--no-plots"]) == 0
        assert_frame_equal(table(out[1]), expected)
        room += 1
    assert room >= 12


def test_a_read_only_folder_is_named_in_one_line(scenario, shell):
    # Root writes to read-only folders unless it gives up that power.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("needs setpriv")
    quiet(scenario, "out")
    Path("runs").mkdir()
    before = contents("out")
    for path in (Path("out"), Path("runs"), *Path("out").rglob("*")):
        path.chmod(0o555)
    run, redraw = [scenario, *BRIEFLY], ["--redraw", "out"]
    for words in (redraw, [*redraw, "--out", "out/new"], run, [*run, "--out", "out"]):
        assert shell.run(*words, program=[*unprivileged, sys.executable, RUN]) == 2
        (line,) = shell.output.splitlines()
        assert "cannot write to" in line and "Permission denied" in line
    assert contents("out") == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_to_a_full_disk_is_named_in_one_line(scenario):
    with open("/dev/full", "w") as full:
        command = [sys.executable, RUN, scenario, "--no-plots", *BRIEFLY]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "No space left on device" in line
