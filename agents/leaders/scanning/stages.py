"""Levers and amounts by turns, each tried while the other is held."""

from stackelberg.agents.leaders.scanning.lever_trials import LeverTrials
from stackelberg.agents.leaders.scanning.phases import Phases
from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimator, Measurement
from stackelberg.optimize.mixed_limits import MixedLimits

_PLAN = (("levers", 0.3), ("scan", 0.7), ("levers", 0.88), ("climb", 1.0))
"""Each stage, and the share of the iterations at which it ends."""


class Stages:
    """As ``Phases``, in a game with levers. Each stage starts from the last one's best design."""

    def __init__(
        self, start: Array, estimator: Estimator, limits: MixedLimits, iterations: int, local: bool
    ) -> None:
        self.estimator, self.limits, self.iterations, self.local = (
            estimator,
            limits,
            iterations,
            local,
        )
        self._plan = list(_PLAN) if limits.settings.start else [("levers", 1.0)]
        self._done = 0
        self._begin(start)

    @property
    def x(self) -> Array:
        return self._stage.x

    def tell(self, measured: Measurement) -> None:
        self._done += 1
        self._stage.tell(measured)
        if self._plan and self._done >= self._until:
            self._begin(self._stage.best())

    def best(self) -> Array:
        return self._stage.best()

    def _begin(self, start: Array) -> None:
        kind, share = self._plan.pop(0)
        self._until = share * self.iterations
        count = max(int(self._until) - self._done, 1)
        self._stage: LeverTrials | Phases = (
            LeverTrials(start, self.limits, count)
            if kind == "levers"
            else Phases(
                start,
                self.estimator,
                self.limits.holding(start),
                count,
                self.local or kind == "climb",
            )
        )
