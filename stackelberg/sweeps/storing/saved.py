"""A saved sweep, read back. It needs neither the scenario nor the game."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.result import FIGURES
from stackelberg.core.run import Baseline, Run
from stackelberg.sweeps.messages import suggest
from stackelberg.sweeps.storing.archive import document, opened
from stackelberg.sweeps.storing.folder import Label, Labels, Row
from stackelberg.sweeps.storing.reader import Reader, SavedBatch, exhibits_in

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False)
class SavedResult(Run):
    """One run of a sweep, with the fields of a ``Result``."""

    parameters: Labels
    response: NDArray[Any] | None = field(repr=False)
    """None in a folder of release 0.1.0, which did not keep it."""
    measures: dict[str, Any] = field(repr=False)
    exhibits: list[Exhibit] = field(repr=False)
    """The game's tables and pictures, for the first seed of each setting."""
    records: NDArray[Any] = field(repr=False)
    baseline: float | None = field(default=None, repr=False)
    """What doing nothing would earn in its setting."""

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each recorded round."""
        import pandas as pd

        return pd.DataFrame(self.records).drop(columns="seed")


class SavedSweep:
    """The results in a folder. Each part is read when it is first used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"path must name the folder of a sweep, not {path!r:.80}")
        self.path = Path(path).expanduser().absolute()
        self.reader = Reader(self.path)
        self.record, listed = self.reader.record, self.reader.settings
        self.parameters = list(dict.fromkeys(name for one in listed.values() for name in one))
        self.settings: dict[str, Labels] = {
            key: {name: one.get(name) for name in self.parameters} for key, one in listed.items()
        }
        """The parameters of each setting that has rows, by its id."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @cached_property
    def axes(self) -> dict[str, list[Label]]:
        """The parameters that vary, with their values."""
        values = {
            name: list(dict.fromkeys(one[name] for one in self.settings.values()))
            for name in self.parameters
        }
        return {name: found for name, found in values.items() if len(found) > 1}

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """The rows of the summary, for each setting, in the order of their seeds."""
        self.reader.check(self.settings)
        return {key: self._rows(key) for key in self.settings}

    @property
    def unread(self) -> dict[Path, str]:
        """The batch files whose runs are left out, each with the reason."""
        self.reader.check(self.settings)
        return self.reader.unread

    def method(self, key: str) -> str:
        """The algorithm that a setting's leader ran, where the folder says so."""
        batch = next((one for one in self.reader.batches(key) if "method" in one.columns), None)
        return batch.figures[0][batch.columns.index("method")] if batch else ""

    def method_cell(self, key: str) -> Row:
        """The same, as a part of a row."""
        return {self.column("method"): method} if (method := self.method(key)) else {}

    @cached_property
    def failures(self) -> list[Row]:
        """The rows that failed, each with its ``traceback``."""
        return [row for rows in self.rows.values() for row in rows if row["status"] != "ok"]

    @property
    def ok(self) -> bool:
        """Whether no row failed."""
        return not self.failures

    @property
    def succeeded(self) -> int:
        """How many rows are ``ok``."""
        return sum(map(len, self.rows.values())) - len(self.failures)

    @cached_property
    def columns(self) -> list[str]:
        """The columns of the summary."""
        found = dict.fromkeys([*self.parameters, "seed", "status", "error", "value", "realised"])
        for rows in self.rows.values():
            for row in rows:
                found.update(row)
        return [name for name in found if name != "traceback"]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each setting and seed, as in ``summary.csv``."""
        import pandas as pd

        rows = [row for rows in self.rows.values() for row in rows]
        return pd.DataFrame(rows, columns=self.columns)

    @cached_property
    def histories(self) -> pd.DataFrame:
        """A row for each setting, seed and recorded round."""
        return self.history()

    def history(self, **where: Label) -> pd.DataFrame:
        """The part of ``histories`` with the given parameters, without reading the rest."""
        import pandas as pd

        frames = []
        for key in self.reader.check(self._select(where)):
            if parts := [pd.DataFrame(part) for part in self.records(key)]:
                frame = pd.concat(parts).sort_values("seed", kind="stable", ignore_index=True)
                labels = pd.DataFrame(self.settings[key] | self.method_cell(key), index=frame.index)
                frames.append(pd.concat([labels, frame.rename(columns=self.column)], axis=1))
        if not frames:
            return pd.DataFrame(columns=[*self.parameters, "seed", "round", "value", "realised"])
        return pd.concat(frames, ignore_index=True)

    def results(self, **where: Label) -> list[SavedResult]:
        """The runs that succeeded, whole. Keywords choose among the parameters and ``seed``."""
        seed = where.pop("seed", None)
        found = []
        for key in self.reader.check(self._select(where)):
            runs = (run for batch in self.reader.batches(key) for run in self._results(key, batch))
            found += sorted((run for run in runs if seed in (None, run.seed)), key=lambda r: r.seed)
        return found

    def records(self, key: str) -> Iterator[NDArray[Any]]:
        """The histories of one setting as record arrays, a batch at a time."""
        for batch in self.reader.batches(key):
            if batch.counted:
                with opened(batch.file) as archive:
                    history = archive["history"]
                yield history[np.isin(history["seed"], list(batch.counted))]

    def exhibits(self, key: str) -> list[Exhibit]:
        """The game's exhibits for the first seed of one setting."""
        if (batch := self._first(key)) is None:
            return []
        with opened(batch.file) as archive:
            return exhibits_in(archive)

    def design(self, key: str) -> tuple[dict[str, NDArray[Any]], float] | None:
        """The same seed's strategy by name, and its value. Release 0.1.0 did not keep the names."""
        if (batch := self._first(key)) is None:
            return None
        with opened(batch.file) as archive:
            table = document(archive, "design") if "design" in archive else None
        figures = next(one for one in batch.figures if one[0] == batch.exhibit)
        value = figures[batch.columns.index("value")]
        return None if table is None else ({k: np.array(v) for k, v in table.items()}, value)

    def baseline(self, key: str) -> Baseline | None:
        """What doing nothing would earn in one setting, where the folder says so."""
        return None if (batch := self._first(key)) is None else batch.baseline

    def _first(self, key: str) -> SavedBatch | None:
        batches = (one for one in self.reader.batches(key) if one.exhibit in one.counted)
        return min(batches, key=lambda one: one.exhibit, default=None)

    @cached_property
    def report(self) -> list[Exhibit]:
        """What the scenario's ``report`` made of the whole sweep."""
        return self.reader.report()

    def _select(self, where: Mapping[str, Label]) -> list[str]:
        for name, value in where.items():
            if name not in self.parameters:
                raise InputError(f"there is no parameter {name!r}{suggest(name, self.parameters)}")
            if all(one[name] != value for one in self.settings.values()):
                raise InputError(f"no setting has {name}={value!r}")
        return [key for key, one in self.settings.items() if where.items() <= one.items()]

    def column(self, name: str) -> str:
        """A parameter keeps its name, so a figure of the same name gives way."""
        if name == "rounds":
            return "rounds_played"
        return f"measured_{name}" if name in self.parameters else name

    def _rows(self, key: str) -> list[Row]:
        labels, rows = self.settings[key], {}
        batches = self.reader.batches(key)
        for failure in (failure for batch in batches for failure in batch.failures):
            rows[failure["seed"]] = {**labels, "status": "failed", **failure}
        for batch in batches:
            names = [self.column(name) for name in batch.columns]
            for figures, report in zip(batch.figures, batch.reports, strict=True):
                if figures[0] in batch.counted:
                    row = {**labels, "status": "ok", "error": ""}
                    row.update(zip(names, figures, strict=True))
                    row.update((self.column(f"report_{k}"), v) for k, v in report.items())
                    if (optimum := self.record.get("optima", {}).get(key)) is not None:
                        gap = optimum - figures[batch.columns.index("value")]
                        row |= {self.column("optimum"): optimum, self.column("value_gap"): gap}
                    rows[figures[0]] = row
        return [rows[seed] for seed in sorted(rows)]

    def _results(self, key: str, batch: SavedBatch) -> Iterator[SavedResult]:
        if not batch.counted:
            return
        with opened(batch.file) as archive:
            table, history = archive["summary"], archive["history"]
            results, exhibits = document(archive, "results"), exhibits_in(archive)
            responses = document(archive, "responses") if "responses" in archive else None
        idle = self.baseline(key)
        for i, (row, records) in enumerate(zip(table.tolist(), by_seed(history), strict=True)):
            figures = dict(zip(table.dtype.names or (), row, strict=True))
            if figures["seed"] not in batch.counted:
                continue
            yield SavedResult(
                parameters=self.settings[key],
                exhibits=exhibits if figures["seed"] == batch.exhibit else [],
                **{name: figures.pop(name, "") for name in FIGURES},
                **{name: entries[i] for name, entries in results.items()},
                response=None if responses is None else responses[i],
                measures=figures,
                records=records,
                baseline=idle.value if idle else None,
            )


def by_seed(records: NDArray[Any]) -> list[NDArray[Any]]:
    """The history of each run in a record array."""
    return np.split(records, np.flatnonzero(np.diff(records["seed"])) + 1)
