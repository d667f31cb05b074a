"""A user's own functions and classes, which may be edited between a save and a load."""

import copy
import hashlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from stackelberg.core.agent import Leader
from stackelberg.core.errors import InputError


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "stackelberg"


def script_name(thing: Any) -> str | None:
    """The name of a function or class that was defined at the top level of a script."""
    if not callable(thing) or getattr(thing, "__module__", None) != "__main__":
        return None
    name: str = getattr(thing, "__qualname__", "")
    if name == "<lambda>":
        return next(
            (key for key, one in vars(sys.modules["__main__"]).items() if one is thing), None
        )
    return name if name.isidentifier() and in_script(name, arity(thing)) in (None, thing) else None


def in_script(name: str, arguments: int | None) -> Any:
    """The running script's definition of a name, unless it uses the name for something else."""
    found = getattr(sys.modules["__main__"], name, None)
    return found if callable(found) and arity(found) == arguments else None


def with_script_globals(things: Iterable[Any]) -> None:
    """Let copies of the running script's functions, such as lambdas, read its present constants."""
    script = vars(sys.modules["__main__"])
    for one in filter(inspect.isfunction, things):
        names = one.__globals__
        files = {Path(where.get("__file__", "")).name for where in (script, names)}
        if one.__module__ == "__main__" and len(files) == 1:
            names.update({key: script[key] for key in names if key in script})


def arity(thing: Any) -> int | None:
    """How many arguments a function must be given. A class has None."""
    if isinstance(thing, type):
        return None
    return sum(one.default is one.empty for one in _parameters(thing).values())


def code_digest(things: Iterable[Any]) -> str:
    """Changes with the statements of these functions and classes, but not with their comments."""

    def outline(one: Any) -> Any:
        match one:
            case type():
                bases = [kind for kind in one.__mro__ if not is_ours(kind)]
                members = (part for kind in bases for part in vars(kind).values())
                return sorted(repr(outline(part)) for part in members if _code_of(part))
            case CodeType():
                return one.co_code, one.co_names, [*map(outline, one.co_consts)]
            case frozenset():
                return sorted(map(repr, one))
        return outline(code) if (code := _code_of(one)) else one

    outlines = sorted({repr(outline(one)) for one in things})
    return hashlib.sha256(repr(outlines).encode()).hexdigest()


def constructor(kind: type) -> dict[str, Any]:
    """What ``rebuilt`` must know of a class as it is now."""
    inits = (vars(base).get("__init__") for base in kind.__mro__ if not is_ours(base))
    return {"settings": [*_parameters(kind)], "code": code_digest(filter(_code_of, inits))}


def rebuilt(saved: Any, earlier: Mapping[str, Any]) -> Any:
    """An object as its class would build it now, from the settings that it was given then."""
    kind, state = type(saved), getattr(saved, "__dict__", None)
    if state is None:
        return saved
    _add_to_base(saved)
    if (now := constructor(kind)) == earlier:
        return saved
    for name in set(earlier["settings"]) - set(now["settings"]):
        raise InputError(f"{kind.__name__} no longer takes its setting {name!r}")
    keys = {name: name if name in state else f"_{name}" for name in earlier["settings"]}
    if not state.keys() >= set(keys.values()):
        return with_new_settings(saved, earlier["settings"])
    fresh = kind(**{name: state[key] for name, key in keys.items()})
    made = getattr(fresh, "__dict__", {})
    # An attribute named like a setting may hold something that was worked out from that.
    exact = all(repr(made.get(key, state[key])) == repr(state[key]) for key in keys.values())
    made.update(state | made if exact else state)
    return fresh


def with_new_settings(saved: Any, earlier: Iterable[str] = ()) -> Any:
    """Where the constructor cannot be called again, new settings become attributes."""
    for name, one in _parameters(type(saved)).items():
        if name not in earlier and one.default is not one.empty and not hasattr(saved, name):
            vars(saved)[name] = one.default
    return saved


def base(kind: type) -> Any:
    """The class of ours that a user's class extends, if any."""
    return next(filter(is_ours, kind.__mro__), object)


def _add_to_base(saved: Any) -> None:
    """Give it the attributes that the constructor of our base class has gained since the save."""
    state, fresh, kind = vars(saved), copy.copy(saved), base(type(saved))
    if kind is not object and isinstance(saved, Leader):
        with suppress(TypeError):  # It does not keep its settings under their names.
            kind.__init__(fresh, **{one: state[one] for one in _parameters(kind) if one in state})
        state.update(vars(fresh) | state)


def _parameters(thing: Any) -> dict[str, inspect.Parameter]:
    try:
        parameters = inspect.signature(thing).parameters
    except ValueError:  # It is written in C.
        return {}
    rest = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return {name: one for name, one in parameters.items() if one.kind not in rest}


def _code_of(member: Any) -> CodeType | None:
    member = member.fget if isinstance(member, property) else member
    member = member.__func__ if isinstance(member, staticmethod | classmethod) else member
    return inspect.unwrap(member).__code__ if inspect.isfunction(member) else None
