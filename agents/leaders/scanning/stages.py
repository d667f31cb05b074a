"""Levers and amounts by turns, each tried while the other is held."""

import numpy as np

from stackelberg.agents.leaders.scanning.lever_trials import LeverTrials
from stackelberg.agents.leaders.scanning.phases import Phases
from stackelberg.agents.leaders.scanning.rays import ideal_settings
from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimator, Measurement
from stackelberg.optimize.mixed_limits import MixedLimits

_PLAN = ("levers", 0.25), ("scan", 0.55), ("ideal", 0.75), ("levers", 0.9), ("climb", 1.0)
"""Each stage, and the share of the iterations at which it ends."""


class Stages:
    """As ``Phases``, in a game with levers. Each stage starts from the best design so far.

    One scans under the levers that would be best if the follower did as the leader likes, since a
    lever may gain nothing until the follower is paid to use it.
    """

    def __init__(
        self, start: Array, estimator: Estimator, limits: MixedLimits, iterations: int, local: bool
    ) -> None:
        self.estimator, self.limits = estimator, limits
        self.iterations, self.local = iterations, local
        self._plan = list(_PLAN) if limits.settings.start else [("levers", 1.0)]
        self._ideal = limits(np.r_[limits.amounts.low, ideal_settings(estimator, limits)])
        self._done, self._top, self._kept = 0, -np.inf, start
        self._begin(start)

    @property
    def x(self) -> Array:
        return self._stage.x

    def tell(self, measured: Measurement) -> None:
        self._done, self._top = self._done + 1, max(self._top, measured.value)
        self._stage.tell(measured)
        if self._plan and self._done >= self._until:
            self._begin(self.best())

    def best(self) -> Array:
        return self._stage.best() if self._top >= self._to_beat else self._kept

    def _begin(self, start: Array) -> None:
        kind, share = self._plan.pop(0)
        self._until, self._to_beat = share * self.iterations, -np.inf
        count, settings = max(int(self._until) - self._done, 1), self.limits.settings
        if kind == "ideal" and not self.local and (start != self._ideal)[settings].any():
            self._kept, self._to_beat, self._top, start = start, self._top, -np.inf, self._ideal
        self._stage: LeverTrials | Phases
        if kind == "levers":
            self._stage = LeverTrials(start, self.limits, count, self._ideal[settings] > 0)
        else:
            local = self.local or kind == "climb"
            self._stage = Phases(start, self.estimator, self.limits.holding(start), count, local)
