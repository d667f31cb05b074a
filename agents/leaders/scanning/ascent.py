"""A local climb on estimated gradients that needs no step size."""

from collections import deque

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimate
from stackelberg.optimize.limits import Limits

_GROW, _SHRINK = 1.3, 0.5
_MEMORY = 12


class Ascent:
    """Each coordinate follows the sign of its slope, with a step of its own (Rprop).

    Slopes here differ by orders of magnitude between a plateau and the cliff at its edge, and the
    optimum is that edge. Signs bisect towards it, where a step in proportion would leap.
    """

    def __init__(self, x: Array, estimate: Estimate, limits: Limits, least: float) -> None:
        """``least`` is the shortest step."""
        self.limits, self.least = limits, least
        self.steps = np.full(len(x), max(0.04 * x.max(), 5 * least))
        self._signs = np.zeros(len(x))
        self._recent = deque([(x, estimate)], maxlen=_MEMORY)
        self._falls = 0
        self.x = self._step(x, estimate.gradient)

    def ask(self) -> Array:
        return self.x

    def tell(self, estimate: Estimate) -> None:
        x, last = self._recent[-1]
        fell = estimate.value < last.value - 3 * max(last.error, estimate.error) - 1e-12
        if fell and (self.x != x).any():
            # Past the foot of a cliff the slope leads away from it, so step back. Repeated falls
            # may mean that the point before was only lucky, and it is measured again.
            self._falls += 1
            self.steps[self.x != x] *= _SHRINK**2
            self._signs[:] = 0
            self.x = self._step(x, last.gradient) if self._falls < 3 else x
        else:
            self._falls = 0
            self._recent.append((self.x, estimate))
            self.x = self._step(self.x, estimate.gradient)

    def result(self) -> tuple[Array, Estimate]:
        """The mean of the latest points that are as good as the last three, within the noise."""
        recent = list(self._recent)
        level = float(np.median([one.value for _, one in recent[-3:]]))
        near = [
            (x, one)
            for x, one in recent
            if one.value >= level - one.error / 2
            and (np.abs(x - recent[-1][0]) <= 4 * self.steps + 10 * self.least).all()
        ] or [max(recent, key=lambda point: point[1].value)]
        x = self.limits(np.mean([x for x, _ in near], axis=0))
        return x, near[-1][1]._replace(value=float(np.mean([one.value for _, one in near])))

    def _step(self, x: Array, gradient: Array) -> Array:
        limits, used = self.limits, x > self.limits.low
        if used.any() and x.sum() >= limits.budget * (1 - 1e-6):
            # A spent budget can only move, to the coordinates that make better use of it.
            gradient = gradient - max(0.0, np.average(gradient[used], weights=x[used]))
        signs = np.sign(gradient) * np.where(gradient > 0, x < limits.high, used)
        agreement = signs * self._signs
        self.steps *= np.where(agreement > 0, _GROW, np.where(agreement < 0, _SHRINK, 1.0))
        self.steps = np.clip(self.steps, self.least, max(0.25 * x.max(), 20 * self.least))
        self._signs = signs
        # Unused coordinates enter by their slope, or noise would switch all of them on.
        entering = np.where(used, 1.0, np.abs(gradient) / (np.abs(gradient * signs).max() or 1.0))
        return limits(x + signs * entering * self.steps)
