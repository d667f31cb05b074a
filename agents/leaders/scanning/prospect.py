"""A global search for a leader who can only try announcements and estimate how they did."""

import numpy as np

from stackelberg.agents.leaders.scanning.ascent import Ascent
from stackelberg.agents.leaders.scanning.scan import Scan, directions, ideal_occupancies
from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimate, Estimator
from stackelberg.optimize.limits import Limits

_PLAN = (
    *(("scan", 0.3), ("climb", 0.36), ("climb", 0.42), ("climb", 0.48), ("climb", 0.52)),
    *(("scan", 0.68), ("climb", 0.74), ("climb", 0.8), ("finish", 1.0)),
)
"""Each phase, and the share of the iterations at which it ends."""


class Prospect:
    """Scans from the best design so far, climbs from the peaks that it meets, and then does both
    once more. The climb that did best gets the remaining iterations.

    ``x`` is the announcement to try next. With ``local``, there is only a climb from the start.
    """

    def __init__(
        self, start: Array, estimator: Estimator, limits: Limits, iterations: int, local: bool
    ) -> None:
        self.x, self.estimator, self.limits, self.iterations = start, estimator, limits, iterations
        self._plan = list(_PLAN[-1:] if local else _PLAN)
        self._start, self._done, self._until = start, 0, 0.0
        self._phase: Scan | Ascent | None = None
        self._climbs: list[Ascent] = []
        self._peaks: list[tuple[Array, Estimate]] = []

    @property
    def _least(self) -> float:
        return 0.1 * float(min(self.estimator.population.temperatures))

    def tell(self, estimate: Estimate) -> None:
        """Take the estimate for ``x``, and move on."""
        self._done += 1
        if self._phase is None:
            self._peaks = [(self.x, estimate)]
            self._unpaid = estimate
        else:
            self._phase.tell(estimate)
        while self._plan and self._done >= self._until:
            kind, share = self._plan.pop(0)
            self._until = share * self.iterations
            if self._done < self._until or not self._plan:
                self._begin(kind)
        assert self._phase is not None
        self.x = self._phase.ask()

    def best(self) -> Array:
        """The design to recommend now."""
        if self._phase is None:
            return self._start
        if self._plan:
            return self._leader()[0]
        assert isinstance(self._phase, Ascent)
        x, estimate = self._phase.result()
        return x if estimate.value > self._unpaid.value else self._start

    def _leader(self) -> tuple[Array, Estimate]:
        scanned = self._phase.peaks() if isinstance(self._phase, Scan) else []
        known = [*self._peaks, *scanned, *(climb.result() for climb in self._climbs)]
        return max(known, key=lambda point: point[1].value)

    def _begin(self, kind: str) -> None:
        if isinstance(self._phase, Scan):
            self._peaks = self._phase.peaks() + self._peaks
        if kind == "scan":
            origin, estimate = self._leader()
            self._phase = self._scan(origin, estimate)
            return
        if kind == "climb" and self._peaks:
            self._phase = Ascent(*self._peaks.pop(0), self.limits, self._least)
        else:
            self._phase = Ascent(*self._leader(), self.limits, self._least)
        self._climbs.append(self._phase)

    def _scan(self, origin: Array, estimate: Estimate) -> Scan:
        population, rewards = self.estimator.population, self.estimator.rewards
        shares = np.array(population.shares)[:, None, None]
        ideal = shares * ideal_occupancies(population, rewards)
        shift = ideal - shares * population.occupancies(self.estimator.policies)
        wishes = shares * (rewards - np.median(rewards))
        in_vain = bool(self._climbs) and estimate.value <= self._unpaid.value + 3 * estimate.error
        appeal, liked = (population.pull(origin, list(table)) for table in (shift, wishes))
        rays = directions(appeal, liked, retry=in_vain)
        ceiling = max(float(np.vdot(ideal, rewards)), estimate.value + estimate.cost)
        return Scan(origin, estimate, rays, self.limits, ceiling, 10 * self._least)
