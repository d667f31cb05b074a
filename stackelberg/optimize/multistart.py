"""The global maximum of functions on a box, from their values alone."""

from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.direct import grid_search
from stackelberg.optimize.lines import along_ray, scan
from stackelberg.optimize.local import climb
from stackelberg.optimize.newton import newton
from stackelberg.optimize.problem import Climbs, Problem, Rows
from stackelberg.optimize.sampling import (
    NEARLY_ALL,
    PLANE,
    Sample,
    at_every_scale,
    round_numbers,
    sides,
    spread,
)

_SCALED, _EVEN = 256, 1024
"""The points of the two samples, for each coordinate. More find narrower peaks, and take longer."""
_TINY = np.geomspace(1e-3, 1e-12, 64)
"""Distances from the origin for a few more points, as the units may be far smaller than the box."""
_DENSE, _DENSE_AT_ONCE = 16_384, 2048
"""The points, twice as many beyond one dimension, that must be level for a function to be flat."""
_LINE, _DIGITS, _WINDOW = 120, range(1, 6), 22
"""A scan along one axis has points at every scale, and windows of round numbers around the best."""
_WIDE_WINDOW = 60
"""The window for numbers of two digits, which people write most."""
_MOST_DIMENSIONS = 6
"""Beyond this no sample fills a box, so samples and the numbers of starts stop growing."""
_PASSES = 12


