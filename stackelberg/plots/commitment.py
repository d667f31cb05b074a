"""A mixed strategy or a cover, beside the response that it draws, as bars by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import plain

_MOST_BARS = 25


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """``share`` by ``name`` has the title ``label``; ``response_share`` is by ``response``."""
    sides = [
        (data["name"], data["share"], str(data["label"])),
        (data["response"], data["response_share"], "the follower's response"),
    ]
    height = min(_MOST_BARS, max(len(shares) for _, shares, _ in sides))
    for i, (axes, (names, shares, title)) in enumerate(
        zip(figure.subplots(1, 2), sides, strict=True)
    ):
        shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_BARS])
        bars = axes.barh(np.arange(len(shown)), shares[shown], color=f"C{i}")
        axes.bar_label(bars, fmt="%.3g", padding=2, size=8)
        axes.set_yticks(np.arange(len(shown)), [plain(one, 24) for one in names[shown]], size=8)
        axes.set(xlabel="chance", xlim=(0, 1.12), ylim=(height - 0.4, -0.6))
        axes.set_title(title + f" (the {_MOST_BARS} largest)" * (len(shares) > _MOST_BARS), size=10)
