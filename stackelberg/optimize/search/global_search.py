"""The global search for a design.

The landscapes are flat nearly everywhere, with cliffs where a follower changes its mind, so a climb
from zero finds nothing. Continuation passes the cliffs, and a memetic search mixes what it finds.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stackelberg.core.progress import progress_bar
from stackelberg.core.validate import Array
from stackelberg.optimize.search.continuation import FINAL, LocalSearch
from stackelberg.optimize.search.few_sites import add_site, grow
from stackelberg.optimize.search.memetic import Pool, run, vary
from stackelberg.optimize.search.objective import Design, Objective

_AGREEING_RUNS = 3
"""Once so many independent runs have ended at the best design, no more are made."""
_MIXING = 0.25
"""The share of a run that is spent after it on mixing its designs with those of earlier runs."""
_SCANNING, _SCANNED_PEAKS = 0.15, 2
"""The first run's share for single large amounts, which continuation can miss, and its starts."""
_FEW_SITES = 2
"""For so few sites, one run without the limit is guide enough."""
_IDLE, _NEGLIGIBLE = 1e-10, 1e-6
"""Shares of the gain below which a coordinate, and a whole design, are not worth having."""


def search(
    objective: Objective,
    rng: np.random.Generator,
    evaluations: float,
    starts: Sequence[Array] = (),
    progress: bool = False,
    runs: int = 1,
) -> list[Design]:
    """Good designs from up to so many ``runs``, each of about so many ``evaluations``.

    The first is the best, and no worse than the least that the limits allow, or than any start.
    A limit on sites takes more evaluations. ``progress`` shows a bar after ten seconds.
    """
    limits, most = objective.limits, objective.limits.max_sites
    total = int(evaluations * (1 + _MIXING) * runs) if most is None else None
    with progress_bar("design", total, progress) as bar:
        local = LocalSearch(objective, rng, evaluations, bar.update)
        if not (limits.high > limits.low).any() or most == 0:
            return [local.nothing]
        pool = Pool(local, replace(limits, max_sites=None))
        add_site(pool, limits.low, _SCANNING * evaluations, _SCANNED_PEAKS)
        run(pool, [*starts, limits.low], (1 - _SCANNING) * evaluations)
        if most is None:
            _restart(pool, evaluations, runs)
        else:
            none = Pool(local, replace(limits, max_sites=max(len(limits.used(limits.low)) - 1, 0)))
            few = grow(none, pool, min(most, _FEW_SITES), evaluations)
            if most > _FEW_SITES:
                _restart(pool, evaluations, runs)
                few = grow(few, pool, most, evaluations)
            pool = few
        for x in starts:
            pool.add(local.judge(limits(x)))
        return [tidied(local, pool.best), *pool.designs[1:]]


def _restart(pool: Pool, evaluations: float, runs: int) -> None:
    """Make the further runs, mix each into the pool, and climb the last of the way."""
    local, ends = pool.local, [pool.best]
    while len(ends) < runs:
        fresh = run(Pool(local, pool.limits), (), evaluations)
        ends.append(fresh.best)
        for design in fresh.designs:
            pool.add(design)
        if sum(not local.better(pool.best, end) for end in ends) >= _AGREEING_RUNS:
            break
        until = local.spent + _MIXING * evaluations
        while local.spent < until:
            vary(pool)
    pool.add(local.climb(pool.best.x, pool.limits, FINAL))


def tidied(local: LocalSearch, best: Design) -> Design:
    """Withdraw what does nothing, such as a payment never collected, in ever smaller groups."""
    if best.value <= local.nothing.value + _NEGLIGIBLE * local.gain:
        return local.nothing
    low, floor = local.nothing.x, best.value - _IDLE * local.gain
    groups, until = [np.flatnonzero(best.x > low)], local.spent + FINAL.steps * local.steps
    while groups and local.spent < until:
        group, x = groups.pop(), best.x.copy()
        x[group] = low[group]
        if (trial := local.judge(x)).value >= floor:
            best = trial
        elif len(group) > 1:
            groups += np.array_split(group, 2)
    return best
