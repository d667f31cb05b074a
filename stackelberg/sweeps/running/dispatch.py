"""Where a sweep runs: where the user says, or in this process for as long as that is quicker."""

import os
import signal
import sys
import threading
import time
import warnings
from functools import partial
from importlib.util import find_spec
from typing import Any

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.sweeps.messages import RayFailure, SweepWarning
from stackelberg.sweeps.reading.audit import Audit
from stackelberg.sweeps.running.batch import Player
from stackelberg.sweeps.running.driver import Driver
from stackelberg.sweeps.storing.folder import LOGS

MOST_LOCAL_WORKERS, MOST_WORKERS = 512, 2_000_000
RAY_START = 7.0
"""Seconds that starting Ray, importing the package in its workers and stopping it take."""
_EVIDENCE = 1.5
"""Seconds of work from which a pace is believed."""
_NO_RAY = "Ray is not installed, and has no wheel for some systems"


class _RayIsSooner(BaseException):
    """Passes through the loop, which takes any ``Exception`` for the failure of a seed."""


class _Pace:
    """The seconds that a run takes, counted from the first reading on.

    What comes before it holds imports and compilation, which later runs do not pay for.
    """

    _first: tuple[float, float] | None = None

    def read(self, left: float) -> float:
        """Note how many runs are left. The answer is 0 until there is evidence."""
        now = time.monotonic()
        since, before = self._first = self._first or (now, left)
        return (now - since) / (before - left) if now - since > _EVIDENCE and left < before else 0.0


def checked(workers: Any, address: Any, time_limit: Any) -> tuple[int | None, float | None]:
    """The number of workers and the time limit, if they and the address can go together."""
    name, meant = "address", address
    if address == "auto" and os.environ.get("RAY_ADDRESS"):
        name, meant = "RAY_ADDRESS, which replaces the address 'auto',", os.environ["RAY_ADDRESS"]
    # Given "local" or "local://", Ray would start itself, and listen on the network.
    if not isinstance(meant, str | None) or meant == "" or str(meant).split("://")[0] == "local":
        raise InputError(
            f"{name} must be 'auto' or a cluster's host:port, not {meant!r:.80}; "
            "for Ray on this machine, give a number of workers instead"
        )
    if workers is not None:
        most = MOST_WORKERS if address else MOST_LOCAL_WORKERS
        workers = validate.whole("workers", workers, low=0, high=most)
    if workers == 0 and address:
        raise InputError("workers=0 runs in this process, so it cannot go with an address")
    if time_limit is not None:
        time_limit = validate.number("time_limit", time_limit, low=1e-3, high=1e8)
        if not hasattr(signal, "setitimer") or (workers == 0 and not _in_main_thread()):
            raise InputError("time_limit needs a Unix system, and with workers=0 its main thread")
    if (workers or address) and not find_spec("ray"):
        raise InputError(f"{_NO_RAY}: give neither workers nor an address, to run in this process")
    return workers, time_limit


def run(driver: Driver, workers: int | None, address: str | None) -> None:
    """Work through the queue."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    free = (workers, address) == (None, None)
    # A time limit calls for workers: only they can be stopped in the middle of compiled code.
    if workers == 0 or (free and driver.time_limit is None):
        run_in_process(driver, cores if free and find_spec("ray") else 1)
    if not driver.queue:
        return
    try:
        _run_on_ray(driver, workers, address, cores)
    except RayFailure as failure:
        if not free or (driver.time_limit and not _in_main_thread()):
            raise
        driver.bar.clear()
        warnings.warn(f"{failure}. The sweep goes on in this process", SweepWarning, stacklevel=3)
    run_in_process(driver)


def run_in_process(driver: Driver, cores: int = 1) -> None:
    """With several ``cores``, the queue is left once Ray would finish it sooner."""
    plan, queue, overall = driver.plan, driver.queue, _Pace()
    player = Player(plan.scenario, Audit(plan.project, plan.readers), plan.first)
    while queue:
        start, runs, workers = time.monotonic(), queue.waiting, queue.width(cores)
        job = queue.take()
        watch = partial(_watch, driver, _Pace(), runs, workers, plan.rounds[job.setting])
        try:
            driver.settle(job, player.play(driver.task(job), watch))
        except SystemExit as stop:
            driver.lose(job, f"the run called sys.exit({stop.code!r})", tries=1)
        except _RayIsSooner:
            queue.finish(job, 0)
            return
        pace, took = overall.read(queue.waiting), time.monotonic() - start
        # A first job this long is evidence even if some of it was compilation.
        if not pace and took > 2 * RAY_START:
            pace = took / max(1, runs - queue.waiting)
        if _ray_is_sooner(pace, queue.waiting, 0, queue.width(cores)):
            return


def _watch(
    driver: Driver, pace: _Pace, runs: int, workers: int, rounds: int, played: float
) -> None:
    """Show the progress of one job, and break off a long one that workers would do sooner."""
    driver.show(played * rounds)
    if _ray_is_sooner(pace.read(runs - played), runs - played, played, workers):
        raise _RayIsSooner


def _ray_is_sooner(pace: float, left: float, repeated: float, workers: int) -> bool:
    return workers > 1 and RAY_START + pace * (left + repeated) / workers < pace * left


def _run_on_ray(driver: Driver, workers: int | None, address: str | None, cores: int) -> None:
    if not find_spec("ray"):
        raise RayFailure(_NO_RAY)
    from stackelberg.sweeps.running.connection import connected
    from stackelberg.sweeps.running.worker import Snapshot

    snapshot, width = Snapshot(driver.plan), driver.queue.width(cores)
    # For all the cores, Ray counts them itself: it knows the limits of a container.
    cpus = workers or (width if width < cores else None)
    with connected(cpus, address, driver.writer.path / LOGS) as private:
        # Ray reads its environment when it is imported, so this must follow ``connected``.
        from stackelberg.sweeps.running.pool import Pool

        Pool(driver, snapshot, workers, may_grow=not private).run()


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
