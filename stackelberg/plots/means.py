"""The leader's value in each of a few settings, as bars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.core.text import words
from stackelberg.plots.panels import named_bars


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each ``name`` has a ``mean`` and a ``margin``. The last ``idle`` of them are baselines."""
    count, idle, margins = len(data["name"]), int(data["idle"]), data["margin"]
    figure.set_size_inches(7, 1.2 + 0.4 * count)
    axes, colours = figure.subplots(), ["C0"] * (count - idle) + ["0.65"] * idle
    named_bars(axes, data["name"], data["mean"], colours, margins if np.any(margins) else None)
    axes.set_xlabel(words("value") + ": mean and 95% interval over seeds" * bool(np.any(margins)))
    axes.set_title(str(data["note"]), fontsize=9)
