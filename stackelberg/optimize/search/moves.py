"""Ways to leave a local optimum."""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.search.explorer import Explorer
from stackelberg.optimize.search.objective import Stage


def vary(explorer: Explorer) -> None:
    """Change one of the parents at random, and climb from there."""
    parents, rng = explorer.parents, explorer.rng
    x = parents[(rng.geometric(0.3) - 1) % len(parents)].x
    moves = _MOVES if (x > explorer.limits.low).any() else (_kick, melt)
    moves[rng.integers(len(moves))](explorer, x)


def melt(explorer: Explorer, x: Array) -> None:
    """Begin where paying is much cheaper and the follower much softer."""
    cheap, soft = explorer.rng.random(2)
    softness = max(1.0, explorer.objective.softest / 20**soft)
    explorer.settle(x, stage=Stage(0.5 * 0.06**cheap, softness))


def mild_stage(explorer: Explorer) -> Stage:
    """A stage that smooths over the nearest cliffs only."""
    cheap, soft = explorer.rng.random(2)
    softness = max(1.0, explorer.objective.softest / 6 / 30**soft)
    return Stage(0.3**cheap if cheap > 0.5 else 1.0, softness)


def _kick(explorer: Explorer, x: Array) -> None:
    """Raise a few coordinates, the appealing ones more often."""
    order, rng = explorer.ranked(x), explorer.rng
    count = rng.geometric(1 / (2 + np.count_nonzero(x) / 3))
    for rank in ((len(order) + 1) ** rng.random(count)).astype(np.intp) - 1:
        x = explorer.raised(x, order[rank], explorer.objective.scale * 10 ** rng.uniform(-1, 0.5))
    explorer.settle(x, stage=mild_stage(explorer))


def _shake(explorer: Explorer, x: Array) -> None:
    """Change the amounts, together and apart, to cross a nearby cliff."""
    rng = explorer.rng
    explorer.settle(x * np.exp(rng.uniform(0.05, 0.5) * (rng.normal(size=len(x)) + rng.normal())))


def _drop(explorer: Explorer, x: Array) -> None:
    """Forbid some coordinates in use, so that others take over their work."""
    weights, rng = np.sqrt(x - explorer.limits.low), explorer.rng
    count = min(int(rng.geometric(0.6)), int(np.count_nonzero(weights)))
    kept = np.ones(len(x), dtype=bool)
    kept[rng.choice(len(x), count, replace=False, p=weights / weights.sum())] = False
    explorer.settle(explorer.settle(x, explorer.limits.only(kept), mild_stage(explorer)).x)


def _union(explorer: Explorer, x: Array) -> Array:
    other = explorer.parents[explorer.rng.integers(len(explorer.parents))].x
    return explorer.limits(np.maximum(x, other))


def _cross(explorer: Explorer, x: Array) -> None:
    """Pay generously for what either of two parents pays."""
    explorer.settle(1.2 * _union(explorer, x), stage=mild_stage(explorer))


def _prune(explorer: Explorer, x: Array) -> None:
    """Of what either of two parents pays, withdraw each payment that costs more than it brings."""
    x, low = _union(explorer, x), explorer.limits.low
    value = explorer.value(x)
    for coordinate in explorer.rng.permutation(np.flatnonzero(x > low))[: explorer.steps]:
        trial = x.copy()
        trial[coordinate] = low[coordinate]
        if (without := explorer.value(trial)) > value:
            x, value = trial, without
    explorer.settle(x)


_MOVES = (melt, _shake, _drop, _kick, _kick, _cross, _cross, _prune, _prune, _prune)
"""As often as each has been seen to help."""
