"""A local climb on estimated gradients that needs no step size."""

from collections import deque

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Measurement
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.step_size import adapted

_GROWTH = 1.3
"""Of a step whose slope holds. More crosses plateaus sooner, and overshoots their edges further."""
_FIRST_STEP, _LONGEST_STEP = (0.04, 5), (0.25, 20)
"""Each is a share of the largest amount, or if that is more, a multiple of the shortest step."""
_FALL, _RETREAT, _MOST_FALLS = 3.0, 0.25, 3
"""A loss of this many standard errors is a fall, after which steps shrink by this factor."""
_MEMORY, _NEAR = 12, (4, 10)
"""The result averages of so many points those within so many steps, plus shortest steps."""


class Rprop:
    """Each coordinate follows the sign of its slope, with a step of its own (Rprop).

    Slopes here differ by orders of magnitude between a plateau and the cliff at its edge, and the
    optimum is that edge. Signs bisect towards it, where a step in proportion would leap.
    """

    def __init__(self, x: Array, measured: Measurement, limits: Limits, least: float) -> None:
        """``least`` is the shortest step."""
        self.limits, self.least = limits, least
        self.steps = np.full(len(x), self._length(x, *_FIRST_STEP))
        self._signs = np.zeros(len(x))
        self._recent = deque([(x, measured)], maxlen=_MEMORY)
        self._falls = 0
        self.x = self._step(x, measured.gradient)

    def ask(self) -> Array:
        return self.x

    def tell(self, measured: Measurement) -> None:
        x, last = self._recent[-1]
        fell = measured.value < last.value - _FALL * max(last.error, measured.error) - 1e-12
        if fell and (self.x != x).any():
            # Past the foot of a cliff the slope leads away from it, so step back. Repeated falls
            # may mean that the point before was only lucky, and it is measured again.
            self._falls += 1
            self.steps[self.x != x] *= _RETREAT
            self._signs[:] = 0
            self.x = self._step(x, last.gradient) if self._falls < _MOST_FALLS else x
        else:
            self._falls = 0
            self._recent.append((self.x, measured))
            self.x = self._step(self.x, measured.gradient)

    def result(self) -> tuple[Array, Measurement]:
        """The mean of the latest points that are as good as the last three, within the noise."""
        recent = list(self._recent)
        level = float(np.median([one.value for _, one in recent[-3:]]))
        near = [
            (x, one)
            for x, one in recent
            if one.value >= level - one.error / 2
            and (np.abs(x - recent[-1][0]) <= _NEAR[0] * self.steps + _NEAR[1] * self.least).all()
        ] or [max(recent, key=lambda point: point[1].value)]
        x = self.limits(np.mean([x for x, _ in near], axis=0))
        return x, near[-1][1]._replace(value=float(np.mean([one.value for _, one in near])))

    def _step(self, x: Array, gradient: Array) -> Array:
        limits, used = self.limits, x > self.limits.low
        if used.any() and x.sum() >= limits.budget * (1 - 1e-6):
            # A spent budget can only move, to the coordinates that make better use of it.
            gradient = gradient - max(0.0, np.average(gradient[used], weights=x[used]))
        signs = np.sign(gradient) * np.where(gradient > 0, x < limits.high, used)
        steps = adapted(self.steps, signs * self._signs, _GROWTH, self._length(x, *_LONGEST_STEP))
        self.steps, self._signs = np.maximum(steps, self.least), signs
        return limits(x + signs * self.steps)

    def _length(self, x: Array, share: float, multiple: float) -> float:
        return max(share * float(x.max()), multiple * self.least)
