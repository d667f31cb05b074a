"""One seed's alternation of probing the follower and stepping on what that showed."""

import numpy as np

from stackelberg.agents.leaders.response_model.model_ascent import ModelAscent
from stackelberg.agents.leaders.response_model.response_fit import Response
from stackelberg.continuous.utility import Utility
from stackelberg.core.validate import Array

_SHORTEST_HOLD, _LONGEST, _MOST_WAITS, _FIRST_DELAY = 3, 8192, 2, 16


class Experiments:
    """Rests at x, then holds pairs of opposite random probes around it, then fits and steps."""

    def __init__(
        self, utility: Utility, start: Array, rounds: int, rng: np.random.Generator
    ) -> None:
        self.ascent, self.rng = ModelAscent(utility, start), rng
        self.rounds, self.rounds_left = rounds, rounds
        # Experiments last whole blocks, so that seeds can share the rounds within one.
        self.block = min(16, max(2, rounds // 64))
        self.pairs = len(start) + utility.follower_space.shape[0]
        self.jacobian = np.zeros((*utility.follower_space.shape, len(start)))
        self.rest, self.hold, self.patience, self.waits = 2, _SHORTEST_HOLD, 1.0, 0
        self.delay = 0.0
        self._plan()

    def announcements(self) -> Array:
        """The next block, as ``[round, coordinate]``."""
        return self._points(
            self.block * len(self.responses), self.block * (len(self.responses) + 1)
        )

    def learn(self, responses: Array) -> None:
        """Take in the responses to that block."""
        self.responses.append(responses)
        self.rounds_left -= self.block
        if self.block * len(self.responses) < self.length:
            return
        x = self._points(self.rest - 2, self.length) - self.ascent.x
        # The later rounds of a hold say most about where the follower settles, whatever its rule.
        weights = np.minimum(1, 2 * (np.arange(-2, len(x) - 2) % self.hold + 1) / self.hold) ** 3
        y = np.concatenate(self.responses)[self.rest - 2 :]
        response = Response(x, y, weights, 2 * self.pairs, self.ascent.utility.follower_space)
        self.jacobian = response.jacobian
        if response.exact or response.settled or self.waits == _MOST_WAITS:
            self.waits = 0
            self.patience = 1.6 * self.patience if self.ascent.step(response) else self.patience
        else:
            self.waits += 1
        delay = 0 if response.exact else min(response.delay, max(2 * self.delay, _FIRST_DELAY))
        self.delay, self.rest = delay or self.delay, 2 + int(2.5 * delay)
        self.hold = int(min(self.patience, _LONGEST) * max(_SHORTEST_HOLD, delay / 3))
        self._plan()

    def _plan(self) -> None:
        affordable = min(_LONGEST, self.rounds // 6, self.rounds_left - self.rest - self.block)
        self.hold = max(_SHORTEST_HOLD, min(self.hold, affordable // (2 * self.pairs)))
        probing = 2 * self.pairs * self.hold
        self.rest += -(self.rest + probing) % self.block
        self.length = self.rest + probing
        ascent = self.ascent
        # Probes of one length add the same curvature to every round, where it cannot mislead.
        draws = self.rng.standard_normal((self.pairs, 1, len(ascent.x)))
        draws /= np.sqrt((draws**2).mean(axis=2, keepdims=True))
        probes = draws * [[1], [-1]] * ascent.probe * ascent.unit
        self.points = np.vstack([ascent.x, ascent.clip(ascent.x + np.concatenate(probes))])
        self.responses: list[Array] = []

    def _points(self, first: int, last: int) -> Array:
        held = (np.arange(first, last) - self.rest) // self.hold
        points: Array = self.points[np.maximum(held + 1, 0)]
        return points
