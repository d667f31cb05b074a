"""What is left to choose once the settings that are all or nothing have been chosen."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.lbfgs import Evaluate
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.objective import Design, Objective, Scales


class Restricted(Objective):
    """An objective in its amounts and some ``free`` settings, with ``fixed`` others at 1.

    Beside settings, amounts are counted in the scales' amount, so that all move alike.
    """

    def __init__(
        self, whole: Objective, limits: MixedLimits, fixed: Mask, free: Mask, shared: Any
    ) -> None:
        self.whole, self._scales, amounts = whole, whole.scales, limits.amounts
        self._base = np.r_[np.zeros(len(amounts.low)), fixed]
        self._kept = np.r_[np.arange(len(amounts.low)), len(amounts.low) + np.flatnonzero(free)]
        self._units = np.ones(len(self._kept))
        budget = max(limits.budget - limits.spent(self._base), amounts.spent(amounts.low))
        self.limits: Limits = replace(amounts, budget=budget)
        if free.any():
            unit = self._units[: len(amounts.low)] = whole.scales.amount
            self._scales = whole.scales._replace(amount=1.0)
            low, bound, usual = amounts.low / unit, amounts.bound / unit, amounts.usual / unit
            self.limits = MixedLimits.after(
                replace(amounts, low=low, bound=bound, budget=budget / unit, usual=usual),
                limits.prices[limits.settings][free] / unit,
                free[free] & False,
                sparse.csr_array(shared[:, free]),
            )

    @classmethod
    def at(cls, whole: Objective, limits: MixedLimits, x: Array) -> Self:
        """The settings that ``x`` uses are 1 if whole, and else free. So are those not counted."""
        chosen = x[limits.settings] > 0
        fixed, free = chosen & limits.whole, ~limits.whole & (chosen | ~limits.counted)
        if free.any():
            free &= limits.shared.T @ (limits.shared @ fixed) == 0
        return cls(whole, limits, fixed, free, limits.shared)

    @classmethod
    def relaxed(cls, whole: Objective, limits: MixedLimits) -> Self:
        """Every setting is free, and a limit on their number is one on their sum."""
        free, shared = limits.addable(limits.whole & False), limits.shared
        if limits.max_settings:
            count = np.full((1, len(free)), 1 / limits.max_settings)
            shared = sparse.csr_array(sparse.vstack([shared, sparse.csr_array(count)]))
        return cls(whole, limits, free & False, free, shared)

    @property
    def scales(self) -> Scales:
        return self._scales

    def point(self, x: Array) -> Array:
        """The free coordinates of a design, within the limits."""
        return self.limits(x[self._kept] / self._units)

    def design(self, found: Design) -> Design:
        """A design of this objective, as one of the whole."""
        return found._replace(x=self._embedded(found.x))

    def judge(self, x: Array) -> Design:
        return self.whole.judge(self._embedded(x))._replace(x=x)

    def smoothed(self, smoothing: float, precision: float, rng: np.random.Generator) -> Evaluate:
        evaluate = self.whole.smoothed(smoothing, precision, rng)

        def restricted(x: Array) -> tuple[float, Array]:
            value, gradient = evaluate(self._embedded(x))
            return value, gradient[self._kept] * self._units

        return restricted

    def initial(self, rng: np.random.Generator) -> Array:
        return self.point(self.whole.initial(rng))

    def _embedded(self, x: Array) -> Array:
        full: Array = self._base.copy()
        full[self._kept] = x * self._units
        return full
