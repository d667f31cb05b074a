"""Pictures of the user's own, and the method that each table and picture names."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from sweep_kit import needs_ray, quiet

from stackelberg import Exhibit, InputError, Pairing, QuadraticGame, load_sweep
from stackelberg.agents import BestResponse, FixedLeader, HiC
from stackelberg.cli import main
from stackelberg.sweeps.storing.archive import pack

PAINTER = """
from pathlib import Path
from stackelberg import Exhibit, Pairing, QuadraticGame
from stackelberg.agents import BestResponse, FixedLeader

Path("loaded").touch()

def red(figure, data):
    figure.set_facecolor((data["level"].item(), 0, 0))

class Painted(QuadraticGame):
    @staticmethod
    def blue(figure, data):
        figure.set_facecolor((0, 0, data["level"].item()))

    def exhibits(self, result):
        from brushes.wide import green

        return [Exhibit(f.__name__, f, {"level": result.strategy}) for f in (red, green, self.blue)]

def scenario(rounds: int = 2):
    game = QuadraticGame.random(1, 1, seed=0)
    game.__class__ = Painted
    return Pairing(game, FixedLeader([0.4]), BestResponse(), rounds)

def report(saved):
    return [Exhibit("rows", red, {"level": len(saved.summary) / 10})]

if __name__ == "__main__":
    from stackelberg import sweep

    sweep(scenario, seeds=2, out="out", workers=1)
"""
COLOURS = {"red": [0.4, 0, 0], "green": [0, 0.4, 0], "blue": [0, 0, 0.4], "rows": [0.2, 0, 0]}


@pytest.fixture
def painter():
    Path("art/brushes").mkdir(parents=True)
    Path("art/brushes/wide.py").write_text(
        "def green(figure, data):\n    figure.set_facecolor((0, data['level'].item(), 0))\n"
    )
    Path("art/painter.py").write_text(PAINTER)
    return "art/painter.py"


def colours(folder):
    files = (file for file in Path(folder).glob("*.png") if file.stem != "convergence")
    return {file.stem: imread(file)[0, 0, :3].astype(float).round(2).tolist() for file in files}


def test_own_pictures_are_drawn_by_the_sweep_and_by_its_result(painter):
    saved = quiet(painter, "out", seeds=2)
    assert colours("out") == {}
    saved.plot("later")
    quiet(painter, "out", seeds=2, plots=True)
    assert colours("out") == colours("later") == COLOURS
    assert json.loads(Path("out/sweep.json").read_text())["format"] == 1
    shutil.rmtree("art")
    with pytest.warns(UserWarning, match="left out"):
        assert [file.name for file in saved.plot("last")] == ["convergence.png"]


@needs_ray
@pytest.mark.parametrize("script", [False, True])
def test_own_pictures_of_runs_on_ray(painter, shell, script):
    options = {"program": [sys.executable]} if script else {}
    assert shell.run(painter, "--seeds", 2, "--out", "out", "--workers", 1, **options) == 0
    load_sweep("out", painter).plot("again")
    assert colours("out") == colours("again") == COLOURS


def test_a_redraw_runs_the_users_code_only_if_the_scenario_is_named(painter, capsys, monkeypatch):
    quiet(painter, "out", seeds=2)
    Path("loaded").unlink()
    monkeypatch.syspath_prepend("art")
    assert main(["--redraw", "out"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("warning: left out 'red'") and "name the scenario" in line
    with pytest.warns(UserWarning, match="left out"):
        assert [file.name for file in load_sweep("out").plot()] == ["convergence.png"]
    assert not Path("loaded").exists() and "brushes" not in sys.modules

    shutil.move("art", "moved")
    Path("moved/new.py").write_text(PAINTER.replace(".item(), 0, 0))", ".item(), 1, 1))"))
    assert main(["moved/new.py", "--redraw", "out"]) == 0
    assert colours("out") == COLOURS | {"red": [0.4, 1, 1], "rows": [0.2, 1, 1]}


@pytest.mark.parametrize(
    "kind", ["shutil:copy", "__main__:Path.touch", "__main__:gone", "stray:draw", "no_such_plot"]
)
def test_a_folder_cannot_name_code_that_the_scenario_does_not_have(painter, kind):
    Path("art/stray.py").write_text("open('stray ran', 'w')\ndef draw(figure, data): ...")
    quiet(painter, "out", seeds=2)
    exhibits = [{"name": "odd", "kind": kind, "data": {}}]
    Path("out/report.npz").write_bytes(pack({}, {"exhibits": exhibits}))
    with pytest.raises(InputError, match="nothing draws 'odd'"):
        load_sweep("out", painter).plot()
    assert set(colours("out")) == {"red", "green", "blue"} and not Path("stray ran").exists()


@pytest.mark.parametrize("draw", [lambda figure, data: None, print, Path().glob])
def test_a_function_that_has_no_name_to_save_costs_no_run(draw):
    class Painted(QuadraticGame):
        def exhibits(self, result):
            return [Exhibit("mine", draw, {})]

    def build():
        game = QuadraticGame.random(1, 1, seed=0)
        game.__class__ = Painted
        return Pairing(game, FixedLeader([0.4]), BestResponse(), 2)

    with pytest.raises(InputError, match=r"nothing draws 'mine'.*at the top level"):
        quiet(build, "out", plots=True)
    assert load_sweep("out").summary.status.tolist() == ["ok"]


OWN, PUBLISHED = HiC().method, HiC(0.1, 0.1, 1).method


@pytest.fixture
def texts():
    """Draws a sweep, and gives the words in each picture and those in its caption."""

    def read(figure):
        found = {one.get_text().replace("\n", " "): one.get_gid() for one in figure.findobj(Text)}
        return {k for k, v in found.items() if not v}, next(k for k, v in found.items() if v)

    return lambda saved: {name: read(figure) for name, figure in saved.figures().items()}


def test_the_leaders_of_a_tournament_are_shown_with_their_methods(texts):
    axes = {"leader": ["HiC", "HiC(0.1, 0.1, 1)"], "follower": "BestResponse", "noise": [0, 0.1]}
    pictures = texts(quiet("tournament", "out", game="cournot", rounds=9, seeds=1, **axes))
    for name in ("convergence", "against-noise", "heat-map", "value-lost"):
        assert {f"HiC [{OWN}]", f"HiC(0.1, 0.1, 1) [{PUBLISHED}]"} <= pictures[name][0]
    assert pictures["path-noise=0.0-HiC"][1] == f"Method: {OWN}"
    assert pictures["path-noise=0.0-HiC_0.1-0.1-1"][1] == f"Method: {PUBLISHED}"
    ranking = pd.read_csv("out/tables/ranking.csv", index_col="leader")
    assert ranking.method.to_dict() == {"HiC": OWN, "HiC(0.1, 0.1, 1)": PUBLISHED}


TABLES = """
from stackelberg import Exhibit, Pairing, QuadraticGame
from stackelberg.agents import BestResponse, HiC

