"""The global search where some settings are all or nothing, or may be only so many.

A search over sets of settings climbs a little in what is left for each set. That cannot pass a
cliff, so it runs once from each of a few anchors: unlike designs that the continuous search found,
with no setting, with the best set, and with all settings made continuous.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from stackelberg.core.progress import progress_bar
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.lbfgs import climb
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.continuation import FINAL, FINE, Accuracy, LocalSearch
from stackelberg.optimize.search.crossover import search_settings
from stackelberg.optimize.search.global_search import search
from stackelberg.optimize.search.objective import Design, Objective
from stackelberg.optimize.search.restricted import Restricted
from stackelberg.optimize.search.subsets import SubsetSearch

_SETS_A_RUN = 85_000
"""A search over so many sets gets a whole run's evaluations. More is quicker, and misses more."""
_LEAST_SHARE, _FEWEST = 0.125, 100
"""The least that it gets, as a share of a run and in evaluations."""
_MOST_SHARE = 0.7
"""The most that it gets of all runs. Each of its evaluations starts further from the last."""
_SETTINGS_SHARE = 0.6
"""The share of one run for a search in continuous settings alone."""
_FEW = 3
"""Sets of more members than this are also sought by rounding."""
_GREEDY, _MOST_STEPS = 0.6, 40
"""For those, the share of the evaluations for adding one at a time, over at most so many steps."""
_ROUNDED, _SMOOTHING = (0.5, 0.25, 0.05), (0.0, 0.1, 1.0)
"""The settings from which a design is rounded up, and where the climbs to such designs begin."""
_ANCHORS, _EACH_ANCHOR = 5, 3.0
"""The most anchors, and each one's evaluations as a multiple of those for sets alone."""
_ANCHORING = 0.12
"""The share of a run for each continuous search."""
_GENEROSITY = 1.1
"""An anchor is scaled by this, so that it stays on top of its cliffs as the settings move them."""
_SHORTFALL = 0.25
"""The share by which amounts are cut, to see what they keep the followers from."""
_STEPS, _FIRST_STEP, _PRECISION = 6, 0.3, 1e-3
"""Of the climb for each set, in the problem's scales. A longer one leaves time for fewer sets."""
_HALVINGS = 3
"""How often it may halve an amount. The anchor of no amounts stands for what lies further down."""
_CUTS = np.linspace(0.0, 0.7, 8)
"""The shares by which a set's amounts are cut, to look for a cheaper peak than the anchor's."""
_REFINED, _KEPT = 10, 4
"""The best sets whose climbs are finished, and the designs that are returned."""
_MINOR = 0.1
"""Anchors are alike if the same coordinates exceed this share of the largest."""
_IDLE = 1e-10
"""The share of the stake below which a setting is not worth having."""


def search_mixed(
    objective: Objective,
    rng: np.random.Generator,
    evaluations: float,
    starts: Sequence[Array] = (),
    progress: bool = False,
    runs: int = 1,
) -> list[Design]:
    """As ``search``, within limits of either kind."""
    limits = objective.limits
    if not isinstance(limits, MixedLimits):
        return search(objective, rng, evaluations, starts, progress, runs)
    if not limits.counted.any():
        inner = Restricted.at(objective, limits, limits.low)
        return _search_within(inner, rng, evaluations, starts, progress, runs)
    with progress_bar("design", None, progress) as bar:
        return _MixedSearch(objective, limits, rng, evaluations, runs, bar.update).run(starts)


def _search_within(
    inner: Restricted,
    rng: np.random.Generator,
    evaluations: float,
    starts: Sequence[Array],
    progress: bool = False,
    runs: int = 1,
) -> list[Design]:
    points = list(map(inner.point, starts))
    if len(inner.limits.low) and not len(inner.limits.amounts.low):
        found = search_settings(inner, rng, _SETTINGS_SHARE * evaluations, points, progress)
    else:
        found = search(inner, rng, evaluations, points, progress, runs)
    return list(map(inner.design, found))


def climb_mixed(
    objective: Objective,
    x: Array,
    rng: np.random.Generator,
    evaluations: float,
    accuracy: Accuracy,
) -> Design:
    """One climb, as in a search of so many ``evaluations``, that keeps to the choices in ``x``."""
    limits = objective.limits
    assert isinstance(limits, MixedLimits)
    inner = Restricted.at(objective, limits, x)
    if not len(inner.limits.low):
        return objective.judge(x)
    local = LocalSearch(inner, rng, evaluations)
    return inner.design(local.climb(inner.point(x), inner.limits, accuracy))


