"""The output folder: its record, its one writer, and writes that are whole or absent."""

import hashlib
import itertools
import json
import os
import platform
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from filelock import FileLock, Timeout

from stackelberg.errors import InputError
from stackelberg.version import VERSION

FORMAT = 1
RECORD, BATCHES, REPORT = "sweep.json", "histories", "report.npz"
_LOCK, _PARTIAL = ".lock", ".partial"

Label: TypeAlias = bool | int | float | str | None
Labels: TypeAlias = dict[str, Label]


def setting_id(labels: Labels) -> str:
    """The name of a setting, which starts the names of its batch files."""
    return hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:16]


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a crash at any moment leaves the old one or the new one."""
    partial = path.with_name(f".{os.getpid()}{_PARTIAL}")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_record(path: Path) -> dict[str, Any]:
    """The record of a saved sweep."""
    try:
        record: dict[str, Any] = json.loads((path / RECORD).read_bytes())
        newer = record["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a saved sweep: it has no readable {RECORD}") from None
    if newer:
        raise InputError(
            f"{path} has format {record['format']}, and this release reads up to {FORMAT}: "
            "upgrade stackelberg"
        )
    return record


def batch_files(path: Path) -> dict[str, list[Path]]:
    """The batch files of each setting, oldest first."""
    found: dict[str, list[Path]] = {}
    for file in sorted((path / BATCHES).glob("[!.]*-*.npz")):
        found.setdefault(file.name.partition("-")[0], []).append(file)
    return found


def new_folder(name: str) -> Path:
    """The first of ``runs/<name>-1``, ``runs/<name>-2`` and so on that is free."""
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        path = Path("runs", f"{name}-{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path


class Writer:
    """Adds batches to a folder that ``claim`` has locked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        saved = itertools.chain.from_iterable(batch_files(path).values())
        self._number = max((int(file.stem.partition("-")[2]) for file in saved), default=0)

    def add(self, labels: Labels, content: bytes) -> None:
        self._number += 1
        write_whole(self.path / BATCHES / f"{setting_id(labels)}-{self._number:08}.npz", content)


@contextmanager
def claim(
    path: Path, scenario: str, digests: Mapping[str, str], settings: Sequence[Labels]
) -> Iterator[Writer]:
    """Lock a new folder, or one with results of the same scenario, and record the settings."""
    if path.exists() and not path.is_dir():
        raise InputError(f"the output folder {path} is a file")
    foreign = any(one.name != _LOCK and one.suffix != _PARTIAL for one in path.glob("*"))
    if foreign and not (path / RECORD).exists():
        raise InputError(f"{path} holds other files; choose a new or empty output folder")
    try:
        path.mkdir(parents=True, exist_ok=True)
        held = FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another sweep is writing to {path}; wait, or choose another") from None
    except OSError as error:
        raise InputError(f"cannot write to the output folder {path}: {error.strerror}") from None
    with held:
        record = _record(path, scenario, digests, settings)
        for partial in (*path.glob(f"*{_PARTIAL}"), *path.glob(f"*/*{_PARTIAL}")):
            partial.unlink()
        write_whole(path / RECORD, json.dumps(record, indent=1).encode())
        (path / BATCHES).mkdir(exist_ok=True)
        yield Writer(path)


def _record(
    path: Path, scenario: str, digests: Mapping[str, str], settings: Sequence[Labels]
) -> dict[str, Any]:
    """The record after this run: the earlier one, if nothing has changed, and the new settings."""
    versions = {name: version(name) for name in ("numpy", "scipy", "numba")}
    record: dict[str, Any] = {
        "format": FORMAT,
        "scenario": scenario,
        "versions": {"python": platform.python_version(), "stackelberg": VERSION, **versions},
        "digests": digests,
        "settings": {},
    }
    if (path / RECORD).exists():
        old = read_record(path)
        if old["versions"]["stackelberg"] != VERSION:
            raise InputError(
                f"{path} was written by stackelberg {old['versions']['stackelberg']}. It can be "
                "read, but new runs need a new output folder"
            )
        changed = [name for name, was in old["digests"].items() if digests.get(name, was) != was]
        files = list(itertools.chain.from_iterable(batch_files(path).values())) if changed else []
        if not all(map(_only_failures, files)):
            raise InputError(
                f"{path} holds results of {old['scenario']} from before {' and '.join(changed)} "
                "changed. They are left as they are: choose a new output folder"
            )
        # A scenario that never gave a result may be mended, and then starts afresh.
        for file in files:
            file.unlink()
        record = record if changed else old
    asked = {setting_id(labels): labels for labels in settings}
    if not asked.keys() <= record["settings"].keys():
        earlier = {k: v for k, v in record["settings"].items() if k not in asked}
        record |= {"digests": {**record["digests"], **digests}, "settings": earlier | asked}
    return record


def _only_failures(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return "summary.npy" not in archive.namelist()
