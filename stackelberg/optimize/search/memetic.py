"""A memetic search: local optima in a pool are mutated, recombined and climbed from again."""

from collections.abc import Iterable

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.continuation import FINE, LocalSearch
from stackelberg.optimize.search.objective import Design, log_uniform

MILD_SMOOTHING = 0.005, 0.17
"""A range that passes the nearest cliffs, and keeps the shape of a design."""
_DEEP_SMOOTHING = 0.03, 1.5
"""The range for initial designs. The more smoothing, the less the start matters."""
_POOL, _ALIKE = 12, 0.2
"""A pool's size. Of two designs that differ in less than this share, it keeps the better."""
_OPENING, _FRESH = 0.3, 0.15
"""Initial designs get this share of a run at first, and then this share of the turns."""
_GREED = 0.3
"""The chance that a move takes the best design, or else the next, and so on."""
_MUTATION = 0.1, 3.0
"""The range of what a mutation adds to a coordinate, in the scales' amounts."""
_GENEROSITY = 1.2
"""A union is scaled by this, so that it starts on top of its cliffs and not at their feet."""


class Pool:
    """Good ``designs`` within some limits that are unlike each other, the best first."""

    def __init__(self, local: LocalSearch, limits: Limits, designs: Iterable[Design] = ()) -> None:
        self.local, self.limits, self.designs = local, limits, [local.nothing]
        for design in designs:
            self.add(design)

    @property
    def best(self) -> Design:
        return self.designs[0]

    def draw(self) -> Design:
        """One of the designs, more often a better one."""
        return self.designs[(self.local.rng.geometric(_GREED) - 1) % len(self.designs)]

    def add(self, design: Design) -> None:
        others = []
        for other in self.designs:
            if self._unlike(design, other):
                others.append(other)
            elif other.value >= design.value:
                return
        self.designs = sorted([*others, design], key=lambda one: -one.value)[:_POOL]

    def is_new(self, design: Design) -> bool:
        """Whether it is unlike every design that is as good."""
        return all(one.value < design.value or self._unlike(design, one) for one in self.designs)

    def _unlike(self, one: Design, other: Design) -> bool:
        apart = np.abs(other.x - one.x).sum() > _ALIKE * (other.x + one.x).sum()
        return bool(apart) and (self.local.better(one, other) or self.local.better(other, one))

    def climb(self, x: Array, smoothing: tuple[float, float] | None = None) -> None:
        """Add the end of a continuation from some ``smoothing`` in a range. Refine a new best."""
        local = self.local
        first = log_uniform(local.rng, *smoothing) if smoothing else 0.0
        design = local.continuation(x, self.limits, first)
        self.add(design)
        if design is self.best:
            self.add(local.climb(design.x, self.limits, FINE))


def run(pool: Pool, starts: Iterable[Array], evaluations: float) -> Pool:
    """Climb from the starts, then from initial designs, and then mostly vary the pool."""
    local, rng, begun = pool.local, pool.local.rng, pool.local.spent
    for x in starts:
        if local.spent - begun < evaluations / 2:
            pool.climb(x)
    while (spent := local.spent - begun) < evaluations:
        if spent < _OPENING * evaluations or rng.random() < _FRESH:
            pool.climb(local.objective.initial(rng), _DEEP_SMOOTHING)
        else:
            vary(pool)
    return pool


def vary(pool: Pool) -> None:
    """Make one move from one of the designs."""
    rng, parent = pool.local.rng, pool.draw()
    _MOVES[rng.integers(len(_MOVES))](pool, parent.x)


def _raised(limits: Limits, x: Array, coordinate: int, amount: float) -> Array:
    """``x`` with one coordinate raised. The others shrink in proportion if the budget binds."""
    extra, added = x - limits.low, amount * np.eye(1, len(x), coordinate)[0]
    room = max(limits.budget - limits.spent(limits.low) - limits.spent(added), 0.0)
    if (spent := limits.spent(extra)) > room:
        extra *= room / spent
    raised: Array = limits.low + (extra + added)
    return raised


def _mutate(pool: Pool, x: Array) -> None:
    """Raise a few coordinates, more for a larger design, at log-uniform places in the ranking."""
    order, rng = pool.local.ranked(x), pool.local.rng
    for _ in range(rng.geometric(1 / (2 + np.count_nonzero(x) / 3))):
        coordinate = order[int(log_uniform(rng, 1, len(order) + 1)) - 1]
        amount = pool.local.scales.amount * log_uniform(rng, *_MUTATION)
        x = _raised(pool.limits, x, coordinate, amount)
    pool.climb(x, MILD_SMOOTHING)


def _union(pool: Pool, x: Array) -> Array:
    other = pool.designs[pool.local.rng.integers(len(pool.designs))]
    return pool.limits(np.maximum(x, other.x))


def _merge(pool: Pool, x: Array) -> None:
    """Take the larger amounts of two designs, and let continuation choose among them."""
    pool.climb(_GENEROSITY * _union(pool, x), MILD_SMOOTHING)


def _prune(pool: Pool, x: Array) -> None:
    """Take the larger amounts of two designs, and withdraw each that does more harm than good."""
    local, low = pool.local, pool.limits.low
    best = local.judge(_union(pool, x))
    for coordinate in local.rng.permutation(np.flatnonzero(best.x > low))[: local.steps]:
        trial = local.judge(np.where(np.arange(len(x)) == coordinate, low, best.x))
        best = trial if trial.value > best.value else best
    pool.climb(best.x)


_MOVES = (_mutate, _merge, _prune)
