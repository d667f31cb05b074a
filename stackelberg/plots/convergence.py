"""Learning curves: how far the leader's recommendation is from the best, or else its value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.plots.panels import COLOURS, legend, panels, plain, plain_ticks

_OVERLAP, _WHISKERS = 0.25, 4
"""Bands that overlap in more of the rounds would mix their colours, and give way to whiskers."""
_ROUNDING = 1e-10
"""A gap below this share of the values is drawn at it, as a logarithm has no zero."""
_LONG = 100
"""From so many rounds on, their axis is logarithmic."""
_DASHES = ("-", "--", "-.")
_IDLE = "doing nothing"


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each curve has a ``panel``, a ``line``, an ``optimum`` and a ``baseline`` (or NaN), its
    ``round`` numbers and a ``band`` of ``[low, middle, high]`` values over so many ``seeds``."""
    titles, names = (list(dict.fromkeys(data[key].tolist())) for key in ("panel", "line"))
    notes = ["Median, and 10% to 90% of seeds"] * bool(data["seeds"].max() > 1)
    heading = plain("; ".join(filter(None, [*notes, data["note"].item()])), 90)
    lines: dict[str, Any] = {}
    linear = not np.isfinite(data["optimum"]).all()
    grid = panels(figure, len(titles), heading, keys=[*names, *[_IDLE] * linear])
    for title, axes in zip(titles, grid, strict=True):
        curves = np.flatnonzero(data["panel"] == title)
        bands = _scaled(axes, data["band"][curves], data["optimum"][curves])
        last = data["round"][curves].max()
        lows, highs = np.sort(bands[:, 0], axis=0), np.sort(bands[:, 2], axis=0)
        apart = (lows[1:] < highs[:-1]).any(axis=0).mean() <= _OVERLAP
        for place, (curve, band) in enumerate(zip(curves, bands, strict=True)):
            name, rounds = str(data["line"][curve]), data["round"][curve]
            # A leader that has finished keeps its strategy.
            rounds, band = np.append(rounds, last), np.column_stack((band, band[:, -1]))
            index = names.index(name)
            colour, dash = COLOURS[index % len(COLOURS)], _DASHES[index % 3 * (len(names) > 2)]
            (lines[name or "the leader"],) = axes.plot(rounds, band[1], dash, color=colour)
            if data["seeds"][curve] > 1 and apart:
                axes.fill_between(rounds, band[0], band[2], color=colour, alpha=0.18, linewidth=0)
            elif data["seeds"][curve] > 1:
                shares = (np.arange(_WHISKERS) + (place + 1) / len(curves)) / _WHISKERS
                at = rounds.searchsorted(last**shares if last >= _LONG else last * shares)
                at = at.clip(max=len(rounds) - 1)
                axes.vlines(rounds[at], band[0, at], band[2, at], colour, linewidth=0.9)
        idle = np.unique(data["baseline"][curves])
        if axes.get_yscale() == "linear" and len(idle) == 1 and np.isfinite(idle[0]):
            lines[_IDLE] = axes.axhline(idle[0], color="0.3", linestyle=":", linewidth=1)
        if last >= _LONG:
            axes.set_xscale("log")
            plain_ticks(axes.xaxis)
        else:
            axes.locator_params("x", integer=True)
        axes.set_title(plain(title), fontsize=9)
        axes.set(xlabel="round", xlim=(1, max(last, 2)))
    legend(figure, lines)


def _scaled(axes: Axes, bands: NDArray[Any], optima: NDArray[Any]) -> NDArray[Any]:
    """The bands as they are drawn on the axis that this sets up: gaps, if the best is known."""
    bands = np.where(np.isfinite(bands), bands, np.nan)
    if not np.isfinite(optima).all() or np.isnan(bands).all():
        axes.set_ylabel("leader's value")
        if np.isnan(bands).all():
            axes.text(0.5, 0.5, "No strategy was feasible", ha="center", transform=axes.transAxes)
            axes.set_yticks([])
        return bands
    # A search's optimum can be beaten, and the best that is known is then a run's.
    best = np.fmax(optima, np.fmax.reduce(bands, axis=(1, 2)))
    best = np.array([best[optima == one].max() for one in optima])
    gaps = best[:, None, None] - bands
    floor = _ROUNDING * (np.abs(best).max() or np.nanmax(gaps) or 1.0)
    axes.set(yscale="log", ylabel="value below the best")
    plain_ticks(axes.yaxis)
    gaps = np.maximum(gaps, floor)
    # With less than a decade between its ends, the axis would have no label.
    axes.set_ylim(np.nanmin(gaps) / 4, np.nanmax(gaps) * 4)
    return np.asarray(gaps)
