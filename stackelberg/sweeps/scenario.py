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
from stackelberg.sweeps.lineup import NamedAgent
from stackelberg.sweeps.modules import load_file
from stackelberg.sweeps.outline import find_scenario
from stackelberg.sweeps.parameters import Parameter

Source: TypeAlias = str | os.PathLike[str] | Callable[..., Pairing]


class Scenario:
    """The function, with the ``AXES``, ``SEEDS`` and ``report`` that a file may set beside it."""

    def __init__(self, source: Source) -> None:
        namespace: Mapping[str, Any] = {}
        self.file: Path | None = None
        if isinstance(source, str | os.PathLike):
            self.file = find_scenario(source)
            namespace = vars(load_file(self.file))
            if not callable(namespace.get("scenario")):
                raise InputError(f"{source} must define a function scenario(...) -> Pairing")
            self.function, self.name = namespace["scenario"], self.file.stem
        elif callable(source):
            self.function, self.name = source, getattr(source, "__name__", "scenario").strip("<>")
            if getattr(source, "__globals__", {}).get("scenario") is source:
                namespace = source.__globals__
        else:
            raise InputError(f"scenario must be a file, a name or a function, not {source!r:.80}")
        self.axes: Mapping[str, Any] = namespace.get("AXES", {})
        self.seeds: Any = namespace.get("SEEDS", 1)
        self.report = (
            namespace.get("report") if inspect.isroutine(namespace.get("report")) else None
        )
        declared = [
            one
            for one in inspect.signature(self.function).parameters.values()
            if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
        ]
        self.defaults = {one.name: one.default for one in declared if one.default is not one.empty}
        self.parameters = {one.name: _parameter(one) for one in declared}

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


def source_file(source: Source) -> Path | None:
    """The file that defines a scenario. A function from a notebook has none."""
    if isinstance(source, str | os.PathLike):
        return find_scenario(source)
    file = getattr(source, "__globals__", {}).get("__file__")
    return Path(file).resolve() if file else None


def _parameter(one: inspect.Parameter) -> Parameter:
    annotation = "" if one.annotation is one.empty else inspect.formatannotation(one.annotation)
    return Parameter(one.name, annotation, None if one.default is one.empty else repr(one.default))
