"""Projection onto a box with some weighted sums held down, by ascent on their multipliers.

That is Hildreth's method, with the box kept inside each step. Sums that share no coordinate take
one sweep.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices, Mask

SLACK = 1e-12
"""A sum may pass its total by this share, so that 0.1 + 0.2 is within 0.3."""
_TIGHT = 1e-9
"""A sum within this share of its total has reached it."""
_SWEEPS = 200
"""Overlapping sums converge linearly. What is left after so many sweeps is scaled away."""


class Polytope(NamedTuple):
    """``Σ weights·x ≤ total`` for each of some compressed rows, whose weights are above zero."""

    starts: Indices
    columns: Indices
    weights: Array
    totals: Array

    @classmethod
    def of(cls, rows: sparse.csr_array, totals: Array) -> "Polytope":
        return cls(rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data, totals)

    def sums(self, x: Array) -> Array:
        sums: Array = np.add.reduceat(self.weights * x[self.columns], self.starts[:-1])
        return sums

    def project(self, wanted: Array, low: Array, high: Array) -> Array:
        """The nearest point. ``low`` must be one that is allowed."""
        x = np.empty(len(wanted))
        _project(*self, low, high, wanted.copy(), np.zeros(len(self.totals)), x)
        return x

    def face(self, x: Array, gradient: Array, low: Array, high: Array) -> tuple[Mask, Mask]:
        """The coordinates that move on the steepest way up, and the sums that hold it back."""
        far = 2 * math.sqrt(gradient @ gradient)
        falls, rises = x > low, x < high
        room = np.where(self.sums(x) >= self.totals * (1 - _TIGHT), 0.0, np.inf)
        cone = np.where(falls, -far, 0.0), np.where(rises, far, 0.0)
        way, multipliers = np.empty(len(x)), np.zeros(len(room))
        _project(*self[:3], room, *cone, gradient.copy(), multipliers, way)
        return (way != 0) | (falls & rises), multipliers > 0

    def flatten(self, vectors: Array, free: Mask, binding: Mask) -> None:
        """Take from each row of ``vectors`` what would change a binding sum or a fixed entry."""
        _flatten(self.starts, self.columns, self.weights, free, binding, vectors)


@kernel(writes="pulled multipliers x")
def _project(
    starts: Indices,
    columns: Indices,
    weights: Array,
    totals: Array,
    low: Array,
    high: Array,
    pulled: Array,
    multipliers: Array,
    x: Array,
) -> None:
    """``pulled`` is the wanted point, less each row times its multiplier."""

    def measure(row: int, change: float) -> tuple[float, float, float]:
        """A sum's excess if its multiplier changed, how fast that falls, and its rounding."""
        total = slope = size = 0.0
        for k in range(starts[row], starts[row + 1]):
            i = columns[k]
            entry = pulled[i] - change * weights[k]
            slope += weights[k] ** 2 if low[i] < entry < high[i] else 0.0
            entry = weights[k] * min(max(entry, low[i]), high[i])
            total, size = total + entry, size + abs(entry)
        return total - totals[row], slope, size

    for _ in range(_SWEEPS):
        settled = True
        for row in range(len(totals)):
            excess, slope, size = measure(row, 0.0)
            if excess <= SLACK * size and (multipliers[row] == 0 or excess >= -SLACK * size):
                continue
            least = change = -multipliers[row]
            most = 0.0
            for k in range(starts[row], starts[row + 1]):
                most = max(most, (pulled[columns[k]] - low[columns[k]]) / weights[k])
            # The excess is piecewise linear, so Newton's steps within a bracket soon end exactly.
            for step in range(100):
                excess, slope, size = measure(row, change)
                if abs(excess) <= 1e-15 * size or (step == 0 and excess < 0):
                    break
                least, most = (change, most) if excess > 0 else (least, change)
                change += excess / slope if slope else math.inf
                change = change if least < change < most else (least + most) / 2
                if not least < change < most:
                    change = most
                    break
            settled = settled and change == 0
            multipliers[row] += change
            for k in range(starts[row], starts[row + 1]):
                pulled[columns[k]] -= change * weights[k]
        if settled:
            break
    for i in range(len(x)):
        x[i] = pulled[i] = min(max(pulled[i], low[i]), high[i])
    for row in range(len(totals)):
        total = least = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += weights[k] * x[columns[k]]
            least += weights[k] * low[columns[k]]
        if least >= 0 and total > max(least, totals[row] * (1 + SLACK)):
            share = max(totals[row] - least, 0.0) / (total - least)
            for k in range(starts[row], starts[row + 1]):
                x[columns[k]] = low[columns[k]] + share * (x[columns[k]] - low[columns[k]])


@kernel(writes="vectors")
def _flatten(
    starts: Indices, columns: Indices, weights: Array, free: Mask, binding: Mask, vectors: Array
) -> None:
    """Kaczmarz's method: project onto one hyperplane after another."""
    for v in range(len(vectors)):
        length = 0.0
        for i in range(len(free)):
            vectors[v, i] *= free[i]
            length += vectors[v, i] ** 2
        for _ in range(_SWEEPS):
            removed = 0.0
            for row in range(len(binding)):
                along = norm = 0.0
                for k in range(starts[row], starts[row + 1] if binding[row] else 0):
                    along += weights[k] * vectors[v, columns[k]]
                    norm += weights[k] ** 2 * free[columns[k]]
                if norm > 0:
                    removed += along**2 / norm
                    for k in range(starts[row], starts[row + 1]):
                        vectors[v, columns[k]] -= along / norm * weights[k] * free[columns[k]]
            if removed <= SLACK**2 * length:
                break
