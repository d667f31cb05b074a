"""A scenario's parameters, and turning what a user gives into the values that they take."""

import ast
import json
import math
import re
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from inspect import Signature, formatannotation
from itertools import islice
from operator import or_
from pathlib import Path
from types import GenericAlias, NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter, ValidationError

from stackelberg.core import validate
from stackelberg.core.agent import Follower, Leader
from stackelberg.core.errors import InputError

ROLES = ("leader", "follower")
"""Axes of every scenario, whether it declares them or not."""
REQUIRED = Signature.empty
MOST_VALUES = 1_000_000

_SCALARS = {
    NoneType: "None",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    Path: "a path",
    str: "text",
}
_FOR_TYPE_CHECKS = vars(typing) | {one.__name__: one for one in (Path, Leader, Follower)}
_FOR_TYPE_CHECKS |= {"np": np, "npt": np.typing, "ArrayLike": ArrayLike, "NDArray": NDArray}
"""What a quoted annotation may name although its file imports it for type checkers alone."""


class Typed(str):
    """Text from the command line, which may spell a value of any type."""


class Parameter:
    """One keyword of a scenario function. A quoted annotation is looked up in ``names``."""

    def __init__(
        self, name: str, annotation: Any, default: Any, names: Mapping[str, Any] | None = None
    ) -> None:
        self.name, self.annotation, self.default = name, annotation, default
        # A default of 0 implies nothing, as it may stand for 0.0.
        implied = [type(default)] if type(default) in (bool, float, str, tuple, list) else [Any]
        self.kinds = _kinds(annotation, names or {}) or implied
        """The members of the annotation's union."""
        self._origins = {get_origin(kind) or kind for kind in self.kinds}
        self._plain = list(filter(_is_plain, self.kinds))
        self._adapter = TypeAdapter(reduce(or_, self._plain)) if self._plain else None
        self._choices = [c for k in self.kinds if get_origin(k) is Literal for c in get_args(k)]

    @property
    def takes_agents(self) -> bool:
        """Whether a name such as ``HiC`` stands for an agent. A ``str`` is the scenario's own."""
        annotated = bool(self._origins & {Leader, Follower})
        return annotated or (self.name in ROLES and not self._origins & {str, Literal})

    def axis(self, given: Any) -> list[Any]:
        """The values in ``given``: a list is an axis, unless it is the vector that is asked for."""
        if isinstance(given, Typed):
            return [Typed(part) for part in _split(given)]
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            return [given]
        values = list(islice(given, MOST_VALUES + 1))
        if len(values) > MOST_VALUES:
            raise InputError(f"{self.name} may have at most {MOST_VALUES:,} values")
        if depth := max(map(_depth_of_kind, self.kinds)):
            depth = max(depth, _depth(self.default))
            is_axis = bool(values) and all(_depth(value) >= depth for value in values)
            is_axis |= any(value is None for value in values) or bool(self._origins & {int, float})
        else:
            closed = self._plain == self.kinds
            is_axis = closed or self.takes_agents or isinstance(given, list | range)
        return values if is_axis else [values if isinstance(given, Iterator) else given]

    def convert(self, given: Any) -> Any:
        """One value, as the type that the annotation asks for."""
        word = str(given).lower()
        if word == "none" and (NoneType in self.kinds or self.default is None):
            return None
        for choice in self._choices:
            if str(choice).lower() == word:
                return choice
        value = self._validated(given)
        if _holds_nan(value):
            raise InputError(f"{self.name} must not hold NaN, but is {given!r:.80}")
        return value.expanduser() if isinstance(value, Path) else value

    def _validated(self, given: Any) -> Any:
        """The first reading that fits: what the text spells, the text, or a vector of one."""
        value = _literal(given) if isinstance(given, Typed) else given
        spelt = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(spelt, float) and spelt.is_integer() and int in self.kinds:
            spelt = int(spelt)
        readings = [spelt, str(given)] if isinstance(given, str | Path) else [spelt]
        # Pydantic would take true for 1, null for None, and no text for the working directory.
        if isinstance(spelt, bytes | None) or (isinstance(spelt, bool) and bool not in self.kinds):
            spelt, readings = str(given), readings[1:]
        elif isinstance(spelt, int | float):
            readings.append([spelt])
        if self._adapter and (str(given) or str in self.kinds):
            for reading in readings:
                with suppress(ValidationError):
                    return self._adapter.validate_python(reading)
        if np.ndarray in self.kinds:
            return np.atleast_1d(validate.array(self.name, spelt))
        if self._plain != self.kinds:
            return value
        raise InputError(
            f"{self.name} must be {' or '.join(map(_wanted, self.kinds))}, not {given!r:.80}"
        )


def _kinds(annotation: Any, names: Mapping[str, Any]) -> list[Any]:
    """The types that an annotation allows; none if there is none, or it cannot be evaluated."""
    holder = SimpleNamespace(__annotations__={"kind": annotation})
    try:
        kinds = _members(typing.get_type_hints(holder, {**_FOR_TYPE_CHECKS, **names})["kind"])
    except (NameError, AttributeError, SyntaxError, TypeError):
        return []
    # Of ArrayLike, which also admits text, the array is meant; and of a path or text, the path.
    array_like = _members(ArrayLike)
    if all(kind in kinds for kind in array_like):
        kinds = [np.ndarray, *(kind for kind in kinds if kind not in array_like)]
    return [kind for kind in kinds if kind is not REQUIRED and not (kind is str and Path in kinds)]


def _members(kind: Any) -> list[Any]:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if hasattr(kind, "__value__"):  # An alias that a ``type`` statement made.
        return _members(kind.__value__)
    if origin in (Union, UnionType):
        return [member for one in arguments for member in _members(one)]
    if origin in (Sequence, Iterable):
        return [GenericAlias(tuple, (*arguments, ...)) if arguments else tuple]
    return [np.ndarray if origin is np.ndarray else kind] if callable(kind) else []


def _is_plain(kind: Any) -> bool:
    """Whether a type can be spelt as text. Values of any other pass as they are given."""
    if get_origin(kind) in (list, tuple, Sequence, Union, UnionType):
        return all(map(_is_plain, get_args(kind)))
    return kind in (*_SCALARS, list, tuple, ...) or get_origin(kind) is Literal


def _wanted(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return " or ".join(map(repr, get_args(kind)))
    return _SCALARS.get(kind) or f"a {formatannotation(kind)} (write numbers as [1,2])"


def _depth_of_kind(kind: Any) -> int:
    origin, inner = get_origin(kind) or kind, max(map(_depth_of_kind, get_args(kind)), default=0)
    if origin in (list, tuple, Sequence):
        return 1 + inner
    return inner if origin in (Union, UnionType) else int(origin is np.ndarray)


def _depth(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_depth(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def _split(text: str) -> list[str]:
    """The parts between commas that stand outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    if depth:
        raise InputError(f"the brackets in {text!r:.80} do not match")
    return [part.strip() for part in parts]


def _literal(text: str) -> Any:
    """The value that the text spells, or else the text."""
    for parse in (ast.literal_eval, json.loads, float):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return str(text)


def _holds_nan(value: Any) -> bool:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return any(map(_holds_nan, value))
    return isinstance(value, float) and math.isnan(value)
