"""What the general plots share: a grid of panels, a legend, and labels that stay plain text."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from stackelberg.core.text import printable

COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"),
    *("#882255", "#999933", "#888888", "#332288", "#44aa99"),
)
"""The first seven stay apart for readers with the common kinds of colour blindness."""
_KEY_LINE, _KEY_GAP = 0.17, 0.07
_LETTERS, _HANDLE = (80, 100, 150), 9
"""The widths, in letters, of a legend under one to three panels and of an entry's line."""
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain(text: object, width: int = 48) -> str:
    """A user's text as a label: each line wrapped, and no dollar sign taken for mathematics."""
    parts = (printable(" ".join(line.split())) for line in str(text).rsplit("\n", 1))
    lines = (textwrap.fill(part, width, max_lines=3) for part in parts)
    return "\n".join(lines).replace("$", r"\$")


def panels(
    figure: Figure,
    count: int,
    title: str,
    keys: Sequence[str] = (),
    left: float = 1.0,
    below: float = 0.6,
) -> list[Axes]:
    """A grid of axes under a title, with room for a legend of the ``keys``. Margins are inches.

    The margins are set by hand, because a layout engine would double the time to draw.
    """
    columns = min(count, 2 if count == 4 else 3)
    rows = math.ceil(count / columns)
    wide, high = (6.0, 3.6) if count == 1 else (3.3, 2.3)
    key_height = _KEY_GAP + _KEY_LINE * (2 if any("\n" in key for key in keys) else 1)
    legend = (
        key_height * math.ceil(len(keys) / _across(keys, columns)) + 0.1 if len(keys) > 1 else 0.0
    )
    above = 0.3 if title else 0.0
    width, height = columns * (wide + left) + 0.3, rows * (high + below + 0.45) + above + legend
    figure.set_layout_engine(None)
    figure.set_size_inches(width, height)
    figure.suptitle(title, y=1 - 0.1 / height, fontsize=11)
    grid = figure.add_gridspec(
        rows,
        columns,
        left=left / width,
        right=1 - 0.3 / width,
        bottom=(below + legend) / height,
        top=1 - (0.45 + above) / height,
        wspace=left / wide,
        hspace=(below + 0.45) / high,
    )
    return [figure.add_subplot(grid[index]) for index in range(count)]


def legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    """Name the lines under the panels, if there are several."""
    if len(lines) > 1:
        labels = [plain(name, 200) for name in lines]
        columns = figure.axes[0].get_gridspec().ncols  # type: ignore[union-attr]
        across = _across(list(lines), columns)
        figure.legend(lines.values(), labels, loc="lower center", ncols=across, frameon=False)


def _across(keys: Sequence[str], columns: int) -> int:
    """How many of a legend's entries fit side by side under so many columns of panels."""
    longest = max(len(line) for key in keys for line in key.split("\n"))
    return max(1, _LETTERS[columns - 1] // (longest + _HANDLE))


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis without the mathematics parser, which is slow to start."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: _power(value)))
    axis.set_minor_locator(NullLocator())


def _power(value: float) -> str:
    exponent = round(math.log10(value))
    if -2 <= exponent <= 4 or not math.isclose(value, 10.0**exponent):
        return f"{value:,g}"
    return "10" + str(exponent).translate(_RAISED)


def named_bars(
    axes: Axes, names: Any, amounts: Any, colour: Any, margins: Any = None, width: int = 32
) -> None:
    """Bars from the top down, each with its name and its amount."""
    places, known = np.arange(len(names)), np.isfinite(amounts)
    bars = axes.barh(places, np.where(known, amounts, 0), 0.7, color=colour, xerr=margins)
    texts = ["infeasible" if one == -np.inf else f"{one:.4g}" for one in amounts]
    axes.bar_label(bars, texts, padding=2, size=8)
    axes.set_yticks(places, [plain(one, width) for one in names], size=8)
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.margins(x=0.25)
    axes.set_ylim(len(names) - 0.4, -0.6)
