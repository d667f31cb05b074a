"""A digest of functions, classes and objects that is the same in every process.

Hashes of pickles will not do. Plain ones know a function by its name alone, and cloudpickle's hold
line numbers, random names of classes, and sets in any order.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from stackelberg.sweeps.reading.files import is_installed


def _spelling(part: Any) -> str:
    return part.__name__ if isinstance(part, ModuleType) else str(part)


def digest(value: Any, visit: Callable[[Any], str | None] = _spelling) -> str:
    """Changes when the value does, or any code of the user's that it refers to.

    ``visit`` is shown each text, path and module in it, and says what stands for that.
    """
    total = hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}
    stack = [value]
    while stack:
        one = stack.pop()
        if isinstance(one, np.ndarray) and not one.dtype.hasobject:
            total.update(f"{one.dtype}{one.shape}".encode() + one.tobytes())
        elif isinstance(one, str | PurePath | ModuleType):
            total.update(f"{visit(one)!r},".encode())
        elif one is None or isinstance(one, int | float | complex | bytes):
            total.update(f"{one!r},".encode())
        elif isinstance(one, tuple):
            stack += [len(one), *one]
        elif id(one) in seen:
            total.update(f"@{seen[id(one)][0]},".encode())
        else:
            seen[id(one)] = len(seen), one  # Kept alive, so that no other object takes its id.
            stack += _parts(one)
    return total.hexdigest()


def _parts(one: Any) -> list[Any]:
    match one:
        case list():
            return [tuple(one)]
        case dict() | MappingProxyType():
            return [tuple(one.items())]
        case set() | frozenset():
            return sorted(map(digest, one))
        case CodeType():
            return [one.co_code, one.co_consts, one.co_names, one.co_varnames]
        case FunctionType() | type() if is_installed(one.__module__):
            # A function that a library made for the occasion holds the arguments that it was given.
            made = isinstance(one, FunctionType) and "<locals>" in one.__qualname__
            return [one.__module__, one.__qualname__, *(_captured(one) if made else ())]
        case FunctionType():
            used = [one.__globals__.get(name) for name in _names(one.__code__)]
            return [one.__code__, used, *_captured(one)]
        case type():
            hidden = ("__module__", "__dict__", "__firstlineno__", "__slotnames__", "_abc_impl")
            return [one.__bases__, {k: v for k, v in vars(one).items() if k not in hidden}]
        case property():
            return [one.fget]
    if hasattr(one, "__wrapped__"):
        return [one.__wrapped__]
    # What an object has worked out on demand is no change to it.
    lazy = {
        k for kind in type(one).__mro__ for k, v in vars(kind).items() if type(v) is cached_property
    }
    if lazy:
        return [type(one), {k: v for k, v in vars(one).items() if k not in lazy}]
    try:
        return [type(one), one.__reduce_ex__(4)[1:]]
    except TypeError:
        return [type(one)]


def _captured(function: Any) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has no value yet.
            yield cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
