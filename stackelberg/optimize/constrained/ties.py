"""Among the maxima of one program, the best for another."""

from dataclasses import replace

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.feasible import breach, violation
from stackelberg.optimize.constrained.peak import Peak, ascend
from stackelberg.optimize.constrained.program import Program

_TIE = 1e-9
"""Values tie if they differ by this share of the objective's scale. Slopes by differences cannot
resolve much less."""
ACCEPTED = 1e-7
"""The breach up to which a maximum meets the other program's constraints."""
_MATTERS = 1e-6
"""A tied point is preferred if it gains this share of the other objective's scale."""
_WEIGHTS = (1e-3, 1e-6)
"""A large weight carries a climb along a face of ties, and a small one keeps it from leaving."""
_STEEPEST = 1e5
"""SLSQP's first step grows as the weight falls, up to this. More costs its subproblems digits."""
_FACES = 3


def favourite(program: Program, favour: Program, peaks: list[Peak]) -> Array:
    """Of the highest peaks and the faces that they lie on, what ``favour`` likes most."""
    best = max(peaks, key=lambda peak: peak.value)
    if len(peaks) == 1 and best.unique:
        return best.point
    unit = program.balanced(best.point, program.unit_at(best.point, 10 * best.unit))
    best = best._replace(unit=unit, scale=program.scales(best.point, unit)[0])
    floor = best.value - _TIE * best.scale - 2e-14 * abs(best.value)
    tied = sorted((p for p in peaks if p.value >= floor), key=lambda p: (not p.proven, -p.value))
    if (len(tied) == 1 and best.unique) or not np.isfinite(best.value):
        return best.point
    worth = favour.scales(best.point, best.unit)[0]

    def rank(point: Array) -> tuple[float, float]:
        broken = breach(favour, point, best.unit) > ACCEPTED
        return -violation(favour, point) * broken, favour.objective(point[None])[0]

    # A peak that is proven is placed more exactly than a luckier value beside it.
    distinct: list[Peak] = []
    for peak in tied:
        if all((np.abs(peak.point - one.point) > 1e-4 * best.unit).any() for one in distinct):
            distinct.append(peak)
    distinct.sort(key=lambda peak: rank(peak.point), reverse=True)
    chosen = distinct[0].point
    for peak in [one for one in distinct if not one.unique][:_FACES]:
        for point in _across_face(program, favour, best._replace(point=peak.point), worth, floor):
            (broken, liked), (before, known) = rank(point), rank(chosen)
            if broken > 0.999 * before or (broken >= before and liked > known + _MATTERS * worth):
                chosen = point
    return chosen


def _across_face(
    program: Program, favour: Program, peak: Peak, worth: float, floor: float
) -> list[Array]:
    """Maximise the objective plus ever less of the favour, and at last the objective alone."""

    def blend(weight: float, bound: bool) -> Program:
        rate = weight * peak.scale / worth
        alone = replace(
            program,
            objective=lambda points: program.objective(points) + rate * favour.objective(points),
            gradient=None,
        )
        if not bound:
            return alone
        return replace(
            alone,
            slacks=lambda points: np.hstack([program.slacks(points), favour.slacks(points)]),
            equal=np.concatenate([program.equal, favour.equal]),
            normals=None,
        )

    def settled(point: Array, stages: list[tuple[Program, float]]) -> Array | None:
        # On a face of a polytope a large weight is already exact.
        if (
            program.objective(point[None])[0] >= peak.value - 1e-4 * _TIE * peak.scale
            and point is not peak.point
        ):
            return point
        for stage, stride in stages:
            if (end := ascend(stage, point, peak.unit, stride)) is None:
                return None
            point = end.point
        return point if program.objective(point[None])[0] >= floor else None

    bound, back = bool(len(favour.equal)), [(program, 1.0)]
    coarse, fine = ((blend(weight, bound), min(1 / weight, _STEEPEST)) for weight in _WEIGHTS)
    # The favour may have several peaks on the face.
    starts = [peak.point, *program.around(peak.point, peak.unit)[[0, 3, 1, 4]]]
    ends: list[Array] = []
    for start in starts:
        end = ascend(coarse[0], start, peak.unit, coarse[1])
        if end and all((np.abs(end.point - one) > 1e-4 * peak.unit).any() for one in ends):
            ends.append(end.point)
    found = [settled(end, [fine, *back]) for end in ends]
    if all(one is None for one in found):
        found = [settled(peak.point, [fine, *back])]
    return [point for point in found if point is not None]
