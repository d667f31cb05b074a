"""A program for test_cluster: one cluster on loopback, and sweeps that join it while it changes.

Each step leaves its folder, and its exit status and what it printed in ``<step>.json``.
"""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import psutil

from stackelberg.cli import main
from stackelberg.sweeps.running.connection import private_ray

OPTIONS = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_dashboard": False}
HOLD, FREE, BEGUN = (Path(os.environ["SIGNALS"], name) for name in ("hold", "free-2", "begun"))
JOIN = ("--address", "auto", "--no-plots", "--quiet")


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


def step(name, *words, meanwhile=lambda: None):
    with ThreadPoolExecutor(1) as pool, contextlib.redirect_stderr(io.StringIO()) as printed:
        meddling = pool.submit(meanwhile)
        meddling.add_done_callback(lambda _: HOLD.unlink(missing_ok=True))
        status = main([*words, *JOIN, "--out", name])
    meddling.result()
    Path(f"{name}.json").write_text(json.dumps([status, printed.getvalue()]))


def held():
    return sum(int(seed) >= 2 for seed in BEGUN.read_text().split()) if BEGUN.exists() else 0


def remove(node, gracefully=True):
    # A machine that fails takes its workers and agents with it, which removing a node does not.
    on_node = psutil.Process(node.all_processes["raylet"][0].process.pid).children(True)
    cluster.remove_node(node, allow_graceful=gracefully)
    for process in on_node:
        with contextlib.suppress(psutil.Error):
            process.kill()


def load():
    """The CPUs that an autoscaler is asked for, and the nodes that it could take away."""
    status = get_cluster_status(cluster.address)
    demands = status.resource_demands.ray_task_actor_demand
    asked = sum(one.count for demand in demands for one in demand.bundles_by_count)
    idle = [node.node_id for node in status.idle_nodes]
    return asked, sum(node.node_id in idle for node in cluster.worker_nodes)


def autoscale():
    """One CPU is busy and a run waits, until a node comes. Then one of the two runs ends."""
    wait_for(lambda: held() == 1 and load() == (1, 0))
    cluster.add_node(num_cpus=1, **OPTIONS)
    wait_for(lambda: held() == 2 and load() == (0, 0))
    FREE.touch()
    wait_for(lambda: load() == (0, 1))


def lose_a_node():
    wait_for(ray.is_initialized)
    shutil.rmtree("project")
    nodes = [cluster.add_node(num_cpus=1, **OPTIONS) for _ in range(2)]
    wait_for(lambda: held() == 2)
    remove(nodes[0], gracefully=False)


with private_ray(0):
    import ray
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.cluster_utils import Cluster

    # Without exit hooks, which only the main thread may set, another thread can add nodes.
    cluster = Cluster(True, head_node_args={"num_cpus": 0, **OPTIONS}, shutdown_at_exit=False)
    try:
        os.environ["RAY_ADDRESS"] = cluster.address
        cluster.add_node(num_cpus=1, **OPTIONS)
        step("grown", "project/guess.py", "--seeds", "4", meanwhile=autoscale)
        for node in list(cluster.worker_nodes):
            remove(node)

        with patch.object(ray, "__version__", "2.0.0"):
            step("other-ray", "project/guess.py")

        command = [sys.executable, sys.argv[1], "project/guess.py", *JOIN]
        done = subprocess.run(
            command, env=os.environ | {"HOME": os.getcwd()}, capture_output=True, text=True
        )
        Path("no-token.json").write_text(json.dumps([done.returncode, done.stderr]))

        path = os.pathsep.join([os.path.abspath("edited"), os.environ["PYTHONPATH"]])
        with patch.dict(os.environ, PYTHONPATH=path):
            node = cluster.add_node(num_cpus=1, **OPTIONS)
        step("other-code", "project/guess.py")
        remove(node)

        BEGUN.unlink()
        FREE.unlink()
        HOLD.touch()
        words = ("project/guess.py", "dim=1,2", f"table={os.path.abspath('project/extra.txt')}")
        step("lost", *words, "--seeds", "6", "--workers", "2", meanwhile=lose_a_node)
    finally:
        cluster.shutdown()
