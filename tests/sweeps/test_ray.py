"""Sweeps on real Ray. Each runs as a program of its own, under a guard against the network."""

import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal
from sweep_kit import RUN, needs_ray, quiet, table, wait_for

from stackelberg import InputError, load_sweep
from stackelberg.sweeps.running import dispatch

pytestmark = needs_ray

BRIEFLY = ("--no-plots", "--quiet", "--out", "ray")


def test_the_guard_notices_an_outside_address(shell):
    """The event is only announced to the hook: no socket is made."""
    announce = "import sys; sys.audit('socket.connect', None, ('outside.invalid', 80))"
    assert shell.run("-c", announce, program=[sys.executable]) == 1
    assert "outside.invalid" in shell.refused.read_text()
    shell.refused.unlink()


@pytest.mark.parametrize("workers", [1, 3])
def test_workers_give_the_rows_of_one_process(scenario, shell, tmp_path, workers):
    """With files beside the scenario, an array updated in place, and a long TMPDIR."""
    temporary = tmp_path / ("t" * max(1, 99 - len(str(tmp_path))))
    temporary.mkdir()
    leaders = ["HiC", "project/mine.py"] if workers == 3 else []
    words = ["dim=1,2", "rounds=30", *[f"leader={','.join(leaders)}"] * bool(leaders)]
    words += ["follower=GradientFollower(step=0.1)", "--seeds", 6, "--workers", workers]
    assert shell.run(scenario, *words, *BRIEFLY, TMPDIR=str(temporary)) == 0, shell.output
    assert shell.processes() == []
    axes = {"leader": leaders} if leaders else {}
    here = quiet(
        scenario,
        "here",
        dim=[1, 2],
        rounds=30,
        follower="GradientFollower(step=0.1)",
        seeds=6,
        **axes,
    )
    assert len(here.summary) == 12 * max(1, len(leaders))
    assert_frame_equal(table("ray"), table("here"), rtol=1e-9)
    assert_frame_equal(load_sweep("ray").histories, here.histories, rtol=1e-9)


def test_ctrl_c_keeps_finished_runs_and_leaves_nothing_behind(scenario, shell):
    (shell.signals / "hold").touch()
    driver = shell.start(scenario, "--seeds", 8, "--workers", 2, *BRIEFLY)
    wait_for(lambda: len(shell.begun()) == 4 or driver.poll() is not None)
    assert shell.begun() == [0, 1, 2, 3], shell.output

    processes = shell.processes()
    sockets = [one for process in processes for one in process.net_connections("inet")]
    assert {"raylet", "gcs_server"} <= {process.name() for process in processes}
    assert sum(one.status == psutil.CONN_LISTEN for one in sockets) >= 4
    assert {process.nice() for process in processes} == {os.nice(0)}
    ends = {end.ip for one in sockets for end in (one.laddr, one.raddr) if end}
    assert ends <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(timeout=120) == 130, shell.output
    assert shell.processes() == []
    assert "Traceback" not in shell.output
    assert table("ray").seed.tolist() == [0, 1]

    for name in ("hold", "begun"):
        (shell.signals / name).unlink()
    assert shell.run(scenario, "--seeds", 8, "--workers", 0, *BRIEFLY) == 0
    assert shell.begun() == [2, 3, 4, 5, 6, 7]
    assert_frame_equal(table("ray"), table(quiet(scenario, "here", seeds=8).path))


def test_ray_dies_with_a_driver_that_is_killed(scenario, shell):
    (shell.signals / "hold").touch()
    driver = shell.start(scenario, "--seeds", 4, "--workers", 1, *BRIEFLY)
    wait_for(lambda: len(shell.begun()) == 3 or driver.poll() is not None)
    raylet = next(process for process in shell.processes() if process.name() == "raylet")
    temporary = raylet.environ()["RAY_TMPDIR"]
    driver.kill()
    driver.wait()
    wait_for(lambda: not shell.processes(), seconds=20)
    assert not Path(temporary).exists()
    assert load_sweep("ray").summary.seed.tolist() == [0, 1]


def test_each_fault_costs_only_its_own_row(scenario, shell):
    faults = "faults={2: 'stick', 4: 'exit', 5: 'raise', 7: 'sleep'}"
    words = (faults, "--seeds", 10, "--workers", 2, "--time-limit", 1)
    assert shell.run(scenario, *words, *BRIEFLY) == 1, shell.output
    rows = table("ray")
    assert rows.seed[rows.status == "failed"].tolist() == [2, 4, 5, 7]
    assert "time limit of 1 s" in rows.error[2] and "time limit of 1 s" in rows.error[7]
    assert "worker died" in rows.error[4] and "the guess went wrong" in rows.error[5]
    assert shell.begun().count(4) == 3
    clean, ok = table(quiet(scenario, "here", seeds=10).path), rows.status == "ok"
    assert rows.value[ok].tolist() == clean.value[ok].tolist()
    assert shell.processes() == []


