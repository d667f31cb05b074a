"""``sweep`` runs a scenario over settings and seeds; ``load_sweep`` reads the results back."""

import os
import signal
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from stackelberg import validate
from stackelberg.errors import InputError
from stackelberg.game import Exhibit
from stackelberg.sweeps import folder, tables
from stackelberg.sweeps.archive import pack
from stackelberg.sweeps.backlog import Backlog
from stackelberg.sweeps.inprocess import run_in_process
from stackelberg.sweeps.ledger import Ledger
from stackelberg.sweeps.modules import own_imports
from stackelberg.sweeps.plan import Plan
from stackelberg.sweeps.saved import Sweep
from stackelberg.sweeps.scenario import Source

MOST_RUNS = 2_000_000
"""The driver holds the summary, at about 2 kB a row."""
MOST_LOCAL_WORKERS = 512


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
        plan = Plan(scenario, {**(parameters or {}), **axes})
        listed = _seeds(plan.scenario.seeds if seeds is None else seeds, len(plan.settings))
        path = folder.new_folder(plan.scenario.name) if out is None else Path(out).expanduser()
        labels = [setting.labels for setting in plan.settings]
        with folder.claim(path.absolute(), plan.scenario.name, plan.digests, labels) as writer:
            backlog = _backlog(plan, writer.path, listed, singly=time_limit is not None)
            ledger = Ledger(plan, backlog, writer, listed, time_limit, progress)
            try:
                with closing(ledger.bar):
                    _run(ledger, workers, address)
            except KeyboardInterrupt as stop:
                stop.add_note(f"Finished runs are saved. To resume, repeat it with --out {path}")
                raise
            finally:
                saved = Sweep(writer.path)
                tables.write_summary(saved)
            _conclude(plan, saved, plots)
    return saved


def load_sweep(path: str | os.PathLike[str]) -> Sweep:
    """Open a sweep's folder, finished or not. ``summary`` and ``histories`` are data frames."""
    return Sweep(path)


def _checked(workers: Any, address: Any, time_limit: Any) -> tuple[int | None, float | None]:
    if not isinstance(address, str | None) or address in ("", "local"):
        raise InputError(f"address must be 'auto' or a cluster's host:port, not {address!r:.80}")
    if workers is not None:
        most = MOST_RUNS if address else MOST_LOCAL_WORKERS
        workers = validate.whole("workers", workers, low=0, high=most)
    if workers == 0 and address:
        raise InputError("workers=0 runs in this process, so it cannot go with an address")
    if time_limit is not None:
        time_limit = validate.number("time_limit", time_limit, low=1e-3, high=1e8)
        in_main = threading.current_thread() is threading.main_thread()
        if not hasattr(signal, "setitimer") or (workers == 0 and not in_main):
            raise InputError("time_limit needs a Unix system, and with workers=0 its main thread")
    return workers, time_limit


def _seeds(seeds: Any, settings: int) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(validate.whole("seeds", seeds, high=MOST_RUNS))
    listed = seeds[: MOST_RUNS + 1] if isinstance(seeds, range) else [*islice(seeds, MOST_RUNS + 1)]
    validate.whole("the number of settings times seeds", len(listed) * settings, high=MOST_RUNS)
    return sorted({validate.whole("seed", seed, low=0, high=sys.maxsize) for seed in listed})


def _backlog(plan: Plan, path: Path, seeds: list[int], singly: bool) -> Backlog:
    """The runs that the folder lacks. One that failed is tried again."""
    rows, every, wanted = Sweep(path).rows, np.array(seeds), {}
    for index, setting in enumerate(plan.settings):
        saved = rows.get(folder.setting_id(setting.labels), ())
        done = [row["seed"] for row in saved if row["status"] == "ok"]
        wanted[index] = np.setdiff1d(every, done) if done else every
    return Backlog(wanted, plan.batch_sizes, singly)


def _run(ledger: Ledger, workers: int | None, address: str | None) -> None:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # A time limit calls for workers: only they can be stopped in the middle of compiled code.
    free = (workers, address, ledger.time_limit) == (None, None, None)
    if free or workers == 0:
        run_in_process(ledger, cores if free else 1)
    if not ledger.backlog:
        return
    from stackelberg.sweeps.connection import connected
    from stackelberg.sweeps.shipping import Parcel

    try:
        parcel = Parcel(ledger.plan)
    except InputError:
        if not free:
            raise
        return run_in_process(ledger)
    # For all the cores, Ray counts them itself: it knows the limits of a container.
    width = ledger.backlog.total_width(cores)
    with connected(workers or (width if width < cores else None), address):
        # Ray reads its environment when it is imported, so this must follow ``connected``.
        from stackelberg.sweeps.actors import Pool

        Pool(ledger, parcel, workers).run()


def _conclude(plan: Plan, saved: Sweep, plots: bool) -> None:
    """Add the scenario's report, the tables and the plots to a folder whose runs are over."""
    (saved.path / folder.REPORT).unlink(missing_ok=True)
    if plan.scenario.report and len(saved.failures) < sum(map(len, saved.rows.values())):
        exhibits = plan.scenario.report(saved)
        if not isinstance(exhibits, list) or not all(isinstance(e, Exhibit) for e in exhibits):
            raise InputError(f"report() must return a list of Exhibits, not {exhibits!r:.80}")
        content = pack({}, {"exhibits": [exhibit._asdict() for exhibit in exhibits]})
        folder.write_whole(saved.path / folder.REPORT, content)
    tables.write_tables(saved)
    if plots:
        saved.plot()
