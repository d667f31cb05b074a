"""Checking a sweep before it starts, and noting what its results depend on."""

import inspect
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stackelberg.errors import InputError
from stackelberg.pairing import Pairing
from stackelberg.sweeps import files, grid
from stackelberg.sweeps.digest import digest
from stackelberg.sweeps.lineup import NamedAgent
from stackelberg.sweeps.scenario import Scenario, Source


class Plan:
    """A scenario and its settings, each of which has been built once."""

    scenario: Scenario
    settings: list[grid.Setting]
    batch_sizes: list[int]
    first: Pairing | None
    """The first setting's pairing, which a large model makes worth keeping."""
    build_time: float
    """The seconds that the slowest setting took to build."""
    roots: list[Path]
    """The user's Python files whose folders are searched for imports."""
    by_value: set[str]
    """The user's modules whose functions and objects were themselves given to ``sweep``."""
    files: dict[Path, str]
    """What a worker needs, each with its digest."""
    digests: dict[str, str]
    """What a resume must find unchanged, by name."""

    def __init__(self, source: Source, given: Mapping[str, Any]) -> None:
        with files.files_read() as read:
            self.scenario = scenario = Scenario(source)
            self.settings = grid.settings(scenario, given)
            values = {
                f"{name}={setting.labels[name]}": value
                for setting in self.settings
                for name, value in setting.values.items()
            }
            objects = {key: value for key, value in values.items() if grid.is_opaque(value)}
            objects |= {} if scenario.file else {"the scenario": scenario.function}
            # Before anything runs, because a function may change the objects that it refers to.
            self.digests = {key: digest(value) for key, value in objects.items()}
            classes = self._build_all()
        modules = {getattr(value, "__module__", "") for value in objects.values()}
        self.by_value = {m for m in modules if m in sys.modules and not files.is_installed(m)}
        callers = files.module_files(self.by_value)
        named = [scenario.file, *(v.file for v in values.values() if isinstance(v, NamedAgent))]
        self.roots = list(dict.fromkeys([*filter(None, named), *sorted(callers)]))
        data = [files.contents(k, v) for k, v in values.items() if isinstance(v, Path)]
        needed = read.union(*map(files.sources, self.roots), *data)
        self.files = {path: files.file_digest(path) for path in sorted(needed)}
        # A script that calls sweep() is edited to add seeds, so only its objects above count.
        self._watch(self.files.keys() - (callers - set(named)), classes)

    def _build_all(self) -> set[type]:
        """Bad input stops the sweep. Any other error fails its own rows, unless none would run."""
        self.batch_sizes, self.first, self.build_time = [], None, 0.0
        classes: set[type] = set()
        for setting in self.settings:
            start = time.monotonic()
            try:
                pairing = self.scenario.build(setting.values)
            except Exception as error:
                if isinstance(error, InputError) or (not classes and setting is self.settings[-1]):
                    raise
                self.batch_sizes.append(1)
                continue
            self.build_time = max(self.build_time, time.monotonic() - start)
            self.first = self.first if self.batch_sizes else pairing
            self.batch_sizes.append(pairing.batch_size)
            classes |= {type(pairing.game), type(pairing.leader), type(pairing.follower)}
        return classes

    def _watch(self, paths: set[Path], classes: set[type]) -> None:
        """Name files by their place beside the scenario, so that a project can move."""
        base = self.roots[0].parent if self.roots else Path.cwd()
        for path in sorted(paths):
            name = "the scenario" if path == self.scenario.file else os.path.relpath(path, base)
            self.digests[name] = self.files[path]
        for kind in sorted(classes, key=str):
            if kind.__module__.startswith("stackelberg."):
                self.digests[kind.__module__] = files.file_digest(Path(inspect.getfile(kind)))
