"""Points that meet a program's constraints, or that break them least."""

from dataclasses import replace

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.program import Program
from stackelberg.optimize.constrained.sqp import on_bounds, sqp
from stackelberg.optimize.problem import clip
from stackelberg.optimize.sampling import at_every_scale

MET, EXACT = 1e-9, 1e-14
"""A constraint is met, or met as well as rounding allows, if it is broken by less than a move of
this share of each coordinate would change it."""
_NEWTON_STEPS = 50
"""Where two constraints only touch, each step merely halves the distance."""
_SAMPLES = 256


def breach(program: Program, point: Array, unit: Array) -> float:
    """The largest excess, as a share of the size of the terms in its constraint."""
    broken = program.excess(program.slacks(point[None])[0])
    if not broken.any():
        return 0.0
    normals = program.slack_derivatives(point[None], unit)[0]
    return float((broken / (np.abs(normals) @ program.lengths(point, unit) + 1e-300)).max())


def violation(program: Program, point: Array) -> float:
    return float(np.linalg.norm(program.excess(program.slacks(point[None])[0])))


def restore(
    program: Program, point: Array, unit: Array, exact: float = EXACT
) -> tuple[Array, bool]:
    """Newton's method towards the constraints, and whether it met them.

    Each step is the shortest in units, so for linear constraints the first is the projection.
    """
    slacks = program.slacks(point[None])[0]
    sizes = np.full(len(slacks), 1e-300)
    for _ in range(_NEWTON_STEPS):
        if ((broken := program.excess(slacks)) <= exact * sizes).all():
            break
        normals = program.slack_derivatives(point[None], unit)[0]
        sizes = np.abs(normals) @ program.lengths(point, unit) + 1e-300
        if (broken <= exact * sizes).all():
            break
        if (step := shortest_step(program, point, unit, slacks, normals)) is None:
            break
        sizes = np.maximum(sizes, np.abs(normals) @ np.abs(step))
        weights = 1 / np.where(sizes > 1e-200, sizes, 1.0)
        for share in (1, 1 / 4, 1 / 16):
            trial = on_bounds(
                program, point + share * step, 1e-13 * np.abs(step).max() * (step != 0)
            )
            after = program.slacks(trial[None])[0]
            if program.excess(after) @ weights < (1 - share / 8) * (broken @ weights):
                break
        else:
            break
        point, slacks = trial, after
        sizes = np.abs(normals) @ program.lengths(point, unit) + 1e-300
    return point, bool((program.excess(slacks) <= EXACT * sizes).all()) or breach(
        program, point, unit
    ) <= MET


def shortest_step(
    program: Program, point: Array, unit: Array, slacks: Array, normals: Array
) -> Array | None:
    """The shortest step within the box that meets the linearised constraints, if there is one.

    It is Lawson and Hanson's reduction of least distance to non-negative least squares.
    """
    normals, equal = normals * unit, program.equal
    sizes = np.sqrt(np.vecdot(normals, normals)) + 1e-300
    normals, slacks = normals / sizes[:, None], slacks / sizes
    low, high = (program.low - point) / unit, (program.high - point) / unit
    if np.count_nonzero(broken := equal | (slacks < 0)) == 1:
        # Most often one constraint is broken, and going straight to it breaks no other.
        straight = -slacks[broken] @ normals[broken]
        others = (slacks + normals @ straight)[~broken]
        if (
            0 < np.abs(straight).max() < 1e30
            and (others >= 0).all()
            and ((low <= straight) & (straight <= high)).all()
        ):
            return np.asarray(straight * unit)
    axes = np.eye(len(point))
    rows = np.concatenate([normals, -normals[equal], axes, -axes])
    needed = np.concatenate([-slacks, slacks[equal], low, -high])
    if not 0 < (most := needed.max()) < 1e30:
        return None
    near = needed > -1e7 * most
    system = np.concatenate([rows[near].T, needed[None, near] / most])
    weights = non_negative_fit(system, np.arange(len(system)) == len(point))
    combined = system @ weights
    if 1 - combined[-1] < 1e-12:
        return None
    step: Array = clip(combined[:-1] * most / (1 - combined[-1]), low, high) * unit
    return step if np.isfinite(step).all() else None


