"""Checking a sweep before it starts, and noting what its results depend on."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from stackelberg.core import software
from stackelberg.core.errors import InputError
from stackelberg.core.pairing import Pairing
from stackelberg.core.progress import counting
from stackelberg.sweeps.reading import files
from stackelberg.sweeps.reading.agents import NamedAgent
from stackelberg.sweeps.reading.audit import Audit
from stackelberg.sweeps.reading.references import SourceReferences, ValueReferences
from stackelberg.sweeps.reading.scenario import Scenario, Source, source_file
from stackelberg.sweeps.reading.settings import is_opaque, settings
from stackelberg.sweeps.storing.inputs import EVERYTHING, SCENARIO, Inputs, Usage
from stackelberg.sweeps.storing.moves import Value


class Plan:
    """A scenario and its settings, each of which has been built once."""

    def __init__(self, source: Source, given: Mapping[str, Any], out: Path | None) -> None:
        self._home = source_file(source) or Path.cwd() / "scenario"
        self.project = self._home.parent
        self._audit, self._usage = Audit(self.project), Usage({}, [], [])
        self.readers: dict[str, list[int]] = {}
        """The settings for which each data file was read."""
        with self._audit.listening():
            self.scenario = scenario = Scenario(source)
            self.settings = settings(scenario, given)
        self._note_reads(range(len(self.settings)))
        values = {
            f"{name}={setting.labels[name]}": value
            for setting in self.settings
            for name, value in setting.values.items()
            if not isinstance(value, int | float | None)
        }
        values |= {} if scenario.file else {SCENARIO: scenario.function}
        # Before anything runs, because a function may change the objects that it refers to.
        named, traced = ValueReferences(self.project), {}
        for key, value in values.items():
            found = named.trace(value, plain=not is_opaque(value))
            if found.paths or is_opaque(value) or isinstance(value, Enum):
                traced[key] = found
        if scenario.file:
            traced[SCENARIO] = Value(str(software.file_digest(scenario.file)), [])
        self._build_all()

        modules = {getattr(one, "__module__", "") for one in values.values() if is_opaque(one)}
        self.by_value = {m for m in modules if m in sys.modules and not files.is_installed(m)}
        """The user's modules whose functions and objects were themselves given to ``sweep``."""
        callers = {path for name in self.by_value for path in files.own_source(sys.modules[name])}
        loaded = [scenario.file, *(v.file for v in values.values() if isinstance(v, NamedAgent))]
        self.roots = list(dict.fromkeys([*filter(None, loaded), *sorted(callers)]))
        """The user's Python files whose folders are searched for imports."""
        # A script that calls sweep() is edited to add seeds, so only its objects above count.
        self._gather(traced, named, callers - set(loaded) - named.modules, out)

    def _build_all(self) -> None:
        """Bad input stops the sweep. Any other error fails its own rows, unless none would run."""
        self.batch_sizes = [1] * len(self.settings)
        self.rounds = [1] * len(self.settings)
        self.first: Pairing | None = None
        """The first setting's pairing, which a large model makes worth keeping."""
        seconds: list[float] = []
        for index, setting in enumerate(counting("checking settings", self.settings)):
            start = time.monotonic()
            try:
                with self._audit.listening():
                    pairing = self.scenario.build(setting.values)
            except Exception as error:
                if isinstance(error, InputError) or (not seconds and setting is self.settings[-1]):
                    raise
            else:
                seconds.append(time.monotonic() - start)
                self.first = self.first if index else pairing
                self.batch_sizes[index], self.rounds[index] = pairing.batch_size, pairing.rounds
            self._note_reads([index])
        self.build_time = max(seconds)

    def _note_reads(self, settings: Iterable[int]) -> None:
        usage = self._audit.take()
        for path, found in usage.read.items():
            if os.path.isabs(path):
                self._usage.read.setdefault(path, found)
                if not path.endswith(".py"):
                    self.readers.setdefault(path, []).extend(settings)
        self._usage.written.extend(usage.written)
        self._usage.listed.extend(usage.listed)

    def _gather(
        self, values: dict[str, Value], named: ValueReferences, scripts: set[Path], out: Path | None
    ) -> None:
        read, written, listed = self._usage
        source = SourceReferences([*sorted(named.modules), *self.roots])
        modules, libraries = files.imported(source.imports | named.imports)
        modules.update(source.modules)
        software.check_fresh(modules - scripts)
        data = named.files.union(*(v for k, v in source.modules.items() if k not in scripts))
        results = {path for path in data | named.folders if out and path.is_relative_to(out)}
        sent = named.declared.union(map(Path, read), source.modules, *source.modules.values())
        self.files = {Path(path): found for path, found in _digests(sent - results).items()}
        """What a worker needs, each with its digest."""
        digests = _digests((data - results) | modules) | read
        self.inputs = Inputs(
            software=software.installed(software.distributions(libraries)),
            anchors={"cwd": Path.cwd().as_posix(), "scenario": self._home.as_posix()},
            values=values,
            files={path: digests[path] for path in sorted(digests.keys() - set(written))},
            when_read=_digests(map(Path, written)),
            patterns={*listed, *((one / EVERYTHING).as_posix() for one in named.folders - results)},
            exempt={path.as_posix() for path in scripts},
        )
        """What a resume must find unchanged."""
        for path in written:
            self.readers.pop(path, None)


def _digests(paths: Iterable[Path]) -> dict[str, str]:
    return {one.as_posix(): found for one in sorted(paths) if (found := software.file_digest(one))}
