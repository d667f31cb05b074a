"""Where a follower settles, and how that moves with x, from watching it move."""

from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.validate import Array, Mask

_CLEAR_GAIN = 2.0
_ROUNDING = 1e-7


class Fit(NamedTuple):
    """A regression of each coordinate of y on the terms."""

    coefficients: Array
    residuals: Array
    jumps: Array
    """The changes in the residuals from one round to the next while x is held."""
    inverse: Array
    """The weighted least-squares map from the rounds to the coefficients."""


class Response:
    """The follower's dynamics near a centre: yₜ = clip(A₁yₜ₋₁ + A₂yₜ₋₂ + Bxₜ + c).

    Every round is a sample, so there is no need to wait for the follower. Two lags cover momentum.
    ``x`` is ``[round, coordinate]``, counted from the centre, and has ``holds`` different values.

    Attributes:
        level, jacobian, free: where the follower settles at the centre, the derivative of that in
            x, and the coordinates that no bound holds there.
        delay: the mean number of rounds that it takes to follow a change.
        exact: whether the model explains the moves to within rounding.
        settled: whether the follower was seen near ``level``, so that it is no extrapolation.
        covariance, leverage: the noise in ``jacobian[i, k]`` and ``jacobian[j, l]`` covaries as
            ``covariance[i, j] * leverage[k, l]``.
    """

    def __init__(self, x: Array, y: Array, weights: Array, holds: int, space: Box) -> None:
        n, m = x.shape[1], y.shape[1]
        self.middle, reach = y.mean(axis=0), np.abs(x).max(axis=0) + 1e-150
        # Variation below rounding must not be scaled up into a regressor.
        self.spread = np.maximum(y.std(axis=0), 1e-9 * np.abs(self.middle) + 1e-100)
        z = (y - self.middle) / self.spread
        self.low, self.high = ((end - self.middle) / self.spread for end in (space.low, space.high))
        terms = np.column_stack([x[2:] / reach, np.ones(len(x) - 2), z[1:-1], z[1:-1] - z[:-2]])
        inside = (y[2:] > space.low) & (y[2:] < space.high)
        # A round on a bound says nothing of the rule. With too few others, the bound is the rule.
        self.known = inside.mean(axis=0) >= (n + 0.5) / holds
        held = (x[3:] == x[2:-1]).all(axis=1)
        fit = _best_fit(terms, z[2:], weights[2:], inside & self.known, held)
        self.drive, self.constant = fit.coefficients[:n] / reach[:, None], fit.coefficients[n]
        self.memory, inertia = np.split(fit.coefficients[n + 1 :], 2)
        self.constant[~self.known] = np.median(z[:, ~self.known], axis=0)
        self.level, self.jacobian, self.free = self.at(np.zeros(n))

        gain = self._gain(self.free)
        slopes = self.drive @ gain * reach[:, None]
        lag = slopes @ (self.memory - inertia) @ gain
        self.delay = float(np.linalg.norm(lag) / (np.linalg.norm(slopes) + 1e-150))
        self.exact = bool(np.abs(fit.residuals).max() < 10 * _ROUNDING)
        noise = _white(fit.jumps) @ gain
        self.covariance = noise.T @ noise / len(noise) * np.outer(self.spread, self.spread)
        at_rest = np.column_stack([np.eye(n), np.zeros(n), slopes, np.zeros((n, m))])
        influence = at_rest @ fit.inverse / reach[:, None]
        self.leverage = influence @ influence.T
        explained = np.minimum(np.abs(slopes).sum(axis=0) + 3 * noise.std(axis=0), 5) + 1e-3
        self.settled = bool((np.abs(self.level - self.middle) <= 2 * explained * self.spread).all())

    def at(self, x: Array) -> tuple[Array, Array, Mask]:
        """The fixed point for x, its derivative, and its free coordinates."""
        push = x @ self.drive + self.constant
        free, z = self.known, np.where(self.known, 0, self.constant)
        for _ in range(len(z) + 4):
            gain, held = self._gain(free), np.where(free, 0, z)
            z = held + (push + held @ self.memory) @ gain
            wanted = push + z @ self.memory
            before, free = free, self.known & (wanted > self.low) & (wanted < self.high)
            z = np.clip(wanted, self.low, self.high)
            if (free == before).all():
                break
        return self.middle + z * self.spread, (self.drive @ gain * self.spread).T, free

    def slopes(self, free: Mask) -> Array:
        """The derivative of the fixed point, were these the free coordinates."""
        slopes: Array = self.drive @ self._gain(free) * self.spread
        return slopes.T

    def _gain(self, free: Mask) -> Array:
        """(I − A)⁻¹ on the free coordinates: how a steady push adds up over the rounds."""
        both = np.outer(free, free)
        gain: Array = np.linalg.inv((1 + 1e-13) * np.eye(len(free)) - self.memory * both) * both
        return gain


def _best_fit(terms: Array, z: Array, weights: Array, usable: Mask, held: Mask) -> Fit:
    """The plainest fit, unless a second lag or a stress on the held rounds is clearly better."""
    count = len(z)
    terms, z = (np.vstack([rows, np.diff(rows, axis=0)[held]]) for rows in (terms, z))
    usable = np.vstack([usable, (usable[1:] & usable[:-1])[held]])

    def regress(terms: Array, stress: float) -> Fit:
        def inverse(rows: Mask | bool) -> Array:
            root = np.sqrt(np.append(weights, np.full(len(z) - count, stress)) * rows)
            weighted: Array = np.linalg.pinv(terms * root[:, None], rcond=_ROUNDING) * root
            return weighted

        shared = inverse(True)
        coefficients = shared @ (z * usable)
        for i in np.flatnonzero(usable.any(axis=0) & ~usable.all(axis=0)):
            coefficients[:, i] = inverse(usable[:, i]) @ z[:, i]
        residuals = (z - terms @ coefficients) * usable
        return Fit(coefficients, residuals[:count], residuals[count:], shared)

    one_lag = terms * (np.arange(terms.shape[1]) < terms.shape[1] - z.shape[1])
    fit = regress(one_lag, 0)
    if np.abs(fit.residuals).max() <= _ROUNDING:
        return fit
    # A second lag that the follower does not have would only soak up curvature.
    second = regress(terms, 0)
    lagged = np.linalg.norm(fit.residuals) > _CLEAR_GAIN * np.linalg.norm(second.residuals)
    fit = second if lagged else fit
    # While x is held, its effect cancels from a difference of rounds, however curved it is. That
    # pins down the follower's memory, unless the follower is noisy.
    stressed = regress(terms if lagged else one_lag, 1e3)
    clear = np.linalg.norm(fit.jumps) > _CLEAR_GAIN * np.linalg.norm(stressed.jumps)
    return stressed if clear else fit


def _white(jumps: Array) -> Array:
    """Samples of the noise alone, without the rare large jumps that misfit makes."""
    # The median of a squared normal is 1/2.2 of its mean.
    share = 2.2 * np.median(jumps**2, axis=0) / ((jumps**2).mean(axis=0) + 1e-150)
    samples: Array = jumps * np.sqrt(np.minimum(share, 1) / 2)
    return samples
