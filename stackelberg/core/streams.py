"""Random numbers for seeds that run together: one buffered stream for each seed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.validate import Array

ENVIRONMENT, LEADER, FOLLOWER, REFEREE = range(4)
"""Whose stream it is. All are independent for the same seed."""

Shape = int | tuple[int, ...]

_BLOCK = 1024


class Streams:
    """The ``rng`` of a batched agent. Every draw has a leading axis of seeds.

    ``where`` (a mask or distinct indices) limits a draw to some seeds. It then has one row for each
    of them, and the others do not advance, so what a seed draws never depends on its batch.
    """

    def __init__(self, seeds: Sequence[int], owner: int, members: Sequence[int] = (0,)) -> None:
        """A team of followers has a row for each seed and each of its ``members``."""
        self._seeds, self._owner, self._members = tuple(seeds), owner, members
        self._blocks: dict[tuple[str, int], tuple[Array, NDArray[np.intp]]] = {}
        self._all = np.arange(len(self._seeds) * len(members))

    def __len__(self) -> int:
        return len(self._all)

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        """Each seed's own Generator, for draws that are large or of another distribution."""
        return [
            np.random.default_rng(
                np.random.SeedSequence(seed, spawn_key=(self._owner, *[member] * (member > 0)))
            )
            for seed in self._seeds
            for member in self._members
        ]

    def random(self, *shape: Shape, where: NDArray[Any] | None = None) -> Array:
        """Uniform on [0, 1), as ``[seed, *shape]``."""
        return self._draw("random", shape, where)

    def standard_normal(self, *shape: Shape, where: NDArray[Any] | None = None) -> Array:
        """Standard normal, as ``[seed, *shape]``."""
        return self._draw("standard_normal", shape, where)

    def signs(self, *shape: Shape, where: NDArray[Any] | None = None) -> Array:
        """-1 or 1 with equal probability, as ``[seed, *shape]``."""
        return np.copysign(1.0, self._draw("random", shape, where) - 0.5)

    def _draw(self, method: str, sizes: tuple[Shape, ...], where: NDArray[Any] | None) -> Array:
        shape: Any = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple) else sizes
        size = math.prod(shape)
        depth = max(1, _BLOCK // max(1, size))
        if (method, size) not in self._blocks:
            self._blocks[method, size] = (
                np.empty((len(self), depth, size)),
                np.full(len(self), depth),
            )
        block, used = self._blocks[method, size]
        rows = self._all if where is None else self._all[where]
        cursor = used[rows]
        spent = cursor == depth
        if np.count_nonzero(spent):
            for row in rows[spent]:
                getattr(self.generators[row], method)(out=block[row])
            cursor[spent] = 0
        used[rows] = cursor + 1
        drawn: Array = block[rows, cursor].reshape(len(rows), *shape)
        return drawn
