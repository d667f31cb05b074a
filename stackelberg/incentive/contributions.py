"""What each payment of a design is worth."""

from collections.abc import Callable

import numpy as np

from stackelberg.validate import Array


def contributions(value: Callable[[Array], float], x: Array) -> Array:
    """For each coordinate in use, how much value would be lost if it alone were withdrawn."""
    whole, trial, losses = value(x), x.copy(), []
    for coordinate in np.flatnonzero(x):
        trial[coordinate] = 0.0
        losses.append(whole - value(trial))
        trial[coordinate] = x[coordinate]
    return np.array(losses)
