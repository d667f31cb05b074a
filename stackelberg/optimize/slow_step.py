"""A step size for a leader whose gradient depends on a follower that lags behind."""

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.boxes import window
from stackelberg.core.validate import Array

_LONGEST_MOVE, _GROWTH = 0.03, 1.1


class SlowStep:
    """Each seed's step, which grows slowly while the gradient holds and halves when it turns.

    Curvature alone cannot give this step: a leader that outruns the follower swings to and fro.
    Each swing lowers a ceiling on the step, which recovers only slowly.
    """

    def __init__(self, space: Box, start: Array) -> None:
        self.low, self.high, self.width = space.low, space.high, window(space)[1]
        self.open = np.isinf(self.high - self.low)
        self.size, self.ceiling = np.full((2, len(start)), np.inf)
        self.heading, self.round = np.zeros_like(start), 0

    def __call__(self, x: Array, gradient: Array) -> Array:
        """Steps as ``[seed, coordinate]``."""
        self.round += 1
        slope = gradient * self.width * np.where(gradient > 0, x < self.high, x > self.low)
        steepness = np.abs(slope).max(axis=1)
        moving = steepness > 0
        reach = np.maximum(1, np.abs(x * self.open).max(axis=1))
        longest = reach * _LONGEST_MOVE / (steepness + 1e-150)
        turned = np.vecdot(slope, self.heading) < 0
        self.ceiling = np.where(
            turned, self.size * 0.7, self.ceiling * (1 + moving * 2 / self.round)
        )
        size = np.where(turned, self.size / 2, self.size * _GROWTH**moving)
        self.size = np.minimum(size, np.minimum(longest, self.ceiling))
        # The heading is renewed only at a turn, so that a slow spiral counts as one too.
        renew = turned | ~self.heading.any(axis=1)
        self.heading[renew] = slope[renew]
        steps: Array = self.size[:, None] * self.width**2
        return steps
