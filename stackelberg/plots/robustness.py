"""The leader's value against the follower's temperature, for a plain and a robust design."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from numpy.typing import NDArray


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    axes, temperatures = figure.subplots(), data["temperature"]
    axes.plot(temperatures, data["least"], color="0.6", linestyle="--", label="least payments")
    for name in sorted({"plain", "robust"} & data.keys()):
        label = f"{name} design (worst case {data[name].min():.4g})"
        (line,) = axes.plot(temperatures, data[name], label=label)
        worst = data[name].argmin()
        axes.plot(temperatures[worst], data[name][worst], "o", color=line.get_color())
    axes.axvline(float(data["believed"]), color="0.6", linestyle=":", label="believed temperature")
    axes.set(xscale="log", xlabel="follower's temperature", ylabel="leader's value, net of cost")
    axes.legend()
