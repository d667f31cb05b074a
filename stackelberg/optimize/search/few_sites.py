"""Designs that use few sites.

What is done for k sites begins with all that is done for k − 1, so allowing more never does worse.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.core.validate import Array
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.explorer import Design, Explorer
from stackelberg.optimize.search.moves import mild_stage
from stackelberg.optimize.search.objective import EXACT, Stage

_ONE_BY_ONE = 16


def search_sites(explorer: Explorer, sizes: range) -> None:
    """Thin out the best designs without a limit, then search each number of sites in turn."""
    until = explorer.spent + 0.3 * explorer.evaluations
    for design in list(explorer.parents):
        if explorer.spent < until:
            _thin(explorer, design)
    forced = len(explorer.limits.used(explorer.nothing.x))
    for size in range(max(sizes.start, forced + 1), sizes.stop):
        if size > 2 and explorer.same(explorer.best(size - 1)[0], explorer.best()[0]):
            break
        # Later sites get less effort, so the whole grows with the logarithm of their number.
        _grow(explorer, size, 2 * explorer.evaluations / max(2, size - forced))


def _thin(explorer: Explorer, design: Design) -> None:
    """Take away the site that is missed least, again and again."""
    while len(sites := _optional(explorer, design.x)) > 1:
        if len(sites) > _ONE_BY_ONE:
            amounts = np.bincount(explorer.limits.groups, design.x)[sites]
            trials = [_without(explorer, design.x, sites[np.argsort(amounts)[: len(sites) // 5]])]
        else:
            trials = [_without(explorer, design.x, site) for site in sites]
            trials.sort(key=lambda x: -explorer.value(x))
        design = max((_settle(explorer, x) for x in trials[:2]), key=lambda one: one.value)


def _grow(explorer: Explorer, size: int, effort: float) -> None:
    """Add a site to the best smaller designs, and exchange each site of the best of this size."""
    limits, until = explorer.limits, explorer.spent + effort
    tried: set[bytes] = set()
    while explorer.spent < until:
        best = explorer.best(size)[0].x
        exchanges = [_without(explorer, best, site) for site in _optional(explorer, best)]
        first, *others = (design.x for design in explorer.best(size - 1))
        bases = [first, *exchanges, *others]
        base = next((x for x in bases if limits.used(x).tobytes() not in tried), None)
        if base is None:
            break
        tried.add(limits.used(base).tobytes())
        for peak in explorer.sweep(base, explorer.ranked(base), explorer.spent + effort / 3):
            _settle(explorer, peak.x)
            _settle(explorer, peak.x, mild_stage(explorer))
    best = explorer.best(size)[0].x
    explorer.polish(best, _support(limits, best))


def _settle(explorer: Explorer, x: Array, stage: Stage = EXACT) -> Design:
    return explorer.settle(x, _support(explorer.limits, x), stage)


def _support(limits: Limits, x: Array) -> Limits:
    return limits.only(np.isin(limits.groups, limits.used(x)))


def _without(explorer: Explorer, x: Array, sites: ArrayLike) -> Array:
    return explorer.limits.only(~np.isin(explorer.limits.groups, sites))(x)


def _optional(explorer: Explorer, x: Array) -> NDArray[np.intp]:
    limits = explorer.limits
    return np.setdiff1d(limits.used(x), limits.used(limits.low))
