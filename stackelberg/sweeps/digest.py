"""A digest of functions, classes and objects that is the same in every process.

Pickles will not do: they hold line numbers, random names of classes, and sets in any order.
"""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from stackelberg.sweeps.files import is_installed


def digest(value: Any) -> str:
    """Changes when the value does, or any code of the user's that it refers to."""
    total = hashlib.sha256()
    seen: dict[int, Any] = {}
    stack = [value]
    while stack:
        one = stack.pop()
        if isinstance(one, np.ndarray) and not one.dtype.hasobject:
            total.update(f"{one.dtype}{one.shape}".encode() + one.tobytes())
        elif one is None or isinstance(one, int | float | complex | str | bytes):
            total.update(f"{one!r},".encode())
        elif isinstance(one, tuple):
            stack += [len(one), *one]
        elif id(one) not in seen:
            seen[id(one)] = one
            stack += _parts(one)
    return total.hexdigest()


def _parts(one: Any) -> list[Any]:
    match one:
        case list():
            return [tuple(one)]
        case dict():
            return [tuple(one.items())]
        case set() | frozenset():
            return sorted(map(digest, one))
        case ModuleType():
            return [one.__name__]
        case CodeType():
            return [one.co_code, one.co_consts, one.co_names]
        case FunctionType() | type() if is_installed(one.__module__):
            return [one.__module__, one.__qualname__]
        case FunctionType():
            used = [one.__globals__.get(name) for name in _names(one.__code__)]
            cells = [cell.cell_contents for cell in one.__closure__ or ()]
            return [one.__code__, one.__defaults__, one.__kwdefaults__, used, cells]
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


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
