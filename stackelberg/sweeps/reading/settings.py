"""From the axes that a user gives to the settings that are run."""

import itertools
import json
import math
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from stackelberg.core.agent import Agent, Follower
from stackelberg.core.errors import InputError
from stackelberg.core.progress import counting
from stackelberg.sweeps.messages import suggest
from stackelberg.sweeps.reading.agents import describe, named_agents
from stackelberg.sweeps.reading.digest import digest
from stackelberg.sweeps.reading.parameters import REQUIRED, ROLES, Parameter
from stackelberg.sweeps.reading.scenario import Scenario
from stackelberg.sweeps.storing.folder import Label, Labels

MOST_SETTINGS = 1_000_000
_COLUMNS = ("seed", "status", "error", "value", "realised", "round")


class Setting(NamedTuple):
    """One value for each parameter."""

    labels: Labels
    """As they are written in tables. They identify the setting in its folder."""
    values: dict[str, Any]


def settings(scenario: Scenario, given: Mapping[str, Any]) -> list[Setting]:
    """Every combination of the axes. A key ``name+`` adds to the scenario's own values."""
    names = [name.removesuffix("+") for name in (*scenario.axes, *given)]
    known = dict(scenario.parameters)
    for role in ROLES:
        known.setdefault(role, Parameter(role, Any, None))
    for name in names:
        if name not in known:
            raise InputError(f"{scenario.name} has no parameter {name!r}{suggest(name, known)}")
    axes = {}
    for name, parameter in known.items():
        if name in _COLUMNS:
            raise InputError(
                f"{scenario.name} has a parameter {name!r}, which is the name of a column of the "
                f"results; rename it, for example to game_{name}"
            )
        if name in scenario.parameters or name in names:
            axes[name] = _axis(scenario, parameter, given)
    count = math.prod(map(len, axes.values()))
    if count > MOST_SETTINGS:
        raise InputError(f"the axes make {count:,} settings, and the most is {MOST_SETTINGS:,}")
    return [
        Setting(
            {name: label for name, (label, _) in zip(axes, choice, strict=True)},
            {name: value for name, (_, value) in zip(axes, choice, strict=True)},
        )
        for choice in counting("listing settings", itertools.product(*axes.values()), count)
    ]


def _axis(
    scenario: Scenario, parameter: Parameter, given: Mapping[str, Any]
) -> list[tuple[Label, Any]]:
    name, values = parameter.name, []
    offered = [source[name] for source in (given, scenario.axes) if name in source][:1]
    if not offered:
        if parameter.default is REQUIRED:
            raise InputError(f"{scenario.name} has no default for {name}: give {name}=...")
        values.append(_default(parameter))
    if f"{name}+" in given:
        offered.append(given[f"{name}+"])
    for one in itertools.chain.from_iterable(map(parameter.axis, offered)):
        values.append(one if parameter.takes_agents else parameter.convert(one))
    if not values:
        raise InputError(f"{name} has no values")
    axis: dict[str, tuple[Label, Any]] = {}
    for label, value in (pair for one in values for pair in _labelled(parameter, one)):
        if is_opaque(value) and repr(label) in axis:
            label = f"{label} #{len(axis) + 1}"
        axis.setdefault(repr(label), (label, value))
    return list(axis.values())


def _default(parameter: Parameter) -> Any:
    """A default in the form that a given value takes, so that ``0`` and ``0.0`` are one setting."""
    try:
        return parameter.convert(parameter.default)
    except InputError:
        return parameter.default


def _labelled(parameter: Parameter, value: Any) -> list[tuple[Label, Any]]:
    if parameter.takes_agents and isinstance(value, str):
        follower = parameter.name == "follower" or Follower in parameter.kinds
        return list(named_agents(parameter.name, str(value), follower).items())
    if parameter.takes_agents and value is None:
        return [("default", None)]
    if parameter.takes_agents and isinstance(value, type):
        value = value()
    return [(_label(value), value)]


def is_opaque(value: Any) -> bool:
    """Whether a value is an object, which its label does not spell out."""
    return isinstance(value, Agent) or callable(value)


def _label(value: Any) -> Label:
    if isinstance(value, Enum):
        return value.name
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Path):
        return str(value)
    if is_opaque(value):
        named = getattr(value, "__name__", type(value).__name__)
        return describe(value) if isinstance(value, Agent) else named
    try:
        text = json.dumps(value, default=lambda v: str(v) if isinstance(v, Path) else v.tolist())
    except (TypeError, AttributeError):
        text = ""
    return text if 0 < len(text) <= 1000 else f"{type(value).__name__} {digest(value)[:12]}"
