"""A resume is refused after a change to what the rows depend on, and only then, moved or not."""

import enum
import importlib
import os
import shutil
import sys
import time
from importlib import metadata
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from sweep_kit import checkout, contents, quiet, table

from stackelberg import InputError, Pairing, QuadraticGame, load_sweep
from stackelberg.agents import BestResponse, FixedLeader
from stackelberg.sweeps.storing.writer import Writer

READER = """
import os, runpy, sys
from pathlib import Path
from stackelberg import Leader, Pairing, QuadraticGame
from stackelberg.agents import BestResponse

HERE = Path(__file__).parent
NAME = "".join(["x", ".csv"])  # So that the source does not spell it.

def number(*files):
    return sum(float(Path(file).read_text()) for file in files)

class Reader(Leader):
    def __init__(self, at, later):
        self.at, self.later = at, later

    def begin(self, briefing, rng):
        self.at += self.later(rng.bit_generator.seed_seq.entropy) or 0

    def act(self, observation):
        return [self.at]

def scenario({parameters}):
    leader = Reader({built}, lambda seed: {run})
    return Pairing(QuadraticGame.random(1, 1, seed=0), leader, BestResponse(), 1)
{more}
"""


def write(parameters="", built="0", run="0", more=""):
    Path("one/data").mkdir(parents=True, exist_ok=True)
    Path("one/data/x.csv").write_text("0.1")
    Path("one/s.py").write_text(READER.format(**locals()))


