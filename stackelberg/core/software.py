"""The code that computes a result, beside the user's: this package, and the libraries' versions."""

import hashlib
import os
import platform
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import stackelberg
from stackelberg.core.errors import InputError
from stackelberg.core.version import VERSION

LIBRARIES = ("numpy", "scipy", "numba", "highspy", "pandas", "gymnasium", "chardet", "openpyxl")
"""Any release of these may change a random stream, a solver's answer or a model that is read."""


class Software(NamedTuple):
    """What one process runs."""

    versions: dict[str, str]
    sources: dict[str, str]
    """The digest of each file of the package, by a name that is the same wherever it is."""

    def differences(self, other: "Software") -> list[str]:
        """What both have, but not alike. What only one has, the other's rows cannot depend on."""
        versions = [
            f"{name} {mine}, not {theirs}"
            for name, mine in self.versions.items()
            if _release(name, theirs := other.versions.get(name, mine)) != _release(name, mine)
        ]
        return versions or [
            f"another {name}"
            for name, mine in self.sources.items()
            if other.sources.get(name, mine) != mine
        ]


def installed(libraries: Iterable[str] = ()) -> Software:
    """This process's software, with the versions of further ``libraries`` that it has."""
    versions = {"python": platform.python_version(), "stackelberg": VERSION}
    for name in dict.fromkeys((*LIBRARIES, *libraries)):
        if name not in versions:
            with suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
    return Software(versions, {name: file_digest(path) or "" for name, path in _sources().items()})


def distributions(modules: set[str]) -> list[str]:
    """The names under which top-level modules were installed, as scikit-learn for sklearn."""
    renamed = {name for name in modules if not any(metadata.distributions(name=name))}
    # This reads the list of files of every distribution, so it is left for the few that need it.
    known: Mapping[str, list[str]] = metadata.packages_distributions() if renamed else {}
    return sorted({*modules, *(one for name in renamed for one in known.get(name, ()))} - renamed)


def source_name(path: Path) -> str | None:
    """The name of a module of the package in ``Software.sources``; None for any other file."""
    if path.suffix == ".py":
        real = path.resolve()
        for name, folder in package_folders().items():
            if real.is_relative_to(folder):
                return f"{name}/{real.relative_to(folder).as_posix()}"
    return None


def check_fresh(own: Iterable[Path]) -> None:
    """Refuse to run a module that was edited after its import, as in a notebook.

    Its rows would be recorded under the digest of code that did not compute them. An import
    leaves bytecode that is newer than the source.
    """
    if sys.dont_write_bytecode:
        return
    watched, since = set(map(str, own)), vars(stackelberg)["_IMPORTED"]
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if spec and (name.partition(".")[0] == "stackelberg" or spec.origin in watched):
            with suppress(OSError, TypeError):
                edited = os.path.getmtime(spec.origin)
                if max(since, os.path.getmtime(spec.cached)) < edited <= time.time():
                    raise InputError(
                        f"{spec.origin} was edited after Python imported it: restart Python, or "
                        f"reload {name}"
                    )


def stamp(path: str | Path) -> tuple[int, ...] | None:
    """Changes when a file is written or replaced, but not when a sync tool tags it."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def file_digest(path: str | Path) -> str | None:
    """The SHA-256 of a file, or None if it cannot be read. An unchanged file is read once."""
    try:
        # The time of the last change of any kind shows an edit that kept the file's other time.
        return _hashed(os.fspath(path), (stamp(path), os.stat(path).st_ctime_ns))
    except OSError:
        return None


@lru_cache(maxsize=40_000)
def _hashed(path: str, _: object) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def package_folders() -> dict[str, Path]:
    """Where the package's source is. In a checkout, that is three folders side by side."""
    names = ("stackelberg.agents", "stackelberg.scenarios", "stackelberg")
    origins = {name: getattr(find_spec(name), "origin", "") for name in names}
    return {name.replace(".", "/"): Path(file).resolve().parent for name, file in origins.items()}


def _release(name: str, version: str) -> str:
    return version.rpartition(".")[0] if name == "python" else version


def _sources() -> dict[str, Path]:
    found = {}
    for name, top in package_folders().items():
        for parent, folders, files in os.walk(top):
            folders[:] = [one for one in folders if one.isidentifier() and one != "__pycache__"]
            inside = name + parent.removeprefix(str(top)).replace(os.sep, "/")
            for file in files:
                if file[0] != "." and (file.endswith(".py") or inside.endswith("/data")):
                    found[f"{inside}/{file}"] = Path(parent, file)
    return found
