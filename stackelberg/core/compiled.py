"""Numba kernels that cost nothing until they are first called."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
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
        compiled = numba.njit(cache=True, **options)(function)
        folder = Path(compiled.stats.cache_path)
        # Numba neither flushes its files nor checks them, and runs whatever code they hold. So
        # each gets a checksum beside it, and one that does not match is compiled again.
        names = f"{Path(inspect.getfile(function)).stem}.{function.__name__}-*.nb[ic]"
        for file in folder.glob(names):
            if not _checksum_file(file).exists() or _checksum_file(file).read_bytes() != _sum(file):
                file.unlink()
        compiled.compile(signature)
        compiled.disable_compile()
        for file in folder.glob(names) if compiled.stats.cache_misses else ():
            _checksum_file(file).write_bytes(_sum(file))
    except (RuntimeError, OSError):  # No cache can be written, or another process is mending it.
        return numba.njit([signature], **options)(function)
    return compiled


def _checksum_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.sha256")


def _sum(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()
