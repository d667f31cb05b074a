"""Running a user's Python file as a module, with the files beside it importable."""

import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

FILE_PREFIX = "_stackelberg_file_"
"""Starts the name of a module that ``load_file`` made."""


def load_file(path: Path) -> ModuleType:
    """The module in ``path``. It runs once within ``own_imports``, from its present source."""
    name = FILE_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return sys.modules[name]


@contextmanager
def own_imports() -> Iterator[None]:
    """Forget the user's modules afterwards: the next sweep may have others of the same names."""
    path, loaded = sys.path.copy(), set(sys.modules)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        new = {name: _places(sys.modules[name]) for name in set(sys.modules) - loaded}
        folders = {new[name][0].parent for name in new if name.startswith(FILE_PREFIX)}
        for name, places in new.items():
            top = name.partition(".")[0]
            homes = [folder / one for folder in folders for one in (top, f"{top}.py")]
            beside = any(place.is_relative_to(home) for place in places for home in homes)
            if name.startswith(FILE_PREFIX) or (beside and top != "stackelberg"):
                del sys.modules[name]
        sys.path[:] = path


def _places(module: object) -> list[Path]:
    """A module's file, or the folders of a package that has no ``__init__.py``."""
    names = getattr(module, "__dict__", {})
    if file := names.get("__file__"):
        return [Path(file)]
    return [*map(Path, getattr(names.get("__spec__"), "submodule_search_locations", None) or ())]
