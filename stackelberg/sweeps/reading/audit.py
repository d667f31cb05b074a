"""Seeing which of the user's files a scenario opens, as it loads, builds and runs."""

import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from stackelberg.core.software import file_digest, source_name, stamp
from stackelberg.sweeps.reading.files import absolute, is_cache, is_installed, is_own
from stackelberg.sweeps.storing.inputs import UNSTEADY, Usage

_SPAWNS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_EVENTS = {"open", "exec", "import", "os.listdir", "os.scandir", "os.rename", "os.remove", *_SPAWNS}
_TICK = 0.02
"""Seconds by which the times of files may lag behind the clock."""
_listening: list["Audit"] = []


class Audit:
    """Gathers the files that are used within its ``with`` blocks, until they are taken."""

    def __init__(self, project: Path, inputs: Iterable[str | Path] = ()) -> None:
        """``inputs`` are files that are already known to be read, and not written."""
        self._project = project
        self._bystanders = {one.ident for one in threading.enumerate()} - {threading.get_ident()}
        self._steady = set(map(absolute, inputs))
        self._clear()

    def _clear(self) -> None:
        self._stamps: dict[str, object] = {}
        self._written: set[str] = set()
        self._listed: set[str] = set()
        self._made: set[str] = set()
        self._spawned = math.inf

    @contextmanager
    def listening(self) -> Iterator[None]:
        _install()
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def take(self) -> Usage:
        """What has been used since the last call. A written file does not count as read."""
        if not self._stamps:
            self._clear()
            return Usage({}, [], [])
        # To open a file for writing, as a memory map does, is not yet to change it.
        touched = {name for name, before in self._stamps.items() if stamp(name) != before}
        written = (touched & self._written) | self._made
        outputs = [path.as_posix() for path in map(absolute, written) if not is_cache(path)]
        usage = Usage({}, sorted(outputs), [])
        folders, kinds = set(map(absolute, self._listed)), set()
        for name in self._stamps.keys() - written:
            self._steady.add(path := absolute(name))
            key = source_name(path)
            if key is None and is_own(path, self._project):
                key = path.as_posix()
                if path.parent in folders and path.suffix not in ("", ".py"):
                    kinds.add((path.parent, f"*{path.suffix}"))
            if key and (digest := UNSTEADY if name in touched else file_digest(name)):
                usage.read[key] = digest
        for folder, pattern in kinds:
            usage.listed.append((folder / pattern).as_posix())
            for path in folder.glob(pattern):
                if path.as_posix() not in usage.written and (digest := file_digest(path)):
                    usage.read.setdefault(path.as_posix(), digest)
        self._clear()
        return usage

    def _hear(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        by = str(caller.f_globals.get("__name__"))
        # Tracebacks read source through tokenize, and the importer's reads end in an exec.
        looking = by == "tokenize" or by.startswith(("importlib", "_frozen_importlib"))
        match event, arguments:
            case _ if event in _SPAWNS:
                self._spawned = min(self._spawned, time.time() - _TICK)
            case "exec", (code,):
                self._note(getattr(code, "co_filename", None))
            case "import", (_, extension, *_):
                self._note(extension)
            case "os.rename", (source, target, *_):
                self._note(source, writes=True)
                self._note(target, writes=True)
            case "os.remove", (name, *_):
                self._note(name, writes=True)
            case "open", (name, _, flags) if not looking and not _in_library_import(caller):
                self._note(name, writes=bool(flags & (os.O_WRONLY | os.O_RDWR)))
            case "os.listdir" | "os.scandir", (name,) if not looking and not isinstance(name, int):
                self._listed.add(os.path.join(os.getcwd(), os.fsdecode(name or ".")))

    def _note(self, name: Any, writes: bool = False) -> None:
        if isinstance(name, str | bytes | os.PathLike):
            full = os.path.join(os.getcwd(), os.fsdecode(name))
            if writes:
                self._written.add(full)
            if full not in self._stamps:
                self._stamps[full] = stamp(full)
                # What another program writes is not seen. It is taken to have made a file that
                # is newer than its start, unless that has served as an input before.
                if (
                    absolute(full) not in self._steady
                    and self._spawned <= os.path.getmtime(full) <= time.time()
                ):
                    self._made.add(full)


def _in_library_import(frame: FrameType | None) -> bool:
    """Whether a library is being imported. What it then opens is its own cache or settings."""
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and is_installed(frame.f_globals.get("__name__"))


@cache
def _install() -> None:
    """Once: Python cannot remove a hook again."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _listening and event in _EVENTS:
            for audit in _listening:
                if threading.get_ident() not in audit._bystanders:
                    # There may be no calling frame, or no working directory.
                    with suppress(ValueError, OSError):
                        audit._hear(event, arguments, sys._getframe(1))

    sys.addaudithook(hook)
