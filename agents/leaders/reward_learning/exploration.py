"""Choosing the next announcement to learn from, by optimism in the face of uncertainty."""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.robust import AmbiguitySet
from stackelberg.learning.design_objective import DesignObjective
from stackelberg.learning.fitted_problem import FittedProblem
from stackelberg.learning.temperature_profile import other_temperatures
from stackelberg.mdp.episodes import Episodes
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.continuation import FINE, LocalSearch
from stackelberg.optimize.search.mixed import climb_mixed

_OPTIMISM, _NOISE = 2.0, 0.3
"""In the prior's scale. More finds designs that are further off, and wastes more announcements."""
_PLAUSIBLE = 1.0
"""How much less probable, in the logarithm, a temperature may be and still be tried."""
_EFFORT = 0.1
"""The share of a full search for each announcement. Each resumes from the last one's designs."""
_RESOLVED = 0.02
"""A design that promises less than this share of the gain beyond what is proven needs no trial."""
_SURPRISE, _TRUSTED = 0.2, 4
"""A prediction fails if too high by this share of the stake; trust takes this many that hold."""
_MOST_FACTOR, _LEAST_FACTOR = 8.0, 0.5
"""The range in which a design is rescaled for a trial."""
_SACRIFICE = 0.03
"""The share of the gain that later announcements give up, to see the follower waver."""
_PEAKS, _CLIMB = 3, 1200
"""The best announcements that are climbed from, and the size of search whose climbs they get."""


class Exploration:
    """The announcements tried so far, and ``best``, the design to recommend after them."""

    def __init__(self, problem: FittedProblem) -> None:
        self.problem, self.limits, self.rng = problem, problem.limits, problem.rng
        self.best: Array = self.limits.low.copy()
        self._amounts = len(self.limits.amounts.low)
        self._tried: list[Array] = []
        self._resume: list[Array] = []
        self._proven, self._held = -np.inf, 0

    def learn(self, x: Array, episodes: Episodes) -> None:
        """Refit, and climb from the announcements that look best now.

        The fit is a guess far from all that was tried, so only ``propose`` searches globally. While
        its predictions still fail, it is not trusted even nearby.
        """
        problem, posterior = self.problem, self.problem.posterior
        predicted = problem.objective(problem.fit).value(x)
        posterior.add(episodes, posterior.population.paid(x), x[self._amounts :])
        self._tried.append(x)
        problem.fit = posterior.refit(problem.fit)
        objective = problem.objective(problem.fit)
        values = np.array([objective.value(tried) for tried in self._tried])
        self._proven = values.max()
        failed = predicted - values[-1] > _SURPRISE * objective.scales.stake
        self._held = 0 if failed else self._held + 1
        peaks = [self._tried[i] for i in np.argsort(-values)[:_PEAKS]]
        if self._held >= _TRUSTED and isinstance(self.limits, MixedLimits):
            peaks = [climb_mixed(objective, peak, self.rng, _CLIMB, FINE).x for peak in peaks]
        elif self._held >= _TRUSTED:
            local = LocalSearch(objective, self.rng, _CLIMB)
            peaks = [local.climb(peak, self.limits, FINE).x for peak in peaks]
        self.best = max([self.limits.low.copy(), *peaks], key=objective.value)

    def propose(self, optimistic: bool) -> Array:
        """An announcement that earns nearly as much as may be possible, and tests whether it is.

        The optimistic fit is the follower who is most like the leader, of those that the data
        allow. If its best design promises more than has been proven, half of the difference is
        spent on paying more: whether the follower then moves or not, that difference halves.
        """
        problem = self.problem
        fit = problem.perturbed_fit(_OPTIMISM, _NOISE) if optimistic else problem.fit
        objective = problem.objective(fit)
        found = objective.designs(self.rng, _EFFORT, [self.best, *self._resume])
        alone = len({x.tobytes() for x in self._tried}) == 1
        in_vain = found[0].value <= self._proven + _RESOLVED * objective.scales.stake
        if optimistic and alone and in_vain:
            # One announcement tells no temperature. At another, something may be worth a trial.
            for fit in other_temperatures(problem.posterior, problem.fit, _PLAUSIBLE):
                other = problem.objective(problem.perturbed_fit(_OPTIMISM, _NOISE, fit))
                if (designs := other.designs(self.rng, _EFFORT))[0].value > found[0].value:
                    objective, found = other, designs
        (x, value, _), self._resume = found[0], [design.x for design in found[:2]]
        gain, unproven = value - objective.value(self.limits.low), value - self._proven
        if unproven > _RESOLVED * gain:
            return self._rescaled(objective, x, _MOST_FACTOR, value - unproven / 2)
        # Only the follower who plays can be seen to waver, not those of a robust design.
        plain = DesignObjective(
            AmbiguitySet(objective.ambiguity.models), problem.payoff, self.limits
        )
        return self._rescaled(plain, x, _LEAST_FACTOR, plain.value(x) - _SACRIFICE * gain)

    def _rescaled(self, objective: DesignObjective, x: Array, far: float, target: float) -> Array:
        """``x``, its amounts times the factor from 1 to ``far`` that lowers it to ``target``."""
        amounts = np.where(np.arange(len(x)) < self._amounts, x, 0.0)
        # Past the budget, projection would change the design and not just its size.
        room = self.limits.budget - self.limits.spent(x - amounts)
        near, far = 1.0, min(far, max(1.0, room / (amounts.sum() or 1.0)))
        for _ in range(10):
            middle = (near * far) ** 0.5
            above = objective.value(self.limits(x - amounts + middle * amounts)) > target
            near, far = (middle, far) if above else (near, middle)
        scaled: Array = self.limits(x - amounts + near * amounts)
        return scaled
