"""The confusion matrices of the most probable type, without payments and with them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import plain

_MOST_NUMBERS = 8


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each field of ``Confusion`` has a leading axis of two. ``types`` holds the names."""
    figure.set_size_inches(10.5, 5.2)
    names = [plain(name, 14) for name in data["types"]]
    for i, axes in enumerate(figure.subplots(1, 2)):
        matrix, low, high = (100 * data[name][i] for name in ("matrix", "low", "high"))
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=100)
        if len(names) <= _MOST_NUMBERS:
            for (row, column), share in np.ndenumerate(matrix):
                style: Any = {"ha": "center", "color": "white" if share > 55 else "black"}
                axes.text(column, row, f"{share:.1f}", size=10, **style)
                if high[row, column] > low[row, column]:
                    interval = f"{low[row, column]:.1f}–{high[row, column]:.1f}"
                    axes.text(column, row + 0.25, interval, size=6.5, **style)
        right, error = 100 * data["accuracy"][i]
        margin = f" ± {1.96 * error:.1f}" if error else ""
        axes.set_title(f"{('No payments', 'With payments')[i]}: {right:.1f}{margin}% right")
        axes.set_xticks(range(len(names)), names)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="most probable type", ylabel="true type")
    label = "% of episodes" + ", with 95% intervals" * bool((data["high"] > data["low"]).any())
    figure.colorbar(image, ax=figure.axes, label=label, shrink=0.85)
