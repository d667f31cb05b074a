"""The output folder: the names in it, its record, and writing to it."""

import hashlib
import itertools
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from filelock import FileLock, Timeout

from stackelberg.core.atomic import PARTIAL, write_whole
from stackelberg.core.errors import InputError

FORMAT = 1
RECORD, SPARE, BATCHES, REPORT = "sweep.json", "sweep.json.bak", "histories", "report.npz"
SET_ASIDE, LOGS = "unread", "ray-logs"
_LOCK = ".lock"
_READABLE = 10_000
# Sync tools add words before or after the name of a copy.
_BATCH = re.compile(r"([0-9a-f]{16})-(\d{8})")

Label: TypeAlias = bool | int | float | str | None
Labels: TypeAlias = dict[str, Label]
Record: TypeAlias = dict[str, Any]
Row: TypeAlias = dict[str, Any]


def setting_id(labels: Labels) -> str:
    """The name of a setting, which starts the names of its batch files."""
    return hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def writing(path: Path, advice: str = "") -> Iterator[None]:
    """Report a full disk, a read-only folder and the like as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror or error}{advice}") from None


def save(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, and its folder if that is missing."""
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        write_whole(path, content)


def save_record(path: Path, record: Record) -> None:
    """Write the record twice, as only it can tell whether the sweep may be resumed."""
    # Indenting takes several times as long, and nobody reads a record of so many settings.
    indent = 1 if len(record["settings"]) <= _READABLE else None
    content = json.dumps(record, indent=indent, default=sorted).encode()
    for name in (RECORD, SPARE):
        save(path / name, content)


def read_record(path: Path) -> tuple[Record, Path] | None:
    """The latest intact record and its file: the usual one, the spare, or a sync tool's copy."""
    copies = dict.fromkeys([path / RECORD, path / SPARE, *sorted(path.glob("*sweep*.json*"))])
    intact = [(record, file) for file in copies if (record := _parsed(file))]
    own = [one for one in intact if one[0].get("origin") == intact[0][0].get("origin")]
    return max(own, key=lambda one: one[0].get("revision", 0), default=None)


def check_format(path: Path, number: int) -> None:
    if number > FORMAT:
        raise InputError(
            f"{path} has format {number}, and this release reads up to {FORMAT}: "
            "upgrade stackelberg"
        )


def _parsed(file: Path) -> Record | None:
    try:
        record: Record = json.loads(file.read_bytes())
        check_format(file.parent, record["format"])
        sound = all(setting_id(labels) == key for key, labels in record["settings"].items())
        return (
            record if sound and record["scenario"] and record["versions"]["stackelberg"] else None
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def batch_files(path: Path) -> dict[str, list[Path]]:
    """The batch files of each setting, oldest first, and a copy before its original."""
    named = (
        (int(match[2]), -len(file.name), file, match[1])
        for file in (path / BATCHES).glob("[!.]*")
        if (match := _BATCH.search(file.name))
    )
    found: dict[str, list[Path]] = {}
    for *_, file, key in sorted(named):
        found.setdefault(key, []).append(file)
    return found


def batch_number(file: Path) -> int:
    return int(_BATCH.findall(file.name)[0][1])


def _new_folder(name: str) -> Path:
    """The first of ``runs/<name>-1``, ``runs/<name>-2`` and so on that is free."""
    with writing(Path("runs").absolute(), "; choose an output folder"):
        Path("runs").mkdir(exist_ok=True)
        for number in itertools.count(1):
            with suppress(FileExistsError):
                (path := Path("runs", f"{name}-{number}").absolute()).mkdir()
                break
    return path


@contextmanager
def claimed(out: Path | None, name: str) -> Iterator[Path]:
    """Lock ``out``, or else a new folder under ``runs/``, which an error does not leave empty."""
    path = out or _new_folder(name)
    try:
        with _locked(path):
            yield path
    except InputError:
        if out is None and not batch_files(path) and not (path / LOGS).exists():
            shutil.rmtree(path, ignore_errors=True)
        raise


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Be the one writer of a folder that is new, empty, or holds a sweep."""
    with writing(path):
        if path.exists() and not path.is_dir():
            raise InputError(f"the output folder {path} is a file")
        foreign = any(one.name != _LOCK and one.suffix != PARTIAL for one in path.glob("*"))
        if foreign and not batch_files(path) and not read_record(path):
            raise InputError(f"{path} holds other files; choose a new or empty output folder")
        path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another sweep is writing to {path}; wait, or choose another"
            ) from None
    with held:
        yield
