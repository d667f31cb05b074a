"""Limits on a design of amounts and then settings, some of which are all or nothing."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.limits import Face, Limits
from stackelberg.optimize.polytope import SLACK, Polytope


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedLimits(Limits):
    """The last coordinates are settings, from 0 to 1. The budget bounds ``prices·x``.

    ``sites`` and ``max_sites`` concern only the amounts. A projection rounds the whole settings,
    keeps the largest settings that fit, and then takes the nearest point.
    """

    prices: Array
    whole: Mask
    """For each setting, whether it must be 0 or 1."""
    shared: sparse.csr_array
    """``[group, setting]`` weights, under which each group's settings sum to at most 1."""
    max_settings: int | None = None
    """The most settings above zero."""

    @classmethod
    def after(
        cls,
        amounts: Limits,
        prices: Array,
        whole: Mask,
        shared: sparse.csr_array,
        max_settings: int | None = None,
    ) -> Self:
        """Some limits, followed by settings at these ``prices``."""
        ones = np.ones(len(whole))
        return cls(
            np.r_[amounts.low, 0 * ones],
            np.r_[amounts.bound, ones],
            amounts.budget,
            amounts.max_sites,
            amounts.sites,
            np.r_[np.broadcast_to(amounts.usual, amounts.low.shape), ones],
            prices=np.r_[np.ones(len(amounts.low)), prices],
            whole=whole,
            shared=shared,
            max_settings=max_settings,
        )

    @cached_property
    def settings(self) -> slice:
        return slice(len(self.low) - len(self.whole), len(self.low))

    @cached_property
    def amounts(self) -> Limits:
        part = slice(self.settings.start)
        usual = np.broadcast_to(self.usual, self.low.shape)[part]
        return Limits(
            self.low[part], self.bound[part], self.budget, self.max_sites, self.sites, usual
        )

    @cached_property
    def room(self) -> float:
        """What the least amounts leave of the budget."""
        return max(self.budget - self.spent(self.low), 0.0)

    @cached_property
    def high(self) -> Array:
        free = np.full(len(self.low), np.inf)
        affordable = np.divide(self.room, self.prices, out=free, where=self.prices > 0)
        settings = affordable[self.settings]
        settings[self.whole] = settings[self.whole] * (1 + SLACK) >= 1
        high: Array = np.minimum(self.bound, self.low + affordable)
        return high

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        return np.append(self.amounts.groups, np.full(len(self.whole), -1))

    @cached_property
    def counted(self) -> Mask:
        """The settings that are either chosen or not: the whole ones, or under a limit, all."""
        return self.whole | (self.max_settings is not None)

    def spent(self, x: Array) -> float:
        return float(self.prices @ x)

    def used(self, x: Array) -> NDArray[np.intp]:
        return self.amounts.used(x[: self.settings.start])

    def only(self, coordinates: Mask) -> Self:
        """The settings all stay free."""
        return super().only(coordinates | (self.groups < 0))

    def holding(self, x: Array) -> Limits:
        """Plain limits on all coordinates, under which the settings stay as they are in ``x``."""
        amounts, held = self.amounts, x[self.settings]
        low = np.r_[amounts.low, held]
        # Plain limits count every coordinate in the budget, and the settings as one more site.
        return Limits(
            low,
            np.r_[amounts.bound, held],
            low.sum() + max(self.budget - self.spent(low), 0.0),
            None if self.max_sites is None else self.max_sites + int(held.any()),
            np.where(self.groups < 0, self.groups.max() + 1, self.groups),
            self.usual,
        )

    def addable(self, chosen: Mask) -> Mask:
        """The settings that could be above zero beside the ``chosen`` ones."""
        whole, prices = self.whole, self.prices[self.settings]
        fits = ~chosen & (self.high[self.settings] > 0)
        if np.count_nonzero(chosen) == self.max_settings:
            return fits & False
        if self.budget < math.inf:
            left = self.room - prices @ (chosen & whole)
            fits &= np.where(whole, prices <= left + SLACK * self.room, (prices == 0) | (left > 0))
        if self.shared.nnz:
            fits &= (self.rivals @ (chosen & whole) == 0) & ~(whole & (self.rivals @ chosen > 0))
        return fits

    def face(self, x: Array, gradient: Array) -> Face:
        polytope = self._polytope
        free, binding = polytope.face(x, gradient, self.low, self.high)

        def flatten(vectors: Array) -> None:
            polytope.flatten(vectors, free, binding)

        return Face(free.nonzero()[0], flatten=flatten if binding.any() else None)

    @cached_property
    def rivals(self) -> sparse.csr_array:
        """Above zero for two settings of one group."""
        return sparse.csr_array(self.shared.T @ self.shared)

    @cached_property
    def _polytope(self) -> Polytope:
        amounts = sparse.csr_array((self.shared.shape[0], self.settings.start))
        rows: Any = sparse.hstack([amounts, self.shared])
        totals = np.ones(self.shared.shape[0])
        if self.budget < math.inf:
            rows = sparse.vstack([rows, sparse.csr_array(self.prices[None])])
            totals = np.append(totals, self.budget)
        matrix = sparse.csr_array(rows, dtype=np.float64)
        filled = np.flatnonzero(np.diff(matrix.indptr))
        return Polytope.of(matrix[filled], totals[filled])

    def _projected(self, wanted: Array) -> Array:
        if wanted.ndim > 1:
            return np.array([self._projected(row) for row in wanted]).reshape(wanted.shape)
        low, high, amounts = self.low, self.high, slice(self.settings.start)
        if self.max_sites is not None:
            clipped = np.clip(wanted, low, high)[amounts]
            sites = self.amounts._chosen(wanted[amounts], clipped)
            high = np.r_[np.where(sites, high[amounts], low[amounts]), high[self.settings]]
        if self.counted.any():
            chosen, low, high = self._choice(wanted[self.settings]), low.copy(), high.copy()
            low[self.settings] = chosen & self.whole
            high[self.settings] *= chosen | ~self.counted
        return self._polytope.project(wanted, low, high)

    def _choice(self, wanted: Array) -> Mask:
        """Of the settings that are counted, the largest that fit together."""
        asked = np.where(self.whole, wanted >= 0.5, wanted > 0) & self.counted
        chosen = np.zeros(len(wanted), dtype=bool)
        while (fits := asked & self.addable(chosen)).any():
            chosen[np.where(fits, wanted, -np.inf).argmax()] = True
        return chosen
