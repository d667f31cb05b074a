"""Which states lead to which: the sparsity that the matrices of all policies share."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stackelberg.core.validate import Indices
from stackelberg.mdp.model import MDP

"""Unsigned, which spares the kernels a test for negative indices."""

_BAND_WORK = 250
"""Banded elimination beats iteration up to this many multiplications for each matrix entry."""


class Pattern:
    """The entries of ``I − γP_π`` in compressed rows, and where each transition adds to them."""

    def __init__(self, mdp: MDP) -> None:
        size, transitions = mdp.states, mdp.transitions
        self.pair_starts = transitions.indptr.view(np.uint32)
        self.successors = transitions.indices.view(np.uint32)
        by_state = (np.ones(transitions.nnz, bool), transitions.indices, self._row_starts(mdp))
        reach = sparse.csr_array(by_state, shape=(size, size), copy=True)
        reach.sum_duplicates()
        matrix = reach + sparse.eye_array(size, dtype=bool, format="csr")
        self.starts, self.columns = _unsigned(matrix.indptr), _unsigned(matrix.indices)
        self._numbered: Any = sparse.csr_array(
            (np.arange(1, matrix.nnz + 1, dtype=np.uint32), matrix.indices, matrix.indptr)
        )
        self.diagonal: Indices = self._numbered.diagonal() - np.uint32(1)
        sources = np.repeat(np.arange(size, dtype=np.int32), np.diff(self._row_starts(mdp)))
        self.slots = self._find(sources, transitions.indices)
        self.rank, self.width = self._narrowest_band()
        self.banded = size * self.width**2 <= _BAND_WORK * max(matrix.nnz, 4_000)

    @cached_property
    def transposed(self) -> tuple[Indices, Indices, Indices, Indices]:
        """The transpose's starts, columns and diagonal, and the entry that each of its own is."""
        flipped = self._numbered.T.tocsr()
        entries = flipped.data - np.uint32(1)
        flipped.data = np.arange(flipped.nnz, dtype=np.uint32)
        return _unsigned(flipped.indptr), _unsigned(flipped.indices), flipped.diagonal(), entries

    @cached_property
    def mirrors(self) -> Indices:
        """For entry (i, j), the number of entry (j, i); beyond all entries if there is none."""
        return self._find(self._numbered.indices, self._rows())

    @staticmethod
    def _row_starts(mdp: MDP) -> NDArray[np.int32]:
        return np.ascontiguousarray(mdp.transitions.indptr[:: mdp.actions])

    def _rows(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.diagonal), dtype=np.int32), np.diff(self.starts))

    def _find(self, rows: NDArray[np.int32], columns: NDArray[np.int32]) -> Indices:
        if not len(rows):
            return np.empty(0, np.uint32)
        found: Indices = self._numbered[rows, columns] - np.uint32(1)
        return found

    def _narrowest_band(self) -> tuple[Indices, int]:
        """Each state's place in an order that keeps entries near the diagonal, and how near."""
        size, rows = len(self.diagonal), self._rows()
        ranks = [np.arange(size, dtype=np.int32)]
        if size > 64:
            from scipy.sparse.csgraph import reverse_cuthill_mckee

            ranks.append(np.argsort(reverse_cuthill_mckee(self._numbered)).astype(np.int32))
        widths = [int(np.abs(rank[rows] - rank[self.columns]).max()) for rank in ranks]
        return _unsigned(ranks[int(np.argmin(widths))]), min(widths)


_patterns: WeakKeyDictionary[MDP, Pattern] = WeakKeyDictionary()


def pattern_of(mdp: MDP) -> Pattern:
    """The pattern of a model, which is worked out once for all variants of one frame."""
    mdp = mdp.frame or mdp
    if mdp not in _patterns:
        _patterns[mdp] = Pattern(mdp)
    return _patterns[mdp]


def _unsigned(indices: NDArray[np.integer]) -> Indices:
    return indices.astype(np.int32, copy=False).view(np.uint32)
