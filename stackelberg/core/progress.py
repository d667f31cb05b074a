"""Progress bars, all of which one switch can silence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_SHOWN = ContextVar("progress", default=True)
_BUDGET = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, up to {remaining} more"
_FEW = 20
"""So few items get no bar: a wait for them is one for imports."""
_COUNT = "{desc}: {percentage:3.0f}%|{bar}| {n:,} of {total:,}, {remaining} left"
_OPEN_ENDED = "{desc}: {elapsed} so far"


@contextmanager
def bars(shown: bool) -> Iterator[None]:
    """Unless ``shown``, no bar that is opened inside appears."""
    token = _SHOWN.set(shown and _SHOWN.get())
    try:
        yield
    finally:
        _SHOWN.reset(token)


def progress_bar(
    title: str, total: float | None, shown: bool = True, delay: float = 10, **style: Any
) -> Any:
    """A tqdm bar for work that may end before its ``total``. It appears after ``delay`` seconds."""
    from tqdm import tqdm

    usual: Any = {"bar_format": _BUDGET if total else _OPEN_ENDED, "mininterval": 1, "leave": False}
    hidden = not (shown and _SHOWN.get())
    return tqdm(desc=title, total=total, delay=delay, disable=hidden, smoothing=0, **usual | style)


def counting(title: str, items: Iterable[_Item], total: int | None = None) -> Iterator[_Item]:
    """The items, with a bar if going through them takes over a second."""
    shown = (total or length_hint(items)) > _FEW
    with progress_bar(title, total, shown, delay=1, iterable=items, bar_format=_COUNT) as bar:
        yield from bar
