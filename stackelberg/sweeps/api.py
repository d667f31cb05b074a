"""``sweep`` runs a scenario over settings and seeds; ``load_sweep`` reads the results back."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.sweeps import files, folder, tables
from stackelberg.sweeps.archive import pack
from stackelberg.sweeps.audit import Audit
from stackelberg.sweeps.backlog import Backlog
from stackelberg.sweeps.inprocess import run_in_process
from stackelberg.sweeps.ledger import Ledger
from stackelberg.sweeps.messages import RayFailure, SweepWarning
from stackelberg.sweeps.modules import own_imports
from stackelberg.sweeps.plan import Plan
from stackelberg.sweeps.saved import Sweep
from stackelberg.sweeps.scenario import Source
from stackelberg.sweeps.writer import Writer

MOST_RUNS = 2_000_000
"""The driver holds the summary, at about 2 kB a row."""
MOST_LOCAL_WORKERS = 512
_NO_RAY = "Ray is not installed, and has no wheel for some systems"


def sweep(
    scenario: Source,
    parameters: Mapping[str, Any] | None = None,
    /,
    *,
    seeds: int | Iterable[int] | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    address: str | None = None,
    time_limit: float | None = None,
    plots: bool = True,
    progress: bool = True,
    **axes: Any,
) -> Sweep:
    """Run every setting for every seed, save each batch as it finishes, and return the results.

    ``scenario`` is a file, a bundled name or a function that returns a ``Pairing``. Its parameters
    are given as keywords or in ``parameters``, and a list is an axis: ``dim=[2, 5]``.

    ``seeds`` is a count or the seeds themselves. ``out`` is by default a new folder under
    ``runs/``; one that holds results of the same scenario is resumed. ``workers=0`` runs in this
    process, ``workers=n`` on a local Ray, and ``address`` on a cluster; with neither, the sweep
    moves to Ray if that will finish sooner. A run that raises, or takes over ``time_limit``
    seconds, becomes a failed row: see ``Sweep.ok``.
    """
    if not isinstance(parameters, Mapping | None):
        raise InputError(f"parameters must map names to values, not {parameters!r:.80}")
    if not isinstance(out, str | os.PathLike | None) or out == "":
        raise InputError(f"out must name a folder, not {out!r:.80}")
    workers, time_limit = _checked(workers, address, time_limit)
    with own_imports():
        path = None if out is None else files.absolute(Path(out).expanduser())
        plan = Plan(scenario, {**(parameters or {}), **axes}, path)
        listed = _seeds(plan.scenario.seeds if seeds is None else seeds, len(plan.settings))
        with folder.claimed(path, plan.scenario.name) as path:
            writer = Writer(path, plan)
            backlog = _backlog(plan, writer.done, listed, singly=time_limit is not None)
            ledger = Ledger(plan, backlog, writer, listed, time_limit, progress)
            try:
                with closing(ledger.bar):
                    _run(ledger, workers, address)
            except BaseException as stop:
                if isinstance(stop, KeyboardInterrupt):
                    again = f"To resume, repeat it with --out {out or os.path.relpath(path)}"
                    stop.add_note(f"Finished runs are saved. {again}")
                # A disk that is full must not hide why the sweep stopped.
                with suppress(InputError):
                    tables.write_summary(Sweep(path))
                raise
            return _conclude(plan, writer, plots)


def load_sweep(path: str | os.PathLike[str]) -> Sweep:
    """Open a sweep's folder, finished or not. ``summary`` and ``histories`` are data frames."""
    return Sweep(path)


def _checked(workers: Any, address: Any, time_limit: Any) -> tuple[int | None, float | None]:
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
        most = MOST_RUNS if address else MOST_LOCAL_WORKERS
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


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _seeds(seeds: Any, settings: int) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(validate.whole("seeds", seeds, high=MOST_RUNS))
    listed = seeds[: MOST_RUNS + 1] if isinstance(seeds, range) else [*islice(seeds, MOST_RUNS + 1)]
    validate.whole("the number of settings times seeds", len(listed) * settings, high=MOST_RUNS)
    return sorted({validate.whole("seed", seed, low=0, high=sys.maxsize) for seed in listed})


def _backlog(plan: Plan, done: list[list[int]], seeds: list[int], singly: bool) -> Backlog:
    """The runs that the folder lacks. One that failed is tried again."""
    every = np.array(seeds)
    wanted = {index: np.setdiff1d(every, own) if own else every for index, own in enumerate(done)}
    return Backlog(wanted, plan.batch_sizes, singly)


def _run(ledger: Ledger, workers: int | None, address: str | None) -> None:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    free = (workers, address) == (None, None)
    # A time limit calls for workers: only they can be stopped in the middle of compiled code.
    if workers == 0 or (free and ledger.time_limit is None):
        run_in_process(ledger, cores if free and find_spec("ray") else 1)
    if not ledger.backlog:
        return
    try:
        _run_on_ray(ledger, workers, address, cores)
    except RayFailure as failure:
        if not free or (ledger.time_limit and not _in_main_thread()):
            raise
        ledger.bar.clear()
        warnings.warn(f"{failure}. The sweep goes on in this process", SweepWarning, stacklevel=3)
    run_in_process(ledger)


def _run_on_ray(ledger: Ledger, workers: int | None, address: str | None, cores: int) -> None:
    if not find_spec("ray"):
        raise RayFailure(_NO_RAY)
    from stackelberg.sweeps.connection import connected
    from stackelberg.sweeps.shipping import Parcel

    parcel = Parcel(ledger.plan)
    # For all the cores, Ray counts them itself: it knows the limits of a container.
    width = ledger.backlog.total_width(cores)
    cpus, logs = workers or (width if width < cores else None), ledger.writer.path / folder.LOGS
    with connected(cpus, address, logs) as private:
        # Ray reads its environment when it is imported, so this must follow ``connected``.
        from stackelberg.sweeps.actors import Pool

        Pool(ledger, parcel, workers, may_grow=not private).run()


def _conclude(plan: Plan, writer: Writer, plots: bool) -> Sweep:
    """Add the scenario's report, the tables and the plots to a folder whose runs are over."""
    saved, audit = Sweep(writer.path), Audit(plan.project)
    tables.write_summary(saved)
    with folder.writing(saved.path):
        (saved.path / folder.REPORT).unlink(missing_ok=True)
    if plan.scenario.report and len(saved.failures) < sum(map(len, saved.rows.values())):
        with audit.listening():
            exhibits = plan.scenario.report(saved)
        if not isinstance(exhibits, list) or not all(isinstance(e, Exhibit) for e in exhibits):
            raise InputError(f"report() must return a list of Exhibits, not {exhibits!r:.80}")
        content = pack({}, {"exhibits": [exhibit._asdict() for exhibit in exhibits]})
        folder.save(saved.path / folder.REPORT, content)
    # No row depends on what a report reads, but the files that it writes will change.
    writer.inputs.exempt.update(audit.take().written)
    writer.save_record()
    tables.write_tables(saved)
    if plots:
        saved.plot()
    return saved
