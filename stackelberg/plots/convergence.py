"""Learning curves: the value of the leader's recommendation, with a band across seeds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import legend, panels, plain, plain_ticks


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each curve has a ``panel``, a ``line``, an ``optimum`` (or NaN), its ``round`` numbers and a
    ``band`` of ``[low, middle, high]`` values."""
    titles, names = (list(dict.fromkeys(data[key].tolist())) for key in ("panel", "line"))
    heading = "The leader's value: median and 10% to 90% of seeds"
    note = f" ({data['note']})" if data["note"].item() else ""
    lines, alpha = {}, 0.25 / len(names) ** 0.5
    grid = panels(figure, len(titles), heading + note, keys=[*names, "optimum"])
    for title, axes in zip(titles, grid, strict=True):
        curves = np.flatnonzero(data["panel"] == title)
        for curve in curves:
            name, rounds = str(data["line"][curve]), data["round"][curve]
            low, middle, high = data["band"][curve]
            colour, marker = f"C{names.index(name)}", "o" if rounds[0] == rounds[-1] else ""
            axes.fill_between(rounds, low, high, color=colour, alpha=alpha, linewidth=0)
            (lines[name or "median"],) = axes.plot(rounds, middle, color=colour, marker=marker)
        optima = data["optimum"][curves]
        for optimum in np.unique(optima[np.isfinite(optima)]):
            lines["optimum"] = axes.axhline(optimum, color="0.3", linestyle=":", linewidth=1)
        if data["round"][curves].max() > 300:
            axes.set_xscale("log")
            plain_ticks(axes.xaxis)
        axes.set_title(plain(title), fontsize=9)
        axes.set(xlabel="round", ylabel="value")
    legend(figure, lines)
