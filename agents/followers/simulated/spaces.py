"""Any of Gymnasium's spaces as a learner sees it: some choices, and some real numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from stackelberg import InputError
from stackelberg.core.boxes import units
from stackelberg.core.validate import Array

_MOST_OPTIONS = 64
"""A whole-number coordinate of a box with more values than this counts as a real number."""


def leaves(space: Space[Any]) -> Iterator[Any]:
    """The spaces inside a ``Dict`` or a ``Tuple``, in order."""
    if isinstance(space, Dict | Tuple):
        for part in space.values() if isinstance(space, Dict) else space:
            yield from leaves(part)
    else:
        yield space


def _options(leaf: Any) -> tuple[Any, Any] | None:
    """The first value and the number of values of each coordinate, if they are few."""
    if isinstance(leaf, Discrete | MultiDiscrete):
        return np.ravel(leaf.start), np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec)
    if isinstance(leaf, MultiBinary):
        return np.zeros(np.prod(leaf.shape), int), np.full(np.prod(leaf.shape), 2)
    if not isinstance(leaf, Box):
        raise InputError(f"the built-in learners cannot act in {leaf}: write a Follower that can")
    counts = leaf.high.ravel().astype(float) - leaf.low.ravel() + 1
    few = leaf.dtype.kind != "f" and counts.max() <= _MOST_OPTIONS
    return (leaf.low.ravel().astype(int), counts.astype(int)) if few else None


class Actions:
    """An action is one option of each choice, whose ``sizes`` are given, and a point of ``box``."""

    def __init__(self, space: Space[Any]) -> None:
        self.space, self._options = space, [_options(leaf) for leaf in leaves(space)]
        self.sizes = [int(n) for found in self._options if found for n in found[1]]
        pairs = zip(leaves(space), self._options, strict=True)
        reals = [[leaf.low.ravel(), leaf.high.ravel()] for leaf, found in pairs if not found]
        self.box = Box(*np.hstack(reals).astype(float), dtype=np.float64) if reals else None

    def build(self, picks: Sequence[int], reals: Sequence[float] = ()) -> Any:
        if isinstance(self.space, Discrete):
            return int(self.space.start) + int(picks[0])
        return self._build(self.space, iter(self._options), iter(picks), iter(reals))

    def _build(self, space: Any, *sources: Iterator[Any]) -> Any:
        if isinstance(space, Dict):
            return {key: self._build(part, *sources) for key, part in space.items()}
        if isinstance(space, Tuple):
            return tuple(self._build(part, *sources) for part in space)
        options, picks, reals = sources
        if found := next(options):
            flat = found[0] + np.fromiter(picks, int, len(found[0]))
            return flat.astype(space.dtype).reshape(space.shape)[()]
        flat = np.fromiter(reals, float, space.low.size)
        flat = flat if space.dtype.kind == "f" else flat.round()
        return flat.astype(space.dtype).reshape(space.shape)


def masks_of(mask: Any) -> list[Any]:
    """An ``action_mask`` as one array for each choice."""
    if isinstance(mask, np.ndarray):
        return [mask]
    parts = mask.values() if isinstance(mask, dict) else mask
    return [one for part in parts for one in masks_of(part)]


class Shifts:
    """Tells how far the announcement has moved, from 0 to 1, whatever its units.

    That is in widths of the leader's box, or as a share of the announcement if that is far smaller.
    """

    def __init__(self, leader_space: Box) -> None:
        self.unit, self.x = units(leader_space), np.zeros(0)

    def __call__(self, x: Array) -> float:
        if x is self.x:
            return 0.0
        before, self.x = self.x, x
        if not len(before):
            return 0.0
        size = np.minimum(self.unit, np.abs(x) + np.abs(before)) + 1e-300
        return min(float((np.abs(x - before) / size).max()), 1.0)