class _MixedSearch:
    def __init__(
        self,
        objective: Objective,
        limits: MixedLimits,
        rng: np.random.Generator,
        evaluations: float,
        runs: int,
        tick: Callable[[], object],
    ) -> None:
        self.objective, self.limits, self.rng, self._tick = objective, limits, rng, tick
        self.evaluations, self.runs, self.spent = evaluations, runs, 0
        self.largest, self.sets = _sets(limits)
        self.share = float(np.clip(self.sets / _SETS_A_RUN, _LEAST_SHARE, _MOST_SHARE * runs))
        self.loose = np.r_[np.ones(limits.settings.start, dtype=bool), ~limits.counted]
        """The coordinates that every set leaves free."""
        self.found: dict[bytes, Design] = {}
        """The best design for each set."""

    def run(self, starts: Sequence[Array]) -> list[Design]:
        limits = self.limits
        given = list(map(limits, starts))
        for x in (limits.low.copy(), *given):
            self._keep(self.objective.judge(x))
        if self.largest > _FEW:
            given += self._rounded()
        if self.loose.any():
            self._with_anchors(given)
        else:
            every = self.sets <= self.evaluations and limits.whole.all()
            each = self.share * (1 if limits.whole.all() else _EACH_ANCHOR)
            self._subsets(limits.low, given, math.inf if every else each * self.evaluations)
        self._refine(_REFINED)
        self._keep(self._climbed(self._best()[0].x, FINAL))
        best, *others = self._best()[:_KEPT]
        return [self._tidied(best), *others]

    def _with_anchors(self, given: list[Array]) -> None:
        limits, tried = self.limits, set[bytes]()
        relaxed = self._continuous(Restricted.relaxed(self.objective, limits), [])
        given = given + [limits(self._up(one.x, cut)) for one in relaxed[:2] for cut in _ROUNDED]
        bare = self._continuous(Restricted.at(self.objective, limits, limits.low), given)
        self._keep(bare[0])
        anchors = [
            limits.low,
            *(one.x for pair in zip(bare, relaxed, strict=False) for one in pair),
        ]
        each = _EACH_ANCHOR * min(self.share, self.runs / _ANCHORS) * self.evaluations
        for _ in range(_ANCHORS):
            fresh = (x for x in anchors if self._support(x) not in tried)
            if (anchor := next(fresh, None)) is None:
                break
            tried.add(self._support(anchor))
            before = self._best()[0]
            self._subsets(anchor, [*given, before.x], each if len(tried) > 1 else each / 2)
            if (best := self._best()[0]) is not before or len(tried) == 1:
                inner = Restricted.at(self.objective, limits, best.x)
                designs = self._continuous(inner, [best.x])
                self._keep(designs[0])
                anchors = [one.x for one in designs[:2]] + anchors
        self._refine(_REFINED)
        for one in self._best()[:2]:
            inner = Restricted.at(self.objective, limits, one.x)
            self._keep(self._continuous(inner, [one.x, *anchors[:_ANCHORS]])[0])

    def _subsets(self, anchor: Array, starts: list[Array], evaluations: float) -> None:
        """Search over sets, with what they leave free starting from no less than the anchor."""
        limits, until = self.limits, self.spent + max(evaluations, _FEWEST)
        least = _GENEROSITY * anchor * self.loose

        def settle(chosen: Mask, near: Array) -> Design:
            x = np.maximum(near, least)
            settings = x[limits.settings]
            settings[chosen & (settings == 0)] = 1.0
            settings[limits.counted & ~chosen] = 0.0
            self._count()
            rigid = limits.whole.all() and not self.loose.any()
            return self._keep(self.objective.judge(x) if rigid else self._nudged(x))

        def leverage(x: Array) -> tuple[Array, Array]:
            self._count()
            gradient, exposure = self.objective.leverage(x, self.rng)
            adjustable = (x - limits.low) * np.r_[np.ones(limits.settings.start), ~limits.whole]
            if adjustable.any():
                # What the followers would do for a little less sets how much has to be spent.
                self._count()
                below = self.objective.leverage(x - _SHORTFALL * adjustable, self.rng)[1]
                exposure = np.maximum(exposure, below)
            return gradient, exposure

        # Exposure bounds what a setting gains only while the rest of the design stays as it is.
        bounded = evaluations < math.inf and limits.whole.all() and not least.any()
        stake = self.objective.scales.stake if bounded else math.inf
        sets = SubsetSearch(limits, settle, leverage, lambda: self.spent >= until, stake)
        for x in starts:
            sets.add(self._chosen(x), x)
        steps = min(self.largest, _MOST_STEPS)
        sets.run(int(min(_GREEDY * evaluations / steps, len(limits.whole))) if steps > _FEW else 0)
        # Each anchor's best are finished, as another anchor may be ahead only for want of that.
        ranked = sorted((one.design for one in sets.seen.values()), key=lambda one: -one.value)
        for design in ranked[:_REFINED] if least.any() else ():
            extra = (design.x - limits.low) * self.loose
            rungs = (self.objective.judge(design.x - cut * extra) for cut in _CUTS)
            self._keep(self._climbed(max(rungs, key=lambda one: one.value).x, FINE))

    def _nudged(self, x: Array) -> Design:
        inner = Restricted.at(self.objective, self.limits, x)
        precision = max(_PRECISION * inner.scales.stake, inner.scales.noise / 4)
        evaluate, point = inner.smoothed(0.0, precision, self.rng), inner.point(x)

        def counted(x: Array) -> tuple[float, Array]:
            self._count()
            return evaluate(x)

        within, step = inner.limits.at_sites_of(point), _FIRST_STEP * inner.scales.amount
        is_amount = np.arange(len(point)) < self.limits.settings.start
        # Amounts fall by halves. A longer step would leap over a narrow peak, to paying nothing.
        for _ in range(_HALVINGS):
            floor = np.maximum(within.low, is_amount * point / 2)
            point = climb(counted, point, replace(within, low=floor), _STEPS, step, precision)
            if not (point <= floor)[floor > within.low].any():
                break
        return inner.design(inner.judge(point))

    def _climbed(self, x: Array, accuracy: Accuracy) -> Design:
        return climb_mixed(self.objective, x, self.rng, self.evaluations, accuracy)

    def _refine(self, count: int) -> None:
        for design in self._best()[:count]:
            self._keep(self._climbed(design.x, FINE))

    def _continuous(self, inner: Restricted, starts: list[Array]) -> list[Design]:
        return _search_within(inner, self.rng, _ANCHORING * self.evaluations, starts)

    def _rounded(self) -> list[Array]:
        """Designs from climbs in which every setting is continuous."""
        relaxed = Restricted.relaxed(self.objective, self.limits)
        local = LocalSearch(relaxed, self.rng, self.evaluations / 4, self._count)
        ends = (local.continuation(relaxed.limits.low, relaxed.limits, one) for one in _SMOOTHING)
        return [
            self.limits(self._up(relaxed.design(end).x, cut)) for end in ends for cut in _ROUNDED
        ]

    def _up(self, x: Array, cut: float) -> Array:
        """Whole settings from ``cut`` on are raised, in their order, to where they round to 1."""
        x = x.copy()
        settings, whole = x[self.limits.settings], self.limits.whole
        settings[whole] = np.where(settings >= cut, (1 + settings) / 2, 0.0)[whole]
        return x

    def _tidied(self, best: Design) -> Design:
        """Without the settings that do nothing, as free ones may."""
        floor = best.value - _IDLE * self.objective.scales.stake
        for k in self.limits.settings.start + np.flatnonzero(self._chosen(best.x)):
            if not self.limits.prices[k]:
                trial = self.objective.judge(np.where(np.arange(len(best.x)) == k, 0.0, best.x))
                best = trial if trial.value >= floor else best
        return best

    def _keep(self, design: Design) -> Design:
        key = self._chosen(design.x).tobytes()
        if key not in self.found or design.value > self.found[key].value:
            self.found[key] = design
        return design

    def _best(self) -> list[Design]:
        return sorted(self.found.values(), key=lambda one: -one.value)

    def _chosen(self, x: Array) -> Mask:
        return (x[self.limits.settings] > 0) & self.limits.counted

    def _support(self, x: Array) -> bytes:
        extra = (x - self.limits.low)[self.loose]
        return bytes(extra > _MINOR * extra.max())

    def _count(self) -> None:
        self.spent += 1
        self._tick()


def _sets(limits: MixedLimits) -> tuple[int, float]:
    """The most members that a set can have, and the most sets that there can be."""
    usable = limits.addable(limits.whole & False) & limits.counted
    prices = np.sort((limits.prices[limits.settings] * limits.whole)[usable])
    affordable = np.count_nonzero(prices.cumsum() <= limits.room * (1 + 1e-9))
    largest = int(min(affordable, limits.max_settings or math.inf))
    # Beyond some dozens of members, the count only has to be huge.
    return largest, float(sum(math.comb(len(prices), k) for k in range(min(largest, 30) + 1)))
