"""Designs that use few sites.

What is done for k sites begins with all that is done for k − 1, so allowing more never does worse.
"""

import numpy as np

from stackelberg.search.explorer import Design, Explorer
from stackelberg.search.objective import EXACT
from stackelberg.validate import Array


def search_sites(explorer: Explorer, most: int) -> None:
    """Thin out the best designs without a limit, then build up from one site to ``most``."""
    dense = explorer.best()
    until = explorer.spent + 0.2 * explorer.evaluations
    for design in dense:
        if explorer.spent < until:
            _thin(explorer, design)
    forced = len(explorer.limits.used(explorer.nothing.x))
    for size in range(forced + 1, most + 1):
        before = explorer.best(most=size - 1)[0]
        _grow(explorer, size, explorer.spent + 0.8 * explorer.evaluations / max(2, size - forced))
        if before.value >= explorer.best()[0].value - 1e-6 * explorer.stake:
            break


def _settle(explorer: Explorer, x: Array) -> Design:
    """Climb on the sites that ``x`` uses."""
    limits = explorer.limits
    return explorer.settle(x, limits.only(np.isin(limits.groups, limits.used(x))))


def _without(explorer: Explorer, x: Array, sites: np.ndarray) -> Array:
    return explorer.limits.only(~np.isin(explorer.limits.groups, sites))(x)


def _optional(explorer: Explorer, x: Array) -> np.ndarray:
    limits = explorer.limits
    return np.setdiff1d(limits.used(x), limits.used(limits.low))


def _thin(explorer: Explorer, design: Design) -> None:
    """Take away the site that is missed least, again and again."""
    while len(sites := _optional(explorer, design.x)) > 1:
        if len(sites) > 16:
            amounts = np.bincount(explorer.limits.groups, design.x)[sites]
            design = _settle(
                explorer,
                _without(explorer, design.x, sites[np.argsort(amounts)[: len(sites) // 4]]),
            )
            continue
        trials = [_without(explorer, design.x, site) for site in sites]
        trials.sort(key=lambda x: -explorer.value(x))
        design = max((_settle(explorer, x) for x in trials[:2]), key=lambda one: one.value)


def _grow(explorer: Explorer, size: int, until: float) -> None:
    tried: set[bytes] = set()
    while explorer.spent < until:
        best = explorer.best(most=size)[0].x
        bases = [_without(explorer, best, site) for site in _optional(explorer, best)]
        smaller = [design.x for design in explorer.best(most=size - 1)]
        fresh = [
            x
            for x in smaller[:1] + bases + smaller[1:]
            if explorer.limits.used(x).tobytes() not in tried
        ]
        if not fresh:
            break
        base = fresh[0]
        tried.add(explorer.limits.used(base).tobytes())
        order = np.argsort(-explorer.appeal(base), kind="stable")
        for peak in explorer.sweep(base, order, (explorer.spent + until) / 2)[:12]:
            _settle(explorer, peak.x)
    best, limits = explorer.best(most=size)[0].x, explorer.limits
    explorer.keep(
        explorer.ascend(
            best, limits.only(np.isin(limits.groups, limits.used(best))), EXACT, 200, 1e-12
        )
    )
