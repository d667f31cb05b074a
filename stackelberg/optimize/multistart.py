"""The global maximum of functions on a box, from their values alone."""

from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.direct import grid_search
from stackelberg.optimize.local import climb
from stackelberg.optimize.newton import newton
from stackelberg.optimize.problem import Climbs, Problem, Rows
from stackelberg.optimize.sampling import Sample, at_every_scale, sides, spread

_SCALED, _EVEN = 256, 1024
"""The points of the two samples, for each coordinate. More find narrower peaks, and take longer."""
_LINE, _PEAKS_A_LINE = 160, 4
"""The points of a scan along one axis, and how many of its peaks are followed up."""
_MOST_DIMENSIONS = 6
"""Beyond this no sample fills a box, so samples and the numbers of starts stop growing."""
_PASSES = 8


class Multistart:
    """Searches functions on one box, whose samples it keeps.

    1. Climb from the peaks of a sample that covers every scale of the box.
    2. Climb from those of an even sample, at the scale of the best point so far.
    3. Climb from the other peaks along each axis through the best point, and from that point with
       two coordinates exchanged, until that gains nothing.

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
        starts = starts if given is None else starts + given
        if len(self.low) == 1:
            ends, alike = grid_search(problem, starts, starts.top(starts.value))
            # Comparing values leaves a smooth peak's place uncertain by the root of the rounding.
            top = ends.ranks(ends.value) == 0
            ends[top] = newton(problem, ends[top], iterations=2)
            return ends + alike
        ends = climb(problem, starts)
        away = ends.best(np.where((ends.point != self.origin).any(axis=1), ends.value, -np.inf))
        zoom = self._zoom(away)
        starts = self._even.peaks(problem, away.row, 4 * self.size, zoom)
        # Too wide by a factor of two, a sample in six dimensions is already 64 times as thin.
        if (wide := zoom.max(axis=1) < 1).any():
            starts += self._even.peaks(problem, away.row[wide], 4 * self.size, 0.6 * zoom[wide])
        best = (ends := climb(problem, starts, ends)).best()
        for _ in range(_PASSES):
            starts = self._along_axes(problem, best) + self._exchanged(problem, best)
            ends = climb(problem, starts, ends)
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
        return Sample(np.unique(points, axis=0), self.extent)

    @cached_property
    def _even(self) -> Sample:
        places = spread(_EVEN * (self.size - 1), len(self.low))
        return Sample(self.origin - self.below + places * self.extent, self.extent)

    @cached_property
    def _lines(self) -> Array:
        ends = zip(self.low[:, None], self.high[:, None], strict=True)
        return np.array([at_every_scale(*one, _LINE)[0][:, 0] for one in ends])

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

    def _along_axes(self, problem: Problem, best: Climbs) -> Climbs:
        found = sum((self._along(axis, problem, best) for axis in range(len(self.low))), best[:0])
        return found[found.ranks(found.value) < 2 * self.size]

    def _along(self, axis: int, problem: Problem, best: Climbs) -> Climbs:
        """The other peaks on the line through each best point."""

        def values(which: Rows, places: Array) -> Array:
            points = best.point[which, None].repeat(places.shape[1], axis=1)
            points[:, :, axis] = places[:, :, 0]
            return problem.values(best.row[which], points)

        line = Problem(values, self.low[[axis]], self.high[[axis]], problem.width[[axis]])
        zoom, here = self._zoom(best), best.point[:, [axis]]
        even = np.linspace(-self.below[axis], self.above[axis], _LINE // 2 + 2)[1:-1]
        even = self.origin[axis] + zoom[:, [axis]] * even
        places = np.sort(np.hstack([np.tile(self._lines[axis], (len(best), 1)), even, here]))
        heights = values(np.arange(len(best)), places[..., None])
        padded = np.pad(heights, ((0, 0), (1, 1)), constant_values=-np.inf)
        i, j = np.nonzero(
            (heights > padded[:, :-2]) & (heights >= padded[:, 2:]) & (places != here)
        )
        gaps = np.pad(np.diff(places), ((0, 0), (1, 1)), mode="edge")
        reach = np.maximum(gaps[i, j], gaps[i, j + 1])[:, None]
        peaks = Climbs.start(i, places[i, j, None], heights[i, j], reach)
        peaks = peaks[peaks.ranks(peaks.value) < _PEAKS_A_LINE]
        if len(peaks):
            peaks = grid_search(line, peaks, best.value[peaks.row])[0]
        points = best.point[peaks.row]
        points[:, axis] = peaks.point[:, 0]
        reach = (zoom * self.extent / 30)[peaks.row]
        return Climbs.start(best.row[peaks.row], points, peaks.value, reach)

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
        found = problem.start(best.row[i], points, (self._zoom(best) * self.extent / 30)[i])
        return found[(found.ranks(found.value) < 2 * self.size) & (found.value > -np.inf)]
