"""Learning against a follower whose answers vary: quantal, of hidden types, or itself learning."""

import numpy as np

from stackelberg import FiniteBriefing
from stackelberg.agents.leaders.finite import quantal
from stackelberg.agents.leaders.finite.learn_to_commit.history import History, Memory
from stackelberg.agents.leaders.finite.learn_to_commit.logit import LogitFit
from stackelberg.core.validate import Array
from stackelberg.finite.response import Players

_REFIT, _RIVALS = 1.1, 1.6
"""The growth in rounds between fits, and between trials of a fresh fit and the other memories."""
_STINT = {Memory.NONE: 0.02, Memory.HOLD: 0.03, Memory.SUM: 0.3, Memory.MEAN: 0.3}
"""The share of the rounds so far that goes to one plan. A long memory is slow to steer."""
_SHORTEST, _BRIEF, _STEER = 4, 0.002, 0.01
"""An announcement stands for at least this many rounds, and these shares of the rounds so far:
against a follower with no memory, and while steering one with a long memory."""
_SCATTER = 1.5
"""Scales the share of plans that are random, which falls as the rounds grow."""
_DRAWS, _STARTS, _CLIMBS, _STEPS = 64, 64, 6, 15
"""The draws behind a recommendation; a search's random points, and its climbs and their steps."""
_ODD = 0.02
"""A follower that goes against the mean announcement in more rounds than this share may lag."""
_SHARPENING = (1.0, 0.3, 0.1, 0.03)
"""A learner will end up rational, so the leader cools its fit through these temperatures."""


class NoisyModel:
    """Thompson sampling from a logit fit, under the memory for which there is most evidence.

    It recommends the commitment whose posterior mean is highest.
    """

    def __init__(
        self, briefing: FiniteBriefing, rng: np.random.Generator, history: History, best: Array
    ) -> None:
        self.own, self.prior, self.strategies = briefing.payoff, briefing.prior, briefing.project
        self.rng, self.history, self.rounds, self.best = rng, history, briefing.rounds, best
        self.fits = {memory: LogitFit(self.own, rng) for memory in Memory}
        self.x = self.target = best
        self.memory, self.promising = Memory.NONE, [best]
        self.fitted = self.rivalled = self.held = self.planned = 0
        self._refit()

    @property
    def name(self) -> str:
        return self.memory.value

    def tables(self) -> Array:
        """The estimate of the follower's payoffs."""
        return self.fits[self.memory].tables

    def announce(self) -> Array:
        played, rng = self.history.played, self.rng
        if played < self.held:
            return self.x
        if new := played >= self.planned:
            self.planned = played + max(_SHORTEST, int(_STINT[self.memory] * played))
            self.scatters = rng.random() < min(
                0.5, _SCATTER * (self.own.table.size / played) ** 0.5
            )
            self.target = self._scattered() if self.scatters else self._sampled()
        self.x, self.held = self.target, self.planned
        if self.memory in (Memory.SUM, Memory.MEAN):
            self.held = played + (hold := max(1, int(_STEER * played)))
            self.x = self.strategies((self.held * self.target - self.history.total) / hold)
        elif self.memory is Memory.NONE:  # Many points teach more than one.
            self.held = played + max(_SHORTEST, int(_BRIEF * played))
            self.x = self.target if new else self._scattered() if self.scatters else self._blend()
        return self.x

    def observed(self) -> None:
        """Fit again if that is due."""
        if self.history.played >= min(max(_REFIT * self.fitted, self.fitted + 8), self.rounds):
            self._refit()

    def _refit(self) -> None:
        self.fitted, fits, used = self.history.played, self.fits, self.memory
        fits[used].update(counts := self.history.counts(used))
        if self.fitted >= _RIVALS * self.rivalled:
            self.rivalled = self.fitted
            if len(self.prior) > 1:  # Hidden types give the likelihood several peaks.
                (fresh := LogitFit(self.own, self.rng)).update(counts, passes=5)
                fits[used] = max(fits[used], fresh, key=lambda fit: fit.evidence)
            for memory in (memory for memory in Memory if memory is not used):
                fits[memory].update(self.history.counts(memory), passes=2)
            evidence = {memory: fit.evidence for memory, fit in fits.items()}
            # Near a tie, habit foretells fictitious play better than its blurred fit does.
            odd = fits[Memory.MEAN].contradicted(self.history.counts(Memory.MEAN)) > _ODD
            evidence[Memory.HOLD] = self.history.by_habit if odd else -np.inf
            self.memory = max(evidence, key=evidence.__getitem__)
        fits[self.memory].narrow(
            counts if self.memory is used else self.history.counts(self.memory)
        )
        draws = fits[self.memory].draws(_DRAWS)
        starts = [self.best, self._optimum(self.tables()), *self.promising]
        x = self._leading(draws, np.array(starts), 3)
        for temperature in _SHARPENING[: 1 if self.memory is Memory.NONE else None]:
            x = self._climb(draws, x, temperature, 2 * _STEPS)
        self.best = x[0].copy()

    def _scattered(self) -> Array:
        away = quantal.scattered(self.strategies, self.own.size, 1, self.rng)[0] - self.best
        return self.strategies(self.best + min(1.0, 10 ** self.rng.uniform(-1, 1)) * away)

    def _sampled(self) -> Array:
        x = self._optimum(self.fits[self.memory].draws(1)[0])
        self.promising = [*self.promising[-_STARTS:], x]
        return x

    def _blend(self) -> Array:
        """Near the target, by as much as recent draws' optima differ."""
        one, other = (
            self.promising[i] for i in self.rng.integers(-min(8, len(self.promising)), 0, 2)
        )
        return self.strategies(self.target + 10 ** self.rng.uniform(-1, 0) * (one - other))

    def _optimum(self, tables: Array) -> Array:
        """Climb from the best of some known and some random points, while cooling."""
        fresh = quantal.scattered(self.strategies, self.own.size, _STARTS, self.rng)
        x, warm = self._leading(tables[None], fresh, _CLIMBS), np.ptp(tables) / 30
        while warm > 2:
            x, warm = self._climb(tables[None], x, warm), warm / 4
        known = self._leading(tables[None], np.array([self.best, *self.promising]), _CLIMBS)
        x = self._climb(tables[None], np.vstack([x, known]), 1.0)
        if self.memory is not Memory.NONE:
            x = self._climb(tables[None], x, _SHARPENING[1])
        return np.array(x[0])

    def _players(self, draws: Array, temperature: float) -> Players:
        """A game with a type for each type of each draw, whose value is the mean over the draws."""
        payoff, count = type(self.own), len(draws)
        own, other = np.tile(self.own.table, (count, 1, 1)), np.concatenate(draws)
        return Players(payoff(own), payoff(other), np.tile(self.prior, count) / count, temperature)

    def _leading(self, draws: Array, x: Array, count: int) -> Array:
        return x[np.argsort(-self._players(draws, 1.0).values(x))[:count]]

    def _climb(self, draws: Array, x: Array, temperature: float, steps: int = _STEPS) -> Array:
        """The points that ascent reaches, the best first."""
        evaluate = quantal.objective(self._players(draws, temperature))
        x, values = quantal.ascend(evaluate, self.strategies, x, steps)
        return x[np.argsort(-values)]
