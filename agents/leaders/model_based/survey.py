"""One seed's look over the whole box, for hills that it has not climbed."""

from bisect import insort
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.problem import clip
from stackelberg.optimize.sampling import spread
from stackelberg.optimize.trust_region.state import Domain

_MOST_SAMPLES = 600
_PER_PEAK = 24
"""Samples for each peak found and each of up to four coordinates. If no more turn up, it ends."""
_TELLING = 12
"""It also goes on until so many samples have differed from flat ground."""


class Visit(NamedTuple):
    """A point to measure, or with a radius, to climb from."""

    point: Array
    radius: float = 0.0


class Survey:
    """Samples the box evenly, in stages, and picks the starts of climbs.

    A sample that beats its neighbours is climbed from if a valley parts it from the nearest point
    that is as good, which one sample half way tells (the hill-valley test). The survey goes on at
    least until the round ``ample``, and at most until the ``deadline``, unless all is flat so far.
    """

    def __init__(self, domain: Domain, shift: Array, ample: float, deadline: float) -> None:
        self.domain, self.shift, self.n = domain, shift, len(shift)
        self.ample, self.deadline, self.drawn = ample, deadline, 0
        self.points, self.values, self.errors = np.zeros((0, self.n)), np.zeros(0), np.zeros(0)
        self.fresh: list[tuple[Array, float, float]] = []
        self.ordered: list[float] = []
        self.tried: set[int] = set()
        self.climbed: set[int] = set()
        self.peaks: list[int] = []
        self.planned: list[Array] = []
        self.candidates: list[int] = []
        self.testing: int | None = None
        self.scanned, self.scans_left = -np.inf, 0

    def add(self, point: Array, value: float, error: float, peak: bool = False) -> None:
        if peak:
            self.climbed.add(len(self.ordered))
            if not self.has_peak(point, 0.01):
                self.peaks.append(len(self.ordered))
        self.fresh.append((point, value, error))
        insort(self.ordered, value)

    @property
    def top(self) -> float:
        return self.ordered[-1]

    @property
    def relief(self) -> float:
        """How far the best value stands above the usual one."""
        return self.top - self.ordered[(len(self.ordered) - 1) // 2]

    def has_peak(self, point: Array, within: float, value: float = -np.inf) -> bool:
        """Whether a peak of at least this value lies so near, in widths of the box."""
        apart = np.abs((self.points[self.peaks] - point) / self.domain.unit).max(axis=1)
        return bool(((apart < within) & (self.values[self.peaks] >= value)).any())

    def next(self, played: int) -> Visit | None:
        """None once it has seen enough."""
        if played >= self.deadline and self.top > self.ordered[0]:
            return None
        if self.planned:
            return Visit(self.planned.pop())
        parts = zip(
            (self.points, self.values, self.errors), zip(*self.fresh, strict=True), strict=True
        )
        self.points, self.values, self.errors = map(np.concatenate, parts)
        tested, self.testing, self.fresh = self.testing, None, []
        assured = int((self.values - 3 * self.errors).argmax())
        beaten = self._beats(assured)
        if assured not in self.climbed and beaten.any() and beaten[self.peaks].all():
            return self._climb(assured)
        if tested is not None and self._beats(tested)[-1]:
            return self._climb(tested)
        if len(self.values) > 1 and not self.candidates:
            self.candidates = self._tops()
        if self.candidates:
            return self._test(self.candidates.pop())
        if len(points := self._scan()):
            self.planned = self._tour(points)
            return Visit(self.planned.pop())
        wanted = _PER_PEAK * min(self.n, 4) * max(1, len(self.peaks))
        enough = played >= self.ample and self.drawn >= wanted and self._telling() >= _TELLING
        if enough or self.drawn >= _MOST_SAMPLES:
            return None
        count = min(max(8 * min(self.n, 4), self.drawn), 64)
        flat = self.drawn > 0 and self._telling() < len(self.values) / 4
        self.planned = self._tour(self._draw(count, flat))
        return Visit(self.planned.pop())

    def _test(self, index: int) -> Visit:
        self.tried.add(index)
        apart = self._apart(index) * _tie_breaks(len(self.values))
        rivals = np.flatnonzero(~self._beats(index) & (apart > 0))
        if not len(rivals):
            return self._climb(index)
        self.testing = index
        self.tried.add(len(self.values))
        return Visit((self.points[index] + self.points[rivals[apart[rivals].argmin()]]) / 2)

    def _climb(self, index: int) -> Visit:
        self.climbed.add(index)
        spacing = np.sort(self._apart(index))[min(self.n, len(self.values) - 1)] / self.n**0.5
        return Visit(self.points[index], float(np.clip(spacing / 1.5, 1e-9, 0.1)))

    def _beats(self, index: int) -> Mask:
        margin = 3 * np.hypot(self.errors, self.errors[index])
        beats: Mask = self.values[index] > self.values + margin
        return beats

    def _apart(self, index: int) -> Array:
        apart: Array = np.linalg.norm((self.points - self.points[index]) / self.domain.unit, axis=1)
        return apart

    def _squares(self, points: Array) -> Array:
        """The squared distances between points."""
        scaled = (points - points[0]) / self.domain.unit
        sizes = np.vecdot(scaled, scaled)
        squares: Array = sizes + sizes[:, None] - 2 * scaled @ scaled.T
        return squares * _tie_breaks(len(points))

    def _tops(self) -> list[int]:
        """The untried samples that no neighbour beats, the best last."""
        values, count = self.values, min(self.n + 1 + max(0, self.n - 3), len(self.values) - 1)
        around = values[np.argpartition(self._squares(self.points), count)[:, : count + 1]]
        top = (values >= around.max(axis=1)) & (values > around.min(axis=1) + 4 * self.errors)
        order, done = np.argsort(values), self.tried | self.climbed
        return [i for i in order[top[order]].tolist() if i not in done]

    def _telling(self) -> int:
        """How many samples differ from the median."""
        middle = np.argsort(self.values)[len(self.values) // 2]
        margin = 4 * np.hypot(self.errors, self.errors[middle])
        return int((np.abs(self.values - self.values[middle]) > margin).sum())

    def _scan(self) -> Array:
        """Samples along the axes through a new best point, as a payoff may be a sum over them.

        Where they tie with it, that coordinate is on flat ground, and gets many more.
        """
        best, count = int(self.values.argmax()), 3 if self.n <= 4 else 1
        if self.n == 1 or not (self.peaks or self.relief):
            return self.points[:0]
        axes = np.arange(self.n)
        if self.top > self.scanned + self.relief / 100:
            self.scanned, self.scans_left = self.top, 2
        else:
            moved = np.abs(self.points - self.points[best]) > 1e-2 * self.domain.unit
            tied = ~self._beats(best) & (moved.sum(axis=1) == 1)
            axes = np.flatnonzero(moved[tied].any(axis=0) & (self.scans_left > 0))
            count, self.scans_left = min(24, 96 // max(len(axes), 1)), self.scans_left - 1
        if not len(axes) * count:
            return self.points[:0]
        points = np.tile(self.points[best], (len(axes), count, 1))
        points[np.arange(len(axes)), :, axes] = self._draw(count, flat=count > 3).T[axes]
        return points.reshape(-1, self.n)

    def _draw(self, count: int, flat: bool) -> Array:
        """Most fill the box. As it may be far too wide, some fill copies that shrink towards zero.

        Open sides extend a few times beyond the best point, and ever further while all is flat.
        """
        low, high, unit, _ = self.domain
        numbers, self.drawn = np.arange(self.drawn, self.drawn + count)[:, None], self.drawn + count
        places = (spread(self.drawn, self.n)[-count:] + self.shift) % 1
        origin, best = clip(0 * unit, low, high), self.points[self.values.argmax()]
        depth = (spread(self.drawn, self.n + 1)[-count:, -1:] + self.shift[0]) % 1
        reach = 3 * np.maximum(np.abs(best - origin), unit)
        reach = reach * 10 ** (depth * min(numbers[0, 0] / 16, 8) * (self._telling() == 0))
        below, above = (np.where(np.isinf(end), reach, np.abs(end - origin)) for end in (low, high))
        shrunk = numbers % 3 == 2 if flat else (numbers % 7 == 2) & (numbers < 32)
        share = np.where(shrunk, 10 ** -(0.3 + 3.2 * depth**2), 1.0)
        points: Array = origin + share * (places * (below + above) - below)
        return points

    def _tour(self, points: Array) -> list[Array]:
        """An order in which the follower has little way to go, and ends near the best point."""
        squares = self._squares(np.vstack([self.points[self.values.argmax()], points]))[:, 1:]
        order = [-1]
        for _ in points:
            order.append(squares[order[-1] + 1].argmin())
            squares[:, order[-1]] = np.inf
        return list(points[order[1:]])


def _tie_breaks(count: int) -> Array:
    """Factors near 1. Even samples have many equal distances, which rounding must not order."""
    factors: Array = 1 + 1e-4 * np.cos(np.arange(count))
    return factors
