"""The file of a live session: a zip archive that is replaced whole, beside the save before it."""

import io
import json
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


def read(path: Path) -> Saved:
    """The whole file, checked against its checksums. No code runs."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        record = json.loads(members.pop(_RECORD))
        newer = record["format"] > FORMAT
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}{_hint(path)}") from None
    except (
        *(OSError, EOFError, zlib.error, zipfile.BadZipFile),
        *(RuntimeError, ValueError, LookupError, TypeError),
    ) as error:
        raise InputError(f"{path} is damaged, or no saved session: {error}{_hint(path)}") from None
    if newer:
        raise InputError(f"{path} was saved by stackelberg {record['version']}: upgrade to open it")
    return Saved(record, members)


def write(path: Path, saved: Saved) -> None:
    """Only an earlier state of the same session is replaced, and it is kept as ``.previous``."""
    if not path.parent.is_dir():
        raise InputError(f"cannot save {path}: there is no folder {path.parent}")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_RECORD, json.dumps({"format": FORMAT} | saved.record))
        for name, content in saved.members.items():
            archive.writestr(name, content)
    try:
        if path.exists():
            write_whole(_place_for_old(path, saved.record), path.read_bytes())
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


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _hint(path: Path) -> str:
    previous = _beside(path, "previous")
    return f". The save before it is {previous}" if previous.exists() else ""
