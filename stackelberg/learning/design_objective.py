"""Incentive design as a problem for the global search."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core.briefing import Briefing
from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Cost
from stackelberg.incentive.objective import Belief, Outlook
from stackelberg.learning.initial_designs import Hints
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.global_search import Found, search
from stackelberg.optimize.search.objective import EXACT, Objective, Stage

_TOLERANCE = 1e-8
_MOST_RUNS = 8


class DesignObjective(Objective):
    """The leader's value net of cost, against the followers of a belief. It needs no game."""

    def __init__(self, belief: Belief, leader_rewards: Array, cost: Cost, limits: Limits) -> None:
        self.outlook, self.limits = Outlook(belief, leader_rewards, cost, _TOLERANCE), limits

    @classmethod
    def from_briefing(
        cls,
        briefing: Briefing,
        follower_reward: ArrayLike | None = None,
        temperature: float | None = None,
    ) -> "DesignObjective":
        """A coupled leader's problem; or anyone's, against a reward that it supposes."""
        followers = briefing.population
        if follower_reward is None and temperature is None:
            belief = briefing.belief
        else:
            reward = briefing.follower_reward if follower_reward is None else follower_reward
            followers = followers if temperature is None else followers.at(temperature)
            belief = Belief([(followers, followers.tables("follower_reward", reward))])
        leader_rewards = followers.tables("reward", briefing.reward)
        return cls(belief, leader_rewards, briefing.cost, briefing.limits)

    @cached_property
    def hints(self) -> Hints:
        followers, rewards = self.outlook.belief.models[0]
        if self.outlook.belief.temperatures is not None:
            followers = followers.at(self.outlook.belief.temperatures[0])
        return Hints(followers, rewards, self.outlook.leader_rewards, self.limits)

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
        mdps = self.outlook.belief.models[0][0].mdps
        entries = self.outlook.cases * sum(mdp.transitions.nnz + 1500 for mdp in mdps)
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
        outlook, limits = self.outlook, replace(self.limits, budget=math.inf)
        discounted = all(mdp.discount < 1 for one, _ in outlook.belief.models for mdp in one.mdps)
        priced = max(outlook.cost.price, outlook.cost.toll_price) > 0
        if (
            self.limits.budget < math.inf
            and priced
            and discounted
            and limits.reach.max() < math.inf
        ):
            return DesignObjective(outlook.belief, outlook.leader_rewards, outlook.cost, limits)
        return None

    def evaluate(self, x: Array, stage: Stage = EXACT) -> tuple[float, Array]:
        blur = 0.0 if self.outlook.cases == 1 else 10 * self.precision
        return self.outlook.gradient(x, stage, blur)

    def value(self, x: Array) -> float:
        return self.outlook.value(x)

    def starts(self, rng: np.random.Generator) -> Iterator[Array]:
        return self.hints.starts(rng)
