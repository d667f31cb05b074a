"""Learning against a follower who gives the same answer to the same commitment."""

import numpy as np

from stackelberg import FiniteBriefing
from stackelberg.agents.leaders.finite.exact import exact
from stackelberg.agents.leaders.finite.learn_to_commit.prior import tables_at
from stackelberg.agents.leaders.finite.learn_to_commit.version_space import VersionSpace
from stackelberg.agents.leaders.finite.quantal import scattered
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.finite.payoffs import CoverPayoff
from stackelberg.finite.response import Players

UNSEEN = -1
_WORTHWHILE = 1e-5
"""The least gain that is tried for, as a share of the leader's range."""
_DRAWS = 48
"""The tables that judge the candidates for a round."""
_BLENDS = np.array([0.01, 0.05, 0.15, 0.4, 0.7, 1.0])[:, None]
"""The candidates lie these shares of the way from a drawn table's optimum to a safer point."""
_LONG_SHOTS = 1_500
"""Random candidates for a round, times the follower's types and actions."""
_WIDEST = 1.6
"""A drawn table may lie this much further out than it should, in case the prior is wrong."""
_PATIENCE = 1.02
"""Each drawn table that promises nothing makes the leader rest this much longer on its best."""
_CHECK = 6
"""One commitment in this many repeats an earlier one, to see that the answer stays the same."""
_RAREST = 0.002
"""A commitment is held for at most the rounds in which a type of this chance should come."""


class RationalModel:
    """Thompson sampling: draw payoffs that agree with all responses, and try their optimum.

    Only a commitment whose responses have been seen is recommended, so its value is certain.
    """

    name = "rational"

    def __init__(self, briefing: FiniteBriefing, rng: np.random.Generator) -> None:
        self.own, self.prior, self.strategies = briefing.payoff, briefing.prior, briefing.project
        self.rng = rng
        self.spaces = [VersionSpace(self.own, kind) for kind in range(len(self.prior))]
        self.tried: dict[bytes, Indices] = {}
        self.best, self.value = self.strategies(np.ones(self.own.size)), -np.inf
        self.opening = [] if isinstance(self.own, CoverPayoff) else list(np.eye(self.own.size))
        self.x, self.hold, self.rest, self.commitments = self.best, 0, 1.0, 0
        self.played = self.unlabelled = 0
        self.refuted = False

    def announce(self) -> Array:
        if self.hold <= 0:
            self.commitments += 1
            self.x, self.hold = self._next()
        return self.x

    def observe(self, x: Array, action: int, kinds: Mask) -> None:
        """``kinds`` are the types that the round may have had."""
        self.hold, self.played = self.hold - 1, self.played + 1
        fresh = x.tobytes() not in self.tried
        responses = self.tried.setdefault(x.tobytes(), np.where(self.prior > 0, UNSEEN, 0))
        if kinds.sum() > 1:
            self.unlabelled += 1
            self.refuted |= self.unlabelled > 4 + self.played / 2
            self.hold = min(self.hold, 2)
        elif responses[kind := int(kinds.argmax())] == UNSEEN:
            responses[kind], fresh = action, True
            self.spaces[kind].add(x, action)
        else:
            self.refuted |= responses[kind] != action
        if fresh:
            self._judge(x, responses)

    def tables(self) -> Array:
        """The estimate of the follower's payoffs."""
        return np.array([space.mean for space in self.spaces]).reshape(self.own.table.shape)

    def _judge(self, x: Array, responses: Indices) -> None:
        """Keep the best, and end the hold once the types still unseen should not make it that."""
        paid, kinds = self.own(x[None])[0], np.arange(len(responses))
        unseen, seen = responses == UNSEEN, paid[kinds, responses]
        if (sure := self.prior @ np.where(unseen, paid.min(axis=1), seen)) > self.value:
            self.best, self.value = x, float(sure)
        if not unseen.any() or self.prior @ np.where(unseen, self.hoped, seen) <= self.value:
            self.hold = 0

    def _next(self) -> tuple[Array, int]:
        """A commitment, and the most rounds to hold it."""
        self.hoped = np.full(len(self.prior), self.own.table.min())
        if self.commitments % _CHECK == 0:
            earlier = list(self.tried)[self.rng.integers(len(self.tried))]
            early = self.commitments < 10 * _CHECK
            return np.frombuffer(earlier).copy() if early else self.best, 1
        if self.opening:
            return self.opening.pop(), len(self.prior)
        try:
            draws = np.stack([space.draws(_DRAWS, self.rng) for space in self.spaces], axis=1)
        except np.linalg.LinAlgError:  # No payoffs agree with all the responses.
            self.refuted = True
            return self.best, 1
        least = self.value + _WORTHWHILE * self.own.range
        if (points := self._near_optimum(draws, least)) is None:
            self.rest *= _PATIENCE
            points = self._long_shots()
        taken = tables_at(self.own, draws, points).argmax(axis=-1)[..., None]
        paid = np.take_along_axis(self.own(points)[:, None], taken, axis=-1)[..., 0]
        improvements = np.maximum(paid @ self.prior - least, 0.0).mean(axis=1)
        x = points[chosen := improvements.argmax()].copy()
        if not improvements[chosen] or UNSEEN not in self.tried.get(x.tobytes(), [UNSEEN]):
            return self.best, int(self.rest)
        self.hoped = paid[chosen, (paid[chosen] @ self.prior).argmax()]
        return x, int(1 / _RAREST)

    def _long_shots(self) -> Array:
        """Points that would pay well under some response. Judged by all draws, they find the
        regions that are too unlikely for one draw to show."""
        own, rng = self.own, self.rng
        count = max(1, _LONG_SHOTS // (own.types * own.actions))
        wished = rng.integers(own.actions, size=(count, own.types, 1)) == np.arange(own.actions)
        tops = self.strategies(1e3 / own.range * own.pull_back(wished * self.prior[:, None]))
        others = scattered(self.strategies, own.size, count, rng)
        return self.strategies(tops + rng.random((count, 1)) * (others - tops))

    def _near_optimum(self, draws: Array, least: float) -> Array | None:
        """Points near the first draw's optimum, if that is worth more than ``least``."""
        own, mean = self.own, self.tables()
        draws[0] = mean + (draws[0] - mean) * self.rng.uniform(1, _WIDEST)
        if isinstance(own, CoverPayoff):
            draws[0, ..., 0] = np.minimum(draws[0, ..., 0], draws[0, ..., 1] - 0.01)
        players = Players(own, type(own)(draws[0].copy()), self.prior)
        top, value, _ = exact(players, self.strategies, floor=least)
        if top is None or value <= least:
            return None
        # The optimum sits on ties, which the true payoffs would break at random.
        payoffs = tables_at(own, draws, top[None])[0]
        leading = np.argsort(-payoffs[0], axis=1)[None, :, :2]
        doubt = np.ptp(np.take_along_axis(payoffs, leading, axis=2), axis=2).mean()
        inner = exact(players, self.strategies, doubt * 10 ** self.rng.uniform(-1, 0)).x
        ends = [self.best] if inner is None else [self.best, inner]
        return self.strategies(np.vstack([top, *(top + _BLENDS * (end - top) for end in ends)]))
