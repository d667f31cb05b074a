"""Reaching Ray: a private one on this machine, or a cluster that the user names.

Left to its defaults, a new Ray listens on the machine's network address and asks cloud metadata
servers about the machine. The one started here does neither.
"""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from stackelberg.sweeps.messages import RayFailure, one_line
from stackelberg.sweeps.running import watchdog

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
_PATIENCE = 30.0
"""Seconds in which a cluster's head must take a connection."""


@contextmanager
def connected(cpus: int | None, address: str | None, logs: Path | None = None) -> Iterator[bool]:
    """Be connected to Ray. One that the program has already started is used and left running.

    Yields whether it is a private one. If that cannot start, its logs are kept in ``logs``.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield False
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(_joined(address) if address else _started(cpus, logs))
        except RayFailure:
            raise
        except Exception as error:  # Ray raises a plain Exception when it gives up.
            what = f"cannot join a Ray cluster at {address}" if address else "Ray could not start"
            notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
            raise RayFailure(f"{what}: {one_line(error.__cause__ or error)}{notes}") from None
        stack.enter_context(_brief_notices())
        try:
            yield not address
        except sys.modules["ray"].exceptions.RayError as error:
            raise RayFailure(f"Ray failed: {one_line(error)}") from None


def check_alive() -> None:
    """Raise if a Ray that this process started has died, before Ray ends the process for it."""
    from ray._private import worker

    node: Any = worker._global_node
    for kind, _ in node.dead_processes() if node else ():
        if kind in ("raylet", "gcs_server"):
            raise RayFailure(f"Ray's {kind} was killed, as when the machine runs out of memory")


@contextmanager
def _brief_notices() -> Iterator[None]:
    """Cut Ray's notices of lost workers and nodes, which quote its logs, to a line each."""
    from ray._private import ray_constants, worker

    usual: Any = worker.print_to_stdstream

    def brief(data: dict[str, Any], **options: Any) -> None:
        usual(data | {"lines": [one_line(line) for line in data["lines"]]}, **options)

    # A cluster that cannot grow would otherwise keep reporting the workers that wait for it to.
    with (
        patch.object(worker, "print_to_stdstream", brief),
        patch.object(ray_constants, "AUTOSCALER_EVENTS", 0),
    ):
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray
    from ray._private.services import canonicalize_bootstrap_address

    meant = (address == "auto" and os.environ.get("RAY_ADDRESS")) or address
    # Ray itself would try for many minutes at an address where nothing listens.
    if "://" not in meant:
        host, _, port = str(canonicalize_bootstrap_address(meant)).rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _PATIENCE).close()
    try:
        with _own_handlers():
            ray.init(address, logging_level=logging.CRITICAL)
        yield
    finally:
        ray.shutdown()


@contextmanager
def _started(cpus: int | None, logs: Path | None) -> Iterator[None]:
    with private_ray(cpus) as options:
        import ray

        command = [sys.executable, "-P", watchdog.__file__, options["_temp_dir"]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as dog:
            assert dog.stdin is not None
            earlier = set(psutil.Process().children(recursive=True))
            try:
                with _own_handlers(hold_interrupt=True):
                    try:
                        ray.init(logging_level=logging.CRITICAL, **options)
                    except Exception as error:
                        _keep_logs(Path(options["_temp_dir"]), logs, error)
                        raise
                    finally:
                        # A start that fails leaves processes that ``shutdown`` does not know of.
                        started = set(psutil.Process().children(recursive=True)) - earlier
                        dog.stdin.write(b"".join(b"%d\n" % process.pid for process in started))
                        dog.stdin.flush()
                yield
            finally:
                with _own_handlers(hold_interrupt=True):
                    ray.shutdown(wait_for_processes=True)


def _keep_logs(temporary: Path, logs: Path | None, error: Exception) -> None:
    found = temporary / "session_latest" / "logs"
    if logs and any(found.glob("*")):
        with suppress(OSError):
            shutil.copytree(found, logs, dirs_exist_ok=True)
            error.add_note(f"its logs are in {logs}")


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
                raise RayFailure(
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
