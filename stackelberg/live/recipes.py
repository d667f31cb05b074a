"""Objects as plain data: the public call that builds each, which later releases still accept.

One of our objects says how it is built in ``recipe()``. Without that, its attributes are named like
its arguments. A user's own code cannot be plain data, and is pickled. What a script defines is
referred to by name, as if it were a module's, with a copy for scripts that do not define it.
"""

import inspect
import io
import pickle
import pkgutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import cloudpickle
import numpy as np
from gymnasium.spaces import Box
from scipy import sparse

from stackelberg.core.errors import InputError
from stackelberg.live import own_code
from stackelberg.live.own_code import is_ours

PYTHON = "{}.{}".format(*sys.version_info)
"""Pickled bytecode runs only in the Python that made it."""


def encode(value: Any, members: dict[str, bytes]) -> Any:
    """The value as JSON. Arrays and pickles are added to ``members``, and referred to by name."""

    def keep(suffix: str, content: bytes) -> str:
        members[name := f"{len(members)}.{suffix}"] = content
        return name

    def each(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: encode(part, members) for name, part in parts.items()}

    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, int | float | str):
        return value
    if recipe := _recipe(value):
        return {"call": recipe[0], "with": each(recipe[1])}
    if type(value) in (list, tuple):
        return [encode(part, members) for part in value]
    if isinstance(value, Box):
        return {"box": each({"low": value.low, "high": value.high})}
    if sparse.issparse(value):
        rows = cast(Any, value).tocsr()
        parts = [rows.data, rows.indices, rows.indptr]
        return {"csr": encode(parts, members), "shape": rows.shape}
    buffer = io.BytesIO()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        np.save(buffer, value)
        return {"array": keep("npy", buffer.getvalue())}
    _Pickler(buffer, members).dump(value)
    pickled = {"pickle": keep("pickle", buffer.getvalue()), "python": PYTHON}
    if inspect.isroutine(value) or isinstance(value, type):
        return pickled
    return {"object": pickled, "constructor": own_code.constructor(type(value))}


def snapshot(value: Any, members: dict[str, bytes]) -> tuple[bytes, str]:
    """A pickle that holds only for the present code, and a digest of the user's code in it."""
    pickler = _Snapshot(buffer := io.BytesIO(), members)
    pickler.dump(value)
    return buffer.getvalue(), own_code.code_digest(pickler.code)


def decode(data: Any, members: Mapping[str, bytes]) -> Any:
    """The value again, built by this release."""

    def each(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: decode(part, members) for name, part in parts.items()}

    match data:
        case list():
            return [decode(part, members) for part in data]
        case {"call": name, "with": arguments}:
            return public(name)(**each(arguments))
        case {"name": name}:
            return public(name)
        case {"box": ends}:
            return Box(**each(ends), dtype=decode(ends["low"], members).dtype)
        case {"csr": parts, "shape": shape}:
            return sparse.csr_array(tuple(decode(parts, members)), shape=tuple(shape))
        case {"array": name}:
            return np.load(io.BytesIO(members[name]))
        case {"object": pickled, "constructor": earlier}:
            return own_code.rebuilt(decode(pickled, members), earlier)
        case {"script": name, "arity": arity, "copy": copy}:
            return own_code.in_script(name, arity) or decode(copy, members)
        case {"pickle": name, "python": python}:
            value = (reader := _Unpickler(members[name], members, python)).load()
            own_code.with_script_globals(reader.memo.copy().values())
            return value
    return data


def _recipe(value: Any) -> tuple[str, dict[str, Any]] | None:
    kind = type(value)
    if is_ours(kind) and hasattr(kind, "recipe"):
        recipe: tuple[str, dict[str, Any]] = value.recipe()
        return recipe
    if not (is_ours(kind) and (name := _public_name(kind))):
        return None
    parameters = inspect.signature(kind).parameters
    return name, {one: getattr(value, one) for one in parameters if hasattr(value, one)}


def _public_name(thing: Any) -> str | None:
    for name in (thing.__name__, f"agents.{thing.__name__}"):
        with suppress(AttributeError, ImportError, ValueError):
            if public(name) is thing:
                return name
    return None


def public(name: str) -> Any:
    """What a name such as ``agents.HiC`` stands for in this release."""
    return pkgutil.resolve_name(f"stackelberg.{name}")


class _Snapshot(cloudpickle.Pickler):  # type: ignore[misc]
    """Names what the script defines. Within the ``copy`` of that, all is copied."""

    def __init__(self, file: io.BytesIO, members: dict[str, bytes], copy: bool = False) -> None:
        super().__init__(file)
        self.members, self.copy = members, copy
        self.code: set[Any] = set()

    def persistent_id(self, value: Any) -> Any:
        if not callable(value) or is_ours(value):
            return None
        if isinstance(value, type) or inspect.isfunction(value):
            self.code.add(value)
        if self.copy or not (name := own_code.script_name(value)):
            return None
        if (member := f"script.{name}.pickle") not in self.members:
            _Pickler(buffer := io.BytesIO(), self.members, copy=True).dump(value)
            self.members[member] = buffer.getvalue()
        copy = {"pickle": member, "python": PYTHON}
        return {"script": name, "arity": own_code.arity(value), "copy": copy}


class _Pickler(_Snapshot):
    """What the user's code refers to in this package is named publicly, and not by its file."""

    def persistent_id(self, value: Any) -> Any:
        if is_ours(value) and (isinstance(value, type) or inspect.isfunction(value)):
            return {"name": name} if (name := _public_name(value)) else None
        return encode(value, self.members) if _recipe(value) else super().persistent_id(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, members: Mapping[str, bytes], python: str) -> None:
        super().__init__(io.BytesIO(content))
        self.members, self.python = members, python

    def persistent_load(self, data: Any) -> Any:
        return decode(data, self.members)

    def find_class(self, module: str, name: str) -> Any:
        if name == "_make_function" and self.python != PYTHON:
            raise InputError(f"it is code of Python {self.python}, and this is {PYTHON}")
        return super().find_class(module, name)
