"""The file of a live session: a zip archive that is replaced whole, beside the save before it."""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from stackelberg.core.atomic import write_whole
from stackelberg.core.errors import InputError

FORMAT = 2
_RECORD = "session.json"


class Saved(NamedTuple):
    record: dict[str, Any]
    members: dict[str, bytes]


def read(path: Path, whole: bool = True) -> Saved:
    """The file, or only its record, checked against its checksums. No code runs."""
    try:
        with zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read(_RECORD))
            # No checksum covers the archive's own list of members, so the record has one.
            names = ["state.pickle"] if record["format"] == 1 else record.get("members")
            members = {name: archive.read(name) for name in names or archive.namelist() if whole}
        # Another program's archive may have any record.
        newer, version = record["format"] > FORMAT, record["version"]
        if not newer and not {"id", "log"} <= record.keys():
            raise ValueError("it has no rounds")
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}{_hint(path)}") from None
    except (
        *(OSError, EOFError, zlib.error, zipfile.BadZipFile),
        *(RuntimeError, ValueError, LookupError, TypeError),
    ) as error:
        raise InputError(f"{path} is damaged, or no saved session: {error}{_hint(path)}") from None
    if newer:
        raise InputError(f"{path} was saved by stackelberg {version}: upgrade to open it")
    return Saved(record, members)


def write(path: Path, saved: Saved) -> None:
    """Only an earlier state of the same session is replaced, and it is kept as ``.previous``."""
    buffer, listed = io.BytesIO(), {"format": FORMAT, "members": [*saved.members]}
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_RECORD, json.dumps(listed | saved.record))
        for name, content in saved.members.items():
            archive.writestr(name, content)
    try:
        path = _followed(path)
        if not path.parent.is_dir():
            raise InputError(f"cannot save {path}: there is no folder {path.parent}")
        if path.is_file():
            write_whole(_place_for_old(path, saved.record), path.read_bytes())
        elif os.path.lexists(path):
            raise InputError(f"cannot save {path}: it is a folder, or not a regular file")
        write_whole(path, buffer.getvalue())
    except OSError as error:
        raise InputError(f"cannot save {path}: {error.strerror}") from None


def _place_for_old(path: Path, record: dict[str, Any]) -> Path:
    try:
        earlier, place = read(path).record, _beside(path, "previous")
    except InputError as error:
        if "is damaged" not in str(error) or not _beside(path, "previous").exists():
            raise
        earlier, place = read(_beside(path, "previous")).record, _beside(path, "damaged")
    if earlier["id"] != record["id"] or earlier["log"] != record["log"][: len(earlier["log"])]:
        raise InputError(f"{path} holds rounds that this session lacks; choose another file")
    return place


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path)) if os.path.islink(path) else path


def _beside(path: Path, suffix: str) -> Path:
    return Path(f"{_followed(path)}.{suffix}")


def _hint(path: Path) -> str:
    previous = _beside(path, "previous")
    return f". The save before it is {previous}" if os.path.exists(previous) else ""
