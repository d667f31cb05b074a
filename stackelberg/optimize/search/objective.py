"""What the global search needs to know of a design problem."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.lbfgs import Evaluate, climb
from stackelberg.optimize.limits import Limits


class Stage(NamedTuple):
    """An easier version of a problem. The defaults are the problem itself."""

    cost_weight: float = 1.0
    softness: float = 1.0
    """Multiplies the followers' temperatures, which turns cliffs into slopes."""


EXACT = Stage()


class Objective(ABC):
    """A function to maximise within ``limits``: some gain, less a cost."""

    limits: Limits
    scale: float = 1.0
    """The size of a payment that changes behaviour."""
    stake: float = 1.0
    """The size of the gains on offer. Climbs stop at a small share of it."""
    softest: float = 1.0
    """The greatest ``Stage.softness`` worth using."""
    tolerance: float = 0.0
    """Values that differ by less than this are taken for the same design."""
    precision: float = 0.0
    """The least gain that the present climb should go on for. The search sets it."""

    @abstractmethod
    def evaluate(self, x: Array, stage: Stage = EXACT) -> tuple[float, Array]:
        """The value and its gradient."""

    def value(self, x: Array) -> float:
        """The figure by which designs are compared."""
        return self.evaluate(x)[0]

    def starts(self, rng: np.random.Generator) -> Iterator[Array]:
        """Generous designs to climb from, the most promising first. There may be no end to them."""
        return iter(())

    def appeal(self, x: Array) -> Array:
        """How much each coordinate deserves a trial beside ``x``. Only the order matters."""
        return self.evaluate(x, Stage(0.0, self.softest))[1]

    def climb(self, evaluate: Evaluate, x: Array, limits: Limits, steps: int) -> Array:
        """A local search with the given ``evaluate``. Override it where gradients are sampled."""
        return climb(evaluate, x, limits, steps, 0.3 * self.scale, self.precision)