class Listed(QuadraticGame):
    def exhibits(self, result):
        return [Exhibit("moves", "table", {"x": result.strategy})]

def scenario(paper: bool = False):
    game = QuadraticGame.random(1, 1, seed=0)
    game.__class__ = Listed
    return Pairing(game, HiC(0.1, 0.1, 1) if paper else HiC(), BestResponse(), 3)

def report(saved):
    return [Exhibit("each", "table", {"paper": [True, False]}), Exhibit("all", "table", {"n": 2})]
"""


def test_a_method_that_the_scenario_chooses_is_shown_too(texts):
    Path("tables.py").write_text(TABLES)
    assert texts(quiet("tables.py", "one"))["convergence"][1] == f"Method: {OWN}"
    saved = quiet("tables.py", "out", paper=[False, True])
    shown = {
        name: pd.read_csv(f"out/tables/{name}.csv").method for name in ("moves", "each", "all")
    }
    assert shown["moves"].tolist() == saved.histories.method.unique().tolist() == [OWN, PUBLISHED]
    assert shown["each"].tolist() == [PUBLISHED, OWN]
    assert shown["all"].tolist() == [f"{OWN} / {PUBLISHED}"]


def test_a_legend_tells_methods_apart_along_any_axis(texts):
    Path("tables.py").write_text(TABLES)
    legend, _ = texts(quiet("tables.py", "out", paper=[False, True]))["convergence"]
    assert {f"paper = False [{OWN}]", f"paper = True [{PUBLISHED}]"} <= legend
