"""The traffic on a road network before and after tolls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

_MOST_LABELS = 60
_ROAD, _AVOIDED, _TOLL, _MORE, _LESS = "0.5", "tab:red", "gold", "tab:orange", "tab:blue"


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Link i joins ``places[tail[i]]`` to ``places[head[i]]``, and is drawn on its right side."""
    figure.set_size_inches(14, 5.4)
    before, after, avoided = data["before"], data["after"], data["avoided"].astype(bool)
    ends = data["places"][np.column_stack((data["tail"], data["head"]))]
    along = ends[:, 1] - ends[:, 0]
    length = np.hypot(*along.T)
    gap = min(0.08 * np.median(length), 0.014 * np.ptp(data["places"], axis=0).max())
    ends = ends + (gap * along[:, ::-1] * [1, -1] / np.maximum(length, 1e-12)[:, None])[:, None]
    busiest = max(before.max(), after.max())
    widest = float(np.clip(50 / np.sqrt(len(ends)), 1.5, 6))
    roads = np.where(avoided, _AVOIDED, _ROAD)
    titles = [f"Before: {before[avoided].sum():,.0f} on the links to avoid"]
    titles += [f"After: {after[avoided].sum():,.0f}", "Change"]
    shades, key = [roads, roads], "link to avoid"
    if "delay_removed" in data:
        times, key = (data["time_before"], data["time_after"]), "twice the free-flow time"
        titles = [f"Before: total time {before @ times[0]:,.0f}", f"After: {after @ times[1]:,.0f}"]
        titles.append(f"Change: {data['delay_removed']:.1%} of the avoidable delay is removed")
        jams = LinearSegmentedColormap.from_list("jams", [_ROAD, _AVOIDED])
        shades = [jams(np.clip(one / np.maximum(data["free"], 1e-300) - 1, 0, 1)) for one in times]
    shades.append(np.where(after > before, _MORE, _LESS))
    views = zip(titles, (before, after, abs(after - before)), shades, strict=True)
    for axes, (title, flow, colours) in zip(figure.subplots(1, 3), views, strict=True):
        axes.add_collection(LineCollection(list(ends), colors="0.88", linewidths=0.5))
        widths = widest * flow / busiest + 0.5 * avoided * (colours is roads)
        axes.add_collection(LineCollection(list(ends), colors=colours, linewidths=widths))
        _nodes(axes, data)
        axes.set_title(title)
    for link in np.argsort(-data["toll"])[: min(np.count_nonzero(data["toll"]), _MOST_LABELS)]:
        x, y = 0.65 * ends[link, 0] + 0.35 * ends[link, 1]
        figure.axes[1].text(
            x, y, f"{data['toll'][link]:.3g}",
            ha="center", va="center", size=7, bbox={"boxstyle": "round", "facecolor": _TOLL},
        )  # fmt: skip
    keys = {
        f"{busiest:,.0f} drivers, keeping right": Line2D([], [], color=_ROAD, linewidth=widest),
        key: Line2D([], [], color=_AVOIDED, linewidth=3),
        "toll": Line2D([], [], marker="s", linestyle="", markerfacecolor=_TOLL, color="black"),
        "more traffic": Line2D([], [], color=_MORE, linewidth=3),
        "less traffic": Line2D([], [], color=_LESS, linewidth=3),
    }
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=5, frameon=False)


def _nodes(axes: Axes, data: Mapping[str, NDArray[Any]]) -> None:
    if len(data["numbers"]) <= _MOST_LABELS:
        across, up = data["places"].T
        axes.scatter(across, up, s=190, facecolor="white", edgecolor="0.3", zorder=2.5)
        for number, (x, y) in zip(data["numbers"], data["places"], strict=True):
            axes.text(x, y, str(number), ha="center", va="center", size=7)
    axes.autoscale()
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
