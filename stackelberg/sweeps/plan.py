"""Checking a sweep before it starts, and noting what its results depend on."""

import os
import re
import sys
import time
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from stackelberg.core import software
from stackelberg.core.errors import InputError
from stackelberg.core.pairing import Pairing
from stackelberg.sweeps import files, grid
from stackelberg.sweeps.audit import Audit, Usage
from stackelberg.sweeps.digest import digest
from stackelberg.sweeps.inputs import EVERYTHING, SCENARIO, Inputs
from stackelberg.sweeps.lineup import NamedAgent
from stackelberg.sweeps.moves import Value
from stackelberg.sweeps.scenario import Scenario, Source, source_file

_LIKE_A_PATH = re.compile(r"[/\\]|\.[A-Za-z]\w*$")


class Plan:
    """A scenario and its settings, each of which has been built once."""

    scenario: Scenario
    settings: list[grid.Setting]
    batch_sizes: list[int]
    first: Pairing | None
    """The first setting's pairing, which a large model makes worth keeping."""
    build_time: float
    """The seconds that the slowest setting took to build."""
    project: Path
    """The folder of the scenario's file, or else the working directory."""
    roots: list[Path]
    """The user's Python files whose folders are searched for imports."""
    by_value: set[str]
    """The user's modules whose functions and objects were themselves given to ``sweep``."""
    files: dict[Path, str]
    """What a worker needs, each with its digest."""
    inputs: Inputs
    """What a resume must find unchanged."""
    readers: dict[str, list[int]]
    """The settings for which each data file was read."""

    def __init__(self, source: Source, given: Mapping[str, Any], out: Path | None) -> None:
        home = source_file(source)
        self.project = home.parent if home else Path.cwd()
        self._named: set[Path] = set()
        self._sent: set[Path] = set()
        self._imports: set[str] = set()
        self._folders: set[Path] = set()
        self._modules: set[Path] = set()
        self._usage, self.readers = Usage({}, [], []), {}
        audit = Audit(self.project)
        with audit.listening():
            self.scenario = scenario = Scenario(source)
            self.settings = grid.settings(scenario, given)
        self._used(audit.take(), range(len(self.settings)))
        values = {
            f"{name}={setting.labels[name]}": value
            for setting in self.settings
            for name, value in setting.values.items()
            if not isinstance(value, int | float | None)
        }
        values |= {} if scenario.file else {SCENARIO: scenario.function}
        # Before anything runs, because a function may change the objects that it refers to.
        traced = {key: self._trace(value) for key, value in values.items()}
        objects = {key: value for key, value in values.items() if grid.is_opaque(value)}
        kept = {
            key: found
            for key, found in traced.items()
            if found.paths or key in objects or isinstance(values[key], Enum)
        }
        if scenario.file:
            kept[SCENARIO] = Value(str(software.file_digest(scenario.file)), [])
        self._build_all(audit)

        modules = {getattr(value, "__module__", "") for value in objects.values()}
        self.by_value = {m for m in modules if m in sys.modules and not files.is_installed(m)}
        callers = {path for name in self.by_value for path in files.own_source(sys.modules[name])}
        named = [scenario.file, *(v.file for v in values.values() if isinstance(v, NamedAgent))]
        self.roots = list(dict.fromkeys([*filter(None, named), *sorted(callers)]))
        # A script that calls sweep() is edited to add seeds, so only its objects above count.
        self._gather(kept, callers - set(named) - self._modules, out)
        self.inputs.anchors["scenario"] = (home or self.project / "scenario").as_posix()

    def _build_all(self, audit: Audit) -> None:
        """Bad input stops the sweep. Any other error fails its own rows, unless none would run."""
        self.batch_sizes, self.first, self.build_time = [], None, 0.0
        built = False
        for index, setting in enumerate(self.settings):
            start = time.monotonic()
            try:
                with audit.listening():
                    pairing = self.scenario.build(setting.values)
            except Exception as error:
                if isinstance(error, InputError) or (not built and setting is self.settings[-1]):
                    raise
                self.batch_sizes.append(1)
                continue
            finally:
                self._used(audit.take(), [index])
            self.build_time = max(self.build_time, time.monotonic() - start)
            self.first = self.first if self.batch_sizes else pairing
            self.batch_sizes.append(pairing.batch_size)
            built = True

    def _used(self, usage: Usage, settings: Iterable[int]) -> None:
        for path, found in usage.read.items():
            if os.path.isabs(path):
                self._usage.read.setdefault(path, found)
                if not path.endswith(".py"):
                    self.readers.setdefault(path, []).extend(settings)
        self._usage.written.extend(usage.written)
        self._usage.listed.extend(usage.listed)

    def _trace(self, value: Any) -> Value:
        """Digest a value without the paths in it, and note the files and modules that it names."""
        paths: list[str] = []
        plain = not grid.is_opaque(value)

        def visit(part: str | PurePath | ModuleType) -> str | None:
            if isinstance(part, ModuleType):
                self._modules.update(files.own_source(part))
                self._imports.add(part.__name__.partition(".")[0])
                return part.__name__
            text = isinstance(part, str)
            like = not text or bool(_LIKE_A_PATH.search(str(part)))
            found = self._name(Path(part), text, plain) if like or plain else False
            if not text or (like and (os.path.isabs(part) or (plain and found))):
                paths.append(files.absolute(part).as_posix())
                return None
            return str(part)

        return Value(digest(value, visit), paths)

    def _name(self, path: Path, text: bool, plain: bool) -> bool:
        """Watch what a path names. True if there is anything there."""
        found, declared = False, plain and not text
        for place in {Path.cwd() / path, self.project / path} if text else {Path.cwd() / path}:
            # A function refers to folders, and to its own file, to find other files by them.
            if (plain or place.suffix != ".py") and os.path.isfile(place):
                inside = [files.absolute(place)]
            elif plain and os.path.isdir(place) and not (text and path.name in ("", "..")):
                try:
                    inside = files.contents(files.absolute(place))
                except InputError:
                    if text:  # A word may be the name of a large folder by chance.
                        continue
                    raise
                self._folders.add(files.absolute(place))
            else:
                continue
            found = True
            self._named.update(inside)
            self._sent.update(inside if declared else ())
        return found

    def _gather(self, values: dict[str, Value], scripts: set[Path], out: Path | None) -> None:
        read, written, listed = self._usage
        mentioned = files.mentions([*self.roots, *sorted(self._modules)])
        modules, libraries = files.imported(mentioned.others | self._imports)
        modules |= mentioned.modules
        software.check_fresh(modules - scripts)
        spelt = (data for file, data in mentioned.data.items() if file not in scripts)
        named = self._named.union(*spelt)
        results = {path for path in named if out and path.is_relative_to(out)}
        sent = {*map(Path, read), *mentioned.modules}.union(self._sent, *mentioned.data.values())
        self.files = {
            path: found for path in sorted(sent - results) if (found := software.file_digest(path))
        }
        watched = (path.as_posix() for path in (named - results) | modules)
        digests = {path: found for path in watched if (found := software.file_digest(path))} | read
        folders = (one for one in self._folders if out is None or not one.is_relative_to(out))
        self.inputs = Inputs(
            software.installed(software.distributions(libraries)),
            anchors={"cwd": Path.cwd().as_posix()},
            values=values,
            files={path: digests[path] for path in sorted(digests.keys() - set(written))},
            when_read={path: found for path in written if (found := software.file_digest(path))},
            patterns={*listed, *((folder / EVERYTHING).as_posix() for folder in folders)},
            exempt={path.as_posix() for path in scripts},
        )
        for path in written:
            self.readers.pop(path, None)
