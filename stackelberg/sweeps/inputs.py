"""What the rows of a folder depend on, and whether any of it has changed."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from stackelberg.core.software import Software, file_digest
from stackelberg.sweeps import files
from stackelberg.sweeps.audit import UNSTEADY, Usage
from stackelberg.sweeps.moves import Moves, Value

SCENARIO = "the scenario"
EVERYTHING = "**"
"""The pattern of a folder that a parameter names."""


@dataclass
class Inputs:
    """Files go by their full paths, with forward slashes."""

    software: Software
    anchors: dict[str, str]
    """Where the scenario, the working directory and the output folder are, to follow a move."""
    values: dict[str, Value]
    """The scenario, and under ``name=label`` each value that its label does not spell out."""
    files: dict[str, str]
    """The digests that a resume must find."""
    when_read: dict[str, str] = field(default_factory=dict)
    """The digests of files that may be absent: made by the scenario, or on other machines."""
    patterns: set[str] = field(default_factory=set)
    """Such as ``/data/*.csv``. No file may join those that match."""
    exempt: set[str] = field(default_factory=set)
    """Files that may change: those that runs write, and a script that calls ``sweep``."""

    def to_json(self) -> dict[str, Any]:
        """The entries of a folder's record."""
        own = {k: sorted(v) if isinstance(v, set) else v for k, v in vars(self).items()}
        versions, sources = own.pop("software")
        return {"versions": versions, "inputs": own | {"sources": sources}}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        own = record["inputs"]
        return cls(
            Software(record["versions"], own["sources"]),
            own["anchors"],
            {key: Value(*value) for key, value in own["values"].items()},
            own["files"],
            own["when_read"],
            set(own["patterns"]),
            set(own["exempt"]),
        )

    def add(self, usage: Usage, absent: Collection[str]) -> list[str]:
        """Take in what a batch used, of which the driver had no file for ``absent``.

        Says what the batch found other than as earlier rows did.
        """
        self.exempt.update(one for one in usage.written if self._digest(one) or one not in absent)
        changes, new = [], {}
        for path, digest in usage.read.items():
            known = self._digest(path)
            if path in self.exempt:
                continue
            if digest == UNSTEADY or known not in (None, digest):
                changes.append(f"{path} changed")
            elif known is None:
                new[path] = digest
        changes += self._unknown(path for path in new if self._matches(path))
        if not changes:
            for path, digest in new.items():
                (self.when_read if path in absent else self.files)[path] = digest
            self.patterns.update(usage.listed)
        return changes

    def follow(self, now: Self) -> dict[str, str]:
        """Move each path to where its file is ``now``. Returns the new keys of moved values."""
        present = {*now.files, *now.when_read, *map(posixpath.dirname, now.patterns)}
        moves = Moves(self.anchors, now.anchors, present)
        evidence = {*self.files, *map(posixpath.dirname, self.patterns)}
        renamed = moves.renamed(self.values, now.values, evidence)
        values = {}
        for key, value in self.values.items():
            new = now.values.get(key := renamed.get(key, key))
            moved = Value(value.digest, [moves.places(path)[0] for path in value.paths])
            values[key] = new if new and moves.leads(value, new) else moved
        # A project that was copied may still read from the original.
        when_read = self.when_read | self.files
        self.files, self.when_read = (
            {place: digest for path, digest in known.items() for place in moves.places(path)}
            for known in (self.files, self.when_read)
        )
        self.when_read |= {
            k: v for k, v in when_read.items() if k not in self.files and os.path.isfile(k)
        }
        self.patterns = {
            posixpath.join(place, pattern)
            for folder, pattern in map(posixpath.split, self.patterns)
            for place in moves.places(folder)
        }
        self.exempt = {place for path in self.exempt for place in moves.places(path)}
        self.anchors, self.values = now.anchors, values
        return renamed

    def changes(self, now: Self, reread: Collection[str]) -> list[str]:
        """What differs ``now``. ``reread`` is what the settings that have rows have just read."""
        found = [f"{key} changed" for key, v in self.values.items() if now.values.get(key, v) != v]
        read = {path: digest for path, digest in self.when_read.items() if path in now.files}
        exempt = self.exempt | {self.anchors["scenario"]}
        for path, digest in (read | self.files).items():
            if path not in exempt and (actual := file_digest(path)) != digest:
                found.append(f"{path} {'changed' if actual else 'went missing'}")
        matching = (path for pattern in self.patterns for path in _matching(pattern))
        return found + self._unknown(sorted({*reread, *matching} - now.exempt - exempt))

    def extend(self, now: Self) -> None:
        """Take in the inputs of further settings."""
        self.software = Software(*map(dict.__or__, now.software, self.software))
        self.values |= now.values
        self.files |= now.files
        self.when_read |= now.when_read
        self.patterns |= now.patterns
        self.exempt |= now.exempt

    def _digest(self, path: str) -> str | None:
        return self.software.sources.get(path) or self.files.get(path) or self.when_read.get(path)

    def _matches(self, path: str) -> bool:
        file = Path(path)
        patterns = [file.with_name(f"*{file.suffix}"), *(one / EVERYTHING for one in file.parents)]
        return any(pattern.as_posix() in self.patterns for pattern in patterns)

    def _unknown(self, paths: Iterable[str]) -> list[str]:
        """A run that was interrupted leaves files that no batch reports, such as ``log-7.txt``."""
        new = [path for path in paths if not self._digest(path)]
        outputs = set(map(_unnumbered, self.exempt)) if new else ()
        return [f"{path} was added" for path in new if _unnumbered(path) not in outputs]


def _matching(pattern: str) -> list[str]:
    folder, name = posixpath.split(pattern)
    found = files.contents(Path(folder)) if name == EVERYTHING else Path(folder).glob(name)
    return [path.as_posix() for path in found if path.is_file()]


def _unnumbered(path: str) -> str:
    return re.sub(r"\d+", "0", path)
