"""What the general plots share: a grid of panels, a legend, and labels that stay plain text."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

_KEY_LINE, _KEY_GAP = 0.17, 0.07


def plain(text: object, width: int = 48) -> str:
    """A user's text as a label: each line wrapped, and no dollar sign taken for mathematics."""
    lines = (textwrap.fill(line, width, max_lines=3) for line in str(text).rsplit("\n", 1))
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
    legend = key_height * math.ceil(len(keys) / columns) + 0.1 if len(keys) > 1 else 0.0
    width, height = columns * (wide + left) + 0.3, rows * (high + below + 0.45) + 0.3 + legend
    figure.set_layout_engine(None)
    figure.set_size_inches(width, height)
    figure.suptitle(title, y=1 - 0.1 / height, fontsize=11)
    grid = figure.add_gridspec(
        rows,
        columns,
        left=left / width,
        right=1 - 0.3 / width,
        bottom=(below + legend) / height,
        top=1 - 0.75 / height,
        wspace=left / wide,
        hspace=(below + 0.45) / high,
    )
    return [figure.add_subplot(grid[index]) for index in range(count)]


def legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    """Name the lines under the panels, if there are several."""
    if len(lines) > 1:
        labels = [plain(name, 200) for name in lines]
        columns = figure.axes[0].get_gridspec().ncols  # type: ignore[union-attr]
        figure.legend(lines.values(), labels, loc="lower center", ncols=columns, frameon=False)


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis without the mathematics parser, which is slow to start."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())
