"""The files of a saved sweep: which are intact, which belong, and which counts for each run."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.result import MOST_COORDINATES
from stackelberg.core.run import Baseline
from stackelberg.sweeps.messages import SweepWarning, some_of
from stackelberg.sweeps.storing import folder
from stackelberg.sweeps.storing.archive import document, opened
from stackelberg.sweeps.storing.folder import Labels, Record
from stackelberg.sweeps.storing.moves import relabelled
from stackelberg.sweeps.storing.recovery import recover_settings


@dataclass
class SavedBatch:
    """What the summary needs of one intact batch."""

    file: Path
    header: dict[str, Any]
    """Empty in a batch of release 0.1.0."""
    failures: list[dict[str, Any]]
    exhibit: int
    baseline: Baseline | None = None
    columns: list[str] = field(default_factory=list)
    figures: list[tuple[Any, ...]] = field(default_factory=list)
    """For each run that succeeded. The seed comes first."""
    reports: list[dict[str, Any]] = field(default_factory=list)
    counted: set[int] = field(default_factory=set)
    """The seeds that succeeded here and in no later batch."""


class Reader:
    """Each batch is checked once, when its setting is first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unread: dict[Path, str] = {}
        self._stored: dict[Path, SavedBatch | None] = {}
        self._batches: dict[str, list[SavedBatch]] = {}
        self._told = 0
        if os.path.exists(path) and not os.access(path, os.R_OK):
            raise InputError(f"cannot read {path}: permission denied")
        # The batches first: a sweep that is running records a setting before it saves any.
        self._files = folder.batch_files(path) if os.path.isdir(path) else {}
        found = folder.read_record(path) if os.path.isdir(path) else None
        if not found and not self._files:
            raise InputError(f"{path} is not a saved sweep: it has no readable {folder.RECORD}")
        self.record = found[0] if found else self._stand_in()
        listed = {k: v for k, v in self.record["settings"].items() if k in self._files}
        unlisted = [key for key in self._files if key not in listed and self._sorted(key)]
        listed |= self._recovered(unlisted)
        renamed = self.record.get("renamed", {})
        self.settings = {key: relabelled(one, renamed) for key, one in listed.items()}
        """The labels of each setting that has batches, by its id."""
        if not found or found[1].name != folder.RECORD:
            source = found[1].name if found else "the other files"
            self._warn(f"{folder.RECORD} is missing, damaged or out of date; read from {source}")
        self.check(())

    def batches(self, key: str) -> list[SavedBatch]:
        """The intact batches of a setting, oldest first."""
        return self._batches[self.check([key])[0]]

    def check(self, keys: Iterable[str]) -> list[str]:
        """Read the batches of some settings, and tell the user of any that are left out."""
        keys = list(keys)
        for key in keys:
            self._sorted(key)
        if len(self.unread) > self._told:
            news = [f"{file.name} {why}" for file, why in self.unread.items()][self._told :]
            self._told = len(self.unread)
            self._warn(
                f"{some_of(news)}. Runs that only such files hold are left out until a resume"
            )
        return keys

    def report(self) -> list[Exhibit]:
        """The exhibits of the scenario's report."""
        if not (self.path / folder.REPORT).exists():
            return []
        try:
            with opened(self.path / folder.REPORT, verify=True) as archive:
                return exhibits_in(archive)
        except Exception:
            self._warn(f"{folder.REPORT} is damaged. The report is left out until a resume")
            return []

    def _sorted(self, key: str) -> list[SavedBatch]:
        if key not in self._batches:
            own = []
            for batch in filter(None, map(self._read, self._files[key])):
                named = not batch.header or folder.setting_id(batch.header["labels"]) == key
                if named and batch.header.get("origin") == self.record.get("origin"):
                    own.append(batch)
                else:
                    self.unread[batch.file] = f"is from another {'sweep' if named else 'setting'}"
            later: set[int] = set()
            for batch in reversed(own):
                batch.counted = {figures[0] for figures in batch.figures} - later
                later |= batch.counted
            self._batches[key] = own
        return self._batches[key]

    def _read(self, file: Path) -> SavedBatch | None:
        if file not in self._stored:
            try:
                self._stored[file] = _stored(file)
            except (InputError, MemoryError):
                raise
            except PermissionError:
                raise InputError(f"cannot read {file}: permission denied") from None
            except Exception:  # Damage shows as any of a dozen errors, in zipfile, NumPy or json.
                self._stored[file], self.unread[file] = None, "is damaged"
        return self._stored[file]

    def _stand_in(self) -> Record:
        """In place of a record, what most of the batches say."""
        batches = (self._read(file) for files in self._files.values() for file in files)
        said = Counter((b.header.get("scenario"), b.header.get("origin")) for b in batches if b)
        scenario, origin = said.most_common(1)[0][0] if said else (None, None)
        return {"scenario": scenario or self.path.name, "origin": origin, "settings": {}}

    def _recovered(self, keys: list[str]) -> dict[str, Labels]:
        """The labels of settings that the record lacks."""
        headers = {key: self._batches[key][0].header for key in keys}
        found = {key: header["labels"] for key, header in headers.items() if header}
        found |= recover_settings(self.path, headers.keys() - found.keys())
        if lost := [key for key in keys if key not in found]:
            self._warn(
                f"the parameters of {len(lost):,} of its settings are lost. Their runs are told "
                "apart by the column 'setting'"
            )
        return found | {key: {"setting": key} for key in lost}

    def _warn(self, message: str) -> None:
        warnings.warn(f"in {self.path}, {message}", SweepWarning, stacklevel=2)


def exhibits_in(archive: Mapping[str, Any]) -> list[Exhibit]:
    return [Exhibit(**entry) for entry in document(archive, "exhibits")]


def _stored(file: Path) -> SavedBatch:
    with opened(file, verify=True) as archive:
        header = document(archive, "setting") if "setting" in archive else {}
        folder.check_format(file, header.get("format", 1))
        index, results = document(archive, "index"), document(archive, "results")
        batch = SavedBatch(file, header, index["failures"], index["exhibit"])
        if index.get("baseline"):
            batch.baseline = Baseline(*index["baseline"])
        if not results["report"]:
            return batch
        if not {"history", "exhibits"} <= archive.keys():
            raise KeyError(file)
        table, strategies = archive["summary"], results["strategy"]
    if strategies.shape[1] > MOST_COORDINATES:
        strategies = strategies[:, :0]
    coordinates = [f"strategy_{i}" for i in range(strategies.shape[1])]
    batch.columns = [*(table.dtype.names or ()), *coordinates]
    batch.figures = [(*a, *b) for a, b in zip(table.tolist(), strategies.tolist(), strict=True)]
    batch.reports = [
        {name: entry for name, entry in report.items() if isinstance(entry, int | float | str)}
        for report in results["report"]
    ]
    return batch
