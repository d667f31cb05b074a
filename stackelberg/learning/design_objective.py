"""Incentive design as a problem for the global search."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.briefing import IncentiveBriefing
from stackelberg.incentive.evaluator import Evaluator
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.response import Followers
from stackelberg.incentive.robust import AmbiguitySet
from stackelberg.learning.initial_designs import Hints
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.global_search import Found, search
from stackelberg.optimize.search.objective import EXACT, Objective, Stage

_TOLERANCE = 1e-8
_MOST_RUNS = 8


class DesignObjective(Objective):
    """The leader's payoff against the followers of an ambiguity set. It needs no game."""

    def __init__(self, ambiguity: AmbiguitySet, payoff: Payoff, limits: Limits) -> None:
        self.ambiguity, self.payoff, self.limits = ambiguity, payoff, limits
        self.evaluator = Evaluator(ambiguity, payoff, _TOLERANCE)

    @classmethod
    def from_briefing(cls, briefing: IncentiveBriefing, plain: bool = False) -> "DesignObjective":
        """A coupled leader's problem. The ``plain`` one has only the game's own follower."""
        population, ambiguity = briefing.population, briefing.belief
        if plain:
            rewards = population.tables("follower_reward", briefing.follower_reward)
            ambiguity = AmbiguitySet([Followers(population, rewards)])
        payoff = Payoff(population.tables("reward", briefing.reward), briefing.cost)
        return cls(ambiguity, payoff, briefing.limits)

    @cached_property
    def hints(self) -> Hints:
        followers, temperatures = self.ambiguity.models[0], self.ambiguity.temperatures
        assert self.payoff.rewards is not None
        coldest = followers.at(temperatures[0]) if temperatures else followers
        return Hints(coldest, self.payoff.rewards, self.limits)

    @cached_property
    def scale(self) -> float:  # type: ignore[override]
        return self.hints.scale

    @cached_property
    def stake(self) -> float:  # type: ignore[override]
        return self.hints.stake

    @cached_property
    def softest(self) -> float:  # type: ignore[override]
        return self.hints.softest

    @property
    def effort(self) -> int:
        """The evaluations in one run: fewer for few coordinates, and for a large model."""
        return int(min(500 * (1 + self.limits.low.size**0.65), 7000, self._affordable))

    @property
    def _affordable(self) -> float:
        """The evaluations in all runs: a few seconds' worth for a small model, and never few."""
        mdps = self.ambiguity.models[0].population.mdps
        entries = self.evaluator.cases * sum(mdp.transitions.nnz + 1500 for mdp in mdps)
        return float(np.clip(min(2.5e7 / entries**0.75, 4.5e8 / entries), 600, 50_000))

    def design(
        self,
        rng: np.random.Generator,
        effort: float = 1.0,
        starts: Iterable[Array] = (),
        progress: bool = False,
        thorough: bool = False,
    ) -> Found:
        """One run of the global search, at ``effort`` times its default length.

        If ``thorough``, as many runs as the size of the model allows, until three agree.
        """
        if thorough and (free := self._without_budget()):
            # The very search that any larger budget begins with, so that all which leave room for
            # its design end alike.
            found = free.design(copy.deepcopy(rng), effort, starts, progress, thorough)
            if found.x.sum() <= self.limits.budget:
                return found
            starts = [*starts, *found.pool[:4]] if self.limits.max_sites is None else starts
        most = min(_MOST_RUNS, self.limits.low.size) if thorough else 1
        runs = int(np.clip(0.8 * self._affordable / self.effort + 0.3, 1, most))
        return search(self, rng, int(effort * self.effort), starts, progress, runs)

    def _without_budget(self) -> "DesignObjective | None":
        """The same problem, if it has a budget and a price that can make that budget idle."""
        cost, limits = self.payoff.cost, replace(self.limits, budget=math.inf)
        discounted = all(
            mdp.discount < 1 for one in self.ambiguity.models for mdp in one.population.mdps
        )
        priced = max(cost.price, cost.toll_price) > 0
        if (
            self.limits.budget < math.inf
            and priced
            and discounted
            and limits.reach.max() < math.inf
        ):
            return DesignObjective(self.ambiguity, self.payoff, limits)
        return None

    def evaluate(self, x: Array, stage: Stage = EXACT) -> tuple[float, Array]:
        blur = 0.0 if self.evaluator.cases == 1 else 10 * self.precision
        return self.evaluator.gradient(x, stage, blur)

    def value(self, x: Array) -> float:
        return self.evaluator.value(x)

    def starts(self, rng: np.random.Generator) -> Iterator[Array]:
        return self.hints.starts(rng)
