"""Numba kernels that cost nothing until they are first called."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def kernel(writes: str = "") -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function at its first call, once, and cache it on disk where that is possible.

    ``writes`` names the arrays that it changes. The others are compiled as read-only, so one
    compilation serves writable and read-only arrays alike. Every call must pass the same dtypes,
    and contiguous arrays.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        compiled: Any = None

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            nonlocal compiled
            if compiled is None:
                compiled = _compile(function, args, writes.split())
            return compiled(*args)  # type: ignore[no-any-return]

        return call

    return decorate


def _compile(function: Callable[..., Any], args: tuple[Any, ...], writes: list[str]) -> Any:
    import numba

    signature = tuple(
        kind.copy(readonly=name not in writes) if isinstance(kind, numba.types.Array) else kind
        for name, kind in zip(
            inspect.signature(function).parameters, map(numba.typeof, args), strict=True
        )
    )
    # Reordering sums lets them vectorise. Infinities keep their meaning.
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return numba.njit([signature], cache=True, **options)(function)
    except (RuntimeError, OSError):  # Neither the package nor the user's cache can be written.
        return numba.njit([signature], **options)(function)
