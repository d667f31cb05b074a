"""``sweep`` runs a scenario over settings and seeds; ``load_sweep`` reads the results back."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stackelberg.best_design import solve
from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.progress import bars
from stackelberg.sweeps.reading.audit import Audit
from stackelberg.sweeps.reading.files import absolute
from stackelberg.sweeps.reading.modules import own_imports
from stackelberg.sweeps.reading.plan import Plan
from stackelberg.sweeps.reading.scenario import Source, located
from stackelberg.sweeps.reporting import tables
from stackelberg.sweeps.reporting.comparison import Comparison, compare
from stackelberg.sweeps.reporting.drawings import saved_form
from stackelberg.sweeps.running import dispatch
from stackelberg.sweeps.running.driver import Driver
from stackelberg.sweeps.storing import folder
from stackelberg.sweeps.storing.archive import pack
from stackelberg.sweeps.storing.saved import SavedSweep
from stackelberg.sweeps.storing.writer import Writer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg")
MOST_RUNS = 2_000_000
"""The driver holds the summary, at about 2 kB a row."""


class Sweep(SavedSweep):
    """The results in a folder, which can be drawn."""

    def __init__(self, path: str | os.PathLike[str], scenario: Source | None = None) -> None:
        super().__init__(path)
        self._scenario = scenario

    def plot(
        self, out: str | os.PathLike[str] | None = None, format: str = "png", **where: folder.Label
    ) -> dict[Path, Figure]:
        """Draw the plots into ``out`` or the sweep's folder, and return the figure of each file.

        ``format`` is png, pdf or svg. Keywords narrow the plots to some settings, and then need an
        ``out`` of their own.
        """
        # Importing Matplotlib takes as long as a small run.
        from stackelberg.sweeps.reporting.figures import write_all

        if where and out is None:
            raise InputError("plots of some settings need a folder of their own: give out")
        with own_imports():
            return write_all(self._drawn(where), Path(out or self.path), _format(format))

    def figures(self, **where: folder.Label) -> dict[str, Figure]:
        """The same plots by name, such as ``convergence``, with no file written."""
        with own_imports():
            return dict(self._drawn(where))

    def compare(
        self,
        first: folder.Label,
        second: folder.Label,
        measure: str = "value",
        **where: folder.Label,
    ) -> Comparison:
        """Two of the sweep's leaders, seed by seed. Keywords fix the other axes."""
        sides = [self.results(**where | {"leader": leader}) for leader in (first, second)]
        return compare(sides[0], sides[1], measure=measure, names=(str(first), str(second)))

    def __str__(self) -> str:
        return tables.describe(self)

    def _drawn(self, where: Mapping[str, folder.Label]) -> Iterable[tuple[str, Any]]:
        from stackelberg.sweeps.reporting.figures import draw_all

        part = SavedSweep(self.path) if where else self
        part.settings = {key: self.settings[key] for key in self._select(where)}
        gone = isinstance(self._scenario, Path) and not self._scenario.is_file()
        return draw_all(part, None if gone else self._scenario)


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
    value_gap: bool = False,
    plots: bool | str = True,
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

    ``value_gap`` solves each game once, and adds the columns ``optimum`` and ``value_gap``.
    ``plots`` may be a format, as in ``plots="pdf"``. ``progress=False`` silences every bar.
    """
    if not isinstance(parameters, Mapping | None):
        raise InputError(f"parameters must map names to values, not {parameters!r:.80}")
    if not isinstance(out, str | os.PathLike | None) or out == "":
        raise InputError(f"out must name a folder, not {out!r:.80}")
    workers, time_limit = dispatch.checked(workers, address, time_limit)
    format = _format(plots) if isinstance(plots, str) else "png" if plots else None
    with own_imports(), bars(progress):
        path = None if out is None else absolute(Path(out).expanduser())
        plan = Plan(scenario, {**(parameters or {}), **axes}, path)
        listed = _seeds(plan.scenario.seeds if seeds is None else seeds, len(plan.settings))
        with folder.claimed(path, plan.scenario.name) as path:
            labels = [setting.labels for setting in plan.settings]
            writer = Writer(path, plan.scenario.name, labels, plan.inputs, plan.readers)
            driver = Driver(plan, writer, listed, time_limit)
            try:
                with closing(driver.bar):
                    dispatch.run(driver, workers, address)
            except BaseException as stop:
                if isinstance(stop, KeyboardInterrupt):
                    again = f"To resume, repeat it with --out {out or os.path.relpath(path)}"
                    stop.add_note(f"Finished runs are saved. {again}")
                # A disk that is full must not hide why the sweep stopped.
                with suppress(InputError):
                    tables.write_summary(SavedSweep(path))
                raise
            if validate.flag("value_gap", value_gap):
                _add_optima(plan, writer)
            return _conclude(plan, writer, format)


def load_sweep(path: str | os.PathLike[str], scenario: Source | None = None) -> Sweep:
    """Open a sweep's folder, finished or not. ``summary`` and ``histories`` are data frames.

    No code of the user's runs, unless ``scenario`` is given: ``plot`` then loads it, to draw the
    pictures that have drawing functions of their own.
    """
    return Sweep(path, None if scenario is None else located(scenario))


def _format(given: str) -> str:
    if given not in FORMATS:
        raise InputError(f"the format of plots must be png, pdf or svg, not {given!r:.80}")
    return given


def _seeds(seeds: Any, settings: int) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(validate.whole("seeds", seeds, high=MOST_RUNS))
    listed = seeds[: MOST_RUNS + 1] if isinstance(seeds, range) else [*islice(seeds, MOST_RUNS + 1)]
    validate.whole("the number of settings times seeds", len(listed) * settings, high=MOST_RUNS)
    return sorted({validate.whole("seed", seed, low=0, high=sys.maxsize) for seed in listed})


def _add_optima(plan: Plan, writer: Writer) -> None:
    """Settings that differ only in their agents share a game."""
    found: dict[str, float] = {}
    for index, setting in enumerate(plan.settings):
        if not writer.has_optimum(index):
            game = str(
                [one for one in setting.labels.items() if one[0] in plan.scenario.parameters]
            )
            if game not in found:
                try:
                    found[game] = solve(plan.scenario.build(setting.values).game).value
                except InputError as error:
                    error.add_note(f"The runs are saved in {writer.path}, without value_gap")
                    tables.write_summary(SavedSweep(writer.path))
                    raise
            writer.add_optimum(index, found[game])
    writer.save_record()


def _conclude(plan: Plan, writer: Writer, format: str | None) -> Sweep:
    """Add the scenario's report, the tables and the plots to a folder whose runs are over."""
    saved, audit = Sweep(writer.path, plan.scenario.source), Audit(plan.project)
    tables.write_summary(saved)
    with folder.writing(saved.path):
        (saved.path / folder.REPORT).unlink(missing_ok=True)
    if plan.scenario.report and saved.succeeded:
        with audit.listening():
            exhibits = plan.scenario.report(saved)
        if not isinstance(exhibits, list) or not all(isinstance(e, Exhibit) for e in exhibits):
            raise InputError(f"report() must return a list of Exhibits, not {exhibits!r:.80}")
        content = pack({}, {"exhibits": list(map(saved_form, exhibits))})
        folder.save(saved.path / folder.REPORT, content)
    # No row depends on what a report reads, but the files that it writes will change.
    writer.inputs.exempt.update(audit.take().written)
    writer.save_record()
    tables.write_tables(saved)
    if format:
        saved.plot(format=format)
    return saved
