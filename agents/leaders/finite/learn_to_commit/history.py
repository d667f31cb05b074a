"""The rounds so far, and what a follower may have been responding to in them."""

import math
from enum import StrEnum

import numpy as np

from stackelberg.agents.leaders.finite.learn_to_commit.logit import Counts
from stackelberg.core.validate import Array, Mask
from stackelberg.finite.payoffs import Payoff

_POOLS = 200
"""Rounds are pooled while the mean announcement moves by at most one part in this many."""
_HABIT, _SURPRISE = 0.6, 0.05
"""A follower that has not settled is foretold by its last actions, each of which counts this share
of the next, and is allowed this share of random ones."""
_INERTIA = 3.0
"""The logit by which such a follower leans to what it played before the announcement changed."""


class Memory(StrEnum):
    """What a follower's logit is of."""

    NONE = "quantal"
    """The announcement."""
    HOLD = "settling"
    """The announcement, but only once it has stood for a while."""
    SUM = "cumulative"
    """The sum of the earlier announcements, as for Hedge."""
    MEAN = "averaging"
    """Their mean, as in fictitious play."""


class History:
    """Pools of consecutive rounds, whose number grows with the logarithm of the rounds."""

    def __init__(self, own: Payoff, prior: Array) -> None:
        self.own, self.prior = own, prior
        self.played, self.total = 0, np.zeros(own.size)
        self.by_habit = 0.0
        """The log likelihood of all actions, each foretold by the last few alone."""
        self._last, self._since, self._opened = b"", 0, 0
        self._habit = self._earlier = np.full(own.actions, 1 / own.actions)
        self._pools: dict[tuple[int, bytes], list[Array]] = {}

    def add(self, x: Array, action: int, kinds: Mask) -> None:
        """Record a round, whose type was one of ``kinds``."""
        if x.tobytes() != self._last:
            self._last, self._since, self._earlier = x.tobytes(), self.played, self._habit
        age, count = self.played - self._since, self.own.actions
        if age.bit_count() <= 1 or self.played - self._opened > self.played / _POOLS:
            self._opened = self.played
        if (key := (self._opened, kinds.tobytes())) not in self._pools:
            shares = self.prior * kinds / (self.prior @ kinds)
            self._pools[key] = [x, shares, self._earlier, *map(np.zeros, (len(x), 2, count))]
        *_, totals, clocks, actions = self._pools[key]
        totals += self.total
        clocks += self.played, age
        actions[action] += 1
        self.by_habit += math.log((1 - _SURPRISE) * self._habit[action] + _SURPRISE / count)
        self._habit = _HABIT * self._habit
        self._habit[action] += 1 - _HABIT
        self.played += 1
        self.total += x

    def counts(self, memory: Memory) -> Counts:
        """The rounds as a follower with that memory saw them."""
        columns = zip(*self._pools.values(), strict=True)
        x, shares, earlier, totals, clocks, actions = map(np.array, columns)
        if memory is Memory.NONE:
            rows, groups = np.unique(np.hstack([x, shares]), axis=0, return_inverse=True)
            pooled = np.zeros((len(rows), self.own.actions))
            np.add.at(pooled, groups, actions)
            return Counts(self.own.cases(rows[:, : x.shape[1]]), rows[:, x.shape[1] :], pooled)
        rounds, ages = clocks.T / actions.sum(axis=1)
        if memory is Memory.HOLD:
            # The rounds of a hold share one state of the follower, so each doubling counts once.
            actions /= np.maximum(ages, 1.0)[:, None]
            sharpness = ages / max(ages.max(), 1.0)
            cases = self.own.cases(x) * sharpness[:, None, None]
            return Counts(cases, shares, actions, _INERTIA * earlier[:, None])
        means = totals / np.maximum(clocks[:, :1], 1.0)
        sharpness = rounds / self.played if memory is Memory.SUM else np.sign(rounds)
        return Counts(self.own.cases(means) * sharpness[:, None, None], shares, actions)
