"""Incentive design as a problem for the global search."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.briefing import IncentiveBriefing
from stackelberg.incentive.evaluator import Evaluator, Stage
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.robust import AmbiguitySet
from stackelberg.learning.initial_designs import InitialDesigns
from stackelberg.optimize.lbfgs import Evaluate
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.mixed import search_mixed
from stackelberg.optimize.search.objective import Design, Objective, Scales

_TOLERANCE = 1e-8
_BLUR = 10.0
"""A climb on the worst case treats as tied those within this multiple of its precision."""
_SHORTEST_RUN, _LONGEST_RUN, _MOST_RUNS = 500, 7000, 8
"""A run's evaluations grow with the coordinates, within this range."""
_EVALUATIONS = 600, 50_000
"""In all runs. A small model gets the most, in a few seconds, and a very large one the fewest."""
_OVERHEAD = 1500
"""What any solve costs beside its transitions, counted in transitions."""
_CROWD = 25
"""A crowd's equilibrium takes about as long as so many solves."""


class DesignObjective(Objective):
    """The leader's payoff against the followers of an ambiguity set. It needs no game."""

    def __init__(self, ambiguity: AmbiguitySet, payoff: Payoff, limits: Limits) -> None:
        self.ambiguity, self.payoff, self.limits = ambiguity, payoff, limits
        self.evaluator = Evaluator(ambiguity, payoff, _TOLERANCE)

    @classmethod
    def from_briefing(cls, briefing: IncentiveBriefing, plain: bool = False) -> "DesignObjective":
        """A coupled leader's problem. The ``plain`` one has only the game's own follower."""
        population, ambiguity = briefing.population, briefing.ambiguity
        if plain:
            ambiguity = AmbiguitySet([briefing.followers])
        payoff = Payoff(population.tables("reward", briefing.reward), briefing.cost)
        return cls(ambiguity, payoff, briefing.limits)

    @property
    def scales(self) -> Scales:
        return self._initial.scales

    def judge(self, x: Array) -> Design:
        return Design(x, *self.evaluator.value_and_cost(x))

    def smoothed(self, smoothing: float, precision: float, rng: np.random.Generator) -> Evaluate:
        stage = Stage.at(smoothing, self.scales.sharpness)
        return partial(self.evaluator.gradient, stage=stage, blur=_BLUR * precision)

    def initial(self, rng: np.random.Generator) -> Array:
        return self._initial.draw(rng)

    def leverage(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.evaluator.gradient(x)[1], self.evaluator.exposures()

    def designs(
        self,
        rng: np.random.Generator,
        effort: float = 1.0,
        starts: Sequence[Array] = (),
        progress: bool = False,
        thorough: bool = False,
    ) -> list[Design]:
        """Good designs, the best first, from one run of ``effort`` times the default length.

        If ``thorough``, from as many runs as the size of the model allows, until three agree.
        """
        if thorough and (free := self._without_budget()):
            # The very search that any larger budget begins with, so that all which leave room for
            # its design end alike.
            found = free.designs(copy.deepcopy(rng), effort, starts, progress, thorough)
            if self.limits.spent(found[0].x) <= self.limits.budget:
                return found
            if self.limits.max_sites is None:
                starts = [*starts, *(design.x for design in found[:4])]
        evaluations, runs = self._runs()
        runs = runs if thorough else 1
        return search_mixed(self, rng, effort * evaluations, starts, progress, runs)

    @cached_property
    def _initial(self) -> InitialDesigns:
        followers, temperatures = self.ambiguity.models[0], self.ambiguity.temperatures
        assert self.payoff.rewards is not None
        coldest = followers.at(temperatures[0]) if temperatures else followers
        return InitialDesigns(coldest, self.payoff.rewards, self.limits)

    def _runs(self) -> tuple[float, int]:
        """The evaluations in a run, and the most runs. Time grows slowly with the model's size."""
        mdps, size = self.ambiguity.models[0].population.mdps, self.limits.low.size
        work = self.evaluator.cases * sum(mdp.transitions.nnz + _OVERHEAD for mdp in mdps)
        work *= _CROWD if self.ambiguity.models[0].crowded else 1
        total = float(np.clip(min(2.5e7 / work**0.75, 4.5e8 / work), *_EVALUATIONS))
        each = min(_SHORTEST_RUN * (1 + size**0.65), _LONGEST_RUN, total)
        return each, int(np.clip(0.8 * total / each + 0.3, 1, min(_MOST_RUNS, size)))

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
            and not isinstance(limits, MixedLimits)
            and discounted
            and limits.reach.max() < math.inf
        ):
            return DesignObjective(self.ambiguity, self.payoff, limits)
        return None
