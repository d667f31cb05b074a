"""The leader's announcements and the followers' moves, by round."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import plain, plain_ticks

_NAMED = 12
"""More lines than this get no legend."""


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """``announced`` and ``response`` are ``[round, line]``, and ``coordinate`` and ``label`` name
    their lines. ``sizes`` says how many lines each player could have had."""
    rounds, announced = data["round"], data["announced"]
    coordinates = data.get("coordinate", [f"x[{i}]" for i in range(announced.shape[1])])
    sides: tuple[tuple[Any, Any, str], ...] = (
        (announced, coordinates, "leader's announcement"),
        (data["response"], data["label"], "response"),
    )
    grid, sizes = figure.subplots(2, sharex=True), data.get("sizes", (0, 0))
    for axes, size, (moves, labels, title) in zip(grid, sizes, sides, strict=True):
        lines = axes.plot(rounds, moves, linewidth=1.2)
        axes.set(ylabel=title, xscale="log" if rounds[-1] >= 100 else "linear")
        if len(labels) <= _NAMED:
            note = f"{len(labels)} of {size:,}" if size > len(labels) else None
            style: Any = {"fontsize": 7, "title_fontsize": 8, "frameon": False, "title": note}
            names = [plain(one, 40) for one in labels]
            axes.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), **style)
    if rounds[-1] >= 100:
        plain_ticks(axes.xaxis)
    else:
        axes.locator_params("x", integer=True)
    axes.set_xlabel("round")
    figure.align_ylabels()
