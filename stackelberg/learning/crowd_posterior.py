"""The reward of followers in a crowd, fitted together with how much they mind the load.

The episodes of an announcement show its load. So the crowd's cost is like one more payment, of a
known shape and an unknown size, and no equilibrium has to be solved to fit it. Noise in the loads
makes the fit put part of the crowding down to a higher temperature, which predicts much the same.
"""

from functools import partial
from typing import Literal

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.crowd import Crowd
from stackelberg.incentive.crowding import Congestion, Crowding
from stackelberg.incentive.population import Population
from stackelberg.incentive.response import Followers
from stackelberg.learning.posterior import Fit, Posterior
from stackelberg.mdp.episodes import Episodes
from stackelberg.optimize.limits import Limits

_BEND = 0.1
"""The share of the first largest load at which the one concave curve flattens."""


def _curves(load: Array) -> Array:
    """Costs that rise from 0, whose mixtures run from a logarithm to a fourth power."""
    return np.array([np.log1p(load / _BEND) / np.log1p(1 / _BEND), load, load**2, load**4])


def _reward(weights: Array, unit: float, load: Array) -> Array:
    return -np.tensordot(weights, _curves(load / unit), axes=1)


class CrowdPosterior(Posterior):
    """Its further unknowns are the weights of the curves, of which none is negative."""

    further = len(_curves(np.zeros(0)))

    def __init__(
        self,
        population: Population,
        limits: Limits,
        width: float,
        fit_temperature: bool,
        over: Literal["states", "pairs"],
    ) -> None:
        super().__init__(population, limits, width, fit_temperature)
        self._over, self._unit = over, 1.0

    def add(self, episodes: Episodes, paid: Array, settings: Array | None = None) -> None:
        super().add(episodes, paid, np.zeros(0) if settings is None else settings)
        mdp, congestion = self.population.mdps[0], self._congestion(np.zeros(self.further))
        load = congestion.summed(episodes.occupancy(mdp.shape, mdp.discount))
        if len(self.samples) == 1:
            self._unit = load.max()
        self._further[-1] = -np.array(list(map(congestion.table, _curves(load / self._unit))))

    def followers(self, fit: Fit) -> Followers:
        weights = np.maximum(self.further_in(fit.point), 0.0) / fit.gain
        return Crowd.of(
            super().followers(fit), self._congestion(weights) if weights.any() else None
        )

    def _congestion(self, weights: Array) -> Congestion:
        crowding = Crowding(partial(_reward, weights, self._unit), self._over)
        return Congestion(crowding, self.population.mdps[0])
