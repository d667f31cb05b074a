"""Choosing some settings of many: a beam search that widens, with exchanges between its passes.

As in network interdiction, a setting can matter only if the followers meet what it changes, which
its exposure measures. So sets are ranked in two ways, which take turns: by the value predicted for
them, and by how exposed each member was when it was added. The second finds the sets of which no
part gains anything, such as a cut of three parallel routes.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.objective import Design

T = TypeVar("T")

_FIRST_WIDTH, _WIDENING = 16, 2.5
"""The sets tried of each size in the first pass, and the factor from one pass to the next."""
_PARENTS = 0.3
"""The share of those that are added to. More tries fewer additions to each."""
_DEEPENING, _MOST_WEIGHED = 3, 100
"""Each pass starts from the best set less so many more members, of the first so many."""
_PATIENCE = 3
"""A pass ends after so many sizes that gain nothing. More finds longer chains of settings."""
_UNEXPOSED = 1e-3
"""A gain for less exposure than this says nothing of the gain for more."""
_OPTIMISM = 2.0
"""A setting is taken to gain at most its exposure times this multiple of the gains in sight."""


@dataclass(eq=False)
class Subset:
    chosen: Mask
    design: Design
    relevance: float
    """The product of its members' exposures, each as it was added."""
    leverage: tuple[Array, Array] | None = None
    addable: Mask | None = None


