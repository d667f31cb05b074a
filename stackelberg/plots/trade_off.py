"""What information costs: the entropy that is left against the payments, as their price varies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray


def draw(figure: Figure, data: Mapping[str, NDArray[Any]]) -> None:
    """Each run has a ``cost``, ``total_payment``, ``entropy`` and ``entropy_error``."""
    axes = figure.subplots()
    paid, entropy, means = data["total_payment"], data["entropy"], []
    for cost in np.unique(data["cost"]):
        runs = data["cost"] == cost
        margin = 1.96 * data["entropy_error"][runs]
        axes.errorbar(paid[runs], entropy[runs], margin, fmt="o", label=f"λ = {cost:g}")
        means.append((paid[runs].mean(), entropy[runs].mean()))
    axes.plot(*np.transpose(means), color="0.7", zorder=0)
    axes.set(xlabel="total payment", ylabel="H(type | readings), bits", ylim=(0, None))
    axes.set_title("Entropy against payment")
    axes.legend(frameon=False)
