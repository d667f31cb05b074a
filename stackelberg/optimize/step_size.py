"""Step sizes for gradient ascent that need no tuning.

There is one rule, ``adapted``. Its users differ in what tells them that the slope has turned, and
in what caps the step.
"""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core.boxes import Clip, units, window
from stackelberg.core.validate import Array

# Lengths, in widths of the box.
_PROBE, _FIRST_MOVE, _LONGEST_LEADING_MOVE = 1e-4, 0.25, 0.03


def adapted(size: Array, agreement: ArrayLike, growth: float, most: ArrayLike = np.inf) -> Array:
    """Grow the step where the slope holds (``agreement > 0``) and halve it where it has turned."""
    holds, turned = np.greater(agreement, 0), np.less(agreement, 0)
    factor = np.where(holds, growth, np.where(turned, 0.5, 1.0))
    capped: Array = np.minimum(size * factor, most)
    return capped


class FollowerStep:
    """Each seed's step, capped by the inverse of the largest curvature.

    One step of power iteration a round tracks that curvature, so a quadratic utility gets a
    constant step. The slope counts as turned only after an overshoot, as at a kink, since the
    leader's moves turn it too.
    """

    def __init__(self, space: Box, start: Array) -> None:
        self.clip, self.width = Clip(space), units(space)
        self.mixed = _unit(np.cos(np.arange(len(self.width)))[None])
        self.previous, self.stiffest = start, np.tile(self.mixed, (len(start), 1))
        self.size = np.full((len(start), 1), np.inf)

    def __call__(self, point: Array, gradient: Array, field: Callable[[Array], Array]) -> Array:
        """Steps as ``[seed, coordinate]``. ``field`` gives the gradient with all else held."""
        slope, back = gradient * self.width, (self.previous - point) / self.width
        reach = _PROBE * (1 + _length(point / self.width))
        long_move = _length(back) > reach
        overshot = long_move & (np.vecdot(back, slope)[:, None] > 0)
        probe = self.clip(point + self.stiffest * reach * self.width)
        bend = field(probe) * self.width - slope
        span = _length((probe - point) / self.width)
        limit = np.where(_length(bend) > 1e-100, span / _length(bend), np.inf)
        # Without a limit, a step that grew while nothing moved would overflow.
        size = adapted(self.size, long_move | np.isfinite(limit), growth=1.5)
        size = np.minimum(np.where(np.isinf(size), _FIRST_MOVE / _length(slope), size), limit)
        if np.count_nonzero(overshot):
            secant = _length(back) / _length(field(self.previous) * self.width - slope)
            size = np.where(overshot & (secant < size / 1.5), secant / 2, size)
        # A little of every direction keeps the iteration from losing one that stiffens later.
        turned = np.where(np.isinf(limit), -self.stiffest, _unit(bend))
        self.previous, self.stiffest, self.size = point, _unit(turned + 0.01 * self.mixed), size
        steps: Array = size * self.width**2
        return steps


def others_pull(
    field: Callable[[Array, Array], Array],
    situation: Array,
    point: Array,
    gradient: Array,
    reach: Array,
    space: Box,
) -> Array:
    """To first order, the most that each slope changes if the situation moves by ``reach``."""
    pull, moved = np.zeros(gradient.shape), situation.copy()
    for j in np.flatnonzero((reach > 0) & (space.low < space.high)):
        step = _PROBE * np.maximum(np.abs(situation[:, j]), 0.1 * reach[j])
        step *= np.where(situation[:, j] + step > space.high[j], -1, 1)
        moved[:, j] += step
        pull += np.abs((field(moved, point) - gradient) * (reach[j] / step)[:, None])
        moved[:, j] = situation[:, j]
    return pull


def crowded_share(size: Array, pull: Array) -> Array:
    """The share of a lone player's step with which players who move at once do not overshoot.

    The step becomes the inverse of its curvature plus the others' pull: Gershgorin's bound.
    """
    share: Array = 1 / (1 + np.minimum(size, 1e100) * pull.max(axis=1, keepdims=True))
    return share


class LeaderStep:
    """Each seed's step, for a leader whose gradient depends on a follower that lags behind.

    Curvature alone cannot give this step: a leader that outruns the follower swings to and fro.
    Each swing lowers a ceiling on the step, which recovers only slowly.
    """

    def __init__(self, space: Box, start: Array) -> None:
        self.low, self.high, self.width = space.low, space.high, window(space)[1]
        self.open = np.isinf(self.high - self.low)
        self.size, self.ceiling = np.full((2, len(start)), np.inf)
        self.reach, self.share = np.ones((2, len(start)))
        self.heading, self.round = np.zeros_like(start), 0

    def __call__(self, x: Array, gradient: Array) -> Array:
        """Steps as ``[seed, coordinate]``."""
        self.round += 1
        slope = gradient * self.width * np.where(gradient > 0, x < self.high, x > self.low)
        steepness = np.abs(slope).max(axis=1)
        moving = steepness > 0
        reach = np.maximum(1, np.abs(x * self.open).max(axis=1))
        longest = self.share * reach * _LONGEST_LEADING_MOVE / (steepness + 1e-150)
        self.share[moving] = 1.0
        turned = np.vecdot(slope, self.heading) < 0
        # Where x turns out to be in larger units, so is the step.
        recovery = (1 + moving * 2 / self.round) * np.maximum(1, reach / self.reach) ** 2
        self.ceiling = np.where(turned, self.size * 0.7, self.ceiling * recovery)
        self.reach = np.maximum(self.reach, reach)
        agreement = np.where(turned, -1.0, moving)
        self.size = adapted(self.size, agreement, 1.1, np.minimum(longest, self.ceiling))
        # The heading is renewed only at a turn, so that a slow spiral counts as one too.
        renew = turned | ~self.heading.any(axis=1)
        self.heading[renew] = slope[renew]
        steps: Array = self.size[:, None] * self.width**2
        return steps

    def slow_down(self, row: int, share: float) -> None:
        """Forget a seed's swings, and make its next move only a share of the longest."""
        self.size[row], self.ceiling[row], self.share[row] = np.inf, np.inf, share


def _length(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(vectors, vectors)) + 1e-150
    return lengths[:, None]


def _unit(vectors: Array) -> Array:
    return vectors / _length(vectors)
