"""The files and modules that a scenario names, in its source and in its parameters' values.

They are found without running anything, so an import or an ``open`` inside a method counts too, as
does a file that only compiled code will open.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from stackelberg.core.errors import InputError
from stackelberg.sweeps.reading.digest import digest
from stackelberg.sweeps.reading.files import absolute, is_own, own_source
from stackelberg.sweeps.storing.inputs import contents
from stackelberg.sweeps.storing.moves import Value

_LIKE_A_PATH = re.compile(r"[/\\]|\.[A-Za-z]\w*$")


class SourceReferences:
    """Python files, the modules beside them that they import, and the files that all those name."""

    def __init__(self, starts: Iterable[Path]) -> None:
        self.modules: dict[Path, set[Path]] = {}
        """Each module with the data files whose relative paths it spells."""
        self.imports: set[str] = set()
        """The top-level names that are imported."""
        waiting = [(start, start.parent) for start in starts]
        while waiting:
            file, root = waiting.pop()
            if file not in self.modules:
                waiting += [(path, root) for path in self._read(file, root)]

    def _read(self, file: Path, root: Path) -> Iterator[Path]:
        nodes: list[ast.AST] = []
        # A module that does not parse fails where it is imported, if it ever is.
        with suppress(SyntaxError, OSError):
            nodes += ast.walk(ast.parse(file.read_bytes(), file))
        names = set(map(_spelt_path, nodes)) - {""}
        paths = [folder / name for name in names for folder in (file.parent, Path.cwd())]
        self.modules[file] = {absolute(p) for p in paths if p.suffix != ".py" and is_own(p, root)}
        for level, name in _imports(nodes):
            if level:
                yield from _modules(file.parents[level - 1], name)
            elif (top := name.partition(".")[0]) != "stackelberg":
                self.imports.add(top)
                yield from _modules(root, name)


class ValueReferences:
    """What the values that are traced refer to. Text is tried as a path from ``project`` too."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self.files: set[Path] = set()
        self.declared: set[Path] = set()
        """Those of the files that a ``Path`` names, and not a text by chance."""
        self.folders: set[Path] = set()
        self.modules: set[Path] = set()
        self.imports: set[str] = set()

    def trace(self, value: Any, plain: bool) -> Value:
        """Digest a value without the paths in it. It is ``plain`` unless it is code or an agent."""
        paths: list[str] = []

        def visit(part: str | PurePath | ModuleType) -> str | None:
            if isinstance(part, ModuleType):
                self.modules.update(own_source(part))
                self.imports.add(part.__name__.partition(".")[0])
                return part.__name__
            text = isinstance(part, str)
            like = not text or bool(_LIKE_A_PATH.search(str(part)))
            found = (like or plain) and self._look(Path(part), text, plain)
            if not text or (like and (os.path.isabs(part) or (plain and found))):
                paths.append(absolute(part).as_posix())
                return None
            return str(part)

        return Value(digest(value, visit), paths)

    def _look(self, path: Path, text: bool, plain: bool) -> bool:
        """Note what a path names. True if there is anything there."""
        found = False
        for place in {Path.cwd() / path, self._project / path} if text else {Path.cwd() / path}:
            # A function refers to folders, and to its own file, to find other files by them.
            if (plain or place.suffix != ".py") and os.path.isfile(place):
                inside = [absolute(place)]
            elif plain and os.path.isdir(place) and not (text and path.name in ("", "..")):
                try:
                    inside = contents(absolute(place))
                except InputError:
                    if text:  # A word may be the name of a large folder by chance.
                        continue
                    raise
                self.folders.add(absolute(place))
            else:
                continue
            found = True
            self.files.update(inside)
            self.declared.update(inside if plain and not text else ())
        return found


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[int, str]]:
    """The dotted names that are imported, each after the number of its leading dots."""
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from ((0, alias.name) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from ((level, f"{module or ''}.{alias.name}") for alias in names)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield 0, name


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
