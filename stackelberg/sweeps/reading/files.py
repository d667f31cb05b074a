"""Telling the user's code and data from a library's, and from caches and settings."""

import os
import site
import sys
import sysconfig
from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from stackelberg.core.software import package_folders

_CACHES = (".pyc", ".pyi", ".nbi", ".nbc", ".nbi.sha256", ".nbc.sha256")
_INSTALLED = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_LIBRARIES = tuple(os.path.realpath(f) + os.sep for f in (*_INSTALLED, "/usr/lib", "/usr/share"))


def absolute(name: str | os.PathLike[str]) -> Path:
    """A full path that keeps its symbolic links, as a link may come to point at another file."""
    path = Path(name).absolute()
    return path.resolve() if ".." in path.parts else path


def is_installed(module: str | None) -> bool:
    """Whether a module is one that every node has, as opposed to the user's own."""
    top = str(module).partition(".")[0]
    if top == "stackelberg" or top in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    return top != "__main__" and file is not None and _in_library(file)


def is_cache(path: Path) -> bool:
    """Whether Python, Numba or pip derived a file from source code."""
    return path.name.endswith(_CACHES) or path.parent.suffix == ".egg-info"


def is_own(path: Path, project: Path) -> bool:
    """Whether a file is the user's code or data, and not a library's, a cache or a setting."""
    if is_cache(path) or not os.path.isfile(path) or _in_library(path):
        return False
    tops = [Path(one) for one in ("/proc", "/sys", "/dev", "/etc", "/System")]
    home = Path(os.path.expanduser("~"))
    if path.is_relative_to(home):
        tops += [home / top for top in path.relative_to(home).parts[:1] if top.startswith(".")]
    # Such folders hold credentials, which must not be shipped, but a project may live in one too.
    return all(
        project.is_relative_to(top) or Path.cwd().is_relative_to(top)
        for top in tops
        if path.is_relative_to(top)
    )


def imported(tops: Collection[str]) -> tuple[set[Path], set[str]]:
    """Of some top-level names, the files that are loaded if they are the user's; and the libraries.

    A module of the user's that is not loaded yet is noticed when a run loads it.
    """
    loaded = (m for name, m in list(sys.modules.items()) if name.partition(".")[0] in tops)
    libraries = set()
    for top in set(tops) - sys.stdlib_module_names:
        with suppress(ImportError, ValueError):
            if (spec := find_spec(top)) and spec.origin and _in_library(spec.origin):
                libraries.add(top)
    return {path for module in loaded for path in own_source(module)}, libraries


def own_source(module: object) -> list[Path]:
    """The Python file of a module, if it has one and is the user's."""
    names = getattr(module, "__dict__", {})
    file = str(names.get("__file__"))
    own = file.endswith(".py") and not is_installed(names.get("__name__")) and os.path.isfile(file)
    return [absolute(file)] if own and not _in_library(file) else []


def _in_library(path: str | Path) -> bool:
    """The bundled scenarios count as the user's: they travel with their data, as any other."""
    real = os.path.realpath(path) + os.sep
    bundled = f"{package_folders()['stackelberg/scenarios']}{os.sep}"
    return real.startswith(_LIBRARIES) and not real.startswith(bundled)
