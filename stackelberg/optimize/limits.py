"""What a design must keep within: bounds, a total budget and a number of sites."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from stackelberg.core import validate
from stackelberg.core.validate import Array

_BEYOND_USUAL = 1e4


class Face(NamedTuple):
    """Where a climb can go from a point."""

    free: NDArray[np.intp]
    """The coordinates that can move."""
    on_budget: bool = False
    """Whether they can only trade the budget among them."""
    flatten: Callable[[Array], None] | None = None
    """Takes from each row of an array what other sums do not allow."""


@dataclass(frozen=True, eq=False)
class Limits:
    """``0 ≤ low ≤ x ≤ high`` and ``Σx ≤ budget``, with at most ``max_sites`` sites in use.

    Calling it projects one ``x``, or an axis of them, onto the limits.
    """

    low: Array
    bound: Array
    """The upper bounds, whatever the budget. Some may be infinite."""
    budget: float = math.inf
    max_sites: int | None = None
    sites: NDArray[np.intp] | None = None
    """The site of each coordinate, numbered from 0. By default each is its own."""
    usual: Array | float = math.inf
    """Amounts that few good designs exceed. They set scales, and bound nothing."""

    @cached_property
    def high(self) -> Array:
        """The most that each coordinate can be."""
        return np.minimum(self.bound, self.low + max(self.budget - self.low.sum(), 0.0))

    @cached_property
    def reach(self) -> Array:
        """Finite amounts, up to which a design is first sought."""
        return np.minimum(self.high, self.usual)

    @cached_property
    def farthest(self) -> Array:
        """``high``, or where that is infinite, the largest amounts that a search tries outright."""
        return np.where(np.isinf(self.high), _BEYOND_USUAL * self.reach, self.high)

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        return np.arange(len(self.low)) if self.sites is None else self.sites

    @property
    def amounts(self) -> "Limits":
        """The limits of the coordinates that are amounts. Here all are."""
        return self

    @property
    def space(self) -> Box:
        return Box(self.low, self.high, dtype=np.float64)

    def __call__(self, x: ArrayLike) -> Array:
        wanted = np.asarray(x, dtype=np.float64)
        if wanted.shape[-1:] != self.low.shape or not math.isfinite(np.vdot(wanted, wanted)):
            wanted = validate.array("x", wanted, (*wanted.shape[:-1], len(self.low)))
        return self._projected(wanted)

    def _projected(self, wanted: Array) -> Array:
        allowed: Array = np.minimum(np.maximum(wanted, self.low), self.high)
        if self.max_sites is not None:
            wanted = np.where(self._chosen(wanted, allowed), wanted, 0.0)
            allowed = np.minimum(np.maximum(wanted, self.low), self.high)
        if self.budget < math.inf:
            for row in np.ndindex(allowed.shape[:-1]):
                if allowed[row].sum() > self.budget:
                    allowed[row] = self._spend_budget(wanted[row])
        return allowed

    def first(self, start: ArrayLike | None) -> Array:
        """A user's start within the limits, or else the least that they allow."""
        return self(self.low if start is None else validate.array("start", start, self.low.shape))

    def spent(self, x: Array) -> float:
        """What ``x`` takes of the budget."""
        return float(x.sum())

    def multiple(self, x: Array) -> float:
        """How many times the budget pays for ``x``."""
        return self.budget / spent if (spent := self.spent(x)) else math.inf

    def face(self, x: Array, gradient: Array) -> Face:
        can_rise, can_fall, price = x < self.high, x > self.low, 0.0
        if self.budget < math.inf and x.sum() >= self.budget * (1 - 1e-9) and can_fall.any():
            inside = can_rise & can_fall
            price = max(0.0, gradient[inside].mean() if inside.any() else gradient[can_fall].min())
        return Face(np.where(gradient > price, can_rise, can_fall).nonzero()[0], bool(price > 0))

    def used(self, x: Array) -> NDArray[np.intp]:
        """The sites that ``x`` uses."""
        return np.flatnonzero(np.bincount(self.groups, x))

    def only(self, coordinates: NDArray[np.bool_]) -> Self:
        """The bounds and the budget, with every other coordinate held at its least."""
        return replace(self, bound=np.where(coordinates, self.bound, self.low), max_sites=None)

    def at_sites_of(self, x: Array) -> Self:
        """Under a limit on sites, the limits for a climb that keeps to those of ``x``."""
        if self.max_sites is None:
            return self
        return self.only(np.isin(self.groups, self.used(self(x))))

    def _chosen(self, wanted: Array, clipped: Array) -> NDArray[np.bool_]:
        """The coordinates of the sites whose loss would move the point farthest."""
        gains = np.where(self.low > 0, np.inf, clipped * (2 * wanted - clipped))
        chosen = np.zeros(wanted.shape, dtype=bool)
        for row in np.ndindex(wanted.shape[:-1]):
            order = np.argsort(-np.bincount(self.groups, gains[row]), kind="stable")
            chosen[row] = np.isin(self.groups, order[: self.max_sites], kind="table")
        return chosen

    def _spend_budget(self, x: Array) -> Array:
        """Lower all coordinates alike, within their bounds, until they sum to the budget."""
        live = ((x > self.low) & (self.high > self.low)).nonzero()[0]
        wanted, low, high = x[live], self.low[live], self.high[live]
        spent = self.low.copy()
        room = self.budget - spent.sum()
        if room <= 0:
            return spent
        if wanted.max() > 1e6 * room:
            # Only distances from the last coordinate to be funded matter, and rounding would
            # swallow them.
            order = (low - wanted).argsort()
            last = order[min((high - low)[order].cumsum().searchsorted(room), len(live) - 1)]
            wanted = np.clip(wanted - wanted[last], -2 * high.max(), 2 * high.max())
        # The total is piecewise linear in the amount taken off, with a kink at each bound.
        kinks = np.concatenate((wanted - low, wanted - high))
        order = (-kinks).argsort()
        kinks, moving = kinks[order], np.where(order < len(live), 1.0, -1.0).cumsum()
        totals = np.zeros(len(kinks))
        totals[1:] = ((kinks[:-1] - kinks[1:]) * moving[:-1]).cumsum()
        extra = np.minimum(np.maximum(wanted - np.interp(room, totals, kinks) - low, 0), high - low)
        # Rounding must not leave the total above the budget.
        spent[live] = np.minimum(low + extra * (1 - 1e-14) * room / max(extra.sum(), room), high)
        return spent
