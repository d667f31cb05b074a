"""A scenario, from a file or a function, and the pairing that it builds for a setting."""

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from stackelberg.core.errors import InputError
from stackelberg.core.pairing import Pairing
from stackelberg.core.software import package_folders
from stackelberg.sweeps.messages import suggest
from stackelberg.sweeps.reading.agents import NamedAgent
from stackelberg.sweeps.reading.modules import load_file
from stackelberg.sweeps.reading.parameters import Parameter

Source: TypeAlias = str | os.PathLike[str] | Callable[..., Pairing]


class Scenario:
    """The function, with the ``AXES``, ``SEEDS`` and ``report`` that a file may set beside it."""

    def __init__(self, source: Source) -> None:
        self.source = source = located(source)
        self.file = source if isinstance(source, Path) else None
        self.namespace = vars(load_file(source)) if isinstance(source, Path) else _globals(source)
        self.function: Any = self.namespace.get("scenario") if self.file else source
        if not callable(self.function):
            raise InputError(f"{source} must define a function scenario(...) -> Pairing")
        self.name = self.file.stem if self.file else getattr(source, "__name__", "scenario")
        self.name = self.name.strip("<>")
        beside = self.namespace if self.namespace.get("scenario") is self.function else {}
        self.axes: Mapping[str, Any] = beside.get("AXES", {})
        self.seeds: Any = beside.get("SEEDS", 1)
        self.report = beside["report"] if inspect.isroutine(beside.get("report")) else None
        names = _globals(inspect.unwrap(self.function))
        self.parameters = {
            name: Parameter(name, one.annotation, one.default, names)
            for name, one in inspect.signature(self.function).parameters.items()
            if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
        }

    def build(self, values: Mapping[str, Any]) -> Pairing:
        """The pairing for one setting. A leader or follower that it does not take is swapped in."""
        given: dict[str, Any] = {
            name: value.build() if isinstance(value, NamedAgent) else copy.deepcopy(value)
            for name, value in values.items()
        }
        pairing = self.function(**{k: v for k, v in given.items() if k in self.parameters})
        if not isinstance(pairing, Pairing):
            raise InputError(f"{self.name} must return a Pairing, not {pairing!r:.80}")
        swapped = {k: v for k, v in given.items() if k not in self.parameters and v is not None}
        return dataclasses.replace(pairing, **swapped) if swapped else pairing


def bundled() -> dict[str, Path]:
    """The scenarios that come with the package, by name."""
    files = package_folders()["stackelberg/scenarios"].glob("[!_]*.py")
    return {path.stem: path for path in sorted(files)}


def located(source: Source) -> Path | Callable[..., Pairing]:
    """A function as it is; and for a name, the file of that name or else the bundled scenario."""
    if not isinstance(source, str | os.PathLike):
        if not callable(source):
            raise InputError(f"scenario must be a file, a name or a function, not {source!r:.80}")
        return source
    path, known = Path(source).expanduser(), bundled()
    if path.is_file() and path.suffix == ".py":
        return path.resolve()
    if str(source) in known:
        return known[str(source)].resolve()
    raise InputError(
        f"{source} is neither a Python file nor a bundled scenario{suggest(path.stem, known)}"
    )


def source_file(source: Source) -> Path | None:
    """The file that defines a scenario. A function from a notebook has none."""
    source = located(source)
    file = source if isinstance(source, Path) else _globals(source).get("__file__")
    return Path(file).resolve() if file else None


def _globals(function: Any) -> dict[str, Any]:
    return getattr(function, "__globals__", {})
