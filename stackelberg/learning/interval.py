"""How much a design could be worth, over all the rewards that the data do not rule out.

A normal approximation around the fit would not do. Where the follower never wavered, the fitted
value is flat and its slope says "certain", when the log tells nothing at all. So the interval is a
profile: the extremes of the value within a likelihood-ratio bound.
"""

import math

import numpy as np
from scipy.special import chdtri

from stackelberg.core.validate import Array
from stackelberg.learning.fitted_problem import FittedProblem
from stackelberg.learning.posterior import Fit, Posterior
from stackelberg.learning.temperature_profile import other_temperatures

_PASSES = 14
_SLICE = 0.55
"""The region is searched at the fitted temperature, and where this share of its rise is spent."""
_SHARES = (1.0, 0.5, 0.2, 0.06, 0.015)


def allowance(freedom: int, level: float) -> float:
    """How far the loss may rise within a confidence region."""
    return float(chdtri(freedom, 1 - level)) / 2


def value_range(
    problem: FittedProblem, x: Array, level: float, others: list[Fit]
) -> tuple[float, float]:
    """The least and the greatest value of ``x``, at a confidence ``level``.

    ``others`` are fits that differ in what the data leave open, and the range covers them too.
    """
    # One degree of freedom is the value's, and the design was tuned to the noise in each payment.
    rise = allowance(1 + int(np.count_nonzero(x > problem.limits.low)), level)
    posterior, ceiling = problem.posterior, problem.fit.loss + rise
    values = [problem.objective(fit).value(x) for fit in others]
    for fit in (problem.fit, *other_temperatures(posterior, problem.fit, _SLICE * rise)):
        # The slope fails on a plateau, but a follower more like the leader always serves it better.
        leads = _slope(problem, fit, x), posterior.tilt(problem.alignment)
        values += [
            _push(problem, fit, x, sign, lead, ceiling) for sign in (-1, 1) for lead in leads
        ]
    return min(values), max(values)


def _push(
    problem: FittedProblem, centre: Fit, x: Array, sign: int, direction: Array, ceiling: float
) -> float:
    """Tilt the posterior along the value's slope, until its loss has risen to ``ceiling``."""
    posterior, allowance = problem.posterior.at_known_temperature(), ceiling - centre.loss
    best, fit, stretch = problem.objective(centre).value(x), centre, 1.0
    reached = centre
    for _ in range(_PASSES):
        if not np.abs(direction).max() > 1e-200:
            break
        direction = direction / np.abs(direction).max()
        variance = direction @ posterior.solve(centre, direction, exact=True)
        if not variance > 0:
            break
        tilt = sign * stretch * math.sqrt(2 * allowance / variance) * direction
        fit = posterior.maximise(fit, tilt, steps=25)
        stretch *= np.clip(math.sqrt(allowance / max(fit.loss - centre.loss, 1e-9)), 0.3, 3)
        edge = _edge(posterior, centre, fit, ceiling)
        # The value bends, and may fall off a cliff before the edge: go only as far as it gains.
        origin = reached
        for share in _SHARES:
            trial = posterior.attempt(origin.point + share * (edge.point - origin.point), origin)
            if trial.loss <= ceiling:
                value = problem.objective(trial).value(x)
                if sign * (value - best) > 0:
                    best, reached = value, trial
        if reached is not origin:
            direction = _slope(problem, reached, x)
    return best


def _edge(posterior: Posterior, centre: Fit, beyond: Fit, ceiling: float) -> Fit:
    """The farthest fit within the bound, on the line from the best one through ``beyond``."""
    inside = centre
    near, far, share = 0.0, 2.0, 1.0
    for _ in range(9):
        trial = posterior.attempt(centre.point + share * (beyond.point - centre.point), beyond)
        if trial.loss <= ceiling:
            near, inside = share, trial
        else:
            far = share
        share = (near + far) / 2
    return inside


def _slope(problem: FittedProblem, fit: Fit, x: Array) -> Array:
    """The gradient of the value of ``x`` in the fit's reward."""
    posterior, basis = problem.posterior, problem.posterior.basis
    response = posterior.nominal(fit.point).respond(x, paid=fit.gain * posterior.population.paid(x))
    in_rewards = np.array(response.in_rewards(problem.payoff.slopes(response)[1]))
    return np.append(basis.pull(in_rewards, basis.weights(x)), 0.0)
