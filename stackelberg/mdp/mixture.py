"""A model whose rows can be mixed with others. All the mixtures share one sparsity pattern."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import sparse

from stackelberg.core.compiled import kernel
from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.mdp.dynamics import frozen
from stackelberg.mdp.model import MDP
from stackelberg.mdp.optimal import TIE
from stackelberg.mdp.reach import endless_pairs

_ROUNDING = 1e-12
"""Weights that sum to within this of 1 leave nothing of the model's own row."""


class Mixture:
    """Other ``rows`` for some ``pairs`` of a model, with their chances of ``ending``.

    A pair is ``state * actions + action``, and may have several rows. Rewards that go with the rows
    are stated as ``changes`` of the pair's own reward.
    """

    def __init__(self, mdp: MDP, pairs: Indices, rows: sparse.csr_array, ending: Array) -> None:
        self.mdp, self.pairs, self.rows, self.ending = mdp, frozen(pairs), rows, frozen(ending)
        self.shift: sparse.csr_array = rows - mdp.transitions[pairs]
        """Each row less the model's own."""
        starts, columns = (one.astype(np.intp) for one in (self.shift.indptr, self.shift.indices))
        self._discounted_shift = starts, columns, mdp.discount * self.shift.data
        self.ending_shift: Array = frozen(ending - mdp.ending.flat[pairs])
        own, other = mdp.transitions.tocoo(), rows.tocoo()
        own_keys = own.row.astype(np.int64) * mdp.states + own.col
        other_keys = pairs[other.row].astype(np.int64) * mdp.states + other.col
        keys = np.union1d(own_keys, other_keys)
        chances = np.zeros(len(keys))
        chances[keys.searchsorted(own_keys)] = own.data
        starts = keys.searchsorted(np.arange(own.shape[0] + 1) * mdp.states)
        entries = frozen(chances), (keys % mdp.states).astype(np.int32), starts.astype(np.int32)
        self.frame = mdp.variant(sparse.csr_array(entries, shape=own.shape), mdp.ending)
        """The model itself, with an entry, if only a zero, for each step that a row allows."""
        self._slots = keys.searchsorted(other_keys)
        self._starts = rows.indptr.astype(np.intp)
        self._touched, self._pair_of = np.unique(pairs, return_inverse=True)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def model(self, weights: Array) -> MDP:
        """Each row has its weight, and the pair's own row has what they leave of 1."""
        frame = self.frame
        transitions = with_entries(frame.transitions, frame.transitions.data.copy())
        ending = frame.ending.copy()
        _mix(
            transitions.indptr,
            self._touched,
            1 - np.bincount(self._pair_of, weights).astype(np.float64, copy=False),
            self.pairs,
            self._starts,
            self._slots,
            self.rows.data,
            self.ending,
            weights,
            transitions.data,
            ending.ravel(),
        )
        frozen(transitions.data)
        return frame.variant(transitions, frozen(ending), frame)

    def endless(self) -> Mask:
        """The ``[state, action]`` pairs that may lie on an endless cycle, whatever the weights."""
        return endless_pairs(self.mdp, (self.pairs, self.rows, self.ending))

    def table(self, changes: Array) -> Array:
        """The ``[state, action]`` sums of an entry for each row."""
        sums = np.bincount(self.pairs, changes, self.mdp.ending.size)
        return sums.astype(np.float64, copy=False).reshape(self.mdp.shape)

    def advantages(self, values: Array) -> Array:
        """What each row gains over the pair's own, by the ``values`` of the next states."""
        gains = np.empty(len(self.pairs))
        _times(*self._discounted_shift, values, gains)
        return gains

    def pull(self, by_entry: Array, by_ending: Array) -> Array:
        """A gradient in the frame's entries and chances of ending, as one in the weights."""
        by_chance = with_entries(self.frame.transitions, by_entry)
        moving: Array = self.shift.multiply(by_chance[self.pairs]).sum(axis=1)
        return moving + self.ending_shift * by_ending.flat[self.pairs]

    def best(
        self,
        values_of: Callable[[MDP, Array], Array],
        reward: Array,
        changes: Array,
        usable: Mask | None = None,
        forced: Mask | None = None,
    ) -> tuple[Array, Array]:
        """The weights that raise all values most if each pair could take any one of its rows.

        It is policy iteration over the rows, and also returns those values. Only ``usable`` rows
        are taken, and ``forced`` ones stay.
        """
        weights = np.zeros(len(self.pairs)) if forced is None else forced.astype(np.float64)
        free = np.bincount(self._pair_of, weights)[self._pair_of] == 0
        free &= True if usable is None else usable
        for _ in range(1000 + 2 * self.mdp.states):
            values = values_of(self.model(weights), reward + self.table(weights * changes))
            gains = changes + self.advantages(values)
            offers, top = np.where(free, gains, -np.inf), np.zeros(len(self._touched))
            np.maximum.at(top, self._pair_of, offers)
            behind = top - np.bincount(self._pair_of, free * weights * gains)
            moving = (behind > TIE * np.abs(values).max())[self._pair_of] & free
            if not moving.any():
                return weights, values
            weights[moving] = 0.0
            taken = np.flatnonzero(moving & (offers == top[self._pair_of]))
            weights[taken[np.unique(self.pairs[taken], return_index=True)[1]]] = 1.0
        raise DivergenceError("policy iteration over the levers did not converge")


def with_entries(matrix: sparse.csr_array, entries: Array) -> sparse.csr_array:
    """A matrix with other entries in the same places. SciPy's checks take as long as a solve."""
    other = object.__new__(type(matrix))
    vars(other).update(vars(matrix), data=entries)
    return other


@kernel(writes="product")
def _times(
    starts: Indices, columns: Indices, entries: Array, vector: Array, product: Array
) -> None:
    for row in range(len(product)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += entries[k] * vector[columns[k]]
        product[row] = total


@kernel(writes="chances ending")
def _mix(
    pair_starts: Indices,
    touched: Indices,
    left: Array,
    pairs: Indices,
    row_starts: Indices,
    slots: Indices,
    row_chances: Array,
    row_ending: Array,
    weights: Array,
    chances: Array,
    ending: Array,
) -> None:
    """Scaling and then adding leaves an exact zero where a row closes a way."""
    for i in range(len(touched)):
        pair, share = touched[i], left[i] if left[i] > _ROUNDING else 0.0
        ending[pair] *= share
        for k in range(pair_starts[pair], pair_starts[pair + 1]):
            chances[k] *= share
    for row in range(len(pairs)):
        ending[pairs[row]] += weights[row] * row_ending[row]
        for k in range(row_starts[row], row_starts[row + 1]):
            chances[slots[k]] += weights[row] * row_chances[k]
