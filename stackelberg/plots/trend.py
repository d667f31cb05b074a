"""Means with 95% intervals against one numeric parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.core.text import words
from stackelberg.plots.panels import legend, panels, plain, plain_ticks


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each point is ``at`` a value of ``axis`` on a ``line``. ``mean`` and ``margin`` are
    ``[column, point]``."""
    names, at = list(dict.fromkeys(data["line"].tolist())), data["at"]
    notes = ["Means and 95% intervals over seeds"] * bool(data["margin"].any())
    heading = plain("; ".join(filter(None, [*notes, data["note"].item()])), 90)
    grid = panels(figure, len(data["column"]), heading, keys=names)
    lines = {}
    for axes, column, mean, margin in zip(
        grid, data["column"], data["mean"], data["margin"], strict=True
    ):
        for name in names:
            points = np.flatnonzero(data["line"] == name)
            points = points[np.argsort(at[points])]
            known = np.where(np.isfinite(mean[points]), mean[points], np.nan)
            errors = margin[points] if notes else None
            lines[name] = axes.errorbar(at[points], known, errors, marker="o", ms=3, capsize=2)
        if at.min() > 0 and at.max() >= 100 * at.min():
            axes.set_xscale("log")
            plain_ticks(axes.xaxis)
        elif at.dtype.kind == "i":
            axes.locator_params("x", integer=True)
        axes.set(xlabel=plain(words(str(data["axis"]))), ylabel=plain(words(str(column)), 28))
    legend(figure, lines)
