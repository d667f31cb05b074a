"""Numbers, names and tables as text for people."""

import math
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_LONGEST_CELL, _NARROWEST, _GAP = 100, 120, 2
_WORDS = {
    "value": "leader's value",
    "realised": "leader's payoff in the last round",
    "leader_value": "leader's value before costs",
    "follower_value": "follower's value",
    "value_gap": "value below the best",
    "distance": "distance from the best strategy",
    "equilibrium": "at an equilibrium",
    "entropy": "entropy left, bits",
    "dim": "dimensions",
}


def words(name: str) -> str:
    """What a column is called on an axis."""
    return _WORDS.get(name, name.replace("_", " "))


def is_one_followers(name: str) -> bool:
    """Whether a measure is that of one follower among several, who may be dozens."""
    return bool(re.fullmatch(r"follower_\d+_value", name))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: object) -> str:
    """A user's text with its control characters spelt out, so that no terminal obeys them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(text))


def cell(entry: Any) -> str:
    if isinstance(entry, float | np.floating):
        return "" if math.isnan(entry) else f"{entry + 0.0:.6g}"
    text = "" if entry is None else printable(entry)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."


def table(columns: Mapping[str, Sequence[Any]], keys: int = 0) -> str:
    """Columns that overflow a line go on in another block, which repeats the first ``keys``."""
    from tabulate import tabulate

    cells = [[cell(name), *map(cell, column)] for name, column in columns.items()]
    room, blocks = max(_NARROWEST, shutil.get_terminal_size().columns), [cells[:keys]]
    for column in cells[keys:]:
        width = sum(max(len(one[0]) + _GAP, *map(len, one)) + _GAP for one in [*blocks[-1], column])
        if width > room + _GAP and len(blocks[-1]) > keys:
            blocks.append(cells[:keys])
        blocks[-1].append(column)
    rows = (list(zip(*block, strict=True)) for block in blocks)
    return "\n\n".join(tabulate(one[1:], one[0], "plain", disable_numparse=True) for one in rows)