def non_negative_fit(columns: Array, target: np.ndarray) -> Array:
    """The weights, none negative, with which the columns come nearest to the target."""
    from scipy.optimize import nnls

    if not columns.size:
        return np.zeros(columns.shape[1])
    return np.asarray(nnls(columns, target, maxiter=30 * sum(columns.shape))[0])


def least_violation(program: Program, start: Array, unit: Array, tries: int) -> tuple[Array, bool]:
    """A point that meets the constraints, or else the one that breaks them least, and which it is.

    After the start it ``tries`` so many samples of the box, which convex constraints do not need.
    """
    ends = [_descend(program, start, unit)]
    if tries and not ends[0][1]:
        points, extents = at_every_scale(program.low, program.high, _SAMPLES + 4 * tries)
        order = np.argsort(np.linalg.norm(program.excess(program.slacks(points)), axis=1))
        # The least broken ones may all lie in one hollow.
        for i in order[np.unique(np.geomspace(1, len(order) / 2, tries).astype(int)) - 1]:
            ends.append(_descend(program, points[i], np.where(extents[i] > 0, extents[i], unit)))
            if ends[-1][1]:
                break
    return min(ends, key=lambda end: (not end[1], violation(program, end[0])))


def _descend(program: Program, start: Array, unit: Array) -> tuple[Array, bool]:
    point, met = restore(program, start, unit)
    if met:
        return point, True
    squares = Program(
        lambda points: points[:, :0],
        program.equal[:0],
        program.low,
        program.high,
        lambda points: -(program.excess(program.slacks(points)) ** 2).sum(axis=1),
    )
    for _ in range(2):
        unit = program.unit_at(point, unit)
        ends = point, sqp(squares, point, unit, tolerance=1e-16)
        point = min(ends, key=lambda end: violation(program, end))
    restored, met = restore(program, point, unit)
    return (restored if met else point), met


def project(
    program: Program, target: Array, unit: Array, slacks: Array, normals: Array, tries: int
) -> tuple[Array, bool]:
    """The nearest point in units of those with the least violation, and whether that is none.

    Where they are not convex, it is only nearer than the others around it. The ``slacks`` are at
    the nearest point of the box, and ``normals`` are their derivatives there, or a guess.
    """
    point = clip(target, program.low, program.high)
    # The linearised set holds a convex one, so a projection that is feasible is the right one.
    step = shortest_step(program, target, unit, slacks + normals @ (target - point), normals)
    if step is not None:
        near = 1e-13 * np.abs(step).max() * (step != 0)
        nearest = on_bounds(program, target + step, near)
        sizes = np.abs(normals) @ (program.lengths(nearest, unit) + np.abs(nearest - point))
        after = program.slacks(nearest[None])[0]
        foreseen = slacks + normals @ (nearest - point)
        binding = program.equal | (foreseen <= MET * sizes)
        if (np.abs(after - foreseen) <= MET * sizes)[binding].all():
            if (program.excess(after) <= EXACT * sizes).all():
                return nearest, True
            if (program.excess(after) <= MET * sizes).all():
                return restore(program, nearest, unit)[0], True
    scale = program.unit_at(point, unit)
    start, met = least_violation(program, point, scale, tries)
    distance = replace(
        program if met else program.relaxed(start),
        objective=lambda points: -(((points - target) / unit) ** 2).sum(axis=1),
        gradient=lambda points: 2 * (target - points) / unit**2,
    )
    scale = program.unit_at(start, scale)
    end, kept = restore(distance, sqp(distance, start, scale), scale)
    nearer = np.subtract(*distance.objective(np.array([end, start]))) > 0
    return (end if kept and nearer else start), met
