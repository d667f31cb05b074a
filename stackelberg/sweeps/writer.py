"""Adding runs to a folder: only those that belong with the ones that it holds."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from stackelberg.core.atomic import PARTIAL
from stackelberg.core.errors import InputError
from stackelberg.core.version import VERSION
from stackelberg.sweeps import folder
from stackelberg.sweeps.archive import with_document
from stackelberg.sweeps.audit import Usage
from stackelberg.sweeps.folder import Labels, Record
from stackelberg.sweeps.inputs import Inputs
from stackelberg.sweeps.messages import some_of
from stackelberg.sweeps.plan import Plan
from stackelberg.sweeps.saved import Sweep


class Writer:
    """The writer of a locked folder. It refuses one whose rows came from other code or data."""

    done: list[list[int]]
    """For each setting of the plan, the seeds that have succeeded."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path, self.inputs = path, plan.inputs
        plan.inputs.anchors["out"] = path.as_posix()
        batches = [file for files in folder.batch_files(path).values() for file in files]
        self._number = max(map(folder.batch_number, batches), default=0)
        self._record = _first_record(plan)
        self._labels = [setting.labels for setting in plan.settings]
        self.done = [[] for _ in plan.settings]
        with folder.writing(path):
            if batches or folder.read_record(path):
                self._resume(Sweep(path), plan, batches)
            for partial in (*path.glob(f"*{PARTIAL}"), *path.glob(f"*/*{PARTIAL}")):
                partial.unlink()
        asked = {folder.setting_id(labels): labels for labels in self._labels}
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
        folder.save(self.path / folder.BATCHES / name, with_document(content, "setting", header))

    def save_record(self) -> None:
        folder.save_record(self.path, self._record | self.inputs.to_json())

    def _resume(self, saved: Sweep, plan: Plan, batches: Sequence[Path]) -> None:
        rows = saved.rows
        try:
            self._join(saved, plan)
        except InputError:
            if saved.unread or len(saved.failures) < sum(map(len, rows.values())):
                raise
            # A scenario that never gave a result may be mended, and then starts afresh.
            for file in batches:
                file.unlink()
        for file in saved.unread:
            (self.path / folder.SET_ASIDE).mkdir(exist_ok=True)
            file.replace(self.path / folder.SET_ASIDE / f"{self._record['revision']}-{file.name}")

    def _join(self, saved: Sweep, plan: Plan) -> None:
        record, inputs = saved.record, self._earlier_inputs(saved)
        if other := inputs.software.differences(plan.inputs.software):
            raise self._refusal(f"holds results that were computed with {some_of(other)}")
        renamed = _renamed(record["renamed"], inputs.follow(plan.inputs))
        labels = _first_labels(self._labels, renamed)
        rows = [saved.rows.get(folder.setting_id(one), ()) for one in labels]
        done = [[row["seed"] for row in own if row["status"] == "ok"] for own in rows]
        reread = [path for path, readers in plan.readers.items() if any(done[i] for i in readers)]
        if changes := inputs.changes(plan.inputs, reread):
            raise self._refusal(
                f"holds results of {record['scenario']} from before {_listed(changes)}"
            )
        inputs.extend(plan.inputs)
        self._record = record | {"renamed": renamed}
        self.inputs, self._labels, self.done = inputs, labels, done

    def _earlier_inputs(self, saved: Sweep) -> Inputs:
        """Those of the record, and what batches have used since it was written."""
        record = saved.record
        release = record.get("versions", {}).get("stackelberg", VERSION)
        if release != VERSION:
            raise self._refusal(f"was written by stackelberg {release}")
        unknown = self._refusal(
            f"has no intact {folder.RECORD} to say what code and data its runs came from"
        )
        try:
            inputs = Inputs.from_json(record)
        except (KeyError, TypeError):
            raise unknown from None
        for header in saved.shelf.headers():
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


def _first_record(plan: Plan) -> Record:
    """Its ``origin`` tells the batches of this sweep from any that are copied in."""
    inputs = plan.inputs
    digests = [*inputs.files.values(), *(value.digest for value in inputs.values.values())]
    origin = json.dumps([inputs.software, sorted(digests)], sort_keys=True)
    return {
        "format": folder.FORMAT,
        "scenario": plan.scenario.name,
        "origin": hashlib.sha256(origin.encode()).hexdigest()[:16],
        "revision": 0,
        "settings": {},
        "renamed": {},
    }


def _renamed(earlier: dict[str, str], moved: dict[str, str]) -> dict[str, str]:
    """From each ``name=label`` that settings were first saved under, to what it has become."""
    known = set(earlier.values())
    both = {k: v for k, v in moved.items() if k not in known} | {
        first: moved.get(last, last) for first, last in earlier.items()
    }
    return {first: last for first, last in both.items() if first != last}


def _first_labels(settings: list[Labels], renamed: dict[str, str]) -> list[Labels]:
    """The labels that settings are saved under. May add to ``renamed``."""
    first = {last: key for key, last in renamed.items()}
    asked = {f"{k}={v}" for labels in settings for k, v in labels.items()} if renamed else set()
    # A new file may stand where one that has moved once stood.
    for key in sorted((asked & renamed.keys()) - first.keys()):
        first[key] = f"{key} #{len(renamed)}"
        renamed[first[key]] = key
    return [folder.relabelled(labels, first) for labels in settings]


def _listed(changes: list[str]) -> str:
    return some_of([change.removeprefix(Path(os.getcwd()).as_posix() + "/") for change in changes])
