"""What each payment and lever of a design is worth."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core.game import Exhibit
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


def design_tables(
    value: Callable[[Array], float] | None, payments: Payments, x: Array
) -> list[Exhibit]:
    """The payments and the levers in use, by name, and by ``value`` what each contributes."""
    used, tables = np.flatnonzero(x), []
    for name, offered, columns, coordinates in (
        ("payments", payments.amounts, payments.columns(x), used[used < payments.amounts]),
        ("levers", payments.levers, payments.lever_columns(x), payments.pulled(x)),
    ):
        if offered:
            if value is not None and len(coordinates) <= MOST_MEASURED:
                columns["contribution"] = contributions(value, x, coordinates)
            tables.append(Exhibit(name, "table", columns))
    return tables


def lever_items(
    value: Callable[[Array], float], payments: Payments, x: Array
) -> dict[str, ArrayLike]:
    """The levers in use, if the game has any, with their settings and contributions."""
    if not payments.levers or payments.is_policy:
        return {}
    names, settings = payments.lever_columns(x).values()
    worth = contributions(value, x, payments.pulled(x)[:MOST_MEASURED])
    return {"levers": names, "settings": settings, "lever_contributions": worth}


def itemised(value: Callable[[Array], float], payments: Payments, x: Array) -> dict[str, ArrayLike]:
    """The amounts in use, largest first, with their pairs and contributions; and the levers."""
    amounts = x[: payments.amounts]
    paid = np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]
    return lever_items(value, payments, x) | {
        "paid": paid,
        "pairs": np.column_stack((payments.states[paid], payments.actions[paid])),
        "amounts": x[paid],
        "contributions": contributions(value, x, paid[:MOST_MEASURED]),
    }
