"""Wording that keeps what a sweep has to say to a line or two."""

import textwrap
from collections.abc import Sequence

from stackelberg.core.errors import InputError

_MOST_NAMED, _LONGEST = 3, 300


class RayFailure(InputError):
    """Ray cannot do the work, which this process still could."""


class SweepWarning(UserWarning):
    """Some saved files did not open, or Ray did not run, and the sweep did without."""


def some_of(items: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = len(items) - _MOST_NAMED
    return " and ".join([*items[:_MOST_NAMED], *[f"{more:,} more"] * (more > 0)])


def one_line(error: BaseException | str) -> str:
    """A library's message, which may run to pages."""
    return textwrap.shorten(str(error) or type(error).__name__, _LONGEST, placeholder=" ...")
