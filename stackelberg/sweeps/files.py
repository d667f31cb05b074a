"""Finding the user's files that a sweep depends on, to ship them and to notice edits."""

import ast
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from stackelberg.errors import InputError
from stackelberg.sweeps.outline import parse

MOST_FILES = 10_000
"""In a folder that is the value of a parameter."""

_CODE = {".py", ".pyc", ".pyi", ".nbi", ".nbc"}
_listeners: list[set[str]] = []


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_installed(module: str | None) -> bool:
    """Whether a module is one that every node has, as opposed to the user's own."""
    top = str(module).partition(".")[0]
    if top == "stackelberg" or top in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    return top != "__main__" and file is not None and _in_library(Path(file).resolve())


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Yields a set that afterwards holds the user's data files and modules that were loaded."""
    _listen()
    found: set[Path] = set()
    loaded = set(sys.modules)
    opened: set[str] = set()
    _listeners.append(opened)
    try:
        yield found
    finally:
        _listeners.pop()
    found |= {path for name in opened if _is_data(path := Path(name).resolve())}
    found |= module_files(name for name in set(sys.modules) - loaded if not is_installed(name))


def module_files(names: Iterable[str]) -> set[Path]:
    """The source files of those loaded modules that are not a library's."""
    named = (getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in names)
    paths = {Path(file).resolve() for file in named if isinstance(file, str)}
    return {one for one in paths if one.suffix == ".py" and one.is_file() and not _in_library(one)}


def sources(start: Path) -> set[Path]:
    """A Python file, the modules beside it that it imports, and the files that they name.

    The source is read rather than run, so an import or an ``open`` inside a method is found too.
    """
    found, waiting = {start}, [start]
    while waiting:
        file = waiting.pop()
        # A module that does not parse fails where it is imported, if it ever is.
        with suppress(SyntaxError):
            new = set(_mentioned(file, start.parent)) - found
            found |= new
            waiting += [path for path in new if path.suffix == ".py"]
    return found


def contents(setting: str, path: Path) -> set[Path]:
    """The file that a parameter names, or the files in the folder that it names."""
    inside = list(islice(path.rglob("*"), MOST_FILES + 1))
    if len(inside) > MOST_FILES:
        raise InputError(f"{setting} is a folder of over {MOST_FILES:,} files; name fewer")
    return {one.resolve() for one in (path, *inside) if one.is_file()}


def _mentioned(file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(parse(file)):
        match node:
            case ast.Import(names=names):
                yield from _modules(root, [alias.name for alias in names])
            case ast.ImportFrom(module=module, names=names, level=level):
                folder = file.parents[level - 1] if level else root
                yield from _modules(folder, [f"{module or ''}.{alias.name}" for alias in names])
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]) if ast.unparse(
                function
            ).endswith(("import_module", "__import__")):
                yield from _modules(root, [name])
        if isinstance(node, ast.Constant | ast.BinOp) and (name := _spelt_path(node)):
            for folder in (file.parent, Path.cwd()):
                if os.path.isfile(folder / name) and _is_data((folder / name).resolve()):
                    yield (folder / name).resolve()


def _spelt_path(node: ast.expr) -> str:
    """The relative path in ``"data/a.csv"`` or ``HERE / "data" / "a.csv"``."""
    match node:
        case ast.Constant(value=str(text)) if not os.path.isabs(text):
            return text
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return os.path.join(_spelt_path(left), _spelt_path(right))
    return ""


def _modules(root: Path, names: Iterable[str]) -> Iterator[Path]:
    for name in names:
        folder = root
        for part in filter(None, name.split(".")):
            if part == "stackelberg" and folder == root:
                break
            yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
            folder /= part


def _is_data(path: Path) -> bool:
    """Whether a file is the user's data, and not a library's code, cache or configuration."""
    home = Path.home().parts
    hidden = path.parts[: len(home)] == home and "".join(path.parts[len(home) :]).startswith(".")
    system = path.parts[1:2] in (("proc",), ("sys",), ("dev",), ("etc",))
    code = path.suffix in _CODE or path.parent.suffix == ".egg-info"
    return path.is_file() and not (hidden or system or code or _in_library(path))


def _in_library(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _libraries())


@cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in (*folders, "/usr/lib", "/usr/share")]


@cache
def _listen() -> None:
    """Install the hook, once: Python cannot remove it again."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _listeners and event == "open":
            name, _, flags = arguments
            if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _listeners[-1].add(os.path.abspath(os.fsdecode(name)))

    sys.addaudithook(hook)
