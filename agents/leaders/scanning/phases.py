"""A global search for a leader who can only try announcements and estimate how they did."""

import numpy as np

from stackelberg.agents.leaders.scanning.rays import directions, ideal_occupancies
from stackelberg.agents.leaders.scanning.rprop import Rprop
from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimator, Measurement
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.scan import Scan

_PLAN = (
    *(("scan", 0.3), ("climb", 0.36), ("climb", 0.42), ("climb", 0.48), ("climb", 0.52)),
    *(("scan", 0.68), ("climb", 0.74), ("climb", 0.8), ("finish", 1.0)),
)
"""Each phase, and the share of the iterations at which it ends."""
_SHORTEST_STEP = 0.1
"""In temperatures. A shorter one changes behaviour by less than a sample can show."""


class Phases:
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
        self._phase: Scan[Measurement] | Rprop | None = None
        self._climbs: list[Rprop] = []
        self._peaks: list[tuple[Array, Measurement]] = []

    @property
    def _temperature(self) -> float:
        return float(min(self.estimator.population.temperatures))

    def tell(self, measured: Measurement) -> None:
        """Take the estimate for ``x``, and move on."""
        self._done += 1
        if self._phase is None:
            self._peaks = [(self.x, measured)]
            self._unpaid = measured
        else:
            self._phase.tell(measured)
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
            return self._incumbent()[0]
        assert isinstance(self._phase, Rprop)
        x, measured = self._phase.result()
        return x if measured.value > self._unpaid.value else self._start

    def _incumbent(self) -> tuple[Array, Measurement]:
        scanned = self._phase.peaks(1) if isinstance(self._phase, Scan) else []
        known = [*self._peaks, *scanned, *(climb.result() for climb in self._climbs)]
        return max(known, key=lambda point: point[1].value)

    def _begin(self, kind: str) -> None:
        if isinstance(self._phase, Scan):
            self._peaks = self._phase.peaks(len(_PLAN)) + self._peaks
        if kind == "scan":
            self._phase = self._scan(*self._incumbent())
            return
        start = self._peaks.pop(0) if kind == "climb" and self._peaks else self._incumbent()
        self._phase = Rprop(*start, self.limits, _SHORTEST_STEP * self._temperature)
        self._climbs.append(self._phase)

    def _scan(self, origin: Array, measured: Measurement) -> Scan[Measurement]:
        population, rewards = self.estimator.population, self.estimator.rewards
        shares = np.array(population.shares)[:, None, None]
        ideal = shares * ideal_occupancies(population, rewards)
        shift = ideal - shares * population.occupancies(self.estimator.policies)
        rays = directions(population, rewards, origin, shift)
        ceiling = float(np.vdot(ideal, rewards))
        return Scan(origin, measured, rays, self.limits, ceiling, self._temperature)
