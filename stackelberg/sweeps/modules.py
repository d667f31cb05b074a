"""Running a user's Python file as a module, with the files beside it importable."""

import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_PREFIX = "_stackelberg_file_"


def load_file(path: Path) -> ModuleType:
    """The module in ``path``. It runs once within ``own_imports``, from its present source."""
    name = _PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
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
        new = {name: sys.modules[name] for name in set(sys.modules) - loaded}
        files = {name for name in new if name.startswith(_PREFIX)}
        folders = {Path(str(new[name].__file__)).parent for name in files}
        for name, module in new.items():
            top = name.partition(".")[0]
            origin = Path(getattr(module, "__dict__", {}).get("__file__") or "")
            beside = any(
                origin == folder / f"{top}.py" or folder / top in origin.parents
                for folder in folders
            )
            if name in files or (beside and top != "stackelberg"):
                del sys.modules[name]
        sys.path[:] = path
