"""Adding runs to a folder: only those that belong with the ones that it holds."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from stackelberg.core.atomic import PARTIAL
from stackelberg.core.errors import InputError
from stackelberg.core.progress import counting
from stackelberg.core.version import VERSION
from stackelberg.sweeps.messages import some_of
from stackelberg.sweeps.storing import folder
from stackelberg.sweeps.storing.archive import pack
from stackelberg.sweeps.storing.folder import Labels, Record
from stackelberg.sweeps.storing.inputs import Inputs, Usage
from stackelberg.sweeps.storing.moves import chained, first_labels
from stackelberg.sweeps.storing.saved import SavedSweep


class Writer:
    """The writer of a locked folder. It refuses one whose rows came from other code or data."""

    def __init__(
        self,
        path: Path,
        scenario: str,
        settings: list[Labels],
        inputs: Inputs,
        readers: Mapping[str, Sequence[int]],
    ) -> None:
        """``readers`` has the settings for which each data file has just been read."""
        self.path, self.inputs, self._labels = path, inputs, settings
        inputs.anchors["out"] = path.as_posix()
        batches = [file for files in folder.batch_files(path).values() for file in files]
        self._number = max(map(folder.batch_number, batches), default=0)
        self._record = _first_record(scenario, inputs)
        self.done: list[list[int]] = [[] for _ in settings]
        """For each setting, the seeds that have succeeded."""
        with folder.writing(path):
            if batches or folder.read_record(path):
                self._resume(SavedSweep(path), readers, batches)
            for partial in (*path.glob(f"*{PARTIAL}"), *path.glob(f"*/*{PARTIAL}")):
                partial.unlink()
        asked = {folder.setting_id(one): one for one in counting("naming settings", self._labels)}
        if not asked.keys() <= self._record["settings"].keys():
            earlier = {k: v for k, v in self._record["settings"].items() if k not in asked}
            self._record["settings"] = earlier | asked
        self._record["revision"] += 1
        self.save_record()

    def add(self, setting: int, content: bytes, usage: Usage) -> None:
        """Save a batch, with all that is needed to read it alone and to resume after it."""
        used = (*usage.read, *usage.written)
        absent = {path for path in used if not (os.path.isabs(path) and os.path.isfile(path))}
        if changes := self.inputs.add(usage, absent):
            raise InputError(
                f"the sweep stopped, because {_listed(changes)} after it began. Earlier runs are "
                "saved: undo that to resume, or choose a new output folder"
            )
        labels = self._labels[setting]
        header = {key: self._record[key] for key in ("format", "scenario", "origin", "revision")}
        header |= {"labels": labels, "usage": usage, "absent": sorted(absent)}
        self._number += 1
        name = f"{folder.setting_id(labels)}-{self._number:08}.npz"
        folder.save(self.path / folder.BATCHES / name, pack({}, {"setting": header}, content))

    def has_optimum(self, setting: int) -> bool:
        return folder.setting_id(self._labels[setting]) in self._record.get("optima", {})

    def add_optimum(self, setting: int, value: float) -> None:
        """Note the best value of a setting's game, for the next ``save_record``."""
        self._record.setdefault("optima", {})[folder.setting_id(self._labels[setting])] = value

    def save_record(self) -> None:
        used = {"versions": self.inputs.software.versions, "inputs": self.inputs.model_dump()}
        folder.save_record(self.path, self._record | used)

    def _resume(
        self, saved: SavedSweep, readers: Mapping[str, Sequence[int]], batches: list[Path]
    ) -> None:
        has_results = saved.unread or saved.succeeded
        try:
            self._join(saved, readers)
        except InputError:
            if has_results:
                raise
            # A scenario that never gave a result may be mended, and then starts afresh.
            for file in batches:
                file.unlink()
        for file in saved.unread:
            (self.path / folder.SET_ASIDE).mkdir(exist_ok=True)
            file.replace(self.path / folder.SET_ASIDE / f"{self._record['revision']}-{file.name}")

    def _join(self, saved: SavedSweep, readers: Mapping[str, Sequence[int]]) -> None:
        record, inputs, now = saved.record, self._earlier_inputs(saved), self.inputs
        if other := inputs.software.differences(now.software):
            raise self._refusal(f"holds results that were computed with {some_of(other)}")
        renamed = chained(record["renamed"], inputs.follow(now))
        labels = first_labels(self._labels, renamed)
        rows = [saved.rows.get(folder.setting_id(one), ()) for one in labels]
        done = [[row["seed"] for row in own if row["status"] == "ok"] for own in rows]
        reread = [path for path, settings in readers.items() if any(done[i] for i in settings)]
        if changes := inputs.changes(now, reread):
            raise self._refusal(
                f"holds results of {record['scenario']} from before {_listed(changes)}"
            )
        inputs.extend(now)
        self._record = record | {"renamed": renamed}
        self.inputs, self._labels, self.done = inputs, labels, done

    def _earlier_inputs(self, saved: SavedSweep) -> Inputs:
        """Those of the record, and what batches have used since it was written."""
        record = saved.record
        release = record.get("versions", {}).get("stackelberg", VERSION)
        if release != VERSION:
            raise self._refusal(f"was written by stackelberg {release}")
        unknown = self._refusal(
            f"has no intact {folder.RECORD} to say what code and data its runs came from"
        )
        try:
            inputs = Inputs.model_validate(record.get("inputs"))
        except ValidationError:
            raise unknown from None
        for header in (one.header for key in saved.settings for one in saved.reader.batches(key)):
            listed = folder.setting_id(header["labels"]) in record["settings"]
            if header["revision"] > record["revision"] or not listed:
                raise unknown
            if header["revision"] == record["revision"]:
                inputs.add(Usage(*header["usage"]), set(header["absent"]))
        return inputs

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{self.path} {cause}. It is left as it is, and can be read: choose a new output folder"
        )


def _first_record(scenario: str, inputs: Inputs) -> Record:
    """Its ``origin`` tells the batches of this sweep from any that are copied in."""
    digests = [*inputs.files.values(), *(value.digest for value in inputs.values.values())]
    origin = json.dumps([inputs.software, sorted(digests)], sort_keys=True)
    return {
        "format": folder.FORMAT,
        "scenario": scenario,
        "origin": hashlib.sha256(origin.encode()).hexdigest()[:16],
        "revision": 0,
        "settings": {},
        "renamed": {},
    }


def _listed(changes: list[str]) -> str:
    return some_of([change.removeprefix(Path.cwd().as_posix() + "/") for change in changes])
