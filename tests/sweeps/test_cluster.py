"""Sweeps on a real cluster on loopback. It is started once, by the program in cluster.py."""

import json
import sys
from pathlib import Path

from pandas.testing import assert_frame_equal
from sweep_kit import RUN, checkout, needs_ray, project, quiet, table

from stackelberg import load_sweep


def outcome(step):
    return json.loads(Path(f"{step}.json").read_text())


def refusal(step):
    status, printed = outcome(step)
    (line,) = printed.splitlines()
    assert status == 2
    return line


@needs_ray
def test_a_cluster_that_shrinks_grows_and_differs_from_the_driver(scenario, shell, tmp_path):
    data = scenario.with_name("extra.txt")
    data.write_text("0.7")
    quiet(scenario, "here", dim=[1, 2], table=data, seeds=6)
    with (checkout(tmp_path / "edited") / "stackelberg/core/loop.py").open("a") as file:
        file.write("\n")
    (shell.signals / "hold").touch()
    program = shell.start(RUN, program=[sys.executable, Path(__file__).with_name("cluster.py")])
    assert program.wait(timeout=400) == 0, shell.output

    # No node had the project's files, and one node went.
    assert outcome("lost")[0] == 0 and not scenario.exists()
    assert len(shell.begun()) > 12, "the lost run was begun again"
    assert_frame_equal(table("lost"), table("here"))
    # What the workers read in their copies is known by the driver's paths.
    project(scenario.parent)
    data.write_text("0.7")
    assert len(quiet(scenario, "lost", dim=[1, 2], table=data, seeds=7).summary) == 14

    # The program has seen Ray's record ask for a CPU, and later show an idle node.
    assert outcome("grown")[0] == 0 and table("grown").seed.tolist() == [0, 1, 2, 3]

    assert "Version mismatch" in refusal("other-ray") and "Ray: 2.0.0" in refusal("other-ray")
    assert "token" in refusal("no-token")
    assert "has another stackelberg/core/loop.py" in refusal("other-code")
    assert load_sweep("other-code").summary.empty
