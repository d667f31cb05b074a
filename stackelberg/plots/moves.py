"""The leader's announcements and the followers' moves, by round."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from numpy.typing import NDArray

_NAMED = 12
"""More lines than this get no legend."""


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """``announced`` and ``response`` are ``[round, line]``. ``label`` names the second's lines."""
    rounds, announced = data["round"], data["announced"]
    panels: tuple[tuple[Any, Any, str], ...] = (
        (announced, [f"x[{i}]" for i in range(announced.shape[1])], "the leader's announcement"),
        (data["response"], data["label"], "the response"),
    )
    for axes, (lines, labels, title) in zip(figure.subplots(2, sharex=True), panels, strict=True):
        for line, label in zip(lines.T, labels, strict=True):
            axes.plot(rounds, line, label=label)
        axes.set(ylabel=title, xscale="log" if rounds[-1] >= 100 else "linear")
        if 1 < len(labels) <= _NAMED:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, frameon=False)
    axes.set_xlabel("round")
