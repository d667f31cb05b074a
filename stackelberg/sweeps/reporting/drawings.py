"""A user's own drawing functions: saved by name, and found again only through their scenario."""

import inspect
import sys
from contextlib import suppress
from importlib import import_module
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from stackelberg.core.game import Draw, Exhibit
from stackelberg.sweeps.reading.modules import FILE_PREFIX
from stackelberg.sweeps.reading.references import SourceReferences
from stackelberg.sweeps.reading.scenario import Scenario, Source, source_file

_MAIN = "__main__"
"""Also stands for a scenario's file, whose module has another name wherever the file lies."""


def saved_form(exhibit: Exhibit) -> dict[str, Any]:
    """An exhibit as plain data, in which a function is ``module:name``."""
    kind = exhibit.kind
    if inspect.isfunction(kind):
        module = _MAIN if kind.__module__.startswith(FILE_PREFIX) else kind.__module__
        kind = f"{module}:{kind.__qualname__}"
    elif not isinstance(kind, str):
        kind = f"{_MAIN}:<{type(kind).__name__}>"
    return exhibit._asdict() | {"kind": kind}


def find_drawing(saved: str, source: Source) -> Draw | None:
    """The function of that name, if it is defined by the scenario or a module that this imports."""
    module, _, name = saved.partition(":")
    for namespace in _namespaces(module, source):
        with suppress(AttributeError):
            found = attrgetter(name)(SimpleNamespace(**namespace))
            if inspect.isfunction(found) and found.__module__ == namespace.get("__name__"):
                return found
    return None


def _namespaces(module: str, source: Source) -> list[dict[str, Any]]:
    scenario, file, top = Scenario(source), source_file(source), module.partition(".")[0]
    if module == _MAIN or (file and module == file.stem):
        return [scenario.namespace, vars(sys.modules[_MAIN])]
    # An import inside a method may have happened only on a worker, or in an earlier sweep.
    imported = module in sys.modules or top in SourceReferences(filter(None, [file])).imports
    with suppress(ModuleNotFoundError):
        if imported and top not in sys.stdlib_module_names:
            return [vars(import_module(module))]
    return []
