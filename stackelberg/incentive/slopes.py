"""Numerical gradients of users' functions of amounts that cannot be negative."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.validate import Array
from stackelberg.optimize.differences import Differences

_STEP = 1e-7
"""Most amounts are zero, where a difference is one-sided, and so needs a short step."""


def numerical_gradient(function: Callable[[Array], float], point: Array) -> Array:
    """Nothing is evaluated below zero."""

    def each(rows: Array, _: Array) -> Array:
        return np.array([function(row.reshape(point.shape)) for row in rows])

    differences = Differences(Box(0.0, np.inf, (point.size,), dtype=np.float64))
    return differences(each, point.reshape(1, -1), np.empty((1, 0)), _STEP).reshape(point.shape)
