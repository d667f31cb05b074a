"""A program for test_ray: a sweep on a cluster whose nodes lack its files, and one of them goes."""

import contextlib
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import psutil

from stackelberg.cli import main
from stackelberg.sweeps.connection import private_ray

project, hold = Path(sys.argv[1]), Path(os.environ["SIGNALS"], "hold")


def wait_for(condition):
    while not condition():
        time.sleep(0.05)


def meddle(cluster, options):
    import ray

    wait_for(ray.is_initialized)
    shutil.rmtree(project)
    nodes = [cluster.add_node(num_cpus=1, **options) for _ in range(2)]
    begun = hold.with_name("begun")
    wait_for(lambda: begun.exists() and sum(int(s) >= 2 for s in begun.read_text().split()) == 2)
    # A machine that fails takes its workers and agents with it, which removing a node does not.
    on_node = psutil.Process(nodes[0].all_processes["raylet"][0].process.pid).children(True)
    cluster.remove_node(nodes[0], allow_graceful=False)
    for process in on_node:
        with contextlib.suppress(psutil.Error):
            process.kill()
    hold.unlink()


with private_ray(0):
    from ray.cluster_utils import Cluster

    options = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_dashboard": False}
    # Without exit hooks, which only the main thread may set, another thread can add nodes.
    cluster = Cluster(True, head_node_args={"num_cpus": 0, **options}, shutdown_at_exit=False)
    try:
        threading.Thread(target=meddle, args=(cluster, options), daemon=True).start()
        os.environ["RAY_ADDRESS"] = cluster.address
        status = main([*sys.argv[2:], "--address", "auto", "--workers", "2"])
    finally:
        cluster.shutdown()
sys.exit(status)
