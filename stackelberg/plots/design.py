"""A design as bars by name, beside what it earns and what doing nothing would."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.core.summary import largest
from stackelberg.core.text import words
from stackelberg.plots.panels import named_bars, plain

_MOST_BARS = 25


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Keys that begin with ``column`` hold the design. ``earned`` is by ``earner``."""
    table = {key[7:]: one for key, one in data.items() if key.startswith("column ")}
    rows, size = largest(table, _MOST_BARS), len(next(iter(table.values())))
    texts = [name for name, column in table.items() if column.dtype.kind != "f"]
    amount = next((name for name in table if name not in texts), None)
    figure.set_size_inches(8, 1.6 + 0.25 * max(len(rows), 3))
    design, worth = figure.subplots(1, 2, width_ratios=(3, 2))
    if amount and size:
        names = [", ".join(str(table[name][row]) for name in texts) for row in rows]
        named_bars(design, names, table[amount][rows], "C0")
        note = f" (the {len(rows)} largest of {size:,})" * (size > len(rows))
        design.set(xlabel=plain(words(amount) + note), ylabel=plain(", ".join(texts)))
    else:
        design.text(0.5, 0.5, "The leader changes nothing", ha="center")
        design.set_axis_off()
    named_bars(worth, data["earner"], data["earned"], ["C0", "0.65"], width=16)
    worth.set(xlabel=words("value"), ylim=(max(len(rows), 3) - 0.4, -0.6))
    design.set_ylim(np.array(worth.get_ylim()))
