"""Trust-region ascent on a sequence of fitted responses, for one seed."""

import numpy as np

from stackelberg.agents.leaders.response_model.response_fit import Response
from stackelberg.agents.leaders.response_model.surrogate import Surrogate
from stackelberg.continuous.utility import Utility
from stackelberg.core.boxes import Clip, units
from stackelberg.core.validate import Array
from stackelberg.optimize.averaging import weigh

_SMALLEST, _USUAL, _LARGEST = 1e-5, 0.05, 0.2
"""Sizes of a probe, in widths of the box."""


class ModelAscent:
    """Steps to the best point of each surrogate, and judges the step by the next one."""

    def __init__(self, utility: Utility, start: Array) -> None:
        space = utility.leader_space
        self.utility, self.x, self.clip = utility, start, Clip(space)
        self.open, self.unit = np.isinf(space.high - space.low), units(space)
        self.radius, self.probe, self.doubt, self.streak = 0.25, _USUAL, np.array(np.inf), 2
        self.last: Surrogate | None = None

    def step(self, response: Response) -> bool:
        """Move x, and size the next probes. Say whether only longer measuring can now help."""
        model = Surrogate(self.utility, response, self.x, self.unit)
        if self.last is not None:
            self._review(self.last, model)
        elif response.exact:
            self.radius = 1.0
        step, curvature = model.best_step(self.radius)

        inverse = np.linalg.inv(curvature)
        variance = min(float(np.trace(inverse @ model.gradient_covariance @ inverse)), 0.01)
        gain, self.doubt = weigh(step, np.array(variance), self.doubt)
        self.last = model
        self.x = self.clip(self.x + gain * step * self.unit)

        # A probe of δ biases the estimate by about δ², and noise adds a share of 1/δ.
        length, deviation = float(np.abs(step).max()), (variance / len(step)) ** 0.5
        least = min(np.cbrt(deviation * self.probe), 2 * self.probe, _LARGEST)
        far = max(1.0, float(np.abs(self.x / self.unit * self.open).max()))
        wanted = np.clip(gain * length / 8, self.probe / 3, min(_USUAL * far, 2 * self.probe))
        self.probe = max(float(wanted), float(least), _SMALLEST * far)
        return length < max(3 * deviation, _SMALLEST)

    def _review(self, old: Surrogate, new: Surrogate) -> None:
        """Learn the response's curvature along the last step, and resize the trust region."""
        step, new.bending = (new.x - old.x) / self.unit, old.bending
        length, square = np.abs(step).max(), step @ step
        if length == 0:
            return
        variance = np.trace(old.gradient_covariance + new.gradient_covariance)
        promised, hindsight = old.gain(step), -new.gain(-step)
        if hindsight < -3 * np.sqrt(variance * square / len(step)):
            self.radius, self.streak = max(length, self.probe) / 2, 0
        elif hindsight > promised / 4:
            # Growing straight after a cut would let x bounce across a kink for ever.
            self.streak += 1
            self.radius = max(self.radius, length * (2 if self.streak > 2 else 1))
        free = new.response.free & old.response.known
        change = new.pull @ (old.response.slopes(free) - new.response.slopes(free)) * self.unit
        miss = change - old.bending @ step
        if length > self.probe / 10 and miss @ miss > 9 * variance:
            # Powell's symmetric update: the least change that explains what was met.
            half = np.outer(miss - (miss @ step) * step / square / 2, step) / square
            new.bending = old.bending + half + half.T
