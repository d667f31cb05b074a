"""Imports go down the layers of docs/layout.md, and never in a circle."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import stackelberg

ROOT = Path(__file__).parents[1]
LAYERS = [
    "scenarios cli",
    "sweeps",
    "best_design live single_agent flat_env checks",
    "agents",
    "commitments",
    "learning",
    "continuous finite incentive inference simulated",
    "traffic",
    "mdp readers plots",
    "optimize",
    "core",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def module_of(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts[parts[0] == "stackelberg" :]).removesuffix(".__init__")


FILES = {
    module_of(file): file
    for folder in ("stackelberg", "agents", "scenarios")
    for file in (ROOT / folder).rglob("*.py")
    if file != ROOT / "stackelberg" / "__init__.py"
}


def imports(module):
    """Our modules that a file imports, inside functions and for type checks too."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("stackelberg"):
            parent = node.module.removeprefix("stackelberg").lstrip(".")
            for alias in node.names:
                if (inner := f"{parent}.{alias.name}".lstrip(".")) in FILES:
                    found.add(inner)
                else:
                    found.add(
                        parent or getattr(stackelberg, alias.name).__module__.split(".", 1)[1]
                    )
    return found


@pytest.mark.parametrize("module", sorted(FILES))
def test_a_file_imports_nothing_above_it(module):
    depth = DEPTH[module.partition(".")[0]]
    assert [name for name in imports(module) if DEPTH[name.partition(".")[0]] < depth] == []


def test_no_files_import_each_other_in_a_circle():
    order = list(TopologicalSorter({name: imports(name) for name in FILES}).static_order())
    assert order.index("core.game") < order.index("core.loop")


def test_the_four_parts_of_sweeps_import_in_one_direction():
    parts = ["storing", "reading", "reporting", "running"]
    for module in FILES:
        for place, part in enumerate(parts):
            if module.startswith(f"sweeps.{part}"):
                above = ("sweeps.api", *(f"sweeps.{one}" for one in parts[place + 1 :]))
                assert not [name for name in imports(module) if name.startswith(above)], module


def test_agents_hold_no_game():
    for module in FILES:
        if module.startswith("agents"):
            assert not [name for name in imports(module) if name.endswith((".game", ".env"))]


def test_sweeps_know_no_kind_of_game():
    kinds = (*LAYERS[DEPTH["continuous"]].split(), "traffic", "mdp")
    for module in FILES:
        if module.startswith(("sweeps", "cli")):
            assert not [name for name in imports(module) if name.startswith(kinds)], module


def test_only_the_response_calls_the_solver():
    callers = {module for module, file in FILES.items() if "solve_soft(" in file.read_text()}
    assert callers == {"mdp.soft", "mdp.finite", "incentive.response"}


def test_a_continuous_run_loads_only_the_libraries_that_it_needs():
    program = (
        "import sys; from stackelberg.scenarios.hic_quadratic import scenario;"
        "scenario(rounds=50, published=True).play();"
        "print(*sorted({'matplotlib', 'numba', 'pandas', 'ray', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
    ours = program.replace("published=True", "")
    assert subprocess.check_output([sys.executable, "-c", ours], text=True).split() == [
        "numba",
        "scipy",
    ]
