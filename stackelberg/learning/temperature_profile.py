"""The temperatures that a posterior allows, each with the reward that fits best there."""

import math

import numpy as np

from stackelberg.learning.posterior import Fit, Posterior

_BISECTIONS = 14
_EXTREME = 1e3
"""This far beyond both the fitted temperature and the largest payment, a follower heeds nothing but
payments, or ignores them. Further out would cost time and accuracy, and show nothing new."""


def other_temperatures(posterior: Posterior, centre: Fit, rise: float) -> list[Fit]:
    """The best fits at the hottest and the coldest temperature whose loss is ``rise`` higher."""
    return [side[-1] for side in profile(posterior, centre, rise)]


def profile(posterior: Posterior, centre: Fit, rise: float) -> list[list[Fit]]:
    """The fits on the way from ``centre`` to each of those two, at most a factor of e apart."""
    if not posterior.fit_temperature:
        return []
    known, last = posterior.at_known_temperature(), np.zeros_like(centre.point)
    last[-1] = 1.0
    valley = posterior.solve(centre, last, exact=True)
    temperature = min(posterior.population.temperatures) / centre.gain
    heat = math.log(temperature / (posterior.reach or temperature))
    sides = []
    for sign in (-1, 1):
        side, near, far = [centre], 0.0, math.inf
        limit = math.log(_EXTREME) + max(sign * heat, 0.0)
        distance = min(math.sqrt(2 * rise * valley[-1]), 1.0)
        for _ in range(_BISECTIONS + math.ceil(limit)):
            # Rewards that the log ties to the payments grow with the gain, and the others do not.
            inside, growth = side[-1], math.exp(sign * (distance - near))
            ways = valley / valley[-1], np.append(inside.point[:-1], 1.0), last
            starts = (known.attempt(inside.moved((growth - 1) * way), inside) for way in ways)
            start = min(starts, key=lambda one: one.loss)
            fit = known.maximise(start) if start.loss < math.inf else start
            if fit.loss <= centre.loss + rise:
                side, near = [*side, fit], distance
            else:
                far = distance
            if side[-1].loss > centre.loss + 0.85 * rise or min(far, limit) - near < 0.05 * near:
                break
            distance = min((near + far) / 2, 1.5 * near, near + 1) if near else far / 2
        sides.append(side)
    return sides
