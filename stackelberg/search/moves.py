"""Ways to leave a local optimum."""

import numpy as np

from stackelberg.search.explorer import Explorer
from stackelberg.search.objective import Stage
from stackelberg.validate import Array


def easier_stage(explorer: Explorer) -> Stage:
    """A random stage to begin a climb in."""
    cheap, soft = explorer.rng.random(2)
    return Stage(0.03**cheap, explorer.objective.softest**soft)


def vary(explorer: Explorer) -> None:
    """Change one of the best designs at random, and climb from there."""
    pool, rng = explorer.best(), explorer.rng
    x = pool[min(rng.geometric(0.4), len(pool)) - 1].x
    moves = (
        (_add, _drop, _swap, _melt, _cross) if (x > explorer.limits.low).any() else (_add, _melt)
    )
    moves[rng.integers(len(moves))](explorer, x)


def _mild_stage(explorer: Explorer) -> Stage:
    cheap, soft = explorer.rng.random(2)
    softest = explorer.objective.softest
    return Stage(0.3**cheap if cheap > 0.5 else 1.0, max(1.0, softest / 30 ** (soft + 0.3)))


def _add(explorer: Explorer, x: Array) -> None:
    """Try a few appealing coordinates at several amounts each."""
    order = np.argsort(-explorer.appeal(x), kind="stable")
    ranks = np.unique((len(x) + 1) ** explorer.rng.random(4)).astype(np.intp) - 1
    for peak in explorer.sweep(x, np.unique(order[ranks]), np.inf)[:1]:
        explorer.settle(peak.x, explorer.limits, _mild_stage(explorer))


def _without_some(explorer: Explorer, x: Array) -> np.ndarray:
    extra = np.sqrt(x - explorer.limits.low)
    count = min(explorer.rng.geometric(0.6), np.count_nonzero(extra))
    kept = np.ones(len(x), dtype=bool)
    kept[explorer.rng.choice(len(x), count, replace=False, p=extra / extra.sum())] = False
    return kept


def _drop(explorer: Explorer, x: Array) -> None:
    """Forbid some coordinates in use, so that others take over their work."""
    design = explorer.settle(
        x, explorer.limits.only(_without_some(explorer, x)), _mild_stage(explorer)
    )
    explorer.settle(design.x, explorer.limits)


def _swap(explorer: Explorer, x: Array) -> None:
    _add(explorer, explorer.limits.only(_without_some(explorer, x))(x))


def _melt(explorer: Explorer, x: Array) -> None:
    explorer.settle(x, explorer.limits, easier_stage(explorer))


def _cross(explorer: Explorer, x: Array) -> None:
    """Pay what either of two good designs pays."""
    pool = explorer.best()
    other = pool[explorer.rng.integers(len(pool))].x
    explorer.settle(np.maximum(x, other) * 1.2, explorer.limits, _mild_stage(explorer))
