"""Designing against a fitted reward, and choosing the next announcement to learn from."""

from dataclasses import replace

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.population import Population
from stackelberg.incentive.robust import AmbiguitySet, Doubt
from stackelberg.learning.design_objective import DesignObjective
from stackelberg.learning.posterior import Fit, Posterior
from stackelberg.learning.temperature_profile import other_temperatures
from stackelberg.mdp.episodes import Episodes
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.global_search import Found

_NO_DOUBT = Doubt(None, None, 0)
_PRIOR_WIDTH = 0.15
_HOPE, _WHIM = 2.0, 0.3
"""What ``imagine`` is given for a hopeful fit."""
_DOUBT = 1.0
"""How much less probable, in the logarithm, a temperature may be and still be hoped for."""
_EFFORT = 0.1
"""The share of a full search for each announcement. Each resumes from the last one's designs."""
_SETTLED = 0.02
"""Hopes within this share of the gain leave no room for a trial."""
_SHOCK, _CALM = 0.2, 4
"""A prediction fails if too high by this share of the stake; trust takes this many that hold."""
_SACRIFICES = (0.1, 0.01, 0.03, 0.002)
"""The shares of the gain that later announcements give up in turn, to see the follower waver."""


class Study:
    """What an uncoupled leader has learnt of the follower, and ``best``, its design for that."""

    def __init__(
        self,
        population: Population,
        payoff: Payoff,
        limits: Limits,
        rng: np.random.Generator,
        fit_temperature: bool,
        doubt: Doubt = _NO_DOUBT,
        prior_width: float = _PRIOR_WIDTH,
    ) -> None:
        if doubt.models:
            raise InputError(
                "a leader who learns the follower's reward is not told robust.models, and cannot "
                "design for them: use GradientDesign, or leave them out"
            )
        self.limits, self.payoff, self.rng, self.doubt = limits, payoff, rng, doubt
        assert payoff.rewards is not None
        wishes = payoff.rewards - np.median(payoff.rewards)
        self.wishes = wishes / (np.abs(wishes).max() or 1.0)
        """The direction in which a follower's reward becomes more like the leader's."""
        self.posterior = Posterior(population, self.limits, prior_width, fit_temperature)
        self.fit = self.posterior.first(rng)
        self.best: Array = self.limits.low.copy()
        self._tried: list[Array] = []
        self._pool: list[Array] = []
        self._proven, self._calm = -np.inf, 0

    def objective(self, *fits: Fit) -> DesignObjective:
        """The design problem if the follower is as a fit says; of several, the mean."""
        models, (temperatures, criterion, _) = list(map(self.posterior.followers, fits)), self.doubt
        ambiguity = AmbiguitySet(models, temperatures, criterion or "mean")
        return DesignObjective(ambiguity, self.payoff, self.limits)

    def imagine(self, hope: float, whim: float, near: Fit | None = None) -> Fit:
        """Another follower that the data allow: the fit under a prior whose mean has moved.

        It moves by ``hope`` towards the leader's reward and by ``whim`` at random, both in the
        prior's own scale. Only what the data leave open follows it.
        """
        posterior = self.posterior.at_known_temperature()
        root = np.linalg.cholesky(posterior.covariance)
        noise = self.rng.standard_normal(posterior.shape) @ root.T
        mean = hope * posterior.scale * self.wishes + whim * noise
        return posterior.maximise(near or self.fit, posterior.tilt(mean), steps=15, tolerance=0.1)

    def learn(self, x: Array, episodes: Episodes) -> None:
        """Refit, and climb from the announcements that look best now.

        The fit is a guess far from all that was tried, so only ``propose`` searches globally. While
        its predictions still fail, it is not trusted even nearby.
        """
        posterior, predicted = self.posterior, self.objective(self.fit).value(x)
        posterior.add(episodes, posterior.population.paid(x))
        self._tried.append(x)
        self.fit = posterior.refit(self.fit)
        objective = self.objective(self.fit)
        values = np.array([objective.value(tried) for tried in self._tried])
        self._proven = values.max()
        shocked = predicted - values[-1] > _SHOCK * objective.stake
        self._calm = 0 if shocked else self._calm + 1
        peaks = [self._tried[i] for i in np.argsort(-values)[:3]]
        if self._calm >= _CALM:
            peaks = [self._climb(objective, peak) for peak in peaks]
        self.best = max([self.limits.low.copy(), *peaks], key=objective.value)

    def propose(self, hopeful: bool) -> Array:
        """An announcement that earns nearly what can be hoped for, and tests that hope.

        A hopeful fit is the follower who is most like the leader, of those that the data allow. If
        its best design promises more than has been proven, half of the difference is spent on
        paying more: whether the follower then moves or not, that difference halves.
        """
        objective = self.objective(self.imagine(_HOPE, _WHIM) if hopeful else self.fit)
        found = objective.design(self.rng, _EFFORT, [self.best, *self._pool[:2]])
        untold = len({x.tobytes() for x in self._tried}) == 1
        if hopeful and untold and found.value <= self._proven + _SETTLED * objective.stake:
            objective, found = self._at_other_temperatures(objective, found)
        self._pool = found.pool
        gain, unproven = found.value - objective.value(self.limits.low), found.value - self._proven
        if unproven > _SETTLED * gain:
            return self._rescaled(objective, found.x, 8.0, found.value - unproven / 2)
        if hopeful and len(self._tried) % 3 == 0 and (rival := self._rival(objective)) is not None:
            return rival
        sacrifice = _SACRIFICES[len(self._tried) % len(_SACRIFICES)] * gain
        return self._rescaled(objective, found.x, 0.5, found.value - sacrifice)

    def _at_other_temperatures(
        self, objective: DesignObjective, found: Found
    ) -> tuple[DesignObjective, Found]:
        """One announcement tells no temperature. At another, something may be worth a trial."""
        for fit in other_temperatures(self.posterior, self.fit, _DOUBT):
            other = self.objective(self.imagine(_HOPE, _WHIM, fit))
            if (design := other.design(self.rng, _EFFORT)).value > found.value:
                objective, found = other, design
        return objective, found

    def _rival(self, hoped: DesignObjective) -> Array | None:
        """A little less than the best design without the largest payment of the present one.

        A fit that wrongly writes off the alternatives would otherwise never be put right.
        """
        limits = self.limits.only(
            np.arange(len(self.best)) != (self.best - self.limits.low).argmax()
        )
        if not (limits.high > limits.low).any():
            return None
        limits = replace(limits, max_sites=self.limits.max_sites)
        objective = DesignObjective(hoped.ambiguity, self.payoff, limits)
        found = objective.design(self.rng, _EFFORT)
        gain = found.value - objective.value(limits.low)
        return (
            self._rescaled(objective, found.x, 0.5, found.value - 0.3 * gain) if gain > 0 else None
        )

    def _climb(self, objective: DesignObjective, x: Array) -> Array:
        limits = self.limits
        if limits.max_sites is not None:
            limits = limits.only(np.isin(limits.groups, limits.used(x)))
        objective.precision = 1e-6 * objective.stake
        return objective.climb(objective.evaluate, x, limits, 40)

    def _rescaled(self, objective: DesignObjective, x: Array, far: float, target: float) -> Array:
        """``x`` times the factor between 1 and ``far`` at which its value falls to ``target``."""
        # Past the budget, projection would change the design and not just its size.
        near, far = 1.0, min(far, max(1.0, self.limits.budget / (x.sum() or 1.0)))
        for _ in range(10):
            middle = (near * far) ** 0.5
            above = objective.value(self.limits(middle * x)) > target
            near, far = (middle, far) if above else (near, middle)
        scaled: Array = self.limits(near * x)
        return scaled
