"""Telling, at the end of a run, whether a leader's hand-set steps let it settle."""

from collections import deque

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array

_WATCHED = 40
_FEWEST = 12


class StepWatch:
    """Keeps a leader's last iterates, ``[seed, coordinate]``, which it must not change in place."""

    def __init__(self, name: str, space: Box, start: Array) -> None:
        self.name, self.start, self.width = name, start, space.high - space.low
        self.path = deque([start], maxlen=_WATCHED + 1)

    def add(self, x: Array) -> None:
        self.path.append(x)

    def check(self) -> None:
        """Raise if the last moves often cross half of the box, or have run away and still grow."""
        if len(self.path) <= _FEWEST:
            return
        moves = np.abs(np.diff(self.path, axis=0))
        bouncing = (moves > self.width / 2).any(axis=2).mean(axis=0) >= 0.25
        early, late = (half.max(axis=(0, 2)) for half in np.array_split(moves, 2))
        running = (late > early) & (late > 100 * (1 + np.abs(self.start).max(axis=1)))
        if (bouncing | (running & np.isinf(self.width).any())).any():
            raise DivergenceError(
                f"the run diverged: {self.name} still moves by up to {late.max():.3g} in one "
                "update. Its step is too large, or its payoff has no maximum"
            )
