"""Whole allocations of guards with a given mean, by comb sampling (Tsai et al. 2010).

The chances of cover lie end to end on a line. A comb with a tooth for each guard, one unit apart,
is put down at a uniform offset, and the targets under its teeth are covered.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array

MAX_ENTRIES = 500_000_000
_UNIT = 2**40
"""Lengths are whole multiples of 1/_UNIT, so sums are exact: no target ever gets two teeth."""
_SLIVER = 2**8
"""An offset this near the next, in those multiples, differs from it by rounding alone."""


class Schedule(NamedTuple):
    """``chances @ allocations`` is the cover."""

    allocations: NDArray[np.int8]
    """``[allocation, target]``: 1 where a guard stands."""
    chances: Array


def schedule(x: Array, guards: int) -> Schedule:
    """Every allocation that the comb can give: at most one more than there are targets."""
    ends = _ends(x, guards)
    offsets = np.unique(ends % _UNIT)
    offsets = offsets[np.diff(offsets, append=_UNIT) > min(_SLIVER, _UNIT // (2 * len(offsets)))]
    if len(offsets) * len(x) > MAX_ENTRIES:
        raise InputError(
            f"this schedule has {len(offsets):,} allocations of {len(x):,} targets, more than "
            f"{MAX_ENTRIES:,} entries in all; take one allocation at a time from draw(x)"
        )
    allocations = np.empty((len(offsets), len(x)), dtype=np.int8)
    for allocation, offset in zip(allocations, offsets, strict=True):
        allocation[:] = _covered(ends, offset)
    return Schedule(allocations, np.diff(offsets[1:], prepend=0, append=_UNIT) / _UNIT)


def draw(x: Array, guards: int, rng: np.random.Generator) -> NDArray[np.int8]:
    """The allocation at one random offset."""
    return _covered(_ends(x, guards), rng.integers(_UNIT))


def _ends(x: Array, guards: int) -> NDArray[np.int64]:
    lengths = np.rint(np.append(0.0, x) * _UNIT).astype(np.int64)
    return np.asarray(np.minimum(np.cumsum(lengths), guards * _UNIT))


def _covered(ends: NDArray[np.int64], offset: np.integer) -> NDArray[np.int8]:
    return np.asarray(np.diff((ends - offset - 1) // _UNIT).astype(np.int8))
