"""Tables of numbers in colour, such as leaders by followers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import panels, plain


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """``values`` is ``[panel, row, column]``, with names under those keys and a ``note`` as title.

    Each panel has its own scale, on which darker is higher. NaN leaves a cell blank.
    """
    rows, columns = [plain(one, 22) for one in data["row"]], [plain(c, 22) for c in data["column"]]
    slanted = len(columns) > 3
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if slanted else {}
    count, heading = len(data["panel"]), plain(data["note"], 90)
    grid = panels(figure, count, heading, left=1.7, below=1.0 if slanted else 0.5)
    for axes, title, values in zip(grid, data["panel"], data["values"], strict=True):
        # Cells that read the same get the same colour.
        texts = np.char.mod("%.6g", values)
        known = np.ma.masked_invalid(texts.astype(float))
        shade = (known - known.min()) / (np.ma.ptp(known) or 1.0)
        axes.pcolormesh(shade, cmap="Blues", vmin=-0.1, vmax=1.1)
        for row, column in np.argwhere(np.isfinite(values)):
            colour = "white" if shade[row, column] > 0.6 else "black"
            text = texts[row, column]
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", c=colour, size=8)
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns, fontsize=8, **slant)
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows, fontsize=8)
        axes.invert_yaxis()
        axes.set_title(plain(title), fontsize=9)
