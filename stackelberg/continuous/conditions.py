"""The leader's problem with the follower's replaced by its Karush-Kuhn-Tucker conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stackelberg.continuous.bilevel import Bilevel, Rival
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.peak import active, is_smooth
from stackelberg.optimize.constrained.program import Program, finite
from stackelberg.optimize.constrained.sqp import sqp
from stackelberg.optimize.differences import jacobian

_INNER, _OUTER = 1e-4, 1e-3
"""Relative steps for the follower's slopes, and for the slopes of those. They are long, as the
second differences multiply the rounding of the first."""
LOCAL, _TIGHT = 1e-3, 1e-6
"""Bounds on the product of a multiplier and its slack (Scholtes, 2001), in the last two stages."""
_MET = 1e-7
_SHORT_CUT = 0.2
"""In units: a relaxed end this near a known one is likely on its way there."""
_STALE = 0.03, 1e-6
"""Second derivatives are kept while they miss less than this share of a change in the slopes: in
a relaxed problem, and in an exact one."""


class End(NamedTuple):
    """Where a climb ended. There ``y`` meets the follower's conditions, but may not be the best."""

    x: Array
    y: Array
    met: bool
    """False if the climb failed to meet them, or the constraints."""
    smooth: bool
    level: bool
    """Whether multipliers show that no slope leads higher."""