class Multistart:
    """Searches functions on one box, whose samples it keeps.

    1. Climb from the peaks of a sample that covers every scale of the box. If it is flat, take a
       far denser one.
    2. Climb from those of an even sample, at the scale of the best point so far.
    3. Climb from the other peaks along each axis and the ray through the best point, from a better
       landmark, and from that point with two coordinates exchanged, until that gains nothing.

    A concave function needs only one climb.
    """

    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high, self.size = low, high, min(len(low), _MOST_DIMENSIONS)
        self.origin, self.below, self.above = sides(low, high)
        self.extent = np.maximum(self.below + self.above, 1e-300)

    def __call__(self, problem: Problem, rows: Rows, given: Climbs | None = None) -> Climbs:
        """The ends of all climbs, at least one for each row. ``given`` adds starts."""
        if problem.concave:
            return climb(problem, self._one_start(problem, rows) if given is None else given)
        starts = self._scaled.peaks(problem, rows, 4 + 2 * self.size)
        starts += self._off_the_flat(problem, starts.best())
        starts = starts if given is None else starts + given
        if len(self.low) == 1:
            ends, alike = grid_search(problem, starts, starts.top(starts.value))
            ends = self._improved(problem, ends + alike)
            # Comparing values leaves a smooth peak's place uncertain by the root of the rounding.
            top = ends.ranks(ends.value) == 0
            ends[top] = newton(problem, ends[top], iterations=2)
            return ends
        ends = climb(problem, starts)
        away = ends.best(np.where((ends.point != self.origin).any(axis=1), ends.value, -np.inf))
        zoom = self._zoom(away)
        starts = self._even.peaks(problem, away.row, 4 * self.size, zoom)
        # Too wide by a factor of two, a sample in six dimensions is already 64 times as thin.
        if (wide := zoom.max(axis=1) < 1).any():
            starts += self._even.peaks(problem, away.row[wide], 4 * self.size, 0.6 * zoom[wide])
        if len(self.low) == 2 and np.isfinite(self.high - self.low).all():
            starts += self._higher(problem, ends.best(), self._plane)
        return self._improved(problem, climb(problem, starts, ends))

    def _improved(self, problem: Problem, ends: Climbs) -> Climbs:
        best = ends.best()
        for _ in range(_PASSES):
            peaks, alike = self._along_axes(problem, best)
            if len(self.low) == 1:
                ends += peaks + alike
            else:
                starts = peaks[peaks.ranks(peaks.value) < 2 * self.size]
                starts += self._exchanged(problem, best)
                if len(ledge := along_ray(problem, best)):
                    # A climb would leap off it, back to the known top. One axis at a time cannot.
                    starts += (ledge + self._along_axes(problem, ledge)[0]).best()
                starts += self._higher(problem, best, problem.landmarks(best.row))
                ends = climb(problem, starts, ends + alike)
            before, best = best, ends[np.isin(ends.row, best.row)].best()
            best = best[best.value > before.value + 1e-9 * np.abs(before.value)]
            if not len(best):
                break
        return ends

    @cached_property
    def _few(self) -> tuple[Array, Array]:
        points, extents = at_every_scale(self.low, self.high, 12)
        return points, np.maximum(extents, np.abs(points - self.origin))

    @cached_property
    def _scaled(self) -> Sample:
        points = at_every_scale(self.low, self.high, _SCALED * max(self.size, 3))[0]
        ways = points[3 : 3 + len(_TINY)] - self.origin
        ways *= _TINY[:, None] / np.maximum(np.abs(ways).max(axis=1, keepdims=True), _TINY[0])
        return Sample(np.unique(np.vstack([points, self.origin + ways]), axis=0), self.extent)

    @cached_property
    def _dense(self) -> list[Array]:
        """Parts of a large sample, and then of the points of two digits that are nearest to it."""
        points = at_every_scale(self.low, self.high, _DENSE * min(self.size, 2))[0]
        rounded = round_numbers(points.ravel(), range(2, 3), 0).reshape(points.shape)
        points = np.vstack([points, np.unique(rounded.clip(self.low, self.high), axis=0)])
        return np.array_split(points, len(points) // _DENSE_AT_ONCE)

    @cached_property
    def _even(self) -> Sample:
        places = spread(_EVEN * (self.size - 1), len(self.low))
        return Sample(self.origin - self.below + places * self.extent, self.extent)

    @cached_property
    def _plane(self) -> Array:
        return self.low + spread(PLANE**2, 2) * (self.high - self.low)

    @cached_property
    def _lines(self) -> Array:
        ends = zip(self.low[:, None], self.high[:, None], strict=True)
        places = np.array([at_every_scale(*one, _LINE)[0][:, 0] for one in ends])
        return np.hstack([places, self.origin[:, None] + np.r_[-_TINY, _TINY]])

    def _one_start(self, problem: Problem, rows: Rows) -> Climbs:
        points, extents = self._few
        values = problem.values(rows, points[None].repeat(len(rows), axis=0))
        best = values.argmax(axis=1)
        reach = np.maximum(extents[best], 1e-3 * problem.width)
        return Climbs.start(rows, points[best], values.max(axis=1), reach)

    def _zoom(self, climbs: Climbs) -> Array:
        """Factors that shrink the box to a few times each point's distance from the origin."""
        far = np.abs(climbs.point - self.origin).max(axis=1, keepdims=True)
        longer = np.maximum(np.maximum(self.below, self.above), 1e-300)
        return np.where(far > 0, np.minimum(1, 2 * far / longer), 1.0)

    def _reach(self, climbs: Climbs) -> Array:
        return self._zoom(climbs) * self.extent / 30

    def _higher(self, problem: Problem, best: Climbs, points: Array) -> Climbs:
        """The highest of the points (shared, or for each row), where it beats the best."""
        points = np.broadcast_to(points, (len(best), *points.shape[-2:]))
        values = problem.values(best.row, points)
        highest = points[np.arange(len(best)), values.argmax(axis=1)]
        found = Climbs.start(best.row, highest, values.max(axis=1), best.reach)
        found.reach = self._reach(found)
        return found[found.value > best.value]

    def _off_the_flat(self, problem: Problem, best: Climbs) -> Climbs:
        """A higher point, if there is one, for each row that is level with its best all over."""
        points = self._scaled.points[1 :: len(self._scaled.points) // 32 + 1]
        values = problem.values(best.row, points[None].repeat(len(best), axis=0))
        flat, found = best[(values == best.value[:, None]).mean(axis=1) > NEARLY_ALL], best[:0]
        for points in self._dense if len(flat) and len(self.low) <= _MOST_DIMENSIONS else ():
            found += self._higher(problem, flat, points)
            if not len(flat := flat[~np.isin(flat.row, found.row)]):
                break
        return found

    def _along_axes(self, problem: Problem, best: Climbs) -> tuple[Climbs, Climbs]:
        """What a scan of each axis finds. Each goes through the best point of those before it."""
        peaks, alike, landmarks = best[:0], best[:0], problem.landmarks(best.row)
        for axis in range(len(self.low)):
            places = [round_numbers(best.point[:, axis], _DIGITS, _WINDOW), landmarks[:, :, axis]]
            places.append(round_numbers(best.point[:, axis], range(2, 3), _WIDE_WINDOW))
            if len(self.low) > 1:
                even = np.linspace(-self.below[axis], self.above[axis], _LINE // 2 + 2)[1:-1]
                places.append(self.origin[axis] + self._zoom(best)[:, [axis]] * even)
                places.append(np.tile(self._lines[axis], (len(best), 1)))
            found, beside = scan(problem, best, axis, np.hstack(places))
            peaks, alike, best = peaks + found, alike + beside, (best + found).best()
        peaks.reach = self._reach(best)[best.row.searchsorted(peaks.row)]
        return peaks, alike

    def _exchanged(self, problem: Problem, best: Climbs) -> Climbs:
        """Where one coordinate rests at the origin and another does not, they change places."""
        moved = best.point - self.origin
        largest = np.argsort(-np.abs(moved), axis=1)[:, : 2 * _MOST_DIMENSIONS]
        i, idle, k = np.nonzero(
            (moved == 0)[:, :, None] & (np.take_along_axis(moved, largest, 1) != 0)[:, None]
        )
        points, busy, each = moved[i], largest[i, k], np.arange(len(i))
        points[each, idle], points[each, busy] = points[each, busy], 0.0
        points = np.clip(self.origin + points, self.low, self.high)
        found = problem.start(best.row[i], points, self._reach(best)[i])
        return found[(found.ranks(found.value) < 2 * self.size) & (found.value > -np.inf)]
