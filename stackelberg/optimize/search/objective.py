"""What the global search needs to know of a problem."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.lbfgs import Evaluate
from stackelberg.optimize.limits import Limits


class Design(NamedTuple):
    x: Array
    value: float
    cost: float
    """What has been taken from the gain to give that value."""


class Scales(NamedTuple):
    """The units of a problem, in which the search's constants are stated."""

    amount: float
    """A change of one coordinate that changes the outcome."""
    stake: float
    """The size of the gains on offer."""
    sharpness: float = 1.0
    """``amount`` over the width of the narrowest cliff."""
    noise: float = 0.0
    """Values that differ by less than this cannot be told apart."""


class Objective(ABC):
    """A gain less a cost, to maximise within ``limits``, and smoother versions of that."""

    limits: Limits

    @property
    @abstractmethod
    def scales(self) -> Scales: ...

    @abstractmethod
    def judge(self, x: Array) -> Design:
        """The figures by which designs are compared."""

    def value(self, x: Array) -> float:
        return self.judge(x).value

    @abstractmethod
    def smoothed(self, smoothing: float, precision: float, rng: np.random.Generator) -> Evaluate:
        """The value and gradient that one climb follows, until it gains less than ``precision``.

        Cliffs are about ``smoothing`` times the scales' amount wide. At 0 it is the problem itself.
        """

    @abstractmethod
    def initial(self, rng: np.random.Generator) -> Array:
        """A random design to climb from."""

    def leverage(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """For limits with settings: the gradient, and each setting's exposure.

        That is about the share of the outcome, from 0 to 1, that turning it to 1 could change.
        """
        raise NotImplementedError


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
