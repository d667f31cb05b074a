"""Reaching Ray: a private one on this machine, or a cluster that the user names.

Left to its defaults, a new Ray listens on the machine's network address and asks cloud metadata
servers about the machine. The one started here does neither.
"""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import psutil

from stackelberg.errors import InputError
from stackelberg.sweeps import watchdog

_ENVIRONMENT = {
    # Despite its name, this keeps Ray on loopback on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working directory and start its workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # At Ray's own low priority, workers on a busy machine are slower than no workers.
    "RAY_worker_niceness": "0",
}
_LONGEST_TEMPORARY = 24
"""Ray's sockets lie deep below its folder, and their paths must fit in 107 bytes."""
_OBJECT_STORE = 512 * 2**20


@contextmanager
def connected(cpus: int | None, address: str | None) -> Iterator[None]:
    """Be connected to Ray. One that the program has already started is used and left running."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with _joined(address) if address else _started(cpus):
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    try:
        with _own_handlers():
            ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot join a Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _started(cpus: int | None) -> Iterator[None]:
    with private_ray(cpus) as options:
        import ray

        command = [sys.executable, "-P", watchdog.__file__, options["_temp_dir"]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as dog:
            assert dog.stdin is not None
            earlier = set(psutil.Process().children(recursive=True))
            try:
                with _own_handlers(hold_interrupt=True):
                    ray.init(logging_level=logging.ERROR, **options)
                    started = set(psutil.Process().children(recursive=True)) - earlier
                    dog.stdin.write(b"".join(b"%d\n" % process.pid for process in started))
                    dog.stdin.flush()
                yield
            finally:
                with _own_handlers(hold_interrupt=True):
                    ray.shutdown(wait_for_processes=True)


@contextmanager
def private_ray(cpus: int | None) -> Iterator[dict[str, Any]]:
    """Conditions under which a Ray that starts stays on loopback. Yields ``ray.init``'s options."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY
    with ExitStack() as stack:
        temporary = stack.enter_context(
            tempfile.TemporaryDirectory(
                prefix="ray-", dir=None if short else "/tmp", ignore_cleanup_errors=True
            )
        )
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT, RAY_TMPDIR=temporary))
        from ray._private import node, ray_constants

        # Ray reads the first two from the environment once, perhaps in an earlier import. The
        # server is the process that makes the probe, and it has no switch.
        for owner, name, replacement in (
            (ray_constants, "ENABLE_RAY_CLUSTER", False),
            (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            (node.Node, "start_api_server", lambda *_, **__: None),
        ):
            if not hasattr(owner, name):
                raise InputError(
                    f"this version of Ray has no {name}, so it cannot be kept off the network: "
                    "install the version that stackelberg asks for, or run with 0 workers"
                )
            stack.enter_context(patch.object(owner, name, replacement))
        yield {
            "address": "local",
            "num_cpus": cpus,
            "num_gpus": 0,
            "resources": {"TPU": 0},
            "include_dashboard": False,
            "object_store_memory": _OBJECT_STORE,
            "_node_ip_address": "127.0.0.1",
            "_temp_dir": temporary,
        }


@contextmanager
def _own_handlers(hold_interrupt: bool = False) -> Iterator[None]:
    """Undo Ray's signal handlers. Ctrl-C can be held back until Ray is wholly up or down."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    if hold_interrupt:
        signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
