"""Holding an announcement for several rounds, and keeping what came once the follower settled."""

from collections import deque

import numpy as np

from stackelberg.core import validate
from stackelberg.core.validate import Array
from stackelberg.incentive.briefing import IncentiveBriefing
from stackelberg.mdp.episodes import Episodes

_MOST_STEPS = 1_000_000
"""Of a long commitment only the last rounds are kept, up to this many steps."""
_SIGNIFICANT = 3.5
"""In standard deviations. A follower that has settled is mistaken once in a few thousand tests."""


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

    def settled(self, kept: list[Episodes]) -> Episodes:
        """An exact follower loses no round. For one that learns, the earlier half of what is left
        is dropped as long as it, or the first round of it, differs from the later half."""
        while len(kept) > 1:
            half = len(kept) // 2
            first, early, late = (
                Episodes.join(part).visits(self.shape)
                for part in (kept[:1], kept[:half], kept[half:])
            )
            if not (differ(early, late) or differ(first, late)):
                return Episodes.join(kept)
            kept = kept[half:]
        return kept[0]


def differ(one: Array, other: Array) -> bool:
    """Whether two tables of counts show different policies, by a G-test over the states."""
    counts = np.stack([one, other])
    in_state, pooled = counts.sum(axis=2, keepdims=True), counts.sum(axis=0)
    expected = in_state * pooled / np.maximum(in_state.sum(axis=0), 1)
    seen = counts > 0
    statistic = 2 * counts[seen] @ np.log(counts[seen] / expected[seen])
    shared = (in_state > 0).all(axis=0)[:, 0]
    freedom = max(1, int((np.count_nonzero(pooled[shared], axis=1) - 1).sum()))
    # Wilson and Hilferty's normal form of χ². Small counts inflate G, by up to about a third.
    spread = 2 / (9 * freedom)
    return bool(np.cbrt(statistic / (1.3 * freedom)) > 1 - spread + _SIGNIFICANT * spread**0.5)
