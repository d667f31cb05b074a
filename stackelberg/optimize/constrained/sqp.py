"""One run of SciPy's SLSQP, in coordinates in which everything is of size 1."""

import warnings
from contextlib import suppress

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.program import Program
from stackelberg.optimize.problem import clip

_HUGE, _FARTHEST = 1e30, 1e20
_PATIENCE, _CRAWL = 5, 1e-5
"""A run ends after about so many steps that were cut back to below this length."""
_ON_BOUND = 1e-11
"""In units. SLSQP leaves a coordinate this far from the bound that holds it."""


class _Stalled(Exception):
    pass


class _Watch:
    """Ends a run whose line searches keep failing, as they do on rounding or at a kink."""

    def __init__(self, move: Array, tolerance: float) -> None:
        self.move, self.least, self.trials, self.doubt = move, max(tolerance, 1e-12), 0, 0.0

    def tried(self) -> None:
        self.trials += 1

    def stepped(self, move: Array) -> None:
        length = np.abs(move - self.move).max()
        idle = length < self.least or (self.trials > 2 and length < _CRAWL)
        self.doubt = self.doubt + 1 if idle else max(self.doubt - 0.5, 0)
        self.move, self.trials = move.copy(), 0
        if self.doubt >= _PATIENCE:
            raise _Stalled


def sqp(
    program: Program,
    start: Array,
    unit: Array,
    scales: Array | None = None,
    *,
    stride: float = 1.0,
    tolerance: float = 1e-13,
    iterations: int | None = None,
) -> Array:
    """Where it ends, which may be neither feasible nor a maximum.

    Its first step is about ``stride`` units long.
    """
    from scipy.optimize import Bounds, minimize

    low, high = program.low, program.high
    free = np.flatnonzero(low < high)
    if not len(free):
        return start
    scales = (program.scales(start, unit) if scales is None else scales).copy()
    scales[0] /= -stride
    below, above = ((end - start)[free] / unit[free] for end in (low, high))
    values: dict[bytes, Array] = {}
    slopes: dict[bytes, Array] = {}

    reach = (
        np.maximum(low, np.minimum(-_FARTHEST, high)),
        np.minimum(high, np.maximum(_FARTHEST, low)),
    )
    watch = _Watch(np.zeros(len(free)), tolerance)

    def place(move: Array) -> Array:
        point = start.copy()
        point[free] += np.where(np.abs(move) < _HUGE, move, 0) * unit[free]
        return clip(point, *reach)

    def value(move: Array) -> Array:
        if (key := move.tobytes()) not in values:
            watch.tried()
            values.clear()
            values[key] = np.fmax(
                np.fmin(program.columns(place(move)[None])[0] / scales, _HUGE), -_HUGE
            )
        return values[key]

    def slope(move: Array) -> Array:
        if (key := move.tobytes()) not in slopes:
            watch.stepped(move)
            slopes.clear()
            rises = program.derivatives(place(move)[None], unit)[0]
            slopes[key] = np.ascontiguousarray((rises * unit)[:, free] / scales[:, None])
        return slopes[key]

    origin = np.zeros(len(free))
    exact = _independent(slope(origin)[1:], program.equal)
    # SLSQP fails on equalities that repeat each other, so those become a narrow band.
    equal, band = 1 + np.flatnonzero(exact), 1 + np.flatnonzero(program.equal & ~exact)
    rows = np.concatenate([1 + np.flatnonzero(~exact), band])
    signs = np.where(np.arange(len(rows)) < len(rows) - len(band), 1.0, -1.0)
    give = 1e-9 * program.equal[rows - 1]
    constraints = [
        {"type": "eq", "fun": lambda v: value(v)[equal], "jac": lambda v: slope(v)[equal]}
    ] * bool(len(equal)) + [
        {
            "type": "ineq",
            "fun": lambda v: value(v)[rows] * signs + give,
            "jac": lambda v: slope(v)[rows] * signs[:, None],
        }
    ] * bool(len(rows))
    offset = value(origin)[0] * (abs(value(origin)[0]) < _HUGE)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning), suppress(_Stalled):
        watch.move = minimize(  # type: ignore[call-overload]
            lambda v: value(v)[0] - offset,
            origin,
            method="SLSQP",
            jac=lambda v: slope(v)[0].copy(),
            bounds=Bounds(below, above),
            constraints=constraints,
            options={"ftol": tolerance, "maxiter": iterations or 60 + 4 * len(free)},
        ).x
    return on_bounds(program, place(watch.move), _ON_BOUND * unit)


def on_bounds(program: Program, point: Array, near: Array) -> Array:
    """The point, with coordinates that are so near a bound put right on it."""
    point = np.where(point - program.low <= near, program.low, point)
    return np.where(program.high - point <= near, program.high, point)


def _independent(normals: Array, equal: Mask) -> Mask:
    """A largest set of the equalities whose normals are linearly independent."""
    from scipy.linalg import qr

    chosen, rows = np.zeros(len(equal), dtype=bool), np.flatnonzero(equal)
    if len(rows):
        triangle, order = qr(normals[rows].T, mode="r", pivoting=True, check_finite=False)
        chosen[rows[order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-7)]]] = True
    return chosen
