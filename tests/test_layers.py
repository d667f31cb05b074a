"""Imports go one way: scenarios use agents, and agents use the framework."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "above"),
    [
        ("stackelberg", ("stackelberg.agents", "stackelberg.scenarios")),
        ("agents", ("stackelberg.scenarios", "stackelberg.sweeps", "stackelberg.cli")),
    ],
)
def test_no_layer_imports_one_above_it(folder, above):
    found = list(imports(folder))
    assert found and [one for one in found if one[1].startswith(above)] == []


def test_agents_use_nothing_private_and_hold_no_game():
    for file, name in imports("agents"):
        if name.startswith("stackelberg"):
            assert "._" not in name and not name.endswith(("Game", "StackelbergEnv")), file


def test_the_core_and_sweeps_know_no_kind_of_game():
    kinds = tuple(f"stackelberg.{kind}" for kind in ("continuous", "incentive", "inference", "mdp"))
    core = {"env.py", "game.py", "loop.py", "pairing.py", "recorder.py", "result.py", "cli.py"}
    for file, name in imports("stackelberg"):
        if file.parent.name == "sweeps" or (
            file.parent.name == "stackelberg" and file.name in core
        ):
            assert not name.startswith(kinds), file


def test_a_continuous_run_loads_no_heavy_library():
    program = (
        "import sys; from stackelberg.scenarios.hic_quadratic import scenario;"
        "scenario(rounds=50).play();"
        "print(*sorted({'matplotlib', 'numba', 'pandas', 'ray', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
