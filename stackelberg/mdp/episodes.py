"""Episodes of different lengths, as flat arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.validate import Array

Integers: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Episodes:
    """One read-only entry for each step. Episode i is ``offsets[i]:offsets[i + 1]``."""

    states: Integers
    actions: Integers
    next_states: Integers
    """-1 where the step ended the episode. An episode that was cut short has a last next state."""
    offsets: Integers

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
    def join(cls, parts: Sequence["Episodes"]) -> "Episodes":
        """The episodes of all parts, in order."""
        columns = zip(*((*part._arrays()[:3], part.lengths) for part in parts), strict=True)
        states, actions, next_states, lengths = map(np.concatenate, columns)
        return cls(states, actions, next_states, _offsets(lengths))

    def take(self, episodes: ArrayLike) -> "Episodes":
        """Some of the episodes, by number or by mask."""
        chosen = np.asarray(episodes)
        lengths = self.lengths[chosen]
        offsets = _offsets(lengths)
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[:-1][chosen] - offsets[:-1], lengths)
        return Episodes(self.states[rows], self.actions[rows], self.next_states[rows], offsets)

    @property
    def lengths(self) -> Integers:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def terminated(self) -> NDArray[np.bool_]:
        """Whether each episode ended, rather than being cut short."""
        return self.next_states[self.offsets[1:] - 1] < 0

    @property
    def owners(self) -> Integers:
        """The episode of each step."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def steps(self) -> Integers:
        """The time of each step within its episode."""
        steps = np.arange(len(self.states)) - np.repeat(self.offsets[:-1], self.lengths)
        steps.flags.writeable = False
        return steps

    def returns(self, reward: Array, discount: float) -> Array:
        """Each episode's discounted return of a ``[state, action]`` reward."""
        earned = reward[self.states, self.actions] * self._weights(discount)
        return np.add.reduceat(earned, self.offsets[:-1])

    def visits(self, shape: tuple[int, int]) -> Integers:
        """How often each ``[state, action]`` was taken, in all."""
        return np.bincount(self._pairs(shape), minlength=math.prod(shape)).reshape(shape)

    def occupancy(self, shape: tuple[int, int], discount: float) -> Array:
        """The discounted count of each ``[state, action]``, as a mean over the episodes."""
        total = np.bincount(self._pairs(shape), self._weights(discount), math.prod(shape))
        return total.reshape(shape) / len(self)

    def _pairs(self, shape: tuple[int, int]) -> Integers:
        return self.states * shape[1] + self.actions

    def _weights(self, discount: float) -> Array:
        return (float(discount) ** np.arange(self.lengths.max()))[self.steps]

    def _arrays(self) -> tuple[Integers, ...]:
        return self.states, self.actions, self.next_states, self.offsets


def _offsets(lengths: Integers) -> Integers:
    return np.concatenate(([0], np.cumsum(lengths)))
