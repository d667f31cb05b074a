"""Climbing to a local maximum under constraints, and what can be proven of where that ends."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.feasible import MET, breach, non_negative_fit, restore
from stackelberg.optimize.constrained.program import Program
from stackelberg.optimize.constrained.sqp import sqp
from stackelberg.optimize.problem import ROUNDING, clip

_ACTIVE = 1e-7
"""A scaled slack or multiplier below this is zero."""
_STATIONARY, _SLOPING = 1e-6, 3e-10
"""Scaled slopes: one that is level enough for a proof, and the least that rounding leaves clear."""
_FLAT = 1e-4
"""Differences cannot tell a smaller scaled curvature from zero."""
_DROWNED = 1e-9
"""Where rounding is this share of the objective's scale, it could hide a kink."""
_BEND_STEP = 1e-4
_MOST_DIMENSIONS = 60
"""Beyond this, a Hessian by differences costs more than breaking ties that may not exist."""
_ATTEMPTS = 4


class Peak(NamedTuple):
    """A feasible point at which a climb ended."""

    point: Array
    value: float
    unit: Array
    scale: float
    """How much the objective changes over a unit."""
    proven: bool = False
    """Whether all is smooth there, and multipliers show that no slope leads higher."""
    unique: bool = False
    """Whether the objective also falls in every feasible direction."""


class Active(NamedTuple):
    """The constraints that bind at a point, with their multipliers. Everything is scaled."""

    normals: Array
    """Of all slacks, and then of the lower and of the upper bounds."""
    room: Array
    """How far each is from binding."""
    multipliers: Array
    firm: Mask
    """The equalities, and those with a multiplier."""
    residual: Array
    """What they leave of the objective's slope."""


def active(
    program: Program, point: Array, unit: Array, scales: Array, near: float = _ACTIVE
) -> Active:
    """Constraints bind if they are within ``near`` units."""
    slopes = program.derivatives(point[None], unit)[0] * unit / scales[:, None]
    axes, pinned = np.eye(len(point)), program.low == program.high
    normals = np.concatenate([slopes[1:], axes, -axes])
    slacks = program.slacks(point[None])[0] / scales[1:]
    room = np.concatenate([slacks, (point - program.low) / unit, (program.high - point) / unit])
    equal = np.concatenate([program.equal, pinned, pinned])
    binding = equal | (room <= near)
    weights = non_negative_fit(np.concatenate([normals[binding], -normals[equal]]).T, -slopes[0])
    multipliers, count = np.zeros(len(room)), np.count_nonzero(binding)
    multipliers[binding] = weights[:count]
    multipliers[equal] -= weights[count:]
    firm = equal | (multipliers > _ACTIVE)
    return Active(normals, room, multipliers, firm, slopes[0] + multipliers @ normals)


def null_space(rows: Array) -> Array:
    """Orthonormal columns that span the directions in which none of the rows changes."""
    _, sizes, directions = np.linalg.svd(rows)
    basis: Array = directions[np.count_nonzero(sizes > 1e-7) :].T
    return basis


def ascend(program: Program, start: Array, unit: Array, stride: float = 1.0) -> Peak | None:
    """One run of SLSQP, without proof. It is None if nothing feasible was reached."""
    scales = program.scales(start, unit)
    end = sqp(program, start, unit, scales, stride=stride)
    ends = [restore(program, end, program.unit_at(end, unit))]
    ends.append((start, breach(program, start, program.unit_at(start, unit)) <= MET))
    values = program.objective(np.array([end for end, _ in ends]))
    # A start that is only just feasible must not win by that.
    values[1] -= _STATIONARY * scales[0]
    chosen = max(range(2), key=lambda i: (ends[i][1], values[i]))
    point, met = ends[chosen]
    return Peak(point, program.objective(point[None])[0], unit, scales[0]) if met else None


def climb(program: Program, start: Array, unit: Array, stride: float = 1.0) -> Peak | None:
    """Ascend, and again in other units while that proves nothing and still gains."""
    peak = ascend(program, start, unit, stride)
    for attempt in range(_ATTEMPTS):
        if peak is None or not np.isfinite(peak.value):
            break
        unit = program.unit_at(peak.point, peak.unit)
        if attempt > 1:  # The coordinates may differ in size by any factor.
            unit = np.minimum(np.maximum(np.abs(peak.point), 1e-3 * unit), unit)
        unit, slid = program.balanced(peak.point, unit), True
        for _ in range(2 * len(unit) + 2):
            if slid:
                peak, slid = _examined(program, peak.point, unit)
        if peak.proven or attempt == _ATTEMPTS - 1:
            break
        again = ascend(program, peak.point, unit, stride)
        if again and again.value > peak.value + 1e-12 * peak.scale:
            peak = again
        elif attempt > 1:
            break
    return peak


