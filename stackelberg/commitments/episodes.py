"""Commitments of equal length, and the episodes that came once the follower had settled."""

from collections import deque

import numpy as np

from stackelberg.commitments.settling import warm_up
from stackelberg.core import validate
from stackelberg.incentive.briefing import IncentiveBriefing
from stackelberg.mdp.episodes import Episodes

_MOST_STEPS = 1_000_000
"""Of a long commitment only the last rounds are kept, up to this many steps."""
_MOST_BATCHES = 32
"""Rounds are judged in batches. More place the cut more finely, and with more noise."""


class EqualCommitments:
    """Splits a run into ``count`` commitments, at most ``most``, of at least ``least`` rounds each.

    ``left`` is how many have not ended.
    """

    def __init__(self, briefing: IncentiveBriefing, least: int, most: int) -> None:
        self.shape, self.rounds = briefing.mdp.shape, briefing.rounds
        validate.whole("commitment, which must fit into the rounds,", least, high=self.rounds)
        self.count = self.left = min(self.rounds // least, most)
        self._kept: deque[Episodes] = deque()
        self._steps = self._played = 0

    def add(self, episodes: Episodes) -> Episodes | None:
        """Take a round. If it ends a commitment, return the episodes since the follower settled."""
        self._played += 1
        self._kept.append(episodes)
        self._steps += len(episodes.states)
        while self._steps - len(self._kept[0].states) > _MOST_STEPS:
            self._steps -= len(self._kept.popleft().states)
        if self._played < self.rounds * (self.count - self.left + 1) // self.count:
            return None
        kept, self._kept, self._steps = list(self._kept), deque(), 0
        self.left -= 1
        return self.settled(kept)

    def settled(self, rounds: list[Episodes]) -> Episodes:
        """The episodes after the warm-up, which is judged by how often each pair is visited."""
        parts = np.array_split(np.arange(len(rounds)), min(len(rounds), _MOST_BATCHES))
        batches = [Episodes.join([rounds[i] for i in part]) for part in parts]
        if len(batches) == 1:
            return batches[0]
        # The root gives every count the same noise, so a change in a rare action shows too.
        moves = np.sqrt([one.visits(self.shape).ravel() / len(one) for one in batches])
        return Episodes.join(batches[warm_up(moves) :])
