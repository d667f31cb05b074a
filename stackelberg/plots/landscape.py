"""The leader's path over its objective, in one or two dimensions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

_OBJECTIVE = "leader's value against a best response"


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    axes = figure.add_subplot()
    grid, path = data["axes"], data["path"]
    objective = np.ma.masked_invalid(data["objective"])  # Where x is infeasible, it is blank.
    if len(grid) == 1:
        axes.plot(grid[0], objective, color="0.5")
        across, up = path[:, 0], data["values"]
        axes.set(xlabel="leader's announcement, x", ylabel=_OBJECTIVE)
        if "solution" in data:
            axes.axvline(data["solution"][0], color="black", linestyle=":", label="equilibrium")
    else:
        # Levels by area, rather than by height, show the shape of the peak.
        heights = objective.compressed() if objective.count() else np.zeros(1)
        levels = np.unique(np.quantile(heights, 1 - np.linspace(0, 1, 17) ** 1.5))
        if len(levels) > 1:
            shades = BoundaryNorm(levels, 256)
            filled = axes.contourf(*grid, objective, levels, cmap="Blues", norm=shades)
            figure.colorbar(filled, label=_OBJECTIVE, format="%.4g")
        across, up = path.T
        axes.set(xlabel="x[0]", ylabel="x[1]")
        if "solution" in data:
            axes.plot(*data["solution"], "w*", markersize=20, mec="black", label="equilibrium")
    if np.ptp(path, axis=0).any():
        axes.plot(across, up, ".-", color="tab:orange", label="path")
        axes.plot(across[0], up[0], "s", color="tab:orange", label="start")
    axes.plot(across[-1], up[-1], "o", color="tab:red", label="final strategy")
    axes.legend()
