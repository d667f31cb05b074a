"""Finding where a follower changes its mind, by trying amounts along some rays."""

import heapq
import math
from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.limits import Limits

_LONGEST_STRIDE = 6
"""The largest ratio of neighbouring trials. More is quicker, and skips more peaks."""
_HIDDEN = 0.1
"""The share of the gain on offer that one untried doubling of an amount may hide."""
_NARROWEST = 0.05
"""In doublings. A gap that is narrower than noise can tell must not draw all the trials."""


class Priced(Protocol):
    """A value, and the cost that has been taken from it."""

    @property
    def value(self) -> float: ...
    @property
    def cost(self) -> float: ...


Outcome = TypeVar("Outcome", bound=Priced)


class Scan(Generic[Outcome]):
    """Branch and bound on rays from an origin, for a gain that mostly rises in steps along them.

    Between two amounts, the net value can be the larger one's gain less the smaller one's cost. The
    gap with the highest such bound is split next.
    """

    def __init__(
        self,
        origin: Array,
        at_origin: Outcome,
        rays: Iterable[Array],
        limits: Limits,
        ceiling: float,
        least: float,
    ) -> None:
        """No gain exceeds ``ceiling``, and an amount below ``least`` changes no behaviour."""
        self.origin, self.limits = origin, limits
        self._ceiling = max(ceiling, at_origin.value + at_origin.cost)
        self._offer = self._ceiling - at_origin.value - at_origin.cost
        self._rays: list[tuple[Array, dict[float, Outcome]]] = []
        self._gaps: list[tuple[float, int, float, float]] = []
        room = np.maximum(limits.reach - origin, np.minimum(limits.high - origin, origin))
        for ray in (one / one.max() for one in rays):
            if (top := min(room[ray > 0].max(), limits.multiple(ray))) > 0:
                low = min(least, top / 8)
                self._rays.append((ray, {low: at_origin}))
                self._queue(len(self._rays) - 1, low, top)

    @property
    def finished(self) -> bool:
        return not self._gaps

    def ask(self) -> Array:
        """The next point to try: the origin again, if nothing is left."""
        return self.origin if self.finished else self._point(self._gaps[0][1], self._amount())

    def tell(self, outcome: Outcome) -> None:
        if self.finished:
            return
        amount, (_, i, low, high) = self._amount(), heapq.heappop(self._gaps)
        ray, seen = self._rays[i]
        seen[amount] = outcome
        if amount == high:  # A payment that is seldom collected may have to be far larger.
            room = (self.limits.farthest - self.origin)[ray > 0].max()
            high = min(_LONGEST_STRIDE * amount, room, self.limits.multiple(ray))
        self._queue(i, low, amount)
        if high > amount:
            self._queue(i, amount, high)

    def peaks(self, count: int) -> list[tuple[Array, Outcome]]:
        """The best points of those that did better than their neighbours on a ray."""
        found = []
        for i, (_, seen) in enumerate(self._rays):
            amounts = sorted(seen)
            for k, amount in enumerate(amounts[1:], 1):
                if all(seen[amount].value >= seen[one].value for one in amounts[k - 1 : k + 2]):
                    found.append((-seen[amount].value, i, amount))
        return [(self._point(i, at), self._rays[i][1][at]) for _, i, at in sorted(found)[:count]]

    def _amount(self) -> float:
        _, i, low, high = self._gaps[0]
        if high not in self._rays[i][1] and high < 2 * low:
            return high
        return max(math.sqrt(low * high), high / _LONGEST_STRIDE)

    def _point(self, ray: int, amount: float) -> Array:
        return self.limits(self.origin + amount * self._rays[ray][0])

    def _queue(self, ray: int, low: float, high: float) -> None:
        seen, gain, doublings = self._rays[ray][1], self._ceiling, math.log2(high / low)
        if high in seen:
            if doublings <= _NARROWEST:
                return
            known = max(seen[end].value + seen[end].cost for end in (low, high))
            gain = min(gain, known + _HIDDEN * self._offer * doublings)
        heapq.heappush(self._gaps, (seen[low].cost - gain, ray, low, high))
