"""The payoffs of one rational type that agree with all its responses so far."""

import math

import numpy as np

from stackelberg.agents.leaders.finite.learn_to_commit.prior import payoff_prior
from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices
from stackelberg.finite.payoffs import Payoff

_BLUR = 1e-10
"""The variance of a noise on each comparison, which keeps the covariance from becoming singular."""
_NEGLIGIBLE = 0.02
"""A site whose update moves its marginal by less than this share of it is left as it is."""
_REVISED = 150
"""The most earlier responses that are gone over again after each new one."""


class VersionSpace:
    """A response j to x says that x·(Bⱼ − Bₗ) ≥ 0 for every l. Expectation propagation (Minka 2001)
    keeps a normal distribution with the moments of the prior, cut down to those half-spaces."""

    def __init__(self, own: Payoff, kind: int) -> None:
        self.own, self.turn = own, 0
        self.mean, self.covariance = payoff_prior(own, kind)
        self.cases = own.cases(np.empty((0, own.size)))
        self.taken = np.empty(0, dtype=np.intp)
        self.sites = np.empty((0, own.actions, 2))

    def add(self, x: Array, action: int) -> None:
        """Take in a response."""
        self.cases = np.concatenate([self.cases, self.own.cases(x[None])])
        self.taken = np.append(self.taken, action)
        self.sites = np.concatenate([self.sites, np.zeros((1, self.own.actions, 2))])
        count = len(self.taken)
        self.turn += _REVISED
        earlier = (self.turn + np.arange(min(count, _REVISED))) % count
        rows = np.concatenate([[count - 1], earlier, [count - 1]])
        _propagate(self.mean, self.covariance, self.sites, self.cases, self.taken, rows)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Tables ``[draw, action, case]``."""
        root = np.linalg.cholesky(self.covariance + 1e-11 * np.eye(len(self.mean)))
        flat = self.mean + rng.standard_normal((count, len(self.mean))) @ root.T
        return flat.reshape(count, self.own.actions, -1)


@kernel(writes="mean covariance sites")
def _propagate(
    mean: Array, covariance: Array, sites: Array, cases: Array, taken: Indices, rows: Indices
) -> None:
    """Update the sites of some rows in turn. A site is the precision and the shift of one gap."""
    size, width, shared = len(mean), cases.shape[2], cases.shape[1] == 1
    at, slopes, along = np.empty(2 * width, np.intp), np.empty(2 * width), np.empty(size)
    for row in rows:
        action = taken[row]
        for rival in range(sites.shape[1]):
            if rival == action:
                continue
            for i in range(width):
                at[i], at[width + i] = action * width + i, rival * width + i
                slopes[i] = cases[row, 0 if shared else action, i]
                slopes[width + i] = -cases[row, 0 if shared else rival, i]
            gap = variance = 0.0
            for i in range(2 * width):
                if slopes[i] != 0:
                    gap += slopes[i] * mean[at[i]]
                    for j in range(2 * width):
                        variance += slopes[i] * slopes[j] * covariance[at[i], at[j]]
            precision, shift = sites[row, rival, 0], sites[row, rival, 1]
            if not variance > 0 or not precision * variance < 1:
                continue
            # The gap without this site, and its moments once it is cut off at 0.
            wide = variance / (1 - precision * variance)
            centre = wide * (gap / variance - shift)
            scale = math.sqrt(wide + _BLUR)
            z = max(centre / scale, -6.0)
            hazard = math.exp(-z * z / 2) * math.sqrt(2 / math.pi) / math.erfc(-z / math.sqrt(2))
            narrow = wide * (1 - wide / scale**2 * hazard * (z + hazard))
            moved = centre + wide / scale * hazard
            if abs(narrow / variance - 1) + abs(moved - gap) / math.sqrt(variance) < _NEGLIGIBLE:
                continue
            sites[row, rival, 0] = 1 / narrow - 1 / wide
            sites[row, rival, 1] = moved / narrow - centre / wide
            along[:] = 0.0
            for i in range(2 * width):
                for j in range(size):
                    along[j] += slopes[i] * covariance[at[i], j]
            for i in range(size):
                mean[i] += along[i] * (moved - gap) / variance
                factor = along[i] * (narrow - variance) / variance**2
                for j in range(size):
                    covariance[i, j] += factor * along[j]
