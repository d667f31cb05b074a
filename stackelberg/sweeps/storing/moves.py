"""Finding files and settings again after a project was renamed, moved or copied."""

import os
import posixpath
from collections.abc import Collection, Mapping
from typing import NamedTuple

from stackelberg.sweeps.storing.folder import Labels


class Value(NamedTuple):
    """A parameter's value or a function, with the paths in it set apart so that it can move."""

    digest: str
    paths: list[str]


class Moves:
    """A file is taken to have kept its place relative to something that is known to have moved."""

    def __init__(
        self, before: Mapping[str, str], after: Mapping[str, str], present: Collection[str]
    ) -> None:
        """The anchors ``before`` and ``after``, and the paths that are known to be in use now."""
        self._moves = [(old, after[name]) for name, old in before.items() if old != after[name]]
        self._present = present

    def places(self, path: str) -> list[str]:
        """Where a file may be now. If that leaves a doubt, it must be unchanged in each place."""
        options = self._options(path)
        return (
            [one for one in options if one in self._present]
            or [one for one in options[:-1] if os.path.exists(one)]
            or [path]
        )

    def leads(self, old: Value, new: Value) -> bool:
        """Whether two values differ only by a move."""
        return (old.digest, len(old.paths)) == (new.digest, len(new.paths)) and all(
            after in self._options(before)
            for before, after in zip(old.paths, new.paths, strict=True)
        )

    def renamed(
        self, old: Mapping[str, Value], new: Mapping[str, Value], evidence: Collection[str]
    ) -> dict[str, str]:
        """The new key ``name=label`` of each value whose label has changed by a move.

        Where a file has gone without trace, a new value of the same parameter is taken for it,
        provided that the file is in ``evidence``: that its content can show whether that is right.
        """
        fresh: dict[tuple[str, str], dict[str, str]] = {}
        for key, value in new.items():
            if key not in old and value.paths:
                fresh.setdefault(_kind(key, value), {})[key] = value.paths[0]
        found = {}
        for key, value in old.items():
            rivals = fresh.get(_kind(key, value))
            if key in new or not rivals or not value.paths:
                continue
            options = self._options(value.paths[0])
            match = next(
                (k for k, path in rivals.items() if path in options and self.leads(value, new[k])),
                None,
            )
            lost = [path for path in value.paths if not os.path.exists(self.places(path)[0])]
            if match is None and lost and all(path in evidence for path in lost):
                likeness = {k: _shared_end(value.paths[0], path) for k, path in rivals.items()}
                match = max(likeness, key=likeness.__getitem__)
                pairs = zip(value.paths, new[match].paths, strict=False)
                self._moves += [pair for pair in pairs if pair[0] in lost]
            if match is not None and self.leads(value, new[match]):
                found[key] = match
                del rivals[match]
        return found

    def _options(self, path: str) -> list[str]:
        """The last is where it was."""
        moved = (posixpath.join(new, posixpath.relpath(path, old)) for old, new in self._moves)
        return [*map(posixpath.normpath, moved), path]


def relabelled(labels: Labels, renamed: Mapping[str, str]) -> Labels:
    """The labels, after each ``name=label`` among the keys has become its value."""
    keys = {name: renamed.get(f"{name}={label}") for name, label in labels.items()}
    return labels | {name: key.partition("=")[2] for name, key in keys.items() if key}


def chained(earlier: dict[str, str], moved: dict[str, str]) -> dict[str, str]:
    """From each ``name=label`` that settings were first saved under, to what it has become."""
    known = set(earlier.values())
    both = {k: v for k, v in moved.items() if k not in known} | {
        first: moved.get(last, last) for first, last in earlier.items()
    }
    return {first: last for first, last in both.items() if first != last}


def first_labels(settings: list[Labels], renamed: dict[str, str]) -> list[Labels]:
    """The labels that settings are saved under. May add to ``renamed``."""
    first = {last: key for key, last in renamed.items()}
    asked = {f"{k}={v}" for labels in settings for k, v in labels.items()} if renamed else set()
    # A new file may stand where one that has moved once stood.
    for key in sorted((asked & renamed.keys()) - first.keys()):
        first[key] = f"{key} #{len(renamed)}"
        renamed[first[key]] = key
    return [relabelled(labels, first) for labels in settings]


def _kind(key: str, value: Value) -> tuple[str, str]:
    return key.partition("=")[0], value.digest


def _shared_end(one: str, other: str) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((i for i, (a, b) in enumerate(pairs) if a != b), len(one))
