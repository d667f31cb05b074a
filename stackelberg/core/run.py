"""What one seed came to, as data that needs no game."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.validate import Array


class Trace(NamedTuple):
    """The recorded rounds of a run, as ``[record, ...]``."""

    round: NDArray[np.int64]
    mean_reward: Array
    strategy: Array
    announced: Array
    response: Array


class Baseline(NamedTuple):
    """What doing nothing would earn."""

    name: str
    """What doing nothing is in this game, such as "no payments"."""
    value: float
    error: float = 0.0
    """The standard error, where the referee samples."""


@dataclass(eq=False)
class Run:
    """The figures of one seed, whether it has just been played or is read back from a folder."""

    seed: int
    strategy: Array
    """The leader's recommendation."""
    value: float
    """Its true payoff against a follower who best responds: ``game.value(strategy)``."""
    realised: float
    """The leader's true payoff in the last round, against the follower that played."""
    mean_reward: float
    """The mean of the rewards that the leader observed, exploration included."""
    rounds: int
    coupled: bool
    """Whether the leader was told what the follower wants."""
    method: str
    """The algorithm that the leader ran."""
    report: dict[str, Any] = field(repr=False)
    hidden: dict[str, Any] = field(repr=False)
    """What the game drew for this seed and showed to neither player."""


@dataclass(eq=False)
class TracedRun(Run):
    """A run with its recorded rounds."""

    trace: Trace = field(repr=False)
