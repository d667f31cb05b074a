"""Projections onto constraints, as the environment makes them in every round."""

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.continuous.constraints import Constraints
from stackelberg.core.boxes import Clip, bounds, units
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.dual import project_rows
from stackelberg.optimize.constrained.feasible import project
from stackelberg.optimize.constrained.program import excess
from stackelberg.optimize.constrained.search import TRIES

_KEPT = 1e-11
"""A point whose breach is below this stays as it is, so that projecting twice changes nothing."""

_REMEMBERED = 2048
_MANY, _LINEARISATIONS = 8, 6
"""From so many rows on, compiled code pays. A row that needs more linearisations is done alone."""


def _beyond_rounding(points: Array, broken: Array, normals: Array) -> Mask:
    return np.asarray(broken > np.abs(points) @ (_KEPT * np.abs(normals).T))


class Projection:
    """Moves ``y`` (for limits, ``x``) to the nearest point that the constraints allow.

    Where none is allowed, it is the nearest of those that break them least.
    """

    def __init__(self, constraints: Constraints) -> None:
        self.constraints, self.space = constraints, constraints.spaces[constraints.of_y]
        self.clip = Clip(self.space)
        self.unit = np.minimum(units(self.space), 1.0)
        self._even = np.full(len(self.unit), self.unit.min())
        self._last: tuple[object, Array] = None, self.unit
        self._hopeless: dict[bytes, Array] = {}
        """The least violation under announcements that leave no move, which is dear to find."""

    def __call__(self, other: Array, points: Array, metric: Array | None = None) -> Array:
        """``metric`` has the length that counts as 1 along each coordinate, by default 1."""
        if other.size > _REMEMBERED:
            return self._all(other, points, metric)
        # Announcements are held for many rounds, and followers come to rest.
        asked = other.tobytes(), points.tobytes(), metric is None or metric.tobytes()
        if asked != self._last[0]:
            self._last = asked, self._all(other, points, metric)
        return self._last[1].copy()

    def keeps(self, points: Array, broken: Array) -> bool:
        """Whether linear constraints are ``broken`` by no more than rounding."""
        normals = self.constraints.constant_normals
        return normals is not None and not _beyond_rounding(points, broken, normals).any()

    def _all(self, other: Array, points: Array, metric: Array | None) -> Array:
        kept, constraints = self.clip(points), self.constraints
        slacks = constraints.slacks(*((other, kept) if constraints.of_y else (kept, other)))
        if not (broken := excess(slacks, constraints.equal)).any():
            return kept
        if (normals := constraints.constant_normals) is not None:
            broken *= _beyond_rounding(kept, broken, normals)
        # Only the proportions matter, and differences need lengths that suit the box.
        metric = self._even if metric is None else metric * (self.unit / metric).min()
        rows = np.flatnonzero(broken.any(axis=1))
        if len(rows) >= _MANY and constraints.of_y and constraints.convex:
            some = slice(None) if (every := len(rows) == len(kept)) else rows
            moved, done = self._together(
                other[some], points[some], kept[some], slacks[some], metric
            )
            if every and done.all():
                return moved
            kept[rows[done]], rows = moved[done], rows[~done]
        for row in rows:
            kept[row] = self._projected(other[row], points[row], slacks[row], metric)
        return kept

    @np.errstate(all="ignore")
    def _projected(self, other: Array, wanted: Array, slacks: Array, metric: Array) -> Array:
        constraints, point = self.constraints, self.clip(wanted)
        normals = constraints.constant_normals
        program = constraints.in_y(other) if constraints.of_y else constraints.in_x(other)
        if (least := self._hopeless.get(other.tobytes())) is not None:
            slacks = (program := program.relaxed(least)).slacks(point[None])[0]
        if normals is None:
            normals = program.slack_derivatives(point[None], metric)[0]
        sizes = np.abs(normals) @ program.lengths(point, metric)
        if (program.excess(slacks) <= _KEPT * sizes).all():
            return point
        tries = 0 if least is not None or constraints.convex else TRIES
        point, met = project(program, wanted, metric, slacks, normals, tries)
        if not met and least is None and constraints.of_y:
            if len(self._hopeless) > _REMEMBERED:
                self._hopeless.clear()
            self._hopeless[other.tobytes()] = point
        return point

    @np.errstate(all="ignore")
    def _together(
        self, x: Array, wanted: Array, kept: Array, slacks: Array, metric: Array
    ) -> tuple[Array, Mask]:
        """Project many rows onto their linearised constraints, until that changes nothing."""
        constraints, box = self.constraints, bounds(self.space)
        for _ in range(_LINEARISATIONS):
            normals, points = np.ascontiguousarray(constraints.normals(x, kept)), wanted.copy()
            at = (kept @ normals[0].T if len(normals) == 1 else np.matvec(normals, kept)) - slacks
            done = project_rows(points, metric**2, *box, normals, at, constraints.equal)
            if constraints.constant_normals is not None:
                return points, done
            points = np.where(done[:, None], points, kept)
            still = np.abs(points - kept).max(axis=1) <= 1e-9 * np.abs(points).max(axis=1)
            kept, slacks = points, constraints.slacks(x, points)
            if (still | ~done).all():
                break
        return kept, done & still


class Limits:
    """The projection of one ``x``, or an axis of them, onto a game's box and ``limits``."""

    def __init__(self, limits: Constraints) -> None:
        self.projection = Projection(limits)
        self._unused = limits.trial_points()[1][:1]

    def __call__(self, x: ArrayLike) -> Array:
        x = np.asarray(x, dtype=np.float64)
        rows = x.reshape(-1, x.shape[-1])
        return self.projection(self._unused.repeat(len(rows), axis=0), rows).reshape(x.shape)