def edit(file):
    """Neither the size nor the time of the file shows it."""
    before = os.stat(file)
    Path(file).write_text(Path(file).read_text().replace("0.1", "0.3"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def refused(message, scenario, out, **options):
    before = contents(out)
    with pytest.raises(InputError, match=message):
        quiet(scenario, out, **options)
    assert contents(out) == before


# How the data reaches the rows: the scenario, and the value given for a project's folder.
ROUTES = {
    "default": ({"parameters": "p: Path = HERE / 'data' / NAME", "built": "number(p)"}, None),
    "default text": ({"parameters": "p = str(HERE / 'data' / NAME)", "run": "number(p)"}, None),
    "path": ({"parameters": "p: Path", "built": "number(p)"}, lambda at: at / "data/x.csv"),
    "text": ({"parameters": "p: str", "run": "number(p)"}, lambda at: str(at / "data/x.csv")),
    "paths": (
        {"parameters": "p: list[Path]", "run": "number(*p)"},
        lambda at: [at / "data/x.csv"],
    ),
    "folder": ({"parameters": "p: Path", "run": "number(p / NAME)"}, lambda at: at / "data"),
    "unseen by Python": (
        {"parameters": "p: str", "run": "float(os.popen(f'cat {p}').read())"},
        lambda at: str(at / "data/x.csv"),
    ),
    "in a build": ({"built": "number(HERE.joinpath('data', NAME))"}, None),
    "in a run": ({"run": "number(HERE.joinpath('data', NAME))"}, None),
    "in an agent": (
        {"more": "AXES = {'leader': [Reader(0, lambda _, f=HERE / 'data' / NAME: number(f))]}"},
        None,
    ),
}
# From where the command is given, whether paths are written in full, and the output folder.
HABITS = {
    "inside": ("{}", False, "out"),
    "inside, in full": ("{}", True, "out"),
    "from above": (".", False, "{}/out"),
    "results elsewhere": (".", True, "out"),
}


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("route", ROUTES)
def test_a_project_that_moved_resumes_unless_it_was_edited(tmp_path, route, habit, move):
    (source, given), (cwd, full, out) = ROUTES[route], HABITS[habit]
    write(**source)

    def command(name):
        os.chdir(tmp_path / cwd.format(name))
        at = tmp_path / name if full else Path(os.path.relpath(tmp_path / name))
        return at / "s.py", out.format(name), {"p": given(at)} if given else {}

    scenario, folder, values = command("one")
    quiet(scenario, folder, seeds=2, **values)
    move(tmp_path / "one", tmp_path / "two")
    scenario, folder, values = command("two")
    resumed = quiet(scenario, folder, seeds=3, **values)
    assert len(list(resumed.path.glob("histories/*"))) == 3
    assert resumed.summary.strategy_0.tolist() == [0.1] * 3
    assert_frame_equal(resumed.summary, quiet(scenario, "whole", seeds=3, **values).summary)

    move(tmp_path / "two", tmp_path / "three")
    edit(tmp_path / "three/data/x.csv")
    scenario, folder, values = command("three")
    refused("x.csv changed", scenario, folder, seeds=3, **values)


@pytest.mark.parametrize("out", ["out", "{}/out"])
def test_the_folder_of_a_model_is_renamed(tmp_path, out):
    """The scenario is bundled, so only the parameter shows where the project went."""
    header = "state,action,next_state,probability,reward,leader_reward\n"
    Path("one").mkdir()
    Path("one/m.csv").write_text(f"{header}a,stay,a,1,0.1,0\na,go,a,1,0,1\n")

    def command(name, **more):
        model = tmp_path / name / "m.csv"
        return {
            "scenario": "own_model",
            "out": out.format(name),
            "model": model,
            "rounds": 1,
        } | more

    quiet(**command("one"))
    os.rename("one", "two")
    saved = quiet(**command("two", cost=[0.3, 0.5]))
    assert saved.axes == {"cost": [0.3, 0.5]} and len(list(saved.path.glob("histories/*"))) == 2
    assert len(saved.results(model=str(tmp_path / "two/m.csv"))) == 2
    os.rename("two", "three")
    edit("three/m.csv")
    refused("m.csv changed", **command("three"))


def test_a_file_of_agents_moves_with_its_project(scenario):
    quiet(scenario, "out", leader="project/mine.py")
    os.rename("project", "moved")
    saved = quiet("moved/guess.py", "out", leader="moved/mine.py", seeds=2)
    assert saved.summary.leader.tolist() == ["moved/mine.py:Mine"] * 2


def test_a_new_file_in_the_place_of_one_that_was_renamed_is_a_new_setting():
    write("p: Path", "number(p)")
    old, new = Path("one/data/x.csv"), Path("one/data/y.csv")
    quiet("one/s.py", "out", p=old)
    old.rename(new)
    quiet("one/s.py", "out", p=new)
    old.write_text("0.2")
    for _ in range(2):
        rows = quiet("one/s.py", "out", p=[new, old]).summary
        assert rows[["p", "strategy_0"]].values.tolist() == [[str(new), 0.1], [str(old), 0.2]]


def test_the_data_of_a_setting_that_is_not_asked_for_counts_too():
    write("p: Path", "number(p)")
    shutil.copy("one/data/x.csv", "y.csv")
    quiet("one/s.py", "out", p="one/data/x.csv")
    assert len(quiet("one/s.py", "out", p="y.csv").summary) == 2
    edit("y.csv")
    refused("y.csv changed", "one/s.py", "out", p="one/data/x.csv")


@pytest.mark.parametrize("kind", ["Path", "str"])
def test_a_folder_may_neither_gain_nor_lose_a_file(kind):
    write(f"p: {kind}", run="len(os.listdir(p)) / 10")
    quiet("one/s.py", "out", p="one/data")
    Path("one/data/.DS_Store").touch()
    quiet("one/s.py", "out", p="one/data")
    Path("one/data/deep").mkdir()
    Path("one/data/deep/y.txt").touch()
    refused("y.txt was added", "one/s.py", "out", p="one/data")
    shutil.rmtree("one/data/deep")
    Path("one/data/x.csv").unlink()
    refused("x.csv went missing", "one/s.py", "out", p="one/data")


def test_results_may_lie_in_a_folder_that_a_parameter_names():
    write("p: Path", "number(p / 'data' / NAME)")
    for seeds in (1, 2, 3):
        assert len(quiet("one/s.py", "one/out", p="one", seeds=seeds).summary) == seeds


@pytest.mark.parametrize(
    "source",
    [
        {"run": "number(*HERE.joinpath('data').glob('*.csv'))"},
        {"built": "number(*HERE.joinpath('data').glob('*.csv'))"},
        {"built": "number(f) if (f := HERE.joinpath('data', 'y' + '.csv')).exists() else 0"},
    ],
)
def test_a_file_that_the_scenario_would_now_find_is_a_change(source):
    write(**source)
    quiet("one/s.py", "out")
    Path("one/data/notes.txt").touch()
    quiet("one/s.py", "out", seeds=2)
    Path("one/data/y.csv").write_text("0.2")
    refused("y.csv was added", "one/s.py", "out", seeds=3)


def test_a_link_that_points_at_other_data_is_a_change():
    write(run="number(HERE / NAME)")
    Path("one/x.csv").symlink_to("data/x.csv")
    quiet("one/s.py", "out")
    Path("one/data/y.csv").write_text("0.2")
    Path("one/x.csv").unlink()
    Path("one/x.csv").symlink_to("data/y.csv")
    refused("x.csv changed", "one/s.py", "out")


def test_a_project_may_live_in_a_hidden_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(run="number(HERE.joinpath('data', NAME), Path.home() / '.keys' / NAME)")
    shutil.copytree("one/data", ".keys")
    os.rename("one", ".work")
    quiet(".work/s.py", "out")
    assert ".keys" not in Path("out/sweep.json").read_text()
    edit(".work/data/x.csv")
    refused("x.csv changed", ".work/s.py", "out")


@pytest.mark.parametrize(
    "run",
    [
        "__import__('far' + 'away').AT",
        "runpy.run_path(str(HERE.parent / 'lib' / 'faraway.py'))['AT']",
    ],
)
def test_code_that_a_run_loads_by_a_computed_name_counts(run):
    write(run=run, more="sys.path.append(str(HERE.parent / 'lib'))")
    Path("lib").mkdir()
    Path("lib/faraway.py").write_text("AT = 0.1")
    assert quiet("one/s.py", "out").ok
    sys.modules.pop("faraway", None)
    edit("lib/faraway.py")
    refused("faraway.py changed", "one/s.py", "out")


def test_what_a_run_read_is_known_after_a_kill(shell):
    write(run="os.kill(os.getpid(), 9) if seed else number(HERE.joinpath('data', NAME))")
    assert shell.run("one/s.py", "--seeds", 2, "--workers", 0, "--out", "out") == -9
    os.rename("one", "two")
    edit("two/data/x.csv")
    refused("x.csv changed", "two/s.py", "out")


@pytest.mark.parametrize("when", ["built", "run"])
@pytest.mark.parametrize("first", ["0", "os.system('true')"])
def test_an_edit_during_a_sweep_stops_it_before_rows_are_mixed(when, first, monkeypatch):
    def add_and_edit(*batch):
        add(*batch)
        Path("one/data/x.csv").write_text("0.3")

    add = Writer.add
    monkeypatch.setattr(Writer, "add", add_and_edit)
    write("k: int = 0", **{when: f"{first} + number(HERE.joinpath('data', NAME))"})
    os.utime("one/data/x.csv", (0, 0))
    with pytest.raises(InputError, match=r"stopped, because one/data/x\.csv changed"):
        quiet("one/s.py", "out", k=[1, 2, 3])
    assert table("out").strategy_0.tolist() == [0.1]
    monkeypatch.setattr(Writer, "add", add)
    Path("one/data/x.csv").write_text("0.1")
    assert quiet("one/s.py", "out", k=[1, 2, 3]).summary.strategy_0.tolist() == [0.1] * 3


@pytest.mark.parametrize(
    "source",
    [
        {"run": "print(seed, file=open(p / 'log.txt', 'a'), flush=True)"},
        {"run": "0 * (p / f'log-{seed}.txt').write_text('done')"},
        {"run": "0 * (p / NAME).write_text(str(number(p / NAME) + 1))"},
        {"run": "os.system(f'echo {seed} > answer.txt') + 0 * number('answer.txt')"},
        {"run": "number(p / NAME) + (os.chmod(p / NAME, 0o640) or 0)"},
        {"built": "print(1, file=open(p / 'log.txt', 'a'), flush=True) or 0"},
        {"more": "def report(saved):\n    saved.summary.to_csv('table.csv')\n    return []"},
    ],
)
def test_files_that_a_sweep_writes_are_no_change(source):
    write("p: Path", **source)
    for seeds in (2, 3, 4):
        assert quiet("one/s.py", "out", p="one/data", seeds=seeds).summary.value.count() == seeds


def test_a_file_that_the_scenario_makes_once_and_then_reads_counts():
    write(built="0 * (f.exists() or f.write_text('0.1')) + number(f)", more="f = HERE / NAME")
    quiet("one/s.py", "out")
    edit("one/x.csv")
    refused("x.csv changed", "one/s.py", "out")


SCRIPT = """
import helper
from stackelberg import sweep
def build(p=HERE / "data" / NAME):
    return Pairing(QuadraticGame.random(1, 1, 0), Reader(helper.AT, later), BestResponse(), 1)
def later(seed):
    return number(os.path.join(os.path.dirname(__file__), "data", NAME))
saved = sweep(build, seeds=int(sys.argv[1]), out=HERE / "out", workers=0, plots=False)
saved.summary.to_csv("table.csv")
"""


def test_a_script_that_moved_resumes_unless_it_was_edited(shell):
    write(more=SCRIPT)
    Path("one/helper.py").write_text("AT = 0.1")
    for old, new, seeds in [("one", "two", 1), ("two", "three", 2), ("three", "four", 3)]:
        assert shell.run(f"{old}/s.py", seeds, program=[sys.executable]) == 0, shell.output
        assert len(table(f"{old}/out")) == seeds
        os.rename(old, new)
    for name in ("data/x.csv", "helper.py"):
        edit(f"four/{name}")
    assert shell.run("four/s.py", 4, program=[sys.executable]) == 1
    assert "x.csv changed" in shell.output and "helper.py changed" in shell.output


def test_a_notebooks_module_counts_and_must_be_the_one_on_disk(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    Path("cell_helper.py").write_text("AT = 0.1")
    cell = {"__name__": "notebook", "fixed": fixed}
    exec("import cell_helper\ndef build():\n    return fixed(cell_helper.AT)", cell)
    quiet(cell["build"], "out")
    time.sleep(0.02)
    Path("cell_helper.py").write_text("AT = 0.25")
    with pytest.raises(InputError, match="edited after Python imported it"):
        quiet(cell["build"], "other")
    importlib.reload(sys.modules["cell_helper"])
    refused("cell_helper.py changed", cell["build"], "out")
    assert quiet(cell["build"], "other").summary.strategy_0.tolist() == [0.25]
    del sys.modules["cell_helper"]


def fixed(at):
    at = getattr(at, "value", at)
    return Pairing(QuadraticGame.random(1, 1, seed=0), FixedLeader([at]), BestResponse(), 1)


def test_a_name_that_stands_for_another_value_is_a_change():
    quiet(fixed, "out", at=enum.Enum("Level", {"LOW": 0.1}).LOW)
    quiet(fixed, "out", at=enum.Enum("Level", {"LOW": 0.1}).LOW)
    refused("at=LOW changed", fixed, "out", at=enum.Enum("Level", {"LOW": 0.2}).LOW)


def test_any_edit_to_the_package_is_refused_and_a_new_file_is_none(shell, tmp_path):
    def status(name):
        words = ("hic_quadratic", "rounds=20", "--seeds", 1, "--no-plots", "--out", "out")
        return shell.run(*words, program=[sys.executable, f"{name}/run.py"])

    checkout(tmp_path / "one")
    assert status("one") == 0, shell.output
    os.rename("one", "two")
    Path("two/agents/leaders/mine.py").write_text("")
    assert status("two") == 0, shell.output
    before = contents("out")
    for name in (
        "stackelberg/core/loop.py",
        "stackelberg/mdp/soft.py",
        "agents/leaders/mine.py",
        "scenarios/data/commute.csv",
    ):
        source = Path("two", name).read_text()
        Path("two", name).write_text(f"{source}\n")
        assert status("two") == 2 and name in shell.output and shell.output.count("\n") == 1
        Path("two", name).write_text(source)
    assert contents("out") == before


@pytest.mark.parametrize(("library", "counts"), [("numpy", 1), ("scikit-learn", 1), ("tqdm", 0)])
def test_the_versions_of_the_libraries_that_compute_the_rows_count(monkeypatch, library, counts):
    write(more="def unused():\n    import sklearn")
    quiet("one/s.py", "out")
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "99.0" if n == library else real(n))
    if counts:
        refused(f"computed with {library} {real(library)}, not 99.0", "one/s.py", "out")
    else:
        assert len(quiet("one/s.py", "out", seeds=2).summary) == 2


def test_a_folder_of_another_release_is_read_but_not_resumed():
    write()
    shutil.copytree(Path(__file__).with_name("format_1"), "out")
    Path("out/.lock").touch()
    refused(r"written by stackelberg 0\.1\.0", "one/s.py", "out")
    assert len(load_sweep("out").summary) == 6


def test_an_object_that_a_function_holds_twice_is_told_from_another():
    low, high = [0.1], [0.2]

    def second_of(*items):
        return lambda: fixed(items[1][0])

    quiet(second_of(low, low, high, low), "out")
    refused("the scenario changed", second_of(low, high, high, low), "out")
