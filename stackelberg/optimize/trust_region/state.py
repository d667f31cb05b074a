"""What a trust-region ascent remembers, and the set that it searches."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.problem import Batch, Rows


class Domain(NamedTuple):
    """A box, a length for each of its coordinates, and the projection onto any further limits."""

    low: Array
    high: Array
    unit: Array
    project: Callable[[Rows, Array], Array]


@dataclass
class History(Batch):
    """Each seed's latest measurements, in a ring. An empty place has an infinite error."""

    points: Array
    outputs: Array
    errors: Array
    samples: Array
    """How many noisy samples went into each."""


@dataclass
class State(Batch):
    """Each seed's ascent. The region is the centre plus the frame times the unit ball."""

    row: Rows
    centre: Array
    frame: Array
    estimate: Array
    """Of the peak: the centre, or under noise the model's maximum."""
    outputs: Array
    """As measured at the centre."""
    value: Array
    error: Array
    hessian: Array
    """What has been learnt of the curvature."""
    known_hessian: Array
    """The part that needs no learning, as of the measurement numbered ``differenced``."""
    differenced: Rows
    jacobian: Array
    """Of the outputs after the value, as ``[coordinate, output]``."""
    index: Array
    bend: Array
    """Each of those outputs also changes by bend·(index·move)²."""
    signal: Array
    """The typical change of the value across the region."""
    rise: Array
    """A bound on that change."""
    deviation: Array
    """Of one sample's noise."""
    noise: Array
    """The error of a measurement that more care cannot remove."""
    cliff: Array
    """The height of one nearby, or infinity."""
    queue: Array
    """The points to measure, from the last of the ``queued`` to the first."""
    queued: Rows
    stepped: Mask
    """Whether the next is a step, of this ``length``, for which the model ``promised`` a gain."""
    length: Array
    promised: Array
    failed: Mask
    arrived: Mask
    """Whether the last model was a good one, and had its peak at the centre."""
    limited: Mask
    """Whether noise keeps the region from shrinking."""
    flat: Mask
    sheer: Mask
    """Whether it has met a cliff."""
    wary: Mask
    """Whether to expect a kink."""
    age: Rows
    """The count of measurements."""
    probes: Rows
    """Since the last gain or change of size."""
    misses: Rows
    """Steps in a row that gained too little."""
    cuts: Rows
    """Changes of size. ``setbacks`` came after a failure, and ``stays`` since the centre moved."""
    setbacks: Rows
    stays: Rows

    @classmethod
    def zeros(cls, rows: Rows, n: int, outputs: int) -> Self:
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("centre", "estimate"), (n,))
        shapes |= dict.fromkeys(("frame", "hessian", "known_hessian"), (n, n))
        shapes |= dict.fromkeys(("jacobian", "index"), (n, outputs - 1))
        shapes |= {"outputs": (outputs,), "bend": (outputs - 1,), "queue": (2 * n + 1, n)}
        kinds: dict[object, type] = {Array: float, Rows: np.intp, Mask: bool}
        parts: list[Any] = [
            np.zeros((len(rows), *shapes.get(f.name, ())), kinds[f.type]) for f in fields(cls)
        ]
        state = cls(*parts)
        state.row = rows
        return state
