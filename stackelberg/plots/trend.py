"""Means with 95% intervals against one numeric parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import legend, panels, plain, plain_ticks


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each point is ``at`` a value of ``axis`` on a ``line``. ``mean`` and ``margin`` are
    ``[column, point]``."""
    names, at = list(dict.fromkeys(data["line"].tolist())), data["at"]
    note = f" ({data['note']})" if data["note"].item() else ""
    grid = panels(figure, len(data["column"]), f"Means and 95% intervals{note}", keys=names)
    lines = {}
    for axes, column, mean, margin in zip(
        grid, data["column"], data["mean"], data["margin"], strict=True
    ):
        for name in names:
            points = np.flatnonzero(data["line"] == name)
            points = points[np.argsort(at[points])]
            lines[name] = axes.errorbar(at[points], mean[points], margin[points], marker="o", ms=4)
        if at.min() > 0 and at.max() >= 100 * at.min():
            axes.set_xscale("log")
            plain_ticks(axes.xaxis)
        elif at.dtype.kind == "i":
            axes.locator_params("x", integer=True)
        axes.set_xlabel(plain(data["axis"]))
        axes.set_title(plain(column), fontsize=10)
    legend(figure, lines)
