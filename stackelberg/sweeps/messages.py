"""Wording that keeps what a sweep has to say to a line or two."""

import difflib
import textwrap
from collections.abc import Collection, Sequence

from stackelberg.core.errors import InputError

_MOST_NAMED, _LONGEST = 3, 300


class RayFailure(InputError):
    """Ray cannot do the work, which this process still could."""


class SweepWarning(UserWarning):
    """A file did not open, a picture was not drawn or Ray did not run, and the sweep went on."""


def some_of(items: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = len(items) - _MOST_NAMED
    return " and ".join([*items[:_MOST_NAMED], *[f"{more:,} more"] * (more > 0)])


def one_line(error: BaseException | str) -> str:
    """A library's message, which may run to pages."""
    return textwrap.shorten(str(error) or type(error).__name__, _LONGEST, placeholder=" ...")


def suggest(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    lower = {one.lower(): one for one in known}
    near = [f" (did you mean {lower[n]}?)" for n in difflib.get_close_matches(name.lower(), lower)]
    return f"{''.join(near[:1])}; choose from {', '.join(known)}"
