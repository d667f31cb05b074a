"""What the rows of a folder depend on, and whether any of it has changed."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from stackelberg.core.errors import InputError
from stackelberg.core.software import Software, file_digest
from stackelberg.sweeps.storing.folder import RECORD
from stackelberg.sweeps.storing.moves import Moves, Value

SCENARIO = "the scenario"
EVERYTHING = "**"
"""The pattern of a folder that a parameter names."""
UNSTEADY = "changed while in use"
"""In place of a digest."""
MOST_FILES = 10_000
"""In a folder that is the value of a parameter."""

_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_TOOL_FOLDERS = {".git", ".ipynb_checkpoints", ".venv", "__pycache__"}


class Usage(NamedTuple):
    """What was done with files, by their full paths. The package's own go by their source names."""

    read: dict[str, str]
    """With their digests."""
    written: list[str]
    listed: list[str]
    """Patterns such as ``/data/*.csv``: the folder was listed, and such a file in it was read."""


class Inputs(BaseModel):
    """Files go by their full paths, with forward slashes."""

    software: Software
    anchors: dict[str, str]
    """Where the scenario, the working directory and the output folder are, to follow a move."""
    values: dict[str, Value]
    """The scenario, and under ``name=label`` each value that its label does not spell out."""
    files: dict[str, str]
    """The digests that a resume must find."""
    when_read: dict[str, str]
    """The digests of files that may be absent: made by the scenario, or on other machines."""
    patterns: set[str]
    """Such as ``/data/*.csv``. No file may join those that match."""
    exempt: set[str]
    """Files that may change: those that runs write, and a script that calls ``sweep``."""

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


def contents(folder: Path) -> list[Path]:
    """The files in a folder at any depth, less what tools leave there and saved sweeps."""
    found: list[Path] = []
    seen = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen += len(folders) + len(names)
        if seen > MOST_FILES:
            raise InputError(f"{folder} is a folder of over {MOST_FILES:,} files; name fewer")
        others = (name for name in folders if name not in _TOOL_FOLDERS)
        folders[:] = [name for name in others if not any(Path(parent, name).glob(f"{RECORD}*"))]
        paths = (Path(parent, name) for name in names if name not in _CLUTTER)
        found += filter(os.path.isfile, paths)
    return found


def _matching(pattern: str) -> list[str]:
    folder, name = posixpath.split(pattern)
    found = contents(Path(folder)) if name == EVERYTHING else Path(folder).glob(name)
    return [path.as_posix() for path in found if path.is_file()]


def _unnumbered(path: str) -> str:
    return re.sub(r"\d+", "0", path)
