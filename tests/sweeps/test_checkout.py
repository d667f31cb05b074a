"""A checkout works wherever it was made."""

import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from sweep_kit import ROOT, checkout, table


def test_links_that_are_plain_files_do_no_harm(shell, tmp_path):
    copy = checkout(tmp_path / "copy", links=False)
    assert (copy / "stackelberg" / "agents").read_text() == "../agents"
    scenario = copy / "scenarios" / "hic_quadratic.py"
    with (copy / "agents" / "leaders" / "defaults.py").open("a") as file:
        file.write("print('the agents of the copy')\n")
    for name in (scenario, "hic_quadratic"):
        words = (name, "rounds=20", "--seeds", 1, "--no-plots", "--out", "out")
        assert shell.run(*words, program=[sys.executable, copy / "run.py"]) == 0, shell.output
        assert "the agents of the copy" in shell.output
    assert table("out").status.tolist() == ["ok"]


@pytest.mark.parametrize(
    ("system", "machine", "python", "wheel"),
    [
        ("linux", "x86_64", "3.11", True),
        ("linux", "aarch64", "3.14", True),
        ("darwin", "arm64", "3.12", True),
        ("win32", "AMD64", "3.13", True),
        ("darwin", "x86_64", "3.12", False),
        ("win32", "ARM64", "3.12", False),
        ("linux", "ppc64le", "3.12", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_ray_is_asked_for_only_where_it_has_a_wheel(system, machine, python, wheel):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (ray,) = [one for one in map(Requirement, listed) if one.name == "ray"]
    where = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert ray.marker.evaluate(where) == wheel
