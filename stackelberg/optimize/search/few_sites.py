"""Designs that use few sites: backward elimination, and forward selection with exchanges.

What is done for k sites begins with all that is done for k − 1, so allowing more never does worse.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.continuation import FAIR, FINAL
from stackelberg.optimize.search.memetic import MILD_SMOOTHING, Pool
from stackelberg.optimize.search.objective import Design
from stackelberg.optimize.search.scan import Scan

_THINNING = 0.3
"""The share of a run after which no further design is thinned out."""
_ONE_BY_ONE, _DROPPED = 16, 0.2
"""Above so many sites, weighing each is too slow, and this share of the smallest goes at once."""
_EACH_BASE = 1 / 3
"""The share of a size's evaluations for one scan. More tries more coordinates, on fewer bases."""
_TRIALS, _PEAKS = 8, 12
"""A scan takes as many coordinates as leave so many trials for each, and gives so many starts."""
_LEAST = 0.05
"""Where a scan begins, in the scales' amounts."""


def grow(fewer: Pool, unlimited: Pool, most: int, evaluations: float) -> Pool:
    """Allow one more site after another, up to ``most`` or until the limit costs nothing."""
    local, limits = fewer.local, fewer.limits
    assert limits.max_sites is not None
    forced, thinned = (
        len(limits.used(limits.low)),
        list(_thinned(unlimited, _THINNING * evaluations)),
    )
    for size in range(limits.max_sites + 1, most + 1):
        fitting = [design for design in thinned if len(limits.used(design.x)) <= size]
        pool = Pool(local, replace(limits, max_sites=size), fewer.designs + fitting)
        # Later sites get less effort, so the whole grows with the logarithm of their number.
        _exchange(pool, fewer.designs, 2 * evaluations / max(2, size - forced))
        pool.add(local.climb(pool.best.x, pool.limits, FINAL))
        fewer = pool
        if size > 2 and not local.better(unlimited.best, pool.best):
            break
    return fewer


def _thinned(unlimited: Pool, evaluations: float) -> Iterator[Design]:
    """Each design in turn, and what is left as it loses the site that is missed least."""
    local, limits, until = unlimited.local, unlimited.limits, unlimited.local.spent + evaluations
    forced = len(limits.used(limits.low))
    yield from unlimited.designs
    for x, _, _ in unlimited.designs:
        if local.spent >= until:
            return
        while (sites := len(limits.used(x))) > max(forced, 1):
            if sites > forced + _ONE_BY_ONE:
                sites -= int(_DROPPED * (sites - forced))
            else:
                x = max(map(local.judge, _less_one(limits, x)), key=lambda one: one.value).x
            yield (design := local.climb(x, replace(limits, max_sites=sites), FAIR))
            x = design.x


def _less_one(limits: Limits, x: Array) -> Iterator[Array]:
    """``x`` without each of its sites in turn, unless the limits force that one."""
    for site in np.setdiff1d(limits.used(x), limits.used(limits.low)):
        yield np.where(limits.groups == site, limits.low, x)


def _exchange(pool: Pool, smaller: list[Design], evaluations: float) -> None:
    """Add a site to the best smaller designs, and to the best of this size less any of its own."""
    local, limits, tried = pool.local, pool.limits, set[bytes]()
    until, (first, *others) = local.spent + evaluations, (design.x for design in smaller)
    while local.spent < until:
        bases = chain([first], _less_one(limits, pool.best.x), others)
        base = next((x for x in bases if limits.used(x).tobytes() not in tried), None)
        if base is None:
            return
        tried.add(limits.used(base).tobytes())
        add_site(pool, base, _EACH_BASE * evaluations, _PEAKS)


def add_site(pool: Pool, base: Array, evaluations: float, peaks: int) -> None:
    """Scan the most promising coordinates one by one, and climb from the best peaks."""
    local, scales, until = pool.local, pool.local.scales, pool.local.spent + evaluations
    rays = (
        np.eye(1, len(base), i)[0] for i in local.ranked(base)[: 1 + int(evaluations / _TRIALS)]
    )
    ceiling = local.nothing.value + local.nothing.cost + scales.stake
    limits = replace(pool.limits, max_sites=None)
    scan = Scan(base, local.judge(base), rays, limits, ceiling, _LEAST * scales.amount)
    while local.spent < until and not scan.finished:
        scan.tell(local.judge(scan.ask()))
    for x, _ in scan.peaks(peaks):
        pool.climb(x)
        pool.climb(x, MILD_SMOOTHING)
