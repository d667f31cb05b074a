"""Where a search looks, and in what units. A box may be open, or far wider than what matters."""

import numpy as np

from stackelberg.agents.leaders.bilevel.judge import Point
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.core.boxes import units
from stackelberg.core.validate import Array
from stackelberg.optimize.sampling import at_every_scale, spread

_DRAWN = 4, 16
"""The announcements of a round: if the referee takes them one by one, and if together."""
_TOO_WIDE = 30.0
"""A box is searched whole unless it is this many times as wide as the best point is far out."""


class Sampler:
    """The first round covers every scale. Later ones keep mostly to that of the best point."""

    def __init__(self, problem: TwoLevel, rng: np.random.Generator) -> None:
        joint, self.n, self.rng = problem.relaxation(), problem.limits.split, rng
        self.low, self.high = joint.low, joint.high
        self.width = np.concatenate([units(space) for space in problem.limits.spaces])
        self.room = np.where(joint.low < joint.high, joint.high - joint.low, 1.0)
        self.origin = np.clip(0.0, joint.low, joint.high)
        self.unit = np.minimum(self.width, self.room)
        self.best: Array = self.origin[: self.n]
        self.shift, self.drawn = rng.random(self.n), 0

    def focus(self, best: Point) -> None:
        self.best, z = best.x, np.concatenate(best[:2])
        self.unit = self._scaled(z, 1e-9, np.where(np.isinf(self.room), 2.0, self.width))

    def unit_at(self, z: Array) -> Array:
        """For ``x`` followed by ``y``."""
        return self._scaled(z, 1 / _TOO_WIDE, self.unit)

    def _scaled(self, z: Array, least: float, unit: Array) -> Array:
        """Each player's coordinates are scaled alike, unless they are at next to nothing."""
        parts = []
        for part in (slice(self.n), slice(self.n, None)):
            share = np.abs((z - self.origin)[part] / unit[part]).max()
            kept = share < 1e-7 or 1 / _TOO_WIDE < share <= 1
            parts.append(unit[part] * (1 if kept else max(share * (3 if share < 1 else 1), least)))
        return np.asarray(np.minimum(np.concatenate(parts), self.room))

    def is_near(self, x: Array) -> bool:
        return bool((np.abs(x - self.best) <= _TOO_WIDE * self.unit[: self.n]).all())

    def further_out(self, x: Array) -> Array | None:
        """For a point that is far out on an open side, one that is further still."""
        beyond = np.isinf(np.where(x > 0, self.high[: self.n], self.low[: self.n]))
        return np.where(beyond, 4 * x, x) if (beyond & (np.abs(x) > 1e6)).any() else None

    def everywhere(self, many: bool) -> Array:
        low, high = self.low[: self.n], self.high[: self.n]
        count = _DRAWN[many] * (2 if (high - low).max() < 1e3 else 4)
        return at_every_scale(low, high, count, 1 + int(self.rng.integers(2**31)))[0]

    def draw(self, turn: int, many: bool) -> Array:
        n, rng, count = self.n, self.rng, _DRAWN[many]
        low, high, origin = self.low[:n], self.high[:n], self.origin[:n]
        self.drawn += count
        places = (
            (spread(self.drawn, n)[-count:] + self.shift) % 1 if n <= 8 else rng.random((count, n))
        )
        reach = self.unit[:n] * 10 ** rng.uniform(0, 1, (count, 1))
        reach[-1] *= 10 ** rng.uniform(0, 6)
        below, above = np.minimum(origin - low, reach), np.minimum(high - origin, reach)
        points = origin - below + places * (below + above)
        if n > 1 and turn % 2 == 0:
            # Peaks often differ in a few coordinates, and often lie on bounds.
            points = np.where(
                rng.random((count, n)) < 0.3,
                np.where(places < 0.5, origin - below, origin + above),
                points,
            )
            kept = rng.random((count, n)) > max(1.5 / n, 0.2)
            points = np.where(
                kept & ~kept.all(axis=1, keepdims=True) & (turn > 2), self.best, points
            )
        return np.asarray(np.clip(points, low, high))
