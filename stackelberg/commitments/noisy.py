"""Holding an announcement against followers who learn by trial and error."""

import math
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array

_SHORTEST = 6
"""The rounds of the first commitments."""
_TREND = 2.0
"""Standard errors between the last two quarters at which the followers are still on their way."""
_LONGEST = 4
"""Followers who never settle are given up on after so many times the planned rounds."""
_BATCHES = 6
"""Rounds are alike their neighbours, so the error comes from the means of so many batches."""


class Measured(NamedTuple):
    payoff: float
    error: float
    rounds: int


class NoisyCommitment:
    """Give it each round's payoff, and announce the same until it returns what that earns.

    Such followers can seem settled just before they change their minds, which only waiting shows.
    So each commitment is planned to be longer than the last by the share ``growth``, and goes on
    beyond that while the payoff has a trend. Its first half is discarded.
    """

    def __init__(self, growth: float) -> None:
        self.growth, self.planned = growth, float(_SHORTEST)
        self._payoffs: list[float] = []
        self._due = self.planned

    def add(self, payoff: float) -> Measured | None:
        self._payoffs.append(payoff)
        if (rounds := len(self._payoffs)) < self._due:
            return None
        kept = np.array(self._payoffs[rounds // 2 :])
        if _has_trend(kept) and rounds < _LONGEST * self.planned:
            self._due = 1.5 * rounds
            return None
        # A commitment that had to go on shows that the plan is short for these followers.
        self.planned *= 1 + self.growth * (rounds / self.planned) ** 2
        self._payoffs, self._due = [], self.planned
        means = [batch.mean() for batch in np.array_split(kept, min(_BATCHES, len(kept)))]
        error = np.std(means, ddof=1) / math.sqrt(len(means))
        return Measured(float(kept.mean()), float(error), rounds)


def _has_trend(payoffs: Array) -> bool:
    """The noise is judged by successive differences, which a trend hardly inflates."""
    early, late = np.array_split(payoffs, 2)
    error = math.sqrt(2 * np.mean(np.diff(payoffs) ** 2) / len(payoffs))
    return bool(abs(late.mean() - early.mean()) > _TREND * error + 1e-12 * abs(late.mean()))
