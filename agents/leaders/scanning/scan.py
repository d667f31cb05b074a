"""Finding where the follower changes its mind, by trying amounts along a few directions."""

import math
from itertools import pairwise

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population
from stackelberg.learning.estimators import Estimate
from stackelberg.mdp.optimal import optimal_policy
from stackelberg.optimize.limits import Limits

_MOST_SINGLES = 8
_LONGEST_STRIDE = 6
_SURPRISE = 0.1
"""The share of the gain on offer that one untried doubling of an amount may hide."""


def ideal_occupancies(population: Population, rewards: Array) -> list[Array]:
    """What each type would do if it wanted what the leader wants, and ended its episodes."""
    policies = [
        optimal_policy(mdp, reward - (reward.max() + 1e-6 if mdp.discount == 1 else 0.0))
        for mdp, reward in zip(population.mdps, rewards, strict=True)
    ]
    return population.occupancies(np.array(policies))


def directions(appeal: Array, wishes: Array, retry: bool) -> list[Array]:
    """The most appealing coordinates alone, then together, and those where the leader gains.

    On a ``retry``, the next most appealing ones stand alone.
    """
    order = np.roll(np.argsort(-appeal), -_MOST_SINGLES * retry)
    singles = [np.eye(1, len(appeal), i)[0] for i in order[:_MOST_SINGLES]]
    joint = [np.maximum(appeal, 0.0), np.maximum(wishes, 0.0)]
    return singles + [one for one in joint if np.count_nonzero(one) > 1]


class Scan:
    """Branch and bound on rays from an origin, for a gain that mostly rises in steps along them.

    Between two amounts, the net value can be the larger one's gain less the smaller one's cost. The
    gap with the highest such bound is split next.
    """

    def __init__(
        self,
        origin: Array,
        at_origin: Estimate,
        rays: list[Array],
        limits: Limits,
        ceiling: float,
        least: float,
    ) -> None:
        """No gain exceeds ``ceiling``, and an amount below ``least`` changes no behaviour."""
        self.origin, self.limits, self.ceiling = origin, limits, ceiling
        self._offer = max(ceiling - at_origin.value - at_origin.cost, 0.0)
        self._rays: list[tuple[Array, dict[float, Estimate | None]]] = []
        room = np.maximum(limits.reach - origin, np.minimum(limits.high - origin, origin))
        for ray in (one / one.max() for one in rays):
            top = min(room[ray > 0].max(), limits.budget / ray.sum())
            if top > 0:
                self._rays.append((ray, {min(least, top / 8): at_origin, top: None}))

    def ask(self) -> Array:
        """The next announcement: the origin again, if there is no room in any direction."""
        gaps = [
            (self._bound(low, high, seen), i, low, high, seen[high] is None and high < 2 * low)
            for i, (_, seen) in enumerate(self._rays)
            for low, high in pairwise(sorted(seen))
        ]
        if not gaps:
            return self.origin
        _, i, low, high, at_top = max(gaps)
        self._asked = i, high if at_top else max(math.sqrt(low * high), high / _LONGEST_STRIDE)
        return self._point(*self._asked)

    def tell(self, estimate: Estimate) -> None:
        if self._rays:
            (ray, seen), amount = self._rays[self._asked[0]], self._asked[1]
            seen[amount] = estimate
            # A payment that is seldom collected costs little, and may have to be far larger.
            room = (self.limits.farthest - self.origin)[ray > 0].max()
            top = min(_LONGEST_STRIDE * amount, room, self.limits.budget / ray.sum())
            if amount == max(seen) < top:
                seen[top] = None

    def peaks(self) -> list[tuple[Array, Estimate]]:
        """The announcements that did better than their neighbours on a ray, the best first."""
        found = []
        for i, (_, seen) in enumerate(self._rays):
            tried = [(amount, one) for amount, one in sorted(seen.items()) if one is not None]
            for k, (amount, one) in enumerate(tried):
                if k and all(one.value >= other.value for _, other in tried[k - 1 : k + 2]):
                    found.append((self._point(i, amount), one))
        return sorted(found, key=lambda peak: -peak[1].value)

    def _point(self, ray: int, amount: float) -> Array:
        return self.limits(self.origin + amount * self._rays[ray][0])

    def _bound(self, low: float, high: float, seen: dict[float, Estimate | None]) -> float:
        below, above = seen[low], seen[high]
        assert below is not None
        if above is None:
            return self.ceiling - below.cost
        gain = max(below.value + below.cost, above.value + above.cost)
        doublings = math.log2(high / low)
        # A gap that is narrower than the noise can tell must not draw all the remaining trials.
        bound = min(self.ceiling, gain + _SURPRISE * self._offer * doublings) - below.cost
        return bound if doublings > 0.05 else -math.inf
