"""How much a design could be worth, over all the rewards that the data do not rule out.

A normal approximation around the fit would not do. Where the follower never wavered, the fitted
value is flat and its slope says "certain", when the log tells nothing at all. So the interval is a
profile: the extremes of the value within a likelihood-ratio bound.
"""

import math

import numpy as np
from scipy.special import chdtri

from stackelberg.incentive.costs import Behaviour
from stackelberg.learning.posterior import Fit
from stackelberg.learning.study import Study
from stackelberg.validate import Array

_PASSES = 14
_SHARES = (1.0, 0.5, 0.2, 0.06, 0.015)


def value_range(study: Study, x: Array, level: float, others: list[Fit]) -> tuple[float, float]:
    """The least and the greatest value of ``x``, at a confidence ``level``.

    ``others`` are fits that differ in what the data leave open, and the range covers them too.
    """
    # One degree of freedom is the value's, and the design was tuned to the noise in each payment.
    freedom = 1 + int(np.count_nonzero(x > study.limits.low))
    allowance = float(chdtri(freedom, 1 - level)) / 2
    # The slope fails on a plateau, but a follower more like the leader always serves it better.
    leads = _slope(study, study.fit, x), study.posterior.tilt(study.wishes)
    values = [_push(study, x, sign, lead, allowance) for sign in (-1, 1) for lead in leads]
    values += [study.objective(fit).value(x) for fit in others]
    return min(values), max(values)


def _push(study: Study, x: Array, sign: int, direction: Array, allowance: float) -> float:
    """Tilt the posterior along the value's slope, until its loss has risen by ``allowance``."""
    posterior, centre = study.posterior, study.fit
    best, fit, stretch = study.objective(centre).value(x), centre, 1.0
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
        edge = _edge(study, fit, allowance)
        # The value bends, and may fall off a cliff before the edge: go only as far as it gains.
        origin = reached
        for share in _SHARES:
            trial = posterior.attempt(origin.point + share * (edge.point - origin.point), origin)
            if trial.loss <= centre.loss + allowance:
                value = study.objective(trial).value(x)
                if sign * (value - best) > 0:
                    best, reached = value, trial
        if reached is not origin:
            direction = _slope(study, reached, x)
    return best


def _edge(study: Study, beyond: Fit, allowance: float) -> Fit:
    """The farthest fit within the bound, on the line from the best one through ``beyond``."""
    centre = inside = study.fit
    near, far, share = 0.0, 2.0, 1.0
    for _ in range(9):
        trial = study.posterior.attempt(
            centre.point + share * (beyond.point - centre.point), beyond
        )
        if trial.loss <= centre.loss + allowance:
            near, inside = share, trial
        else:
            far = share
        share = (near + far) / 2
    return inside


def _slope(study: Study, fit: Fit, x: Array) -> Array:
    """The gradient of the value of ``x`` in the fit's parameters."""
    population, cost = study.posterior.population, study.cost
    extra = (fit.gain - 1) * np.array([table(x) for table in population.payments])
    solutions = population.respond(x, study.posterior.table(fit.point) + extra)
    by_reward, by_gain = [], 0.0
    for i, solution in enumerate(solutions):
        payments, reward = population.payments[i], study.leader_rewards[i]
        charges = cost.gradient(x, Behaviour(solution.chain.occupancy(), solution.mdp, payments))[1]
        net = reward if charges is None else reward - charges
        by_reward.append(population.shares[i] * solution.return_gradient(net))
        by_gain += fit.gain * float(np.vdot(by_reward[-1], payments(x)))
    return np.append(by_reward, by_gain * study.posterior.fit_temperature)
