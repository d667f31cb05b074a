"""The leader's value against the follower's temperature, for a plain and a robust design."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import NDArray


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    axes, temperatures = figure.subplots(), data["temperature"]
    least = "unpaid, or the least allowed"
    axes.plot(temperatures, data["least"], color="0.6", linestyle="--", label=least)
    for name in sorted({"plain", "robust"} & data.keys()):
        label = f"{name} design (worst case {data[name].min():.4g})"
        (line,) = axes.plot(temperatures, data[name], label=label)
        worst = data[name].argmin()
        axes.plot(temperatures[worst], data[name][worst], "o", color=line.get_color())
    axes.axvline(float(data["believed"]), color="0.6", linestyle=":", label="believed temperature")
    axes.set(xscale="log", xlabel="follower's temperature", ylabel="leader's value, net of cost")
    if temperatures[-1] < 300 * temperatures[0]:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.legend()
