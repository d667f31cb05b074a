"""Numerical gradients of users' functions of amounts that cannot be negative."""

from collections.abc import Callable

import numpy as np

from stackelberg.core.validate import Array


def forward_slopes(function: Callable[[Array], float], point: Array) -> Array:
    """Second-order differences that only step upwards, so that nothing is evaluated below zero."""
    base, slopes, trial = function(point), np.empty(point.shape), point.copy()
    for place in np.ndindex(point.shape):
        step = 1e-5 * (abs(point[place]) + 1e-2)
        trial[place] = point[place] + step
        near = function(trial)
        trial[place] = point[place] + 2 * step
        slopes[place] = (4 * near - function(trial) - 3 * base) / (2 * step)
        trial[place] = point[place]
    return slopes
