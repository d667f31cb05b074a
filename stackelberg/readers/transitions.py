"""A model from a list of transitions, wherever the list came from."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.mdp.dynamics import MAX_PAIRS, Dynamics

Model = TypeVar("Model", bound=Dynamics)

_FREE_PAIRS, _PAIRS_PER_TRANSITION = 2_000_000, 20
"""A model holds tables of every state and action, listed or not. It may have the first number of
pairs, or the second for each transition; more would let a short list take gigabytes."""


class Transitions(NamedTuple):
    """One entry for each transition. A successor may be listed twice; its chances then add."""

    shape: tuple[int, int]
    pairs: Indices
    """``state * actions + action``."""
    successors: Indices
    chances: Array
    ends: Mask

    def model(self, kind: type[Model], **settings: Any) -> Model:
        """An action that is not listed is unavailable, and a state with none ends the episode."""
        states, actions = self.shape
        most = min(max(_FREE_PAIRS, _PAIRS_PER_TRANSITION * len(self.pairs)), MAX_PAIRS)
        if states * actions > most:
            raise InputError(
                f"{states:,} states and {actions:,} actions make {states * actions:,} pairs, but "
                f"{len(self.pairs):,} transitions may make at most {most:,}; let the states share "
                "their actions' names, as by numbering each state's actions from 0"
            )
        available = self._total(np.ones(len(self.pairs))) > 0
        final = ~available.any(axis=1)
        # One action only, so that a softmax follower earns no entropy bonus there.
        available[final, 0] = True
        matrix = sparse.csr_array(
            (self.chances * ~self.ends, (self.pairs, self.successors)),
            shape=(states * actions, states),
        )
        ending = self._total(self.chances * self.ends)
        return kind(matrix, terminal=final, ending=ending, available=available, **settings)

    def expected(self, rewards: Array) -> Array:
        """The mean of each transition's reward, as ``[state, action]``."""
        total = self._total(self.chances)
        mean: Array = self._total(self.chances * rewards) / np.where(total > 0, total, 1.0)
        return mean

    def _total(self, weights: Array) -> Array:
        totals = np.bincount(self.pairs, weights, self.shape[0] * self.shape[1])
        return totals.astype(np.float64, copy=False).reshape(self.shape)
