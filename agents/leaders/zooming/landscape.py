"""What some noisy measurements say about a payoff that may have steps and cliffs."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from stackelberg.commitments.noisy import Measured
from stackelberg.core.validate import Array, Indices, Mask

_AGREE = 1.5
"""Neighbours are pooled while the intervals of so many standard errors have a common point."""
_CAUTION = 1.5
"""A site is credited with its estimate less so many standard errors."""
_CLOSE = 0.01
"""Measurements within this share of the box differ by little but noise."""
_SLACK = 0.012
"""About this share of the gain is given up to keep back from a cliff."""


class Landscape:
    """Estimates at the distinct ``sites`` of some measurements, in widths of the box.

    Each site pools its nearest neighbours for as long as they agree with it (the intersection of
    confidence intervals, of Goldenshluger and Nemirovski). That averages noise away on flat ground,
    and leaves a cliff sharp. ``idle`` is the payoff of doing nothing, from which gains count.
    """

    def __init__(self, points: Array, measured: Sequence[Measured], idle: float) -> None:
        payoffs, errors, rounds = np.array(measured, dtype=float).T
        self.sites, site, self.visits = np.unique(
            points, axis=0, return_inverse=True, return_counts=True
        )
        self.apart = cdist(self.sites, self.sites)
        self.longest = np.zeros(len(self.sites))
        np.maximum.at(self.longest, site, rounds)
        self.unit = float(np.ptp(payoffs)) or 1.0
        variances = _variances(self.apart[site][:, site], payoffs, errors, rounds)
        variances += (1e-6 * self.unit) ** 2
        # Long commitments are also less biased, so they count for more than their noise says.
        shares = rounds**2 / np.bincount(site, rounds**2)[site]
        means = np.bincount(site, shares * payoffs).astype(float)
        scatter = (payoffs - means[site]) ** 2 * (shares < 1)
        terms = shares**2 * np.maximum(variances, 2 * scatter)
        self._pool(means, np.bincount(site, terms).astype(float))
        self.assured = self.values - _CAUTION * self.errors
        top = self.values.max()
        self.relief = float(top - np.median(self.values)) or self.unit
        self.gain = max(min(top - idle, top - np.quantile(self.values, 0.1)), 0.0)

    def _pool(self, means: Array, variances: Array) -> None:
        order = np.argsort(self.apart, axis=1, kind="stable")
        # Noise differs between sites partly by luck, which must not make one of them decisive.
        weights = (1 / (variances + np.median(variances)))[order]
        totals = weights.cumsum(axis=1)
        pooled = (weights * means[order]).cumsum(axis=1) / totals
        errors = np.sqrt((weights**2 * variances[order]).cumsum(axis=1)) / totals
        lows = np.maximum.accumulate(pooled - _AGREE * errors, axis=1)
        highs = np.minimum.accumulate(pooled + _AGREE * errors, axis=1)
        # By the time that the intervals part, the bias is already larger than the noise.
        last = ((lows <= highs).sum(axis=1) - 1) * 2 // 3
        rows = np.arange(len(means))
        self.values, self.errors = pooled[rows, last], errors[rows, last]

    def confirmed(self) -> Mask:
        """The sites that were measured again, or whose nearest neighbour is about as high."""
        nearest = np.argsort(self.apart, axis=1)[:, :2][:, -1]
        confirmed: Mask = (self.visits > 1) | (self.values[nearest] > self.values - self.gain / 10)
        return confirmed

    def room(self, among: Indices) -> Array:
        """How far some sites are from any that is clearly lower than the best of them, up to 1."""
        lower = self.values + self.errors < self.assured[among].max() - self.gain / 10
        room: Array = self.apart[among][:, lower].min(axis=1, initial=1.0)
        return room

    def best(self, among: Indices) -> int:
        """The highest, with a credit for its room."""
        credit = _SLACK * self.gain * np.log(self.room(among) + 1e-300)
        return int(among[(self.assured[among] + credit).argmax()])

    def neighbours(self) -> tuple[Indices, Indices]:
        """The pairs of sites with no third nearer to both, in both orders."""
        count = len(self.sites)
        first = np.repeat(np.arange(count), count)
        second = np.tile(np.arange(count), count)
        squares = self.apart**2
        between = np.array([(row + squares).min(axis=1) for row in squares]).ravel()
        keep = (between >= squares.ravel() * (1 - 1e-9)) & (first != second)
        return first[keep], second[keep]


def _variances(apart: Array, payoffs: Array, errors: Array, rounds: Array) -> Array:
    """A commitment's own error misses the luck of what the followers learnt, which shows as a
    difference between close measurements."""
    usual = np.median(errors**2 * rounds) / rounds
    variances: Array = (errors**2 + usual) / 2
    apart = apart + np.diag(np.full(len(apart), np.inf))
    close = apart.min(axis=1) < _CLOSE
    if close.sum() > 4:
        other = apart.argmin(axis=1)
        squares = (payoffs - payoffs[other]) ** 2 / (1 / rounds + 1 / rounds[other])
        # The median of a squared standard normal is 0.455.
        variances = np.maximum(variances, np.median(squares[close]) / 0.455 / rounds)
    return variances