CALLER = """
import sys
import ray  # As a user's program may, before the sweep can set Ray's environment.
from stackelberg import Leader, Pairing, QuadraticGame, sweep
from stackelberg.agents import BestResponse, HiC

class Still(Leader):
    def act(self, observation):
        return observation["announced"]

def build(rounds: int = 20):
    return Pairing(QuadraticGame.random(2, 2, seed=0), HiC(), BestResponse(), rounds)

for out, workers in (("ray", 1), ("here", 0)):
    assert sweep(build, leader=[Still(), HiC()], seeds=3, out=out, workers=workers, plots=False).ok
assert not ray.is_initialized()
"""


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_a_script_sweeps_its_own_function_under_uv_run(shell):
    Path("caller.py").write_text(CALLER)
    uv = ["uv", "run", "--no-project", "--offline", "--python", sys.executable]
    assert shell.run("caller.py", program=uv) == 0, shell.output
    assert table("ray").leader.tolist() == ["Still"] * 3 + ["HiC"] * 3
    assert_frame_equal(table("ray"), table("here"))


def test_ray_is_not_started_if_it_cannot_be_kept_quiet(scenario, shell):
    program = after("import ray; del ray._private.node.Node.start_api_server; ray.init = None")
    assert shell.run(scenario, "--workers", 1, program=program) == 2
    assert "cannot be kept off the network" in shell.output


@pytest.mark.parametrize(
    ("variable", "options"),
    [
        ("", {"address": "local"}),
        ("", {"address": "local://"}),
        ("", {"address": "auto", "workers": 0}),
        ("local", {"address": "auto"}),
        ("local://", {"address": "auto"}),
    ],
)
def test_an_address_that_cannot_be_meant_is_refused(scenario, monkeypatch, variable, options):
    monkeypatch.setenv("RAY_ADDRESS", variable)
    monkeypatch.setattr(dispatch, "run", None)  # If the refusal fails, still no Ray starts.
    with pytest.raises(InputError, match="address"):
        quiet(scenario, "out", **{"workers": None} | options)


def after(code):
    """The command line, in a program that runs some code first."""
    return [
        sys.executable,
        "-c",
        f"{code}\nimport runpy; runpy.run_path({RUN!r}, None, '__main__')",
    ]


def said(shell):
    (line,) = shell.output.splitlines()
    return line


def test_an_address_where_nothing_listens_is_refused_at_once(scenario, shell):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        status = shell.run(
            scenario, "--address", address, "--quiet", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
        )
    assert status == 2 and f"cannot join a Ray cluster at {address}" in said(shell)
    assert not list(Path("runs").iterdir())


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import sys; sys.modules['ray'] = None", "Ray is not installed"),
        ("import os; os.environ['HOME'] = os.devnull", "Ray could not start: Failed to create"),
    ],
)
def test_without_ray_a_sweep_goes_on_unless_workers_were_asked_for(scenario, shell, code, cause):
    assert shell.run(scenario, "--workers", 1, "--quiet", program=after(code)) == 2
    assert cause in said(shell) and not list(Path().glob("runs/*"))
    # A time limit calls for Ray from the start.
    words = ("--time-limit", 60, "--seeds", 2, *BRIEFLY)
    assert shell.run(scenario, *words, program=after(code)) == 0
    assert cause in shell.output.splitlines()[0] and "Traceback" not in shell.output
    assert table("ray").status.tolist() == ["ok", "ok"]


GIVES_UP = """
import ray._private.node
def give_up(node):
    open("temporary", "w").write(node.get_temp_dir_path())
    raise Exception("The current node timed out\\nduring startup.")
ray._private.node.Node.start_ray_processes = give_up
"""


def test_a_start_that_fails_half_way_keeps_its_logs_and_nothing_else(scenario, shell):
    assert shell.run(scenario, "--workers", 1, *BRIEFLY, program=after(GIVES_UP)) == 2
    assert "timed out during startup" in said(shell) and "ray-logs" in said(shell)
    assert list(Path("ray/ray-logs").glob("gcs_server*"))
    assert not Path(Path("temporary").read_text()).exists()
    wait_for(lambda: not shell.processes(), seconds=10)


def test_workers_that_ray_kills_for_want_of_memory_are_named_so(scenario, shell):
    status = shell.run(scenario, "--workers", 1, *BRIEFLY, RAY_memory_usage_threshold="0.001")
    assert status == 2 and "ran out of memory" in shell.output.splitlines()[-1]
    assert "Traceback" not in shell.output and table("ray").empty


def test_a_sweep_outlives_a_ray_that_is_killed(scenario, shell):
    (shell.signals / "hold").touch()
    driver = shell.start(scenario, "--seeds", 4, "--time-limit", 100, *BRIEFLY)
    wait_for(lambda: 2 in shell.begun() or driver.poll() is not None)
    next(process for process in shell.processes() if process.name() == "raylet").kill()
    wait_for(lambda: "raylet was killed" in shell.output or driver.poll() is not None)
    (shell.signals / "hold").unlink()
    assert driver.wait(timeout=120) == 0, shell.output
    assert "raylet was killed" in shell.output and "goes on in this process" in shell.output
    assert_frame_equal(table("ray"), table(quiet(scenario, "here", seeds=4).path))


def test_ctrl_c_while_ray_starts_leaves_nothing_behind(scenario, shell):
    driver = shell.start(scenario, "--workers", 1, *BRIEFLY)
    wait_for(lambda: any(process.name() == "gcs_server" for process in shell.processes()))
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(timeout=90) == 130, shell.output
    assert shell.processes() == []
