"""The global search in settings alone: short climbs from many starts, and then from crossovers.

Settings are bounded and their peaks are many, with little order among them. So this spends on
variety what the search for amounts spends on continuation, and finishes only the best climbs.
"""

from collections.abc import Sequence

import numpy as np

from stackelberg.core.progress import progress_bar
from stackelberg.core.validate import Array
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.continuation import FAIR, FINAL, FINE, Accuracy, LocalSearch
from stackelberg.optimize.search.global_search import tidied
from stackelberg.optimize.search.memetic import Pool
from stackelberg.optimize.search.objective import Design, Objective, log_uniform

_GLANCE = Accuracy(0.25, 1e-3)
_SMOOTHED, _SMOOTHING = 0.4, (0.05, 0.7)
"""The share of the climbs that begin on a smoothed problem, to pass plateaus, and its range."""
_OPENING, _FRESH = 0.4, 0.15
"""Initial designs get this share of the evaluations at first, and then this share of the turns."""
_FOREIGN, _CROSSED = 0.7, (0.1, 0.5)
"""The chance that a crossover's other parent is a new design, and the share that it gives."""
_PROMISING = 0.05
"""A climb goes on if it ends within this share of the best gain."""
_FINISHED = 3


def search_settings(
    objective: Objective,
    rng: np.random.Generator,
    evaluations: float,
    starts: Sequence[Array] = (),
    progress: bool = False,
) -> list[Design]:
    """Good designs, the best first, from about so many ``evaluations``."""
    limits = objective.limits
    assert isinstance(limits, MixedLimits)
    with progress_bar("design", int(evaluations), progress) as bar:
        local = LocalSearch(objective, rng, evaluations, bar.update)
        pool = Pool(local, limits)
        for x in (*starts, limits.low):
            pool.add(local.climb(x, limits, FAIR))
        while local.spent < evaluations:
            x = objective.initial(rng)
            if local.spent > _OPENING * evaluations and rng.random() > _FRESH:
                x = _crossed(pool, limits, x)
            if rng.random() < _SMOOTHED:
                x = local.ascend(x, limits, _GLANCE, log_uniform(rng, *_SMOOTHING))
            design = local.climb(x, limits, _GLANCE)
            if design.value > pool.best.value - _PROMISING * local.gain and pool.is_new(design):
                design = local.climb(design.x, limits, FAIR)
            pool.add(design)
        for design in pool.designs[:_FINISHED]:
            pool.add(local.climb(design.x, limits, FINE))
        pool.add(local.climb(pool.best.x, limits, FINAL))
        return [tidied(local, pool.best), *pool.designs[1:]]


def _crossed(pool: Pool, limits: MixedLimits, fresh: Array) -> Array:
    """One of the designs, with some settings from another. Those of one group go together."""
    rng, designs = pool.local.rng, pool.designs
    parent = pool.draw().x
    other = fresh if rng.random() < _FOREIGN else designs[rng.integers(len(designs))].x
    sizes = np.maximum(np.diff(limits.rivals.indptr), 1)
    taken = rng.random(len(parent)) < rng.uniform(*_CROSSED) / sizes
    taken[rng.integers(len(parent))] = True
    return np.where(taken | (limits.rivals @ taken > 0), other, parent)
