"""Choosing levers by trying them.

How a follower would adapt to other dynamics depends on its reward, which is not learnt here. So
only trials tell what a lever is worth, and the known dynamics tell which trials come first.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.learning.estimators import Measurement
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.objective import Design
from stackelberg.optimize.search.subsets import SubsetSearch

_CHOOSING, _CHOOSING_PARTIAL, _ADJUSTING = 0.75, 0.35, 0.85
"""The shares of the trials by which whole settings are chosen, with no partial levers and with
some, and by which those are adjusted. The rest measure the best designs again."""
_FIRST_STEP, _LAST_STEP = 0.5, 0.01
"""Of a partial lever's setting."""
_CONFIDENCE = 1.0
"""In standard errors: how far behind a design may seem, and still be measured again first."""


class _Untried(Exception):
    def __init__(self, x: Array) -> None:
        self.x = x


class LeverTrials:
    """Tries sets of levers, then moves the partial ones, and then races the best designs.

    ``x`` is the announcement to try next; its amounts stay those of the start. The search is run
    again on all measurements so far until it asks for a new one, so they are all its state.
    """

    def __init__(self, start: Array, limits: MixedLimits, iterations: int, likely: Mask) -> None:
        """``likely`` is one more set of levers to try."""
        self.x, self.start, self.likely = start, start, likely
        self.iterations, amounts = iterations, slice(limits.settings.start)
        held = replace(limits.amounts, low=start[amounts], bound=start[amounts], max_sites=None)
        self.limits = MixedLimits.after(
            held, limits.prices[limits.settings], limits.whole, limits.shared, limits.max_settings
        )
        self._trials: dict[bytes, list[Measurement]] = {}

    def tell(self, measured: Measurement) -> None:
        self._trials.setdefault(self.x.tobytes(), []).append(measured)
        try:
            self._search()
            self.x = self._leading(_CONFIDENCE)
        except _Untried as asked:
            self.x = asked.x

    def best(self) -> Array:
        """The design to recommend now. One lucky trial does not make it."""
        return self._leading(-_CONFIDENCE / 2) if self._trials else self.start

    def _leading(self, optimism: float) -> Array:
        def bound(key: bytes) -> float:
            values, errors = np.array([(one.value, one.error) for one in self._trials[key]]).T
            return float(values.mean() + optimism * errors.mean() / len(values) ** 0.5)

        return np.frombuffer(max(self._trials, key=bound)).copy()

    def _search(self) -> None:
        limits, asked = self.limits, set[bytes]()
        partial = np.flatnonzero(~limits.whole) + limits.settings.start

        def measured(x: Array) -> Measurement:
            asked.add(key := x.tobytes())
            if key not in self._trials:
                raise _Untried(x)
            return self._trials[key][0]

        def settle(chosen: Mask, near: Array) -> Design:
            x = np.r_[self.start[: limits.settings.start], chosen]
            return Design(x, *measured(x)[:2])

        def leverage(x: Array) -> tuple[Array, Array]:
            return measured(x).gradient, measured(x).exposure

        def past(share: float) -> bool:
            return len(asked) >= share * self.iterations

        share = _CHOOSING_PARTIAL if len(partial) else _CHOOSING
        first = Design(self.start, *measured(self.start)[:2])
        sets = SubsetSearch(self._all_whole, settle, leverage, lambda: past(share), np.inf)
        for settings in (self.start[limits.settings], self.likely):
            x = self._all_whole(np.r_[limits.amounts.low, settings])
            sets.add(x[limits.settings] > 0, x)
        sets.run()
        x, step = max(first, sets.best.design, key=lambda one: one.value).x, _FIRST_STEP
        # A compass search, which takes the most exposed levers first.
        while len(partial) and step > _LAST_STEP:
            before = x
            for k in partial[np.argsort(-measured(x).exposure[~limits.whole], kind="stable")]:
                for sign in (1, -1):
                    if past(_ADJUSTING):
                        return
                    trial = limits(x + sign * step * np.eye(1, len(x), k)[0])
                    x = trial if measured(trial).value > measured(x).value else x
            step /= 2 if x is before else 1

    @cached_property
    def _all_whole(self) -> MixedLimits:
        return replace(self.limits, whole=self.limits.whole | True)
