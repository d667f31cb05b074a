"""What each payment of a design is worth."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core.validate import Array
from stackelberg.incentive.payments import Payments

MOST_MEASURED = 300
"""Each contribution takes a solve, so reports measure no more than this many."""


def contributions(value: Callable[[Array], float], x: Array, coordinates: Iterable[int]) -> Array:
    """For each of the coordinates, how much value would be lost if it alone were withdrawn."""
    whole, trial, losses = value(x), x.copy(), []
    for coordinate in coordinates:
        trial[coordinate] = 0.0
        losses.append(whole - value(trial))
        trial[coordinate] = x[coordinate]
    return np.array(losses)


def itemised(value: Callable[[Array], float], payments: Payments, x: Array) -> dict[str, ArrayLike]:
    """The coordinates in use, largest first, with their pairs, amounts and contributions."""
    paid = np.argsort(-x, kind="stable")[: np.count_nonzero(x)]
    return {
        "paid": paid,
        "pairs": np.column_stack((payments.states[paid], payments.actions[paid])),
        "amounts": x[paid],
        "contributions": contributions(value, x, paid[:MOST_MEASURED]),
    }
