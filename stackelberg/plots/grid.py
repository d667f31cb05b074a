"""A grid world's payments, and its follower's policy and occupancy before and after them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

_MOST_ARROWS = 2500
_MOST_LABELS = 400
"""Beyond these numbers of cells, arrows and text would only hide the colours."""
_MOST_AMOUNTS = 12
_WALL = "0.35"


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Three panels: before, the payments, after."""
    rows, columns = data["cells"].max(axis=0) + 1
    figure.set_size_inches(13, float(np.clip(3.6 * rows / columns, 1.5, 7)) + 0.9)
    figure.set_layout_engine("constrained")
    before, middle, after = figure.subplots(1, 3)
    busiest = max(data["occupancy_before"].max(), data["occupancy_after"].max())
    for axes, when in ((before, "before"), (after, "after")):
        image = paint(axes, data, data[f"occupancy_{when}"], "Blues", PowerNorm(0.5, 0, busiest))
        _arrows(axes, data, data[f"policy_{when}"])
        axes.set_title(f"Policy and occupancy {when}")
        figure.colorbar(image, ax=axes, label="discounted visits", shrink=0.8)
    figure.colorbar(paint_payments(middle, data), ax=middle, label="payment (toll < 0)", shrink=0.8)
    middle.set_title("Payments")


def paint(
    axes: Axes,
    data: Mapping[str, NDArray[Any]],
    values: NDArray[Any],
    colours: str,
    norm: Normalize | None,
) -> Any:
    cells = data["cells"]
    picture = np.full(cells.max(axis=0) + 1, np.nan)
    picture[tuple(cells.T)] = values
    image = axes.imshow(picture, cmap=colormaps[colours].with_extremes(bad=_WALL), norm=norm)
    axes.set_facecolor(_WALL)
    axes.set(xlabel="column", ylabel="row")
    axes.locator_params(integer=True)
    if len(cells) <= _MOST_LABELS and "marks" in data:
        for (row, column), symbol in zip(cells, data["marks"], strict=True):
            if symbol not in ". ":
                axes.text(
                    column - 0.45, row - 0.45, symbol,
                    va="top", weight="bold", color="darkorange", parse_math=False,
                )  # fmt: skip
    return image


def _arrows(axes: Axes, data: Mapping[str, NDArray[Any]], policy: NDArray[Any]) -> None:
    """An arrow for each action, as long as the action is likely."""
    if len(policy) > _MOST_ARROWS:
        return
    moving = ~data["terminal"].astype(bool)[:, None] if "terminal" in data else True
    states, actions = np.nonzero((policy > 0.05) & moving)
    row, column = data["cells"][states].T
    down, right = 0.45 * policy[states, actions] * data["moves"][actions].T
    axes.quiver(
        column, row, right, down,
        angles="xy", scale_units="xy", scale=1, units="xy", width=0.05,
        color="black", edgecolor="white", linewidth=0.3, headlength=4, headaxislength=3.5,
    )  # fmt: skip


def paint_payments(axes: Axes, data: Mapping[str, NDArray[Any]]) -> Any:
    """Each cell is cut into four triangles, one on the side to which each action moves."""
    payments, cells = data["payments"], data["cells"]
    largest = float(np.abs(payments).max()) or 1.0
    norm = Normalize(-largest, largest)
    strongest = payments[np.arange(len(cells)), np.abs(payments).argmax(axis=1)]
    small = len(cells) <= _MOST_ARROWS
    image = paint(axes, data, 0 * strongest if small else strongest, "PiYG", norm)
    if not small:
        return image
    states, actions = np.nonzero(payments)
    amounts = payments[states, actions]
    centre, ahead = cells[states, ::-1], data["moves"][actions, ::-1] / 2
    side = ahead[:, ::-1] * [1, -1]
    corners = np.stack([centre, centre + ahead + side, centre + ahead - side], axis=1)
    axes.add_collection(PolyCollection(list(corners), array=amounts, cmap="PiYG", norm=norm))
    whole_cell = (payments == payments[:, :1]).all(axis=1)[states]
    worth_naming = np.flatnonzero((abs(amounts) > 0.05 * largest) & (~whole_cell | (actions == 0)))
    if len(cells) <= _MOST_LABELS:
        for i in worth_naming[np.argsort(-abs(amounts[worth_naming]))[:_MOST_AMOUNTS]]:
            column, row = centre[i] + (0 if whole_cell[i] else 0.6 * ahead[i])
            axes.text(
                column, row, f"{amounts[i]:.3g}", ha="center", va="center", size=7,
                bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
            )  # fmt: skip
    return image
