"""Episodes of different lengths, as flat arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices


@dataclass(frozen=True, eq=False)
class Episodes:
    """One read-only entry for each step. Episode i is ``offsets[i]:offsets[i + 1]``."""

    states: Indices
    actions: Indices
    next_states: Indices
    """-1 where the step ended the episode. An episode that was cut short has a last next state."""
    offsets: Indices

    def __post_init__(self) -> None:
        for entries in self._arrays():
            entries.flags.writeable = False

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Episodes) and all(
            map(np.array_equal, self._arrays(), other._arrays())
        )

    @classmethod
    def join(cls, parts: Sequence[Episodes]) -> Episodes:
        """The episodes of all parts, in order."""
        columns = zip(*((*part._arrays()[:3], part.lengths) for part in parts), strict=True)
        states, actions, next_states, lengths = map(np.concatenate, columns)
        return cls(states, actions, next_states, _offsets(lengths))

    def take(self, episodes: ArrayLike) -> Episodes:
        """Some of the episodes, by number or by mask."""
        chosen = np.asarray(episodes)
        lengths = self.lengths[chosen]
        offsets = _offsets(lengths)
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[:-1][chosen] - offsets[:-1], lengths)
        return Episodes(self.states[rows], self.actions[rows], self.next_states[rows], offsets)

    @property
    def lengths(self) -> Indices:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def terminated(self) -> NDArray[np.bool_]:
        """Whether each episode ended, rather than being cut short."""
        return self.next_states[self.offsets[1:] - 1] < 0

    @property
    def owners(self) -> Indices:
        """The episode of each step."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def steps(self) -> Indices:
        """The time of each step within its episode."""
        steps = np.arange(len(self.states)) - np.repeat(self.offsets[:-1], self.lengths)
        steps.flags.writeable = False
        return steps

    def returns(self, reward: Array, discount: float) -> Array:
        """Each episode's discounted return of a ``[state, action]`` reward."""
        earned = reward[self.states, self.actions] * self._weights(discount)
        return np.add.reduceat(earned, self.offsets[:-1])

    def visits(self, shape: tuple[int, int], weights: Array | None = None) -> Array:
        """How often each ``[state, action]`` was taken in all, or the sum of its steps' weights."""
        totals = np.bincount(self._pairs(shape), weights, math.prod(shape))
        return totals.reshape(shape).astype(np.float64, copy=False)

    def occupancy(self, shape: tuple[int, int], discount: float) -> Array:
        """The discounted count of each ``[state, action]``, as a mean over the episodes."""
        return self.visits(shape, self._weights(discount)) / len(self)

    def later_visits(self, weights: Array, discount: float) -> Array:
        """``Σ weights[pair]·(the mean discounted counts that follow a first visit to the pair)``.

        One pass over the steps does it, so the matrix of pairs by pairs is never formed.
        """
        total, pairs = np.zeros(weights.shape), self.states * weights.shape[1] + self.actions
        _add_later_visits(pairs, self.offsets, discount, weights.ravel(), total.ravel())
        return total

    def _pairs(self, shape: tuple[int, int]) -> Indices:
        return self.states * shape[1] + self.actions

    def _weights(self, discount: float) -> Array:
        return (float(discount) ** np.arange(self.lengths.max()))[self.steps]

    def _arrays(self) -> tuple[Indices, ...]:
        return self.states, self.actions, self.next_states, self.offsets


def _offsets(lengths: Indices) -> Indices:
    return np.concatenate(([0], np.cumsum(lengths)))


@kernel(writes="total")
def _add_later_visits(
    pairs: Indices, offsets: Indices, discount: float, weights: Array, total: Array
) -> None:
    """Add ``Σ_p weights[p]·(the mean discounted visits that follow a first visit to p)``."""
    firsts, last_in = np.zeros(len(weights)), np.full(len(weights), -1)
    is_first = np.zeros(len(pairs))
    for episode in range(len(offsets) - 1):
        for row in range(offsets[episode], offsets[episode + 1]):
            if last_in[pairs[row]] != episode:
                last_in[pairs[row]], is_first[row] = episode, 1.0
                firsts[pairs[row]] += 1
    for episode in range(len(offsets) - 1):
        trace = 0.0
        for row in range(offsets[episode], offsets[episode + 1]):
            pair = pairs[row]
            total[pair] += trace
            trace = discount * (trace + is_first[row] * weights[pair] / firsts[pair])