class Conditions:
    """Programs in ``x``, ``y`` and the follower's multipliers, scaled for one neighbourhood.

    Bounds on ``y`` need no multipliers: theirs is what the others leave of the follower's slope.
    """

    def __init__(
        self, problem: TwoLevel, start: Array, unit: Array, rivals: Sequence[Rival] = ()
    ) -> None:
        """``start`` and ``unit`` are of ``x`` followed by ``y``."""
        self.problem, self.rivals, self.unit, self.start = problem, rivals, unit, start
        self.n, self.k = problem.limits.split, len(problem.follower_constraints)
        joint = problem.relaxation()
        self.size, self.first = len(start), len(joint.equal) - self.k
        self.base = replace(
            joint,
            slacks=lambda z: (
                np.hstack([joint.slacks(z), self._leads(z)]) if rivals else joint.slacks(z)
            ),
            equal=np.concatenate([joint.equal, np.zeros(len(rivals), dtype=bool)]),
        )
        self.scales = self.base.scales(start, unit)
        self.theirs = slice(self.first, self.first + self.k)
        self.free = problem.follower_constraints.equal
        self.weights = np.concatenate([[1.0], 1 / self.scales[1:][self.theirs]])
        self._seen, self._seen_slopes = np.full(self.size, np.nan), np.zeros(0)
        self._anchor, self._derived = start, (b"", start)
        self._slopes, self._bends = self._second(start)
        own = max(np.abs(self._slopes[0]).max(), np.abs(self._bends[0] * unit).max()) or 1.0
        self.weights[0] /= own
        self._slopes[0] /= own
        self._bends[0] /= own
        self.scales[len(joint.equal) + 1 :] = own

    def climb(
        self, relaxation: float, box: tuple[Array, Array] | None = None, known: Sequence[End] = ()
    ) -> End:
        """A local maximum, within a ``box`` if one is given.

        A large first ``relaxation`` lets the climb pass over small hills. A short cut is taken if
        it leads to an end that is ``known``.
        """
        low, high = box or (self.base.low, self.base.high)
        low = np.concatenate([low, np.where(self.free, -np.inf, 0)])
        high = np.concatenate([high, np.full(self.k, np.inf)])
        held = active(
            self.problem.follower_program(self.start[: self.n]),
            self.start[self.n :],
            self.unit[self.n :],
            1 / self.weights,
        )
        point = np.concatenate([self.start, held.multipliers[: self.k]])
        for bound in dict.fromkeys([relaxation, LOCAL]):
            point = self._solved(self._relaxed(bound, low, high), point, bound / 10)
        near = [one for one in known if self._is_near(point, one, _SHORT_CUT)]
        if near:
            end = self._solved(self._branch(point, low, high), point, 1e-9)
            for one in near:
                if self._is_near(end, one, 1e-4):
                    return one
        point = self._solved(self._relaxed(_TIGHT, low, high), point, _TIGHT / 100)
        branch = self._branch(point, low, high)
        end = self._solved(branch, point, 1e-11)
        if self._broken(branch, end) <= _MET:
            unit = np.concatenate([self.unit, np.ones(self.k)])
            held = active(branch, end, unit, np.ones(1 + len(branch.equal)))
            return self._end(end, True, np.abs(held.residual).max() < 1e-4)
        # Where constraints only touch there are no multipliers, but ever larger ones come near.
        relaxed = self._relaxed(1e-9, low, high)
        end = self._solved(relaxed, point, 1e-11)
        return self._end(end, self._broken(relaxed, end) <= 10 * _MET, False)

    def _solved(self, program: Program, point: Array, tolerance: float) -> Array:
        unit = np.concatenate([self.unit, np.maximum(1, np.abs(point[self.size :]))])
        scales = np.ones(1 + len(program.equal))
        return sqp(
            program, point.clip(program.low, program.high), unit, scales, tolerance=tolerance
        )

    def _is_near(self, point: Array, end: End, within: float) -> bool:
        return bool(
            (np.abs(point[: self.size] - np.concatenate(end[:2])) < within * self.unit).all()
        )

    def _broken(self, program: Program, point: Array) -> float:
        return float(program.excess(program.slacks(point[None])[0]).max(initial=0))

    def _end(self, point: Array, met: bool, level: bool) -> End:
        x, y = point[: self.n], point[self.n : self.size]
        smooth = is_smooth(self.base, point[: self.size], self.unit, 1 / self.scales)
        smooth = smooth and self.problem.follower_is_smooth(x, y, self.unit[self.n :], self.weights)
        return End(x, y, met, smooth, bool(level))

    def _relaxed(self, bound: float, low: Array, high: Array) -> Program:
        """Each multiplier times its slack is at most ``bound``, and so for the bounds on y."""
        paired, (count, m) = np.flatnonzero(~self.free), (len(self.base.equal), self.size - self.n)
        rows, each = self.first + paired, np.arange(m)

        def slacks(points: Array) -> Array:
            own, slope = self._values(point := points[0])
            (below, above), _ = self._room(point)
            products = point[self.size + paired] * own[rows], -slope * below, slope * above
            return np.concatenate([own, bound - np.concatenate(products)])[None]

        def normals(points: Array, _: Array) -> Array:
            (own, slope), (d_own, d_slope) = (
                self._values(p := points[0]),
                self._normals(p, _STALE[0]),
            )
            (below, above), (d_below, d_above) = self._room(p)
            pairs = -p[self.size + paired, None] * d_own[rows]
            pairs[np.arange(len(rows)), self.size + paired] -= own[rows]
            lower, upper = d_slope * below[:, None], -d_slope * above[:, None]
            lower[each, self.n + each] += slope * d_below
            upper[each, self.n + each] += slope * d_above
            return np.concatenate([d_own, pairs, lower, upper])[None]

        equal = np.zeros(count + len(rows) + 2 * m, dtype=bool)
        equal[:count] = self.base.equal
        return Program(slacks, equal, low, high, self._objective, self._gradient, normals)

    def _branch(self, point: Array, low: Array, high: Array) -> Program:
        """The smooth piece on which, of each slack and its multiplier, the smaller is zero."""
        own, slope = self._values(point)
        (below, above), y = self._room(point)[0], slice(self.n, self.size)
        binds: Mask = self.free | (own[self.theirs] < point[self.size :])
        at_low, at_high = below < -slope, above < slope
        moving = self.base.low[y] < self.base.high[y]
        low, high, equal = low.copy(), high.copy(), self.base.equal.copy()
        high[y] = np.where(at_low, low[y], high[y])
        low[y] = np.where(at_high, high[y], low[y])
        high[self.size :][~binds], equal[self.theirs] = 0.0, binds
        signs = np.where(at_low, -1.0, 1.0)[moving]

        def slacks(points: Array) -> Array:
            own, slope = self._values(points[0])
            return np.concatenate([own, signs * slope[moving]])[None]

        def normals(points: Array, _: Array) -> Array:
            d_own, d_slope = self._normals(points[0], _STALE[1])
            return np.concatenate([d_own, signs[:, None] * d_slope[moving]])[None]

        equal = np.concatenate([equal, ~(at_low | at_high)[moving]])
        return Program(slacks, equal, low, high, self._objective, self._gradient, normals)

    def _objective(self, points: Array) -> Array:
        values: Array = self.base.objective(points[:, : self.size]) / self.scales[0]
        return values

    def _gradient(self, points: Array) -> Array:
        slope = self._base_derivatives(points[0, : self.size])[:1]
        return np.concatenate([slope / self.scales[0], np.zeros((1, self.k))], axis=1)

    def _base_derivatives(self, z: Array) -> Array:
        if z.tobytes() != self._derived[0]:
            self._derived = z.tobytes(), self.base.derivatives(z[None], self.unit)[0]
        return self._derived[1]

    def _values(self, point: Array) -> tuple[Array, Array]:
        """The slacks of all constraints and rivals, and the slope of the follower's Lagrangian."""
        z = point[: self.size]
        if (z != self._seen).any():
            self._seen, self._seen_slopes = z.copy(), self._first(z[None])[0]
            self._seen_slacks = self.base.slacks(z[None])[0] / self.scales[1:]
        return self._seen_slacks, self._seen_slopes[0] + point[self.size :] @ self._seen_slopes[1:]

    def _normals(self, point: Array, stale: float) -> tuple[Array, Array]:
        """The derivatives of ``_values``."""
        self._values(point)
        z, slopes = self._seen, self._seen_slopes
        change = slopes - self._slopes
        missed = np.abs(change - self._bends @ (z - self._anchor)).max()
        if missed > stale * np.abs(change).max() + 1e-10:
            self._anchor, (self._slopes, self._bends) = z, self._second(z)
        own = np.zeros((len(self.base.equal), len(point)))
        own[:, : self.size] = self._base_derivatives(z)[1:]
        bends = self._bends[0] + self._bends[1:].T.dot(point[self.size :]).T
        return own / self.scales[1:, None], np.concatenate([bends, slopes[1:].T], axis=1)

    def _room(self, point: Array) -> tuple[Array, Array]:
        """How far y is from each bound, as a number that tends to 1, and how fast that changes."""
        y = slice(self.n, self.size)
        rest = 1 / (
            1 + np.array([point[y] - self.base.low[y], self.base.high[y] - point[y]]) / self.unit[y]
        )
        return 1 - rest, rest**2 / self.unit[y]

    def _first(self, z: Array) -> Array:
        """The scaled slopes in y of the follower's utility and slacks, ``[point, column, y]``."""
        n, base = self.n, self.base
        x, y, steps = z[:, :n], z[:, n:], _INNER * base.lengths(z, self.unit)[:, n:]
        slopes = self.problem.follower_slopes(x, y, steps)
        scaled: Array = slopes * self.unit[n:] * self.weights[:, None]
        return scaled

    def _second(self, z: Array) -> tuple[Array, Array]:
        """``_first`` at one point, and its derivatives as ``[column, y, coordinate]``."""
        steps, shape = _OUTER * self.base.lengths(z, self.unit), (1 + self.k, self.size - self.n)
        slopes, bends = jacobian(self._first, z[None], steps, self.base.low, self.base.high)
        return slopes.reshape(shape), finite(bends).reshape(*shape, -1)

    def _leads(self, z: Array) -> Array:
        """By how much the follower does better than with each rival."""
        assert isinstance(self.problem, Bilevel)
        x, y = z[:, : self.n], z[:, self.n :]
        worth = self.problem.lagrangians(x, self.rivals)
        leads: Array = (self.problem.follower.reported(x, y)[:, None] - worth).clip(-1e100, 1e100)
        return np.nan_to_num(leads)
