import csv
import json
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread
from sweep_kit import RUN, table

from stackelberg import load_sweep
from stackelberg.cli import main
from stackelberg.sweeps.reading.scenario import bundled

BRIEFLY = ["--no-plots", "--quiet", "--workers", "0", "--out", "out"]


def test_a_bundled_scenario_leaves_tables_plots_and_a_record(capsys):
    assert main(["hic_quadratic", "rounds=300", "--seeds", "3", "dim=1,2", "--workers", "0"]) == 0
    out, printed = Path("runs/hic_quadratic-1"), capsys.readouterr()
    assert "6 of 6 done, 0 failed" in printed.err
    assert "±" in printed.out and str(out) in printed.out
    rows = table(out)
    assert rows.dim.tolist() == [1, 1, 1, 2, 2, 2] and rows.seed.tolist() == [0, 1, 2] * 2
    assert (rows.status == "ok").all() and (rows.rounds == 300).all()
    assert {"noise", "error", "value", "realised"} <= set(rows)
    record = json.loads((out / "sweep.json").read_text())
    assert record["format"] == 1 and "numpy" in record["versions"]
    plots = {file.name: imread(file) for file in out.glob("*.png")}
    assert set(plots) == {"convergence.png", "against-dim.png"} | {
        f"{name}-dim={dim}.png" for name in ("path", "moves") for dim in (1, 2)
    }
    assert all(image[..., :3].std() > 0.02 for image in plots.values())

    assert main(["--redraw", str(out), "--out", "again"]) == 0
    assert all((imread(Path("again", name)) == image).all() for name, image in plots.items())


def test_one_setting_shows_its_strategy_and_no_interval_below_its_digits(scenario, capsys):
    assert main([str(scenario), "leader=FixedLeader([0.5])", "--seeds", "3", *BRIEFLY]) == 0
    printed = capsys.readouterr().out
    assert "strategy, seed 0: [0.5]" in printed and printed.count("±") == 1


def test_a_second_run_gets_a_folder_of_its_own(scenario):
    for _ in range(2):
        assert main([str(scenario), "--no-plots"]) == 0
    assert sorted(path.name for path in Path("runs").iterdir()) == ["guess-1", "guess-2"]


@pytest.mark.parametrize("name", bundled())
def test_help_lists_the_parameters(name, capsys):
    assert main([name, "--help"]) == 0
    assert "parameters:\n  " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("word", "answer"),
    [
        ("--help", "noise=0.0"),
        ("dimm=3", "did you mean dim?"),
        ("dim=2,x", "dim must be a whole number, not 'x'"),
    ],
)
def test_help_and_mistakes_are_answered_without_heavy_libraries(shell, word, answer):
    program = [sys.executable, "-X", "importtime", RUN]
    assert shell.run("hic_quadratic", word, program=program) == (0 if word == "--help" else 2)
    assert answer in shell.output
    imported = {line.rpartition("|")[2].strip() for line in shell.output.splitlines()}
    assert "argparse" in imported
    assert not {"ray", "pandas", "matplotlib", "numba", "scipy"} & imported


