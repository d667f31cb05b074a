"""Agents named in text: ``HiC``, ``GradientFollower(step=0.1)``, ``my.py`` or ``my.py:Mine(3)``."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from stackelberg.commitments.schedules import NamedSchedule
from stackelberg.core.agent import Agent, Follower, Leader, chosen_settings
from stackelberg.core.errors import InputError
from stackelberg.sweeps.messages import suggest
from stackelberg.sweeps.reading.modules import load_file

_BUILT_IN = "stackelberg.agents"
"""Loaded by name, as a user's file is: the framework does not depend on its strategies."""
_NAMING = re.compile(
    r"(?:(?P<file>[^(]+?\.py)(?::|$))?(?P<name>\w*)\s*(?P<call>\(.*\))?", re.DOTALL
)


class NamedAgent(NamedTuple):
    """How to build an agent, in any process that has its file."""

    file: Path | None
    name: str
    call: str
    """The arguments, in their brackets."""

    def build(self) -> Agent:
        """A new agent."""
        kind = getattr(load_file(self.file) if self.file else import_module(_BUILT_IN), self.name)
        try:
            call = ast.parse(f"_{self.call}", mode="eval").body
            assert isinstance(call, ast.Call)
            args = [ast.literal_eval(arg) for arg in call.args]
            keywords = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
        except (SyntaxError, ValueError):
            raise InputError(
                f"the arguments of {self.name}{self.call} must be plain numbers, lists or strings"
            ) from None
        try:
            inspect.signature(kind).bind(*args, **keywords)
        except TypeError as error:
            takes = ", ".join(inspect.signature(kind).parameters) or "no arguments"
            raise InputError(f"{self.name}{self.call}: {error}; it takes {takes}") from None
        agent: Agent = kind(*args, **keywords)
        return agent


def named_agents(role: str, text: str, follower: bool) -> dict[str, NamedAgent]:
    """The agents that ``text`` names, by label. A bare file names each one that it defines."""
    match = _NAMING.fullmatch(text)
    if not match or not (match["file"] or match["name"]):
        raise InputError(f"{role}={text} must read Name, Name(a=1), file.py or file.py:Name(a=1)")
    base = Follower if follower else Leader
    file, name, call = None, match["name"], match["call"] or "()"
    if match["file"]:
        file = Path(match["file"]).expanduser().resolve()
        if not file.is_file():
            raise InputError(f"{role}={text}: there is no file {file}")
        module = load_file(file)
        found = {k: v for k, v in vars(module).items() if _playable(v, base)}
        own = [k for k, v in found.items() if v.__module__ == module.__name__ and k[0] != "_"]
        if not (found if name else own):
            raise InputError(
                f"{match['file']} defines no subclass of stackelberg.{base.__name__} with an act()"
            )
        known, names = list(found), [name] if name else own
    else:
        known, names = import_module(_BUILT_IN).__all__, [name]
    if name and name not in known:
        raise InputError(f"{role}={text}: there is no agent {name}{suggest(name, known)}")
    prefix, suffix = f"{match['file']}:" if file else "", "" if call == "()" else call
    return {f"{prefix}{one}{suffix}": NamedAgent(file, one, call) for one in names}


def describe(agent: Agent) -> str:
    """A label for an agent object: its class, and the arguments that are not the defaults."""
    shown = []
    for name, value in chosen_settings(agent).items():
        plain = isinstance(value, int | float | str | list | tuple | NamedSchedule)
        if plain or inspect.isroutine(value):
            shown.append(f"{name}={repr(value)[:60] if plain else value.__name__}")
    return type(agent).__name__ + (f"({', '.join(shown)})" if shown else "")


def _playable(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base) and not inspect.isabstract(kind)
