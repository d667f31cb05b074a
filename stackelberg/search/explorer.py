"""The state of a search: the effort spent, the best designs so far, and the basic ways to move."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.search.limits import Limits
from stackelberg.search.objective import EXACT, Objective, Stage
from stackelberg.validate import Array

_POOL = 8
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
        self.steps = int(np.clip(evaluations // 40, 10, 100))
        self.stake = objective.stake / 30
        """The best gain so far, once that is more than a small share of what was on offer."""
        self._pools: dict[int, list[Design]] = {}
        self.nothing = Design(self.value(self.limits.low), self.limits.low.copy())
        self._pools[len(self.limits.used(self.limits.low))] = [self.nothing]

    def best(self, fewest: int = 0, most: float = math.inf) -> list[Design]:
        """The best designs that use from ``fewest`` to ``most`` sites, in order."""
        sizes = sorted(size for size in self._pools if fewest <= size <= most)
        return self._distinct(design for size in sizes for design in self._pools[size])

    def value(self, x: Array) -> float:
        self._count()
        return self.objective.value(x)

    def appeal(self, x: Array) -> Array:
        self._count()
        return np.where(self.limits.high > self.limits.low, self.objective.appeal(x), -np.inf)

    def keep(self, x: Array) -> Design:
        """Judge a design, and remember it if it is among the best of its size."""
        design, size = Design(self.value(x), x), len(self.limits.used(x))
        self._pools[size] = self._distinct([*self._pools.get(size, ()), design])
        self.stake = max(self.stake, design.value - self.nothing.value)
        return design

    def ascend(self, x: Array, limits: Limits, stage: Stage, steps: int, precision: float) -> Array:
        """One climb, which stops at gains below ``precision`` times the stake."""
        self.objective.precision = precision * self.stake
        return self.objective.climb(partial(self._evaluate, stage=stage), x, limits, steps)

    def settle(self, x: Array, limits: Limits, stage: Stage = EXACT) -> Design:
        """Climb through ever harder stages, from ``stage`` to the problem itself."""
        distance = max(-math.log(stage.cost_weight), math.log(stage.softness))
        stages = math.ceil(distance / math.log(_STAGE_RATIO))
        for left in range(stages, 0, -1):
            easier = Stage(*(setting ** (left / stages) for setting in stage))
            x = self.ascend(x, limits, easier, max(self.steps // 4, 5), 1e-4)
        design = self.keep(self.ascend(x, limits, EXACT, self.steps // 2, 1e-5))
        rival = self.best(most=len(limits.used(design.x)))[0]
        if rival is design:
            design = self.keep(self.ascend(design.x, limits, EXACT, self.steps, 1e-7))
        return design

    def sweep(self, x: Array, coordinates: NDArray[np.intp], until: float) -> list[Design]:
        """Raise each coordinate in turn by a ladder of amounts, until the effort reaches ``until``.

        Return the rungs that beat the next lower one and the next higher, the most hopeful first.
        """
        limits, peaks = self.limits, []
        base = self.value(x)
        for coordinate in coordinates:
            if self.spent >= until:
                break
            room = limits.high[coordinate] - x[coordinate]
            if room <= 0:
                continue
            top = min(room, 30 * self.objective.scale)
            amounts = np.geomspace(min(top, self.objective.scale) / 20, top, _RUNGS)
            trials = [self.raised(x, coordinate, amount) for amount in amounts]
            values = np.array([base, *map(self.value, trials)])
            # Where only the cost changes, the value falls in proportion to the amount. A rung that
            # does better than that has passed a cliff, whose top may be as near as the last rung.
            rates = np.diff(values) / np.diff(amounts, prepend=0.0)
            price = max(0.0, -rates[-1])
            hopes = values[1:] + 0.5 * price * np.diff(amounts, prepend=0.0)
            passed = (rates > -0.7 * price) & (np.r_[rates[1:], -np.inf] <= 0)
            peaks += [Design(hopes[rung], trials[rung]) for rung in np.flatnonzero(passed)]
        return sorted(peaks, key=lambda peak: -peak.value)

    def raised(self, x: Array, coordinate: int, amount: float) -> Array:
        """``x`` with one coordinate raised. The others shrink in proportion if the budget binds."""
        limits = self.limits
        extra, room = x - limits.low, limits.budget - limits.low.sum() - amount
        if extra.sum() > max(room, 0.0):
            extra *= max(room, 0.0) / extra.sum()
        extra[coordinate] += amount
        return limits(limits.low + extra)

    def _evaluate(self, x: Array, stage: Stage) -> tuple[float, Array]:
        self._count()
        return self.objective.evaluate(x, stage)

    def _count(self) -> None:
        self.spent += 1
        self._tick()

    def _distinct(self, designs: Iterable[Design]) -> list[Design]:
        """The best designs, without those that only repeat a better one's value."""
        apart = max(self.objective.tolerance, 1e-4 * self.stake)
        kept: list[Design] = []
        for design in sorted(designs, key=lambda design: -design.value):
            if not kept or kept[-1].value - design.value > apart:
                kept.append(design)
                if len(kept) == _POOL:
                    break
        return kept
