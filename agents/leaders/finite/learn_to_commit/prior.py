"""What the leader believes of one type's payoffs before it has seen anything."""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.finite.payoffs import CoverPayoff, Payoff

_LIKENESS = 0.5
"""The standard deviation of the share of the leader's own payoffs in the follower's."""
_DETERRENCE = 1.5
"""The standard deviations by which an attacker's payoffs lie below 0 if covered, else above."""


def payoff_prior(own: Payoff, kind: int) -> tuple[Array, Array]:
    """The mean and the covariance of the flattened table ``[action, case]``.

    Payoffs are independent, but for a part that follows or opposes the leader's own.
    """
    table = own.table[kind]
    like = (table - table.mean()).ravel() / (table.std() or 1.0) * _LIKENESS
    mean = np.zeros(table.shape)
    if isinstance(own, CoverPayoff):
        mean += [-_DETERRENCE, _DETERRENCE]
    return mean.ravel(), np.eye(table.size) + np.outer(like, like)


def tables_at(own: Payoff, tables: Array, x: Array) -> Array:
    """What tables ``[..., action, case]`` pay at the rows of ``x``, as ``[row, ..., action]``."""
    payoffs = type(own)(tables.reshape(-1, *own.table.shape[1:]))(x)
    return payoffs.reshape(len(x), *tables.shape[:-1])
