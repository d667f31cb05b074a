"""Checks of arguments. Each returns the clean value, or names the argument, place and value."""

import inspect
import math
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.integer]


def whole(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    """A whole number from ``low`` to ``high``; a float such as ``1e4`` counts as one."""
    exact = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not exact:
        raise InputError(f"{name} must be a whole number, not {value!r}")
    count: int = int(value)  # type: ignore[call-overload]
    if not low <= count <= high:
        span = f"at least {low:,}" if count < low else f"at most {high:,}"
        raise InputError(f"{name} must be {span}, not {count:,}")
    return count


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from ``low`` to ``high``, both included."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    real = float(value)
    if not low <= real <= high:
        span = f"at least {low:g}" if real < low else f"at most {high:g}"
        raise InputError(f"{name} must be {span}, not {real:g}")
    return real


def positive(name: str, value: object) -> float:
    """A finite number above zero."""
    real = number(name, value)
    if real <= 0:
        raise InputError(f"{name} must be above 0, not {real:g}")
    return real


def flag(name: str, value: object) -> bool:
    """True or False, and nothing that merely passes for one."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r:.80}")
    return bool(value)


def array(name: str, value: Any, shape: tuple[int | None, ...] | None = None) -> Array:
    """A finite float64 copy. ``None`` in ``shape`` admits any length but zero.

    A bare number passes for a vector of one.
    """
    try:
        if value is None or np.iscomplexobj(value):
            raise TypeError
        values = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers, not {value!r:.80}") from None
    if shape is not None:
        if values.ndim == 0 and shape in ((1,), (None,)):
            values = values.reshape(1)
        if values.ndim != len(shape) or any(
            got == 0 if wanted is None else got != wanted
            for got, wanted in zip(values.shape, shape, strict=True)
        ):
            wanted_shape = str(shape).replace("None", "n")
            raise InputError(f"{name} must have shape {wanted_shape}, not {values.shape}")
    if not np.isfinite(values).all():
        place = np.argwhere(~np.isfinite(values))[0].tolist()
        raise InputError(f"{name} must be finite, but is {values[tuple(place)]} at index {place}")
    return values


def start(point: Any) -> Array | None:
    """An agent's optional first point. Its length is checked when the game is known."""
    return None if point is None else array("start", point, (None,))


def effort(factor: object) -> float:
    """A factor on the length of a search."""
    return number("effort", factor, 1e-3, 1e4)


def takes(function: Any, count: int) -> bool:
    """Whether it can be called with so many arguments."""
    try:
        # A decorator may supply some of the arguments of the function that it wraps.
        inspect.signature(function, follow_wrapped=False).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # A compiled function may have no signature.
        pass
    return True


def function(name: str, given: object, *arguments: str) -> None:
    if not takes(given, len(arguments)):
        wanted = " and ".join(arguments) if len(arguments) < 3 else f"({', '.join(arguments)})"
        raise InputError(f"{name} must be a function of {wanted}, not {given!r:.80}")


def show(point: Array) -> str:
    """A short form of a point, for messages."""
    return np.array2string(point, precision=6, threshold=12, separator=", ", max_line_width=999)
