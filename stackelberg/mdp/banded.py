"""Gaussian elimination within a band, for small or narrow models.

``I − γP`` is diagonally dominant, so it needs no pivoting, and the factors stay in the band.
"""

import numpy as np

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.pattern import Pattern


class BandedSolver:
    """The LU factors of one matrix, which also solve its transpose."""

    def __init__(self, pattern: Pattern, entries: Array) -> None:
        self.rank, self._work = pattern.rank, np.empty(len(pattern.rank))
        self.band = np.zeros((len(self.rank), 2 * pattern.width + 1))
        _factor(pattern.starts, pattern.columns, entries, self.rank, self.band)

    def solve(self, right: Array, transpose: bool, tolerance: float) -> Array:
        solution = np.empty(len(right))
        _substitute(self.band, self.rank, right, transpose, self._work, solution)
        return solution


@kernel(writes="band")
def _factor(starts: Indices, columns: Indices, entries: Array, rank: Indices, band: Array) -> None:
    """Entry (i, j) lies at ``band[i, width + j - i]``. The diagonal ends up inverted."""
    size, width = band.shape[0], band.shape[1] // 2
    for state in range(size):
        for entry in range(starts[state], starts[state + 1]):
            band[rank[state], width + rank[columns[entry]] - rank[state]] = entries[entry]
    for k in range(size):
        band[k, width] = 1.0 / band[k, width]
        reach = width
        while reach and band[k, width + reach] == 0.0:
            reach -= 1
        for below in range(1, min(width, size - 1 - k) + 1):
            i, first = np.uint64(k + below), np.uint64(width - below)
            factor = band[i, first] * band[k, width]
            # Dropping what cannot matter keeps out subnormal numbers, which are slow.
            if abs(factor) < 1e-150:
                band[i, first] = 0.0
                continue
            band[i, first] = factor
            for j in range(np.uint64(1), np.uint64(reach + 1)):
                band[i, first + j] -= factor * band[np.uint64(k), np.uint64(width) + j]


@kernel(writes="work solution")
def _substitute(
    band: Array, rank: Indices, right: Array, transpose: bool, work: Array, solution: Array
) -> None:
    size, width = band.shape[0], band.shape[1] // 2
    for state in range(size):
        work[rank[state]] = right[state]
    if transpose:
        for i in range(size):
            known = work[i] = work[i] * band[i, width]
            for j in range(1, min(width, size - 1 - i) + 1):
                work[np.uint64(i + j)] -= band[i, np.uint64(width + j)] * known
        for i in range(size - 1, 0, -1):
            known = work[i]
            for j in range(1, min(width, i) + 1):
                work[np.uint64(i - j)] -= band[i, np.uint64(width - j)] * known
    else:
        for i in range(size):
            total = work[i]
            for j in range(1, min(width, i) + 1):
                total -= band[i, np.uint64(width - j)] * work[np.uint64(i - j)]
            work[i] = total
        for i in range(size - 1, -1, -1):
            total = work[i]
            for j in range(1, min(width, size - 1 - i) + 1):
                total -= band[i, np.uint64(width + j)] * work[np.uint64(i + j)]
            work[i] = total * band[i, width]
    for state in range(size):
        solution[state] = work[rank[state]]