class SubsetSearch:
    """``settle`` gives the best design for a choice of settings, from a design nearby.

    ``leverage`` is as an ``Objective``'s. The search stops once ``exhausted`` says so. A setting's
    price is taken to be part of the cost. ``stake`` is the size of the gains on offer; if it is
    infinite, no set is passed over as hopeless.
    """

    def __init__(
        self,
        limits: MixedLimits,
        settle: Callable[[Mask, Array], Design],
        leverage: Callable[[Array], tuple[Array, Array]],
        exhausted: Callable[[], bool],
        stake: float,
    ) -> None:
        self.limits, self.stake, self._worst = limits, stake, np.inf
        self._settle, self._leverage_at, self._exhausted = settle, leverage, exhausted
        self._prices = limits.prices[limits.settings]
        self._least = self._prices * limits.whole
        self._rates = np.full(len(self._prices), np.nan)
        """Each setting's latest gain for a unit of exposure: its pseudo-cost."""
        self.seen: dict[bytes, Subset] = {}
        self.best = self.empty = self.add(limits.whole & False, limits.low)

    def add(self, chosen: Mask, near: Array, relevance: float = 1.0) -> Subset:
        """The subset, which is settled only the first time."""
        if (subset := self.seen.get(key := chosen.tobytes())) is None:
            subset = self.seen[key] = Subset(chosen, self._settle(chosen, near), relevance)
            if len(self.seen) == 1 or subset.design.value > self.best.design.value:
                self.best = subset
            self._worst = min(self._worst, subset.design.value)
        subset.relevance = max(subset.relevance, relevance)
        return subset

    def run(self, breadth: int = 0) -> None:
        """Add one setting at a time, and then search more widely until every set has been tried.

        Each of those first steps takes the best of at least ``breadth`` settings.
        """
        width, depth = float(_FIRST_WIDTH), 0
        self._beam([self.empty], max(breadth, _FIRST_WIDTH), 1)
        while not self._exhausted():
            parents = int(_PARENTS * width)
            self._exchange(int(width), parents)
            depth += _DEEPENING
            root = self._thinned(depth)
            if self._beam([root], int(width), parents) and root is self.empty:
                return
            width *= _WIDENING

    def _thinned(self, count: int) -> Subset:
        """The best set, less so many members: those that it misses least."""
        best = self.best
        members = np.flatnonzero(best.chosen)
        if len(members) <= count or self._exhausted():
            return self.empty
        missed = [-self._without(best, k).design.value for k in members[:_MOST_WEIGHED]]
        return self._without(best, members[np.argsort(missed, kind="stable")[:count]])

    def _without(self, subset: Subset, members: Indices | np.integer) -> Subset:
        chosen = subset.chosen.copy()
        chosen[members] = False
        return self.add(chosen, subset.design.x, _UNEXPOSED**3)

    def _exchange(self, width: int, parents: int) -> None:
        """Drop one of the best set's members and add others, for as long as that gains."""
        best = None
        while best is not self.best and not self._exhausted():
            best, members = self.best, np.flatnonzero(self.best.chosen)
            if len(members) > width:  # Those whose slope is least are the likeliest to go.
                members = members[np.argsort(self._leverage(best)[0][members])[:width]]
            fewer = [self._without(best, k) for k in members]
            self._beam([best, *fewer], width, parents + 1, patience=1)

    def _beam(
        self, level: list[Subset], width: int, parents: int, patience: int = _PATIENCE
    ) -> bool:
        """Grow the sets, size by size. Say whether none was left out."""
        complete, idle, top = True, 0, max(one.design.value for one in level)
        while idle < patience:
            level = [one for one in level if self._addable(one).any()]
            if not level:
                return complete
            by_value = sorted(level, key=lambda one: -one.design.value)
            by_relevance = sorted(by_value, key=lambda one: -one.relevance)
            kept = list(islice(_in_turn(by_value, by_relevance), parents))
            complete &= len(kept) == len(level)
            level = self._children(kept, width)
            if self._exhausted():
                return False
            complete &= len(level) < width
            if not level:
                return complete
            reached = max(one.design.value for one in level)
            idle, top = 0 if reached > top or complete else idle + 1, max(top, reached)
        return False

    def _children(self, parents: list[Subset], width: int) -> list[Subset]:
        """The most promising sets with one member more."""
        slopes, exposure = np.array([self._leverage(one) for one in parents]).swapaxes(0, 1)
        values, relevance = np.array([(one.design.value, one.relevance) for one in parents]).T
        gains = np.where(np.isnan(self._rates), slopes, self._rates * exposure - self._prices)
        predicted, relevances = values[:, None] + gains, relevance[:, None] * exposure
        hopeful = np.flatnonzero([self._hopeful(one) for one in parents])
        ranked = [
            hopeful[np.argsort(-score.ravel()[hopeful], kind="stable")].tolist()
            for score in (predicted, relevances)
        ]
        children: dict[Subset, None] = {}
        for place in _in_turn(*ranked):
            if len(children) == width or self._exhausted():
                break
            i, k = divmod(place, len(self._prices))
            chosen = parents[i].chosen.copy()
            chosen[k] = True
            child = self.add(chosen, parents[i].design.x, relevances[i, k])
            children[child] = None
            if exposure[i, k] > _UNEXPOSED:
                gain = child.design.value - values[i] + self._prices[k]
                self._rates[k] = gain / exposure[i, k]
        return list(children)

    def _hopeful(self, subset: Subset) -> Mask:
        """What is worth adding. A last member must be exposed enough to make up for the others."""
        addable, exposure = self._addable(subset), self._leverage(subset)[1]
        if self.stake == np.inf:
            return addable
        if np.count_nonzero(subset.chosen) + 1 != self.limits.max_settings:
            return addable & (exposure > _UNEXPOSED**2)
        best = self.best.design.value
        most = _OPTIMISM * max(self.stake, best - self._worst)
        hopeful: Mask = addable & (subset.design.value + most * exposure - self._least > best)
        return hopeful

    def _addable(self, subset: Subset) -> Mask:
        if subset.addable is None:
            subset.addable = self.limits.addable(subset.chosen) & self.limits.counted
        return subset.addable

    def _leverage(self, subset: Subset) -> tuple[Array, Array]:
        if subset.leverage is None:
            gradient, exposure = self._leverage_at(subset.design.x)
            subset.leverage = gradient[self.limits.settings], exposure
        return subset.leverage


def _in_turn(*rankings: Iterable[T]) -> Iterator[T]:
    """The entries of some rankings of the same things, from each in turn, without repeats."""
    seen = set[T]()
    for entry in chain.from_iterable(zip(*rankings, strict=True)):
        if entry not in seen:
            seen.add(entry)
            yield entry
