"""Finding the user's files in source code and in folders, and telling them from a library's."""

import ast
import os
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from stackelberg.core.errors import InputError
from stackelberg.core.software import package_folders
from stackelberg.sweeps.folder import RECORD
from stackelberg.sweeps.outline import parse

MOST_FILES = 10_000
"""In a folder that is the value of a parameter."""

_CACHES = (".pyc", ".pyi", ".nbi", ".nbc", ".nbi.sha256", ".nbc.sha256")
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_TOOL_FOLDERS = {".git", ".ipynb_checkpoints", ".venv", "__pycache__"}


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


class Mentions(NamedTuple):
    """What some source code names."""

    modules: set[Path]
    data: dict[Path, set[Path]]
    """For each of the modules."""
    others: set[str]
    """The top-level names that it imports from anywhere but beside it."""


def mentions(starts: Iterable[Path]) -> Mentions:
    """Python files, the modules beside them that they import, and the files that all those name.

    The source is read rather than run, so an import or an ``open`` inside a method is found too.
    """
    waiting = [(start, start.parent) for start in starts]
    found = Mentions({start for start, _ in waiting}, {}, set())
    while waiting:
        file, root = waiting.pop()
        nodes: list[ast.AST] = []
        # A module that does not parse fails where it is imported, if it ever is.
        with suppress(SyntaxError, OSError):
            nodes += ast.walk(parse(file))
        names = {_spelt_path(node) for node in nodes} - {""}
        paths = [folder / name for name in names for folder in (file.parent, Path.cwd())]
        found.data[file] = {
            absolute(path) for path in paths if path.suffix != ".py" and is_own(path, root)
        }
        for folder, name in _imports(nodes, file):
            top = name.partition(".")[0]
            if folder is None and top == "stackelberg":
                continue
            beside = set(_modules(folder or root, name))
            found.others.update([] if folder or beside else [top])
            new = beside - found.modules
            found.modules.update(new)
            waiting += [(path, root) for path in new]
    return found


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


def contents(folder: Path) -> list[Path]:
    """The files in a folder at any depth, less what tools leave there and saved sweeps."""
    found: list[Path] = []
    seen = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen += len(folders) + len(names)
        if seen > MOST_FILES:
            raise InputError(f"{folder} is a folder of over {MOST_FILES:,} files; name fewer")
        folders[:] = [
            name
            for name in folders
            if name not in _TOOL_FOLDERS and not any(Path(parent, name).glob(f"{RECORD}*"))
        ]
        paths = (Path(parent, name) for name in names if name not in _CLUTTER)
        found += filter(os.path.isfile, paths)
    return found


def _imports(nodes: Iterable[ast.AST], file: Path) -> Iterator[tuple[Path | None, str]]:
    """The dotted names that are imported, each with its folder if the import is relative."""
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from ((None, alias.name) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                folder = file.parents[level - 1] if level else None
                yield from ((folder, f"{module or ''}.{alias.name}") for alias in names)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]) if ast.unparse(
                function
            ).endswith(("import_module", "__import__")):
                yield None, name


def _spelt_path(node: ast.AST) -> str:
    """The relative path in ``"data/a.csv"`` or ``HERE / "data" / "a.csv"``."""
    match node:
        case ast.Constant(value=str(text)) if not os.path.isabs(text):
            return text
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return os.path.join(_spelt_path(left), _spelt_path(right))
    return ""


def _modules(folder: Path, name: str) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        yield from filter(os.path.isfile, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def _in_library(path: str | Path) -> bool:
    """The bundled scenarios count as the user's: they travel with their data, as any other."""
    real = os.path.realpath(path) + os.sep
    return real.startswith(_libraries()) and not real.startswith(_scenarios())


@cache
def _libraries() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.realpath(one) + os.sep for one in (*folders, "/usr/lib", "/usr/share"))


@cache
def _scenarios() -> str:
    return str(package_folders()["stackelberg/scenarios"]) + os.sep
