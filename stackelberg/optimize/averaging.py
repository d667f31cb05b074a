"""Combining successive noisy estimates of an optimum."""

import numpy as np

from stackelberg.core.validate import Array


def weigh(step: Array, variance: Array, doubt: Array) -> tuple[Array, Array]:
    """The share of a Newton step to take, and the doubt that is left, as in a Kalman filter.

    ``variance`` is the expected squared error of the step, and ``doubt`` that of the point where it
    starts. A step that is three deviations too long for noise shows that the point was further off.
    """
    chance = variance * (1 + 3 * np.sqrt(2 / step.shape[-1]))
    doubt = np.maximum(doubt, np.vecdot(step, step) - chance) + 1e-150
    share: Array = 1 / (1 + variance / doubt)
    return share, share * variance
