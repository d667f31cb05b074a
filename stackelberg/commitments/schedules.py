"""Schedules for Hi-C: functions of the number n = 1, 2, … of a commitment."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stackelberg.core import validate
from stackelberg.core.errors import InputError

Schedule = float | Callable[[int], float]
"""A constant, or a function of n."""


@dataclass(frozen=True, repr=False)
class NamedSchedule:
    """A formula that knows the call which made it, for tables and saved sessions."""

    name: str
    arguments: dict[str, Any]
    formula: Callable[..., float]

    def __call__(self, n: int) -> float:
        return self.formula(*self.arguments.values(), n)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.arguments.values()))})"

    def recipe(self) -> tuple[str, dict[str, Any]]:
        return f"commitments.schedules.{self.name}", self.arguments


def value_at(name: str, schedule: Schedule, n: int) -> float:
    """The schedule's nth value, which must be above zero."""
    value = schedule(n) if callable(schedule) else schedule
    if type(value) in (float, int) and 0 < value < math.inf:
        return value
    return validate.positive(f"{name}({n})" if callable(schedule) else name, value)


def power_law(scale: float, exponent: float) -> Callable[[int], float]:
    """n ↦ scale·n^−exponent."""
    scale, exponent = validate.positive("scale", scale), validate.number("exponent", exponent)
    return NamedSchedule("power_law", {"scale": scale, "exponent": exponent}, _power)


def logarithmic_commitment(
    perturbation: Schedule, contraction: float, diameter: float, exponent: float = 0.5
) -> Callable[[int], float]:
    """n ↦ ⌈2(ln δₙ − ln B − p·ln n) / ln ρ⌉, and at least 1.

    If the follower's squared distance from its best response shrinks by the ``contraction`` ρ each
    round, in a space of ``diameter`` B, it ends each commitment within δₙ·n^−p of it. That error
    vanishes faster than the ``perturbation`` δₙ for any ``exponent`` p above 0.
    """
    if not 0 < validate.number("contraction", contraction) < 1:
        raise InputError(f"contraction must be between 0 and 1, not {contraction:g}")
    arguments = {
        "perturbation": perturbation,
        "contraction": contraction,
        "diameter": validate.positive("diameter", diameter),
        "exponent": validate.positive("exponent", exponent),
    }
    return NamedSchedule("logarithmic_commitment", arguments, _logarithmic)


def _power(scale: float, exponent: float, n: int) -> float:
    return scale * math.pow(n, -exponent)


def _logarithmic(
    perturbation: Schedule, contraction: float, diameter: float, exponent: float, n: int
) -> int:
    error = math.log(value_at("perturbation", perturbation, n) / diameter) - exponent * math.log(n)
    return max(1, math.ceil(2 * error / math.log(contraction)))
