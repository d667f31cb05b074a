"""Fixed samples of a box at many scales, and the peaks among them."""

from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.problem import Climbs, Problem, Rows

FARTHEST = 1e9
"""How far an open side of a box is sampled. Climbs may go further."""
NEARLY_ALL = 0.9
"""The share of a sample beyond which a function counts as flat, or as defined."""
PLANE = 64
"""In two dimensions, the square of this many points finds a peak about 2% as wide as the box."""
_ON_EDGE = 0.3
"""The share of the points that have some coordinates on a bound or at zero, as fixed costs ask."""


def sides(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The point of a box nearest zero, and how far the samples extend below and above it."""
    origin = np.clip(0.0, low, high)
    below, above = (np.where(np.isinf(end), FARTHEST, abs(end - origin)) for end in (low, high))
    return origin, below, above


def spread(count: int, size: int) -> Array:
    """Points that fill the unit cube evenly, as multiples of irrational numbers do."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (size + 1))
    return np.asarray((0.5 + np.arange(count)[:, None] * root ** -np.arange(1.0, size + 1)) % 1)


def at_every_scale(low: Array, high: Array, count: int, seed: int = 0) -> tuple[Array, Array]:
    """Points, and the extent of the part of the box that each was drawn from.

    Half fill the box. The others fill copies of it that shrink towards its point nearest zero, on a
    logarithmic scale, since a box may be far wider than anything that happens in it.
    """
    rng, (origin, below, above) = np.random.default_rng(seed), sides(low, high)
    longest = max(np.maximum(below, above).max(), 1e-300)
    decades = max(5.0, np.log10(longest) + 3)
    whole = count // 2 if np.isfinite(high - low).all() else 0
    depth = np.r_[np.zeros(whole), (np.arange(count - whole) + 0.5) / (count - whole)]
    share = 10 ** -(decades * depth[:, None])
    # All sides may be too wide alike, or only the longest ones.
    alike = rng.random((count, 1)) < 0.5
    below, above = (
        np.where(alike, s * share, np.minimum(s, longest * share)) for s in (below, above)
    )
    places = spread(count, len(low)) if len(low) <= 8 and not seed else rng.random(below.shape)
    points = origin - below + places * (below + above)
    if len(low) > 1:
        snapped = rng.random(points.shape) < rng.random((count, 1))
        snapped &= rng.random((count, 1)) < _ON_EDGE
        ends = np.where(places < 0.5, low, high)
        outer = (rng.random(points.shape) < 0.25) & (share == 1) & np.isfinite(ends)
        points = np.where(snapped, np.where(outer, ends, origin), points)
    points[[-1, 1, 2]] = origin, *(np.where(np.isinf(end), origin, end) for end in (low, high))
    return np.clip(points, low, high), below + above


def round_numbers(centres: Array, digits: range, count: int) -> Array:
    """For each centre, the round numbers in windows that shrink around it.

    For each number of significant ``digits``, a window has ``count`` numbers on either side.
    """
    size = np.floor(np.log10(np.abs(centres) + (centres == 0)))
    decimals = (np.array(digits) - 1 - size[:, None])[:, :, None]
    # Whole powers of ten are exact, so 73 / 10 is the very number that is written 7.3.
    up, down = 10 ** decimals.clip(0, 300), 10 ** (-decimals).clip(0, 300)
    whole = np.rint(centres[:, None, None] * up / down) + np.arange(-count, count + 1)
    return np.asarray(whole * down / up).reshape(len(centres), -1)


class Sample:
    """Points with their nearest neighbours, which tell the peaks among them."""

    def __init__(self, points: Array, unit: Array) -> None:
        self.points, self.unit = points, unit

    @cached_property
    def _neighbours(self) -> tuple[Rows, Array]:
        """Each point's neighbours, and the distance to the farthest of them."""
        scaled = self.points / self.unit
        if scaled.shape[1] == 1:
            order = np.argsort(scaled[:, 0])
            beside = np.add.outer(np.argsort(order), [-1, 1]).clip(0, len(order) - 1)
            return order[beside], np.abs(scaled[order[beside], 0] - scaled).max(axis=1)
        from scipy.spatial import KDTree

        distances, numbers = KDTree(scaled).query(scaled, 3 + min(scaled.shape[1], 8))
        return np.asarray(numbers), np.asarray(distances)[:, -1]

    def peaks(self, problem: Problem, rows: Rows, most: int, zoom: Array | None = None) -> Climbs:
        """For each row, the best points that no neighbour beats.

        ``zoom`` scales the sample about the origin, by a factor for each row and coordinate.
        """
        zoom = np.ones((len(rows), 1)) if zoom is None else zoom
        points = problem.origin + (self.points - problem.origin) * zoom[:, None]
        points = np.clip(points, problem.low, problem.high)
        values, (neighbours, distances) = problem.values(rows, points), self._neighbours
        around = values[:, neighbours]
        top = (values >= around.max(axis=2)) & (values > around.min(axis=2))
        top[np.arange(len(rows)), values.argmax(axis=1)] = True
        i, j = np.nonzero(top)
        reach = distances[j, None] * self.unit * zoom[i] / len(self.unit) ** 0.5
        found = Climbs.start(rows[i], points[i, j], values[i, j], reach)
        ranks = found.ranks(found.value)
        return found[(ranks < most) & ((found.value > -np.inf) | (ranks == 0))]
