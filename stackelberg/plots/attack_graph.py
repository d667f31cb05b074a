"""An attacker's routes, before and after patches and decoys."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch
from numpy.typing import NDArray

from stackelberg.plots.panels import plain

_IDLE, _ROUTE, _PATCHED, _ASSET, _DECOY = "0.8", "tab:red", "tab:blue", "lightpink", "gold"
_WIDEST, _SELDOM = 5.0, 0.01
"""The width of a route that every attack takes, and the share below which it is drawn as unused."""


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Exploit i leads from host ``tail[i]`` to ``head[i]``. Hosts stand in columns by ``depth``."""
    places = _places(data)
    tallest = np.unique(places[:, 0], return_counts=True)[1].max()
    wide, high = np.clip(1.6 * (places[:, 0].max() + 1), 7, 18), np.clip(0.62 * tallest, 3, 9)
    figure.set_size_inches(wide, 2 * high + 1)
    for axes, when, loss in zip(
        figure.subplots(2), ("before", "after"), data["losses"], strict=True
    ):
        _panel(axes, data, places, when)
        axes.set_title(f"{when.title()}: an expected loss of {loss:.3g}", size=11)
    keys = {
        "the attacker's routes": Line2D([], [], color=_ROUTE, linewidth=3),
        "patched": Line2D([], [], color=_PATCHED, linestyle="--"),
        "asset": Patch(color=_ASSET),
        "decoy": Patch(color=_DECOY),
    }
    note = (
        f"{data['left_out']:,} exploits that are tried less are left out"
        if data["left_out"]
        else None
    )
    figure.legend(
        keys.values(), keys, loc="outside lower center", ncols=4, frameon=False, title=note
    )


def _places(data: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
    """Each column is ordered by where its exploits come from, so that few of them cross."""
    column = np.unique(data["depth"], return_inverse=True)[1]
    height, tail, head = np.zeros(len(column)), data["tail"], data["head"]
    for k in range(column.max() + 1):
        hosts, onward = np.flatnonzero(column == k), column[tail] < k
        sums, counts = (
            np.bincount(head[onward], w, len(column)) for w in (height[tail[onward]], None)
        )
        order = hosts[np.argsort((sums / np.maximum(counts, 1))[hosts], kind="stable")]
        height[order] = (np.arange(len(hosts)) + 0.5) / len(hosts)
    return np.column_stack((column, height))


def _panel(axes: Axes, data: Mapping[str, NDArray[Any]], places: NDArray[Any], when: str) -> None:
    after = when == "after"
    for i, (x, y) in enumerate(places):
        bait, stops = after * data["bait"][i], data[f"stops_{when}"][i]
        worth = data["value"][i] + bait
        label = plain(data["host"][i], 14) + (f"\nworth {worth:.3g}" if worth else "")
        label += f"\n{stops:.0%} stop" if stops >= _SELDOM else ""
        box = {
            "boxstyle": "round",
            "fc": _DECOY if bait else _ASSET if worth else "white",
            "ec": "0.4",
        }
        axes.text(x, y, label, ha="center", va="center", size=7, bbox=box)
    for tail, head, tries, patched in zip(
        data["tail"], data["head"], data[when], after & data["patched"], strict=True
    ):
        # An arrow that does not lead to the next column bends round the hosts in its way.
        bend = 0.0 if places[head, 0] - places[tail, 0] == 1 else 0.25
        arrow = FancyArrowPatch(
            places[tail],
            places[head],
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={bend}",
            mutation_scale=10,
            shrinkA=18,
            shrinkB=26,
            color=_PATCHED if patched else _ROUTE if tries >= _SELDOM else _IDLE,
            linestyle="--" if patched else "-",
            linewidth=0.8 + 0.7 * patched + _WIDEST * min(tries, 1.0),
            zorder=1 + (patched or tries >= _SELDOM),
        )
        axes.add_patch(arrow)
    axes.set(xlim=(-0.5, places[:, 0].max() + 0.5), ylim=(1, 0))
    axes.set_axis_off()
