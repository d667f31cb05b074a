"""Quadratic models of scattered, noisy values around a centre, for a leading axis of seeds."""

from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array

_VAGUE = 1e4
"""The prior variance of a slope, in units of that of a curvature."""


class Quadratic(NamedTuple):
    """``level + slope·u + Σ weights[i]·(points[i]·u)²/4``, with a last axis of outputs."""

    points: Array
    level: Array
    slope: Array
    weights: Array
    covariance: Array
    """Of the slope, for a curvature whose prior variance is 1."""

    def hessian(self) -> Array:
        """Of the first output."""
        hessian: Array = (self.points.mT * self.weights[:, None, :, 0]) @ self.points / 2
        return hessian

    def __call__(self, u: Array) -> Array:
        """``[seed, point, output]``."""
        values: Array = u @ self.slope + (u @ self.points.mT) ** 2 @ self.weights / 4
        return values + self.level[:, None]


def regress(points: Array, values: Array, variances: Array) -> Quadratic:
    """Bayesian regression in kernel form, so that any number of points will do.

    With few it is the model of least curvature that passes through them (Powell, 2004), and
    with many it is weighted least squares. A point of infinite variance does not count.
    """
    seeds, count, n = points.shape
    size = np.sqrt(variances + np.vecdot(points, points) ** 2 / 4 + 1e-4)
    scaled = points / np.sqrt(2 * size)[:, :, None]
    system = np.zeros((seeds, count + n + 1, count + n + 1))
    kernel, each = system[:, :count, :count], np.arange(count + n + 1)
    np.square(scaled @ scaled.mT, out=kernel)
    system[:, :count, count], system[:, :count, count + 1 :] = 1 / size, points / size[..., None]
    system[:, count:, :count] = system[:, :count, count:].mT
    ridge = np.minimum(variances, 1e300) / np.minimum(size, 1e150) ** 2 + 1e-13
    system[:, each[:count], each[:count]] += ridge
    system[:, each[count + 1 :], each[count + 1 :]] = -1 / _VAGUE**2
    system[:, count, count] = -1 / _VAGUE**8
    right = np.zeros((seeds, count + n + 1, values.shape[2] + n))
    right[:, :count, n:], right[:, count + 1 :, :n] = values / size[..., None], np.eye(n)
    solved = np.linalg.solve(system, right)
    weights, slope = solved[:, :count, n:] / size[..., None], solved[:, count + 1 :]
    return Quadratic(points, solved[:, count, n:], slope[..., n:], weights, -slope[..., :n])
