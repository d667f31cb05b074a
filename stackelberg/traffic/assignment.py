"""What an equilibrium on roads is sought for, and what is found."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from stackelberg.core.validate import Array
from stackelberg.traffic.delays import Delays
from stackelberg.traffic.demand import Demand

CALL = 2500
"""The work that Python spends around one compiled step."""


class Assignment(NamedTuple):
    """A ``share`` of the demand chooses routes by their times and ``[class, link]`` ``extras``."""

    demand: Demand
    delays: Delays
    extras: Array
    share: float = 1.0
    others: Array | float = 0.0
    """Traffic on each link that stays where it is."""


class Traffic(ABC):
    """An equilibrium."""

    flows: Array
    """On each link, of those who chose."""
    gap: float
    """The relative gap; for softmax drivers, the flows' residual as a share of the largest."""

    @property
    @abstractmethod
    def work(self) -> float:
        """What it has taken, in visits to a link of a bush. Unlike seconds, it is repeatable."""

    @property
    @abstractmethod
    def by_class(self) -> Array:
        """The flows as ``[class, link]``."""

    @property
    def action(self) -> Array:
        """As drivers play it: the flows, by class only if there are several."""
        return self.by_class if len(self.by_class) > 1 else self.flows

    @abstractmethod
    def pull_back(self, by_flow: Array, tolerance: float) -> Array:
        """A gradient in the flows, as one in the ``[class, link]`` extras."""
