"""A grid with its sensors, its payable cells and the payments."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.grid import paint, paint_payments

_MOST_LABELS = 400


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """As for the ``grid`` plot, with each state's ``sensor`` (0 for none) and ``payable``."""
    figure.set_size_inches(11, 5)
    watched, paid = figure.subplots(1, 2)
    cells, sensor = data["cells"], data["sensor"]
    paint(watched, data, np.zeros(len(cells)), "Greys", None)
    colours = np.zeros((*(cells.max(axis=0) + 1), 4))
    colours[tuple(cells.T)] = colormaps["tab10"]((sensor - 1) % 10, 0.35 * (sensor > 0))
    watched.imshow(colours)
    if len(cells) <= _MOST_LABELS:
        for (row, column), number in zip(cells[sensor > 0], sensor[sensor > 0], strict=True):
            watched.text(column + 0.42, row + 0.42, str(number), ha="right", size=7, color="0.25")
    watched.set_title("Sensors")
    figure.colorbar(paint_payments(paid, data), ax=paid, label="payment", shrink=0.8)
    rows, columns = cells[data["payable"].astype(bool)].T
    if len(rows) < len(cells):
        paid.bar(columns, 1, 1, rows - 0.5, fill=False, edgecolor="0.5", linewidth=0.8)
    paid.set(
        title="Payments, in the payable cells", xlim=watched.get_xlim(), ylim=watched.get_ylim()
    )
