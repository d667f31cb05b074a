"""The local search: climbs through ever less smoothed versions of a problem."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array, Indices
from stackelberg.optimize.lbfgs import climb
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.objective import Design, Objective

_RATIO = 4.0
"""Of one climb's smoothing to the next's. More is quicker, and more often loses the peak."""
_LEAST_SMOOTHING = 0.03
"""Continuation goes down to this, or to the width of the cliffs themselves if that is less."""
_FIRST_STEP = 0.3
"""In the scales' amounts. A longer one leaps over peaks."""
_STEPS, _STEPS_SHARE = (10, 100), 1 / 30
"""A climb's steps, as a range and as a share of a run. Fewer leave room for more climbs."""
_LEAST_GAIN = 1 / 30
"""The share of the stake that stands in for the best gain, until that is larger."""
_SAME = 1e-4
"""Values within this share of the best gain are taken for the same optimum."""


class Accuracy(NamedTuple):
    """A climb ends after a multiple of the usual steps, or at gains below a share of the best."""

    steps: float
    gain: float


ROUGH, FAIR = Accuracy(0.25, 3e-4), Accuracy(0.5, 1e-5)
FINE, FINAL = Accuracy(1, 1e-7), Accuracy(3, 1e-12)


class LocalSearch:
    """Climbs on an objective, sized for runs of so many ``evaluations``. It counts those spent."""

    def __init__(
        self,
        objective: Objective,
        rng: np.random.Generator,
        evaluations: float,
        tick: Callable[[], object] = lambda: None,
    ) -> None:
        self.objective, self.scales, self.rng, self._tick = objective, objective.scales, rng, tick
        self.spent, self.steps = 0, int(np.clip(_STEPS_SHARE * evaluations, *_STEPS))
        self.nothing = self.judge(objective.limits.low.copy())
        self.gain = _LEAST_GAIN * self.scales.stake

    def judge(self, x: Array) -> Design:
        self._count()
        return self.objective.judge(x)

    def better(self, one: Design, other: Design) -> bool:
        """Whether it is better by so much that it stands for another optimum."""
        return one.value - other.value > max(self.scales.noise, _SAME * self.gain)

    def ranked(self, x: Array) -> Indices:
        """The coordinates that can move, by their slope in a very smooth problem."""
        self._count()
        slopes = self.objective.smoothed(1.0, 0.0, self.rng)(x)[1]
        order, limits = np.argsort(-slopes, kind="stable"), self.objective.limits
        return order[(limits.high > limits.low)[order]]

    def continuation(self, x: Array, limits: Limits, smoothing: float) -> Design:
        """Climb at this ``smoothing``, at ever less, and then on the problem itself."""
        while smoothing > min(_LEAST_SMOOTHING, 1 / self.scales.sharpness):
            x, smoothing = self.ascend(x, limits, ROUGH, smoothing), smoothing / _RATIO
        return self.climb(x, limits, FAIR)

    def climb(self, x: Array, limits: Limits, accuracy: Accuracy) -> Design:
        """One climb on the problem itself. Under a limit on sites, it keeps to those of ``x``."""
        design = self.judge(self.ascend(x, limits, accuracy, 0.0))
        self.gain = max(self.gain, design.value - self.nothing.value)
        return design

    def ascend(self, x: Array, limits: Limits, accuracy: Accuracy, smoothing: float) -> Array:
        """The end of one climb, at any smoothing."""
        limits = limits.at_sites_of(x)
        precision = max(accuracy.gain * self.gain, self.scales.noise / 4)
        evaluate = self.objective.smoothed(smoothing, precision, self.rng)

        def counted(x: Array) -> tuple[float, Array]:
            self._count()
            return evaluate(x)

        steps = max(int(accuracy.steps * self.steps), _STEPS[0] // 2)
        return climb(counted, x, limits, steps, _FIRST_STEP * self.scales.amount, precision)

    def _count(self) -> None:
        self.spent += 1
        self._tick()