def test_a_small_run_imports_neither_ray_nor_pandas(shell, scenario):
    assert shell.run(scenario, "--no-plots", program=[sys.executable, "-X", "importtime", RUN]) == 0
    imported = {line.rpartition("|")[2].strip() for line in shell.output.splitlines()}
    assert "numpy" in imported and not {"ray", "pandas", "matplotlib", "numba"} & imported


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dim"], "must read name=value"),
        (["dim=1", "dim=2"], "given twice"),
        (["dim=1,-1"], "at least 1"),
        (["--seeds", "0"], "seeds must be at least 1"),
        (["--seeds", "100000000000"], "at most"),
        (["--workers", "-1"], "workers must be at least 0"),
        (["--time-limit", "nan"], "time_limit"),
        (["leader=hic"], "did you mean HiC?"),
        (["leader=BestResponse"], "leader must be a stackelberg Leader"),
        (["leader=FixedLeader"], "missing a required argument: 'x'"),
        (["leader=HiC(stepp=1)"], "stepp"),
        (["leader=HiC(print(1))"], "plain numbers"),
        (["leader=nowhere.py"], "there is no file"),
        (["leader=project/mine.py:Min"], "did you mean Mine?"),
        (["follower=project/mine.py"], "no subclass of stackelberg.Follower"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(scenario, capsys, words, message):
    assert main([str(scenario), *BRIEFLY, *words]) == 2
    printed = capsys.readouterr().err
    assert message in printed and "Traceback" not in printed
    assert not Path("out").exists()


def test_files_that_are_no_scenario(scenario, capsys):
    assert main(["hic_quadratik"]) == 2
    assert "did you mean hic_quadratic?" in capsys.readouterr().err
    assert main([str(scenario.with_name("beside.py"))]) == 2
    assert "must define a function scenario" in capsys.readouterr().err
    assert main([str(scenario.with_name("unrelated.txt"))]) == 2
    assert "Python file" in capsys.readouterr().err


def test_a_scenario_may_be_imported_from_another_file(scenario):
    scenario.with_name("alias.py").write_text("from guess import scenario\nSEEDS = 2\n")
    assert main(["project/alias.py", "dim=2", *BRIEFLY]) == 0
    assert table("out").dim.tolist() == [2, 2]


def test_a_users_exception_keeps_its_traceback(scenario, capsys):
    assert main([str(scenario), "faults={1: 'raise'}", "--seeds", "3", *BRIEFLY]) == 1
    printed = capsys.readouterr().err
    assert 'guess.py", line' in printed and "seed=1: RuntimeError: the guess went wrong" in printed
    assert table("out").status.tolist() == ["ok", "failed", "ok"]


def test_agents_are_axes_of_any_scenario(scenario):
    leaders = "leader=FixedLeader([0.5]),project/mine.py,project/mine.py:Mine(at=1)"
    followers = "follower=BestResponse,GradientFollower(step=0.1, momentum=0.5)"
    assert main([str(scenario), leaders, followers, *BRIEFLY[1:]]) == 0
    rows = table("out")
    names = ["FixedLeader([0.5])", "project/mine.py:Mine", "project/mine.py:Mine(at=1)"]
    assert rows.leader.tolist()[::2] == names and rows.follower.nunique() == 2
    assert rows.strategy_0[0] == 0.5 and rows.strategy_0[2] < rows.strategy_0[4]
    assert Path("out/heat-map.png").exists()


def test_plus_adds_to_the_default_values(scenario):
    assert main([str(scenario), "leader+=HiC", *BRIEFLY[:-1], "own"]) == 0
    assert table("own").leader.tolist() == ["default", "HiC"]
    assert table("own").report_drift.notna().tolist() == [True, False]
    scenario.write_text(scenario.read_text() + "\nAXES = {'leader': ['HiC'], 'dim': [1, 2]}\n")
    assert main([str(scenario), "leader+=project/mine.py", "dim=2", "rounds+=7", *BRIEFLY]) == 0
    assert load_sweep("out").axes == {"rounds": [5, 7], "leader": ["HiC", "project/mine.py:Mine"]}


def test_text_stays_text_in_spreadsheets_plots_and_file_names(scenario):
    source = scenario.read_text().replace("import Follower", "import InputError, Follower")
    scenario.write_text(source.replace('RuntimeError("the', 'InputError("=the'))
    notes = ["=1+1", "@SUM(A1)", "-2+3", r"$\frac$", "../../up", "_under"]
    words = [f"note={','.join(notes)}", "faults={1: 'raise'}", "--seeds", "2"]
    assert main([str(scenario), *words, *BRIEFLY[1:]]) == 1
    with Path("out/summary.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["note"] for row in rows[:6:2]] == ["'=1+1", "'@SUM(A1)", "'-2+3"]
    assert rows[1]["error"].startswith("'=the guess")
    assert "'=1+1" in Path("out/means.csv").read_text()
    assert load_sweep("out").axes["note"] == notes
    assert {file.parent.name for file in Path().rglob("*.png")} == {"out"}
