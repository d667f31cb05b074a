"""The state of a search: the effort spent, the best designs so far, and the basic ways to move."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.validate import Array
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.objective import EXACT, Objective, Stage

_POOL = 8
_PARENTS = 12
_ALIKE = 0.2
"""Two designs are alike if less than this share of what they pay differs."""
_STAGE_RATIO = 4.0
_RUNGS = 8


class Design(NamedTuple):
    value: float
    x: Array


class Explorer:
    """Counts evaluations, and keeps the best distinct designs for each number of sites."""

    def __init__(
        self,
        objective: Objective,
        rng: np.random.Generator,
        evaluations: int,
        tick: Callable[[], object],
    ) -> None:
        self.objective, self.rng, self.evaluations, self._tick = objective, rng, evaluations, tick
        self.limits = objective.limits.only(np.ones(len(objective.limits.low), dtype=bool))
        """The limits without the one on sites."""
        self.spent = 0
        self.steps = int(np.clip(evaluations // 30, 10, 100))
        self.stake = objective.stake / 30
        """The best gain so far, once that is more than a small share of what was on offer."""
        self.nothing = Design(self.value(self.limits.low), self.limits.low.copy())
        self.parents = [self.nothing]
        """Good designs that are unlike each other, the best first. Moves start from them."""
        self._pools = {len(self.limits.used(self.limits.low)): [self.nothing]}

    def best(self, most: float = math.inf) -> list[Design]:
        """The best designs that use at most ``most`` sites, in order."""
        sizes = sorted(size for size in self._pools if size <= most)
        return self._distinct(design for size in sizes for design in self._pools[size])

    def same(self, one: Design, other: Design) -> bool:
        """Whether two values are so near that they stand for the same optimum."""
        return abs(one.value - other.value) <= max(self.objective.tolerance, 1e-4 * self.stake)

    def value(self, x: Array) -> float:
        self._count()
        return self.objective.value(x)

    def ranked(self, x: Array) -> NDArray[np.intp]:
        """The coordinates that can be raised, the most appealing beside ``x`` first."""
        self._count()
        order = np.argsort(-self.objective.appeal(x), kind="stable")
        return order[(self.limits.high > self.limits.low)[order]]

    def keep(self, x: Array) -> Design:
        """Judge a design, and remember it if it is among the best."""
        design, size = Design(self.value(x), x), len(self.limits.used(x))
        self._pools[size] = self._distinct([*self._pools.get(size, ()), design])
        self.stake = max(self.stake, design.value - self.nothing.value)
        self.adopt(design)
        return design

    def adopt(self, design: Design) -> None:
        """Make a design a parent, unless a better one is much like it."""
        total, others = design.x.sum(), []
        for parent in self.parents:
            distance = np.abs(parent.x - design.x).sum()
            if distance > _ALIKE * (parent.x.sum() + total) and not self.same(parent, design):
                others.append(parent)
            elif parent.value >= design.value:
                return
        self.parents = sorted([*others, design], key=lambda one: -one.value)[:_PARENTS]

    def settle(self, x: Array, limits: Limits | None = None, stage: Stage = EXACT) -> Design:
        """Climb through ever harder stages, from ``stage`` to the problem itself."""
        limits = self.limits if limits is None else limits
        distance = max(-math.log(stage.cost_weight), math.log(stage.softness))
        stages = math.ceil(distance / math.log(_STAGE_RATIO))
        for left in range(stages, 0, -1):
            easier = Stage(*(setting ** (left / stages) for setting in stage))
            x = self._ascend(x, limits, easier, max(self.steps // 4, 5), 3e-4)
        design = self.keep(self._ascend(x, limits, EXACT, self.steps // 2, 1e-5))
        if design is self.parents[0]:
            design = self.keep(self._ascend(design.x, limits, EXACT, self.steps, 1e-7))
        return design

    def polish(self, x: Array, limits: Limits) -> None:
        """Climb the last of the way."""
        self.keep(self._ascend(x, limits, EXACT, 3 * self.steps, 1e-12))

    def sweep(self, x: Array, coordinates: NDArray[np.intp], until: float) -> list[Design]:
        """Raise each coordinate in turn by a ladder of amounts, until the effort reaches ``until``.

        Return the rungs that have just passed a cliff, with what each may be worth, the best first.
        """
        peaks, base = [], self.value(x)
        for coordinate in coordinates:
            if self.spent >= until:
                break
            if (room := self.limits.farthest[coordinate] - x[coordinate]) <= 0:
                continue
            amounts = _ladder(room, self.objective.scale)
            trials = [self.raised(x, coordinate, amount) for amount in amounts]
            values, gaps = np.array([base, *map(self.value, trials)]), amounts.copy()
            gaps[1:] -= amounts[:-1]
            # Where only the cost changes, the value falls in proportion to the amount. A rung that
            # does better than that has passed a cliff, whose top lies somewhere since the last.
            rates = (values[1:] - values[:-1]) / gaps
            price = max(0.0, -rates[-1])
            hopes, passed = values[1:] + 0.5 * price * gaps, rates > -0.7 * price
            passed[:-1] &= rates[1:] <= 0
            peaks += [Design(hopes[rung], trials[rung]) for rung in passed.nonzero()[0]]
            # Only the best are ever used, and each holds a whole design.
            peaks = sorted(peaks, key=lambda peak: -peak.value)[:_PARENTS]
        return peaks

    def raised(self, x: Array, coordinate: int, amount: float) -> Array:
        """``x`` with one coordinate raised. The others shrink in proportion if the budget binds."""
        limits = self.limits
        extra, room = x - limits.low, max(limits.budget - limits.low.sum() - amount, 0.0)
        if extra.sum() > room:
            extra *= room / extra.sum()
        extra[coordinate] += amount
        return limits(limits.low + extra)

    def _ascend(self, x: Array, limits: Limits, stage: Stage, steps: int, share: float) -> Array:
        """One climb, which stops at gains below a ``share`` of the stake."""
        self.objective.precision = share * self.stake
        return self.objective.climb(partial(self._evaluate, stage=stage), x, limits, steps)

    def _evaluate(self, x: Array, stage: Stage) -> tuple[float, Array]:
        self._count()
        return self.objective.evaluate(x, stage)

    def _count(self) -> None:
        self.spent += 1
        self._tick()

    def _distinct(self, designs: Iterable[Design]) -> list[Design]:
        kept: list[Design] = []
        for design in sorted(designs, key=lambda design: -design.value):
            if len(kept) < _POOL and not (kept and self.same(kept[-1], design)):
                kept.append(design)
        return kept


def _ladder(room: float, scale: float) -> Array:
    """Amounts that lie close together around the scale, and farther apart from there to the top."""
    least, near = min(room, scale) / 20, min(room, 20 * scale)
    far = min(math.ceil(math.log(room / near) / math.log(5)), _RUNGS)
    rungs = [least * (near / least) ** (i / (_RUNGS - 1)) for i in range(_RUNGS)]
    return np.array(rungs + [near * (room / near) ** ((i + 1) / far) for i in range(far)])
