"""A scenario's parameters, and turning what a user gives into the values that they take.

This module and ``outline`` import nothing heavy, so that a typing mistake is answered at once.
"""

import ast
import difflib
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from stackelberg.core.errors import InputError

ROLES = ("leader", "follower")
"""Axes of every scenario, whether it declares them or not."""

MOST_VALUES = 1_000_000

_ARRAYS = {"Array", "ArrayLike", "NDArray", "ndarray"}
_VECTORS = _ARRAYS | {"Iterable", "List", "Sequence", "Tuple", "list", "tuple"}
_WANTED = {
    "None": "None",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "Path": "a path",
    "str": "text",
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Typed(str):
    """Text from the command line, which may spell a value of any type."""


@dataclass(frozen=True)
class Parameter:
    """One keyword of a scenario function, with its annotation and default as source text."""

    name: str
    annotation: str = ""
    default: str | None = None

    @cached_property
    def _members(self) -> list[ast.expr]:
        return _union(self.annotation or _implied(self.default))

    @cached_property
    def kinds(self) -> set[str]:
        """The outermost names in the annotation, such as ``{"float", "None"}``."""
        return {_head(member) for member in self._members}

    @property
    def takes_agents(self) -> bool:
        """Whether a name such as ``HiC`` stands for an agent. A ``str`` is the scenario's own."""
        annotated = bool(self.kinds & {"Leader", "Follower"})
        return annotated or (self.name in ROLES and not self.kinds & {"str", "Literal"})

    def axis(self, given: Any) -> list[Any]:
        """The values in ``given``: a list is an axis, unless it is the vector that is asked for."""
        if isinstance(given, Typed):
            return [Typed(part) for part in split(given)]
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            return [given]
        values = list(islice(given, MOST_VALUES + 1))
        if len(values) > MOST_VALUES:
            raise InputError(f"{self.name} may have at most {MOST_VALUES:,} values")
        if self.kinds & _VECTORS:
            is_axis = bool(values) and all(_depth(value) >= self._depth for value in values)
            is_axis |= any(value is None for value in values) or bool(self.kinds & {"int", "float"})
        else:
            is_axis = self._is_plain or self.takes_agents or isinstance(given, list | range)
        return values if is_axis else [values if isinstance(given, Iterator) else given]

    def convert(self, given: Any) -> Any:
        """One value, as the type that the annotation asks for."""
        value = _literal(given) if isinstance(given, Typed) else given
        value = value.tolist() if hasattr(value, "tolist") else value
        text = (value if isinstance(value, str) else str(given)) if isinstance(given, str) else None
        kinds, word = self.kinds, str(given).lower()
        if word == "none" and ("None" in kinds or self.default == "None"):
            return None
        if _holds_nan(value) and not kinds & {"str", "Path"}:
            raise InputError(f"{self.name} must not hold NaN, but is {given!r:.80}")
        for choice in self._choices:
            if choice == value or str(choice).lower() == word:
                return choice
        if isinstance(value, Real) and not isinstance(value, bool):
            if "int" in kinds and (isinstance(value, Integral) or float(value).is_integer()):
                return int(value)  # type: ignore[call-overload]
            if "float" in kinds:
                return float(value)
            if kinds & _VECTORS:
                value = [value]
        if "bool" in kinds and word in _TRUTHS:
            return _TRUTHS[word]
        if kinds & _VECTORS and isinstance(value, list | tuple | range):
            return self._vector(list(value))
        if "Path" in kinds and (text or isinstance(value, Path)):
            return Path(text or value).expanduser()
        if "str" in kinds and (text is not None or isinstance(value, Path)):
            return str(value) if text is None else text
        if not kinds or not kinds <= {*_WANTED, *_VECTORS, "Literal"}:
            return value if isinstance(given, Typed) else given
        wanted = [words for kind, words in _WANTED.items() if kind in kinds]
        wanted += [repr(choice) for choice in self._choices]
        wanted += ["a vector such as [1,2]"] * bool(kinds & _VECTORS)
        raise InputError(f"{self.name} must be {' or '.join(wanted)}, not {given!r:.80}")

    @property
    def _is_plain(self) -> bool:
        return bool(self.kinds) and self.kinds <= {*_WANTED, "Literal"}

    @property
    def _depth(self) -> int:
        """How deeply one value nests, going by the annotation and the default."""
        lists = [m for m in self._members if _head(m) in _VECTORS - _ARRAYS]
        nested = [sum(w in _VECTORS for w in re.findall(r"\w+", ast.unparse(m))) for m in lists]
        return max(1, *nested, _depth(_literal(self.default or "")))

    @cached_property
    def _choices(self) -> list[Any]:
        literals = [m for m in self._members if isinstance(m, ast.Subscript)]
        listed = [_elements(m.slice) for m in literals if _head(m) == "Literal"]
        return [_literal(ast.unparse(choice)) for choices in listed for choice in choices]

    def _vector(self, items: list[Any]) -> Any:
        if "float" in self.annotation and "str" not in self.annotation:
            if any(isinstance(item, str) for item in items):
                raise InputError(f"{self.name} must hold numbers, not {items!r:.80}")
            items = [float(item) if type(item) is int else item for item in items]
        if self.kinds & _ARRAYS:
            from stackelberg.core import validate

            return validate.array(self.name, items)
        return items if self.kinds & {"list", "List"} else tuple(items)


def check_names(names: Iterable[str], parameters: Collection[str], scenario: str) -> None:
    """Refuse a name that the scenario does not take, and suggest the nearest."""
    known = list(dict.fromkeys([*parameters, *ROLES]))
    for name in names:
        if name not in known:
            raise InputError(f"{scenario} has no parameter {name!r}{suggest(name, known)}")


def suggest(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    lower = {one.lower(): one for one in known}
    near = [f" (did you mean {lower[n]}?)" for n in difflib.get_close_matches(name.lower(), lower)]
    return f"{''.join(near[:1])}; choose from {', '.join(known)}"


def split(text: str) -> list[str]:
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
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError):
            continue
    return str(text)


def _holds_nan(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_nan, value))
    return isinstance(value, float) and math.isnan(value)


def _depth(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_depth(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def _implied(default: str | None) -> str:
    """The annotation that a default implies. ``0`` implies none, as it may stand for ``0.0``."""
    if default is None:
        return ""
    value = _literal(default)
    spelt = value != default and isinstance(value, bool | float | str | tuple | list)
    return type(value).__name__ if spelt else ""


def _union(annotation: str) -> list[ast.expr]:
    """The members of a union, however it is written."""
    try:
        node = ast.parse(annotation, mode="eval").body
    except SyntaxError:
        return []
    match node:
        case ast.Constant(value=str(quoted)):
            return _union(quoted)
        case ast.BinOp(left=left, right=right):
            parts = [left, right]
        case ast.Subscript(slice=inner) if _head(node) == "Union":
            parts = _elements(inner)
        case ast.Subscript(slice=inner) if _head(node) == "Optional":
            parts = [inner, ast.Constant(None)]
        case ast.Subscript(slice=inner) if _head(node) == "Annotated":
            parts = _elements(inner)[:1]
        case _:
            return [node]
    return [member for part in parts for member in _union(ast.unparse(part))]


def _head(node: ast.expr) -> str:
    return ast.unparse(node).partition("[")[0].rpartition(".")[2]


def _elements(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]
