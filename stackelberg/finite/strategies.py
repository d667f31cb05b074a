"""What a leader may announce: a mixed strategy, or the cover that some guards can give."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core.validate import Array

SUM_ROUNDING = 1e-12
"""A sum this near its limit, as a share of it, meets it. Moving such a point would undo a tie."""


@dataclass(frozen=True)
class CappedSimplex:
    """The vectors in [0, 1]ⁿ that sum to at most ``total``, or to it if ``exact``.

    Calling it gives the nearest such vector to ``x``, or to each row of ``x``.
    """

    total: int
    exact: bool

    def __call__(self, x: ArrayLike) -> Array:
        given = np.asarray(x, dtype=np.float64)
        rows = given.reshape(-1, given.shape[-1])
        nearest = np.clip(rows, 0.0, 1.0)
        if (outside := self.excess(nearest) > SUM_ROUNDING * self.total).any():
            nearest[outside] = self._onto_face(rows[outside]) if self.total else 0.0
        return nearest.reshape(given.shape)

    def excess(self, x: Array) -> Array:
        """By how much the sum of each row misses its limit."""
        over: Array = x.sum(axis=-1) - self.total
        return np.abs(over) if self.exact else over

    def maximum(self, slopes: Array) -> Array:
        """The largest value of slopes·x, for each row of slopes."""
        if self.total == 1 and self.exact:
            return np.asarray(slopes.max(axis=-1))
        best = -np.sort(-slopes, axis=-1)[..., : self.total]
        return np.asarray((best if self.exact else np.maximum(best, 0.0)).sum(axis=-1))

    def _onto_face(self, rows: Array) -> Array:
        """clip(row + shift, 0, 1), whose sum is piecewise linear in the shift."""
        # Measured from the entry of rank ``total``, the shift is in [0, 1] however large a row is.
        pivot = np.partition(rows, -self.total, axis=1)[:, -self.total, None]
        y = np.clip(rows - pivot, -1.0, 1.0)
        kinks, each = np.where(y > 0, 1 - y, -y), np.arange(len(y))
        order = each[:, None], np.argsort(kinks, axis=1, kind="stable")
        kinks, turns = kinks[order], np.where(y > 0, -1.0, 1.0)[order]
        slopes = (y > 0).sum(axis=1, keepdims=True) + np.cumsum(turns, axis=1)
        sums = np.maximum(y, 0.0).sum(axis=1, keepdims=True) + np.cumsum(
            (slopes - turns) * np.diff(kinks, axis=1, prepend=0.0), axis=1
        )
        last = each, np.maximum((sums < self.total).sum(axis=1) - 1, 0)
        shift = kinks[last] + (self.total - sums[last]) / np.maximum(slopes[last], 1.0)
        return np.asarray(np.clip(y + shift[:, None], 0.0, 1.0))
