"""The followers' temperature, from how their policies differ between announcements.

For two soft optima with occupancies d and policies π, whatever the reward,
``Σ Δd·Δpayment = τ·Σ Δd·Δlog π``. So no reward has to be learnt.
"""

from collections import deque

import numpy as np

from stackelberg.validate import Array

_MEMORY = 24
_SEEN = 2.5
"""An action must be seen more often than this for the logarithm of its frequency to count."""
_CLEAR = 6.0
"""A pair of announcements counts if its divergence is this many times what noise could make."""


class Thermometer:
    """Pools the pairs of recent announcements whose policies differ clearly, and are both known."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Array, ...]] = deque(maxlen=_MEMORY)
        self._moved = self._diverged = 0.0

    def add(self, paid: Array, occupancy: Array, policy: Array, counts: Array) -> float:
        """Take ``[type, state, action]`` tables, with payments in units of the guessed temperature.

        Return the factor by which the true temperature is higher, or 1 while nothing shows it.
        """
        log_policy = np.log(policy + 1e-300).clip(min=-np.log(counts.sum(2, keepdims=True) + 2) - 1)
        for old_paid, old_occupancy, old_log_policy, old_counts in self._recent:
            shift, fewer = occupancy - old_occupancy, np.minimum(counts, old_counts)
            terms = shift * (log_policy - old_log_policy)
            noise = np.sum((occupancy + old_occupancy) * (1 - policy) / (counts + old_counts + 1))
            divergence, moved = terms.sum() - 2 * noise, np.vdot(shift, paid - old_paid)
            if (
                divergence > max(_CLEAR * noise, 3 * np.abs(terms[fewer < _SEEN]).sum())
                and moved > 0
            ):
                self._moved, self._diverged = self._moved + moved, self._diverged + divergence
        self._recent.append((paid, occupancy, log_policy, counts))
        return float(self._moved / self._diverged) if self._diverged else 1.0
