"""Holding each commitment for as long as it takes to know its payoff."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.validate import Array

Rows = NDArray[np.intp]

_WINDOWS = 10
_ROUNDING = 1e-22
"""A squared move below this share of the squared position is no move."""
_LAST_FIVE = np.arange(-5, 0)


class Ended(NamedTuple):
    """The seeds whose commitment has ended, and what it showed."""

    rows: Rows
    payoff: Array
    error: Array
    noise: Array
    """The part of the error that only averaging removes, scaled to a commitment of one round."""


class Commitments:
    """Estimates, for each seed, the payoff once the follower has finished responding.

    A commitment is cut into at most ten equal windows, which merge in pairs as it grows. Their
    means give two estimates: the payoff extrapolated along the follower's geometric approach,
    which saves waiting, and the average of the later windows, which tames noise. A commitment
    ends when the follower has slowed down and the better estimate is within ``tolerance``, or it
    has lasted ``patience`` rounds.

    Windows are powers of two long and end on multiples of their length, so that the seeds of a
    batch need attention in the same few rounds. A commitment ends with the first window after a
    multiple of ``beat``.
    """

    def __init__(self, seeds: int, moves: int) -> None:
        self.round, self.due = 0, 1
        self.tolerance, self.patience = np.full(seeds, np.inf), np.zeros(seeds)
        self.payoff_sum, self.move_sum = np.zeros(seeds), np.zeros((seeds, moves))
        self.sums = np.zeros((seeds, _WINDOWS + 1, 1 + moves))
        self.origin = np.zeros((seeds, moves))
        self.window = np.ones(seeds, dtype=np.intp)
        self.count, self.wake = np.zeros_like(self.window), np.ones_like(self.window)
        self.planned, self.beat = np.full(seeds, 2.0), np.ones_like(self.window)

    def add(self, payoff: Array, move: Array) -> Ended | None:
        """Take in a round. Returns the seeds whose commitment ends, their payoffs and errors."""
        self.payoff_sum += payoff
        self.move_sum += move
        self.round += 1
        if self.round < self.due:
            return None
        if self.round == 1:
            self.origin[:] = move
        rows = (self.wake == self.round).nonzero()[0]
        count, window = self.count[rows] + 1, self.window[rows]
        self.count[rows] = count
        self.sums[rows, count, 0] = self.payoff_sum[rows]
        self.sums[rows, count, 1:] = self.move_sum[rows]
        self.wake[rows] += window
        ripe = (count * window >= self.planned[rows]) & (self.round % self.beat[rows] < window)
        ended = None
        if np.count_nonzero(ripe):
            ended = self._judge(rows[ripe], count[ripe], window[ripe], move)
        full = rows[self.count[rows] == _WINDOWS]
        if len(full):
            self.sums[full, : _WINDOWS // 2 + 1] = self.sums[full, ::2]
            self.count[full] = _WINDOWS // 2
            self.wake[full] += self.window[full]
            self.window[full] *= 2
        self.due = int(self.wake.min())
        return ended

    def _judge(self, rows: Rows, count: Rows, window: Rows, move: Array) -> Ended | None:
        last = np.maximum(count[:, None] + _LAST_FIVE, 0)
        last += (_WINDOWS + 1) * rows[:, None]
        sums = self.sums.reshape(-1, self.sums.shape[2])
        means = sums.take(last + 1, axis=0) - sums.take(last, axis=0)
        means /= window[:, None, None]
        changes = means[:, 1:] - means[:, :-1]
        payoff, error, jitter = _limit(means, changes)
        # The later half of the commitment must move the follower less than the earlier half did.
        middle = means[np.arange(len(rows)), np.maximum(4 - (count + 1) // 2, 0), 1:]
        late, early = means[:, 4, 1:] - middle, middle - self.origin[rows]
        moved = np.vecdot(late, late)
        slowed = (4 * moved <= np.vecdot(early, early)) & (count >= 5)
        slowed |= moved <= _ROUNDING * np.vecdot(middle, middle)
        length, planned = count * window, self.planned[rows]
        # Noise alone may never pass that test. It shows as moves that do not add up.
        jitter_only = moved <= np.vecdot(changes[:, :, 1:], changes[:, :, 1:]).sum(axis=1) / 4
        slowed |= jitter_only & (count >= 5) & (length >= 2 * planned)
        # Waiting pays far better against lag, which decays geometrically, than against noise.
        patience = self.patience[rows] * np.where(jitter > 0, 1, 3)
        done = slowed & ((error <= self.tolerance[rows]) | (length >= patience))
        # A follower that never settles must not hold up the leader for ever.
        done |= length >= 8 * planned + self.round // 4 + 1000
        if not np.count_nonzero(done):
            return None
        rows, length, planned, window = rows[done], length[done], planned[done], window[done]
        # The plan drifts towards the median length, so noise cannot end most commitments early.
        planned = np.where(length < planned + window, 0.85 * planned, np.sqrt(planned * length))
        self.origin[rows] = move[rows]
        self.planned[rows] = np.maximum(planned, 2)
        self._restart(rows)
        return Ended(rows, payoff[done], error[done], jitter[done] * np.sqrt(length))

    def _restart(self, rows: Rows) -> None:
        window = 1 << np.maximum(np.ceil(np.log2(self.planned[rows] / 9)), 0).astype(np.intp)
        lead_in = -self.round % window
        self.window[rows] = window
        self.count[rows] = np.where(lead_in, -1, 0)
        self.wake[rows] = self.round + np.where(lead_in, lead_in, window)
        self.payoff_sum[rows] = self.move_sum[rows] = self.sums[rows, 0] = 0


def _limit(means: Array, changes: Array) -> tuple[Array, Array, Array]:
    """The payoff, its error and its noise, from means as ``[seed, 5, payoff and moves]``."""
    payoffs = means[:, :, 0]
    earlier, later = changes[:, :-1, 1:], changes[:, 1:, 1:]
    rounding = _ROUNDING * np.vecdot(means[:, 4:, 1:], means[:, 4:, 1:]) + 1e-150
    rate = np.vecdot(later, earlier) / (np.vecdot(earlier, earlier) + rounding)
    rate = np.minimum(np.maximum(rate, -0.9), 0.98)
    limits = payoffs[:, 2:] + changes[:, 1:, 0] * rate / (1 - rate)
    jumps = np.abs(limits[:, 1:] - limits[:, :-1])
    drift = np.maximum(jumps[:, 1], jumps[:, 0] * np.maximum(rate[:, 2], 0.5))
    drift /= 1 - np.maximum(rate[:, 2], 0)
    average = payoffs[:, 1:].sum(axis=1) / 4
    spread = payoffs - average[:, None]
    scatter = np.sqrt(np.vecdot(spread[:, 1:], spread[:, 1:]) / 12)
    slowest = np.maximum(rate[:, 1:].min(axis=1), 0)
    scatter += np.abs(payoffs[:, 4] - payoffs[:, 1]) / 3 * slowest / (1 - slowest)
    extrapolate = 2 * drift < scatter
    error = np.where(extrapolate, drift, scatter) + 2e-15 * np.abs(average)
    steady = np.abs(np.sign(changes[:, :, 0]).sum(axis=1)) == 4
    return np.where(extrapolate, limits[:, 2], average), error, error * ~(extrapolate | steady)