def _examined(program: Program, point: Array, unit: Array) -> tuple[Peak, bool]:
    """The point after a step along the constraints that hold it, and whether it slid far.

    It is Newton's step where the objective curves. An edge that is too nearly level for SLSQP to
    follow is taken to its end.
    """
    scales, value = program.scales(point, unit), program.objective(point[None])[0]
    held, noise = active(program, point, unit, scales), ROUNDING * abs(value) / scales[0]
    k, level = len(program.equal), np.abs(held.residual).max() <= _STATIONARY + 1e6 * noise
    weights = np.concatenate([[1.0], held.multipliers[:k]]) / scales
    if noise > _DROWNED or not is_smooth(program, point, unit, weights):
        return Peak(point, value, unit, scales[0]), False
    at_low, at_high = held.firm[k:].reshape(2, -1)
    low = np.where(at_high, program.high, program.low)
    high = np.where(at_low, program.low, program.high)
    face = replace(program, equal=held.firm[:k], low=low, high=high)

    def moved(step: Array) -> Peak | None:
        new, met = restore(face, clip(point + step * unit, low, high), unit)
        reached = program.objective(new[None])[0]
        kept = met and reached >= value - (1e-13 + 10 * noise) * scales[0]
        return Peak(new, reached, unit, scales[0]) if kept else None

    ways = null_space(held.normals[held.firm])
    bends, flat = np.zeros(ways.shape[1]), _FLAT + 1e10 * noise
    if ways.size and len(point) <= _MOST_DIMENSIONS:
        bends, turn = np.linalg.eigh(-ways.T @ _hessian(program, point, unit, weights, ways) @ ways)
        ways = ways @ turn
    along, curved = held.residual @ ways, bends > flat
    if np.abs(along[~curved]).max(initial=0) > _SLOPING + 1e6 * noise:
        way = ways @ (along * ~curved) / np.linalg.norm(along[~curved])
        closing = np.where(held.room > _ACTIVE, -held.normals @ way / held.room, 0).max()
        slid = moved(way / max(closing, 1e-6))
        if slid and slid.value > value + (1e-14 + 10 * noise) * scales[0]:
            return slid, True
    step = ways @ (along * curved / np.where(curved, bends, 1))
    peak = moved(step) if np.abs(step).max() < 1e30 else None
    if peak and np.abs(step).max() < 1e-4:
        level |= (np.abs(along[~curved]) <= _STATIONARY).all()
    # A way up that a bound or a constraint blocks would not matter, but is rare.
    proven = bool(level and (bends > -flat).all())
    peak = peak or Peak(point, value, unit, scales[0])
    return peak._replace(proven=proven, unique=proven and bool(curved.all())), False


def _hessian(program: Program, point: Array, unit: Array, weights: Array, basis: Array) -> Array:
    """Of the columns' weighted sum, in units, on the coordinates that the basis moves."""
    moving = np.flatnonzero(np.abs(basis).max(axis=1) > 1e-9)
    steps = _BEND_STEP * program.lengths(point, unit)
    steps = np.where(point + steps > program.high, -steps, steps)
    points = point + np.vstack([0 * point, np.diag(steps)[moving]])
    slopes = weights @ program.derivatives(points, unit) * unit
    hessian = np.zeros((len(point), len(point)))
    hessian[moving] = (slopes[1:] - slopes[0]) / (steps / unit)[moving, None]
    hessian = np.where(np.abs(basis).max(axis=1) > 1e-9, hessian, 0)
    return (hessian + hessian.T) / 2


def is_smooth(program: Program, point: Array, unit: Array, weights: Array) -> bool:
    """Whether what the slopes leave unexplained shrinks with the square of a move's length.

    ``weights`` scale the columns, and a zero leaves one out.
    """
    far = program.around(point, 2e-5 * program.lengths(point, unit))
    points = np.vstack([point, far, point + (far - point) / 8])
    values = program.columns(points)
    rises, noise = values - values[0], ROUNDING * np.abs(values[0] * weights)
    rises -= (points - point) @ program.derivatives(point[None], unit)[0].T
    wide, narrow = np.abs(np.where(weights != 0, rises, 0)[1:] * weights).reshape(2, len(far), -1)
    return bool((narrow <= wide / 24 + 1e-12 + 30 * noise).all())
