"""The design problem against a follower whose reward is fitted to episodes."""

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.robust import AmbiguitySet, Robustness
from stackelberg.learning.design_objective import DesignObjective
from stackelberg.learning.posterior import Fit, Posterior
from stackelberg.optimize.limits import Limits

_NOT_ROBUST = Robustness(None, None, 0)


class FittedProblem:
    """The leader's payoff and limits, a posterior over the follower, and its best ``fit``."""

    def __init__(
        self,
        posterior: Posterior,
        payoff: Payoff,
        limits: Limits,
        rng: np.random.Generator,
        robustness: Robustness = _NOT_ROBUST,
    ) -> None:
        if robustness.models:
            raise InputError(
                "a leader who learns the follower's reward is not told robust.models, and cannot "
                "design for them: use GradientDesign, or leave them out"
            )
        self.posterior, self.payoff, self.limits = posterior, payoff, limits
        self.rng, self.robustness, self.fit = rng, robustness, posterior.first(rng)
        assert payoff.rewards is not None
        changes = np.array([world.leader_changes for world in posterior.population.worlds])
        centred = posterior.basis.joined(payoff.rewards - np.median(payoff.rewards), changes)
        self.alignment = centred / (np.abs(centred).max() or 1.0)
        """The direction in which a follower's reward becomes more like the leader's."""

    def objective(self, *fits: Fit) -> DesignObjective:
        """The design problem if the follower is as a fit says; of several, the mean."""
        temperatures, criterion, _ = self.robustness
        models = list(map(self.posterior.followers, fits))
        ambiguity = AmbiguitySet(models, temperatures, criterion or "mean")
        return DesignObjective(ambiguity, self.payoff, self.limits)

    def perturbed_fit(self, optimism: float, noise: float, near: Fit | None = None) -> Fit:
        """Another follower that the data allow: the fit under a prior whose mean has moved.

        It moves by ``optimism`` towards the leader's reward and by ``noise`` at random, both in the
        prior's own scale. Only what the data leave open follows it.
        """
        posterior = self.posterior.at_known_temperature()
        draw = (
            self.rng.standard_normal(posterior.shape) @ np.linalg.cholesky(posterior.covariance).T
        )
        mean = optimism * posterior.scale * self.alignment + noise * draw
        return posterior.maximise(near or self.fit, posterior.tilt(mean), steps=15, tolerance=0.1)
