"""The followers' temperature, from how their policies differ between announcements.

For two soft optima with occupancies d and policies π, whatever the reward,
``Σ Δd·Δpayment = τ·Σ Δd·Δlog π``. So no reward has to be learnt. Both must be in one world: under
the same settings of any levers.
"""

from collections import deque

import numpy as np

from stackelberg.core.validate import Array

_MEMORY = 24
_SEEN = 2.5
"""An action must be seen more often than this for the logarithm of its frequency to count."""
_CLEAR = 6.0
"""A pair of announcements counts if its divergence is this many times what noise could make."""
_HIDDEN = 0.05
"""Nor does it count if more than this share of the change is in actions seen too seldom."""


class Thermometer:
    """Pools the pairs of recent announcements that differ clearly."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Array, ...]] = deque(maxlen=_MEMORY)
        self._world = b""
        self._moved = self._diverged = 0.0

    def add(
        self, paid: Array, occupancy: Array, policy: Array, counts: Array, world: bytes = b""
    ) -> float:
        """Take ``[type, state, action]`` tables, with payments in units of the guessed temperature.

        Return the factor by which the true temperature is higher, or 1 while nothing shows it.
        """
        if world != self._world:
            self._recent.clear()
        self._world, log_policy = world, np.log(policy + 1e-300)
        for old_paid, old_occupancy, old_log_policy, old_counts in self._recent:
            shift, known = occupancy - old_occupancy, np.minimum(counts, old_counts) > _SEEN
            noise = np.sum((occupancy + old_occupancy) * (1 - policy) / (counts + old_counts + 1))
            divergence = np.vdot(shift * known, log_policy - old_log_policy) - 2 * noise
            moved, hidden = np.vdot(shift, paid - old_paid), np.abs(shift[~known]).sum()
            if divergence > _CLEAR * noise and moved > 0 and hidden < _HIDDEN * np.abs(shift).sum():
                self._moved, self._diverged = self._moved + moved, self._diverged + divergence
        self._recent.append((paid, occupancy, log_policy, counts))
        return float(self._moved / self._diverged) if self._diverged else 1.0
