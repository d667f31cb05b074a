"""The global maximum of one program, and among its maxima the best for another."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.feasible import MET, breach, least_violation, restore
from stackelberg.optimize.constrained.peak import Peak, ascend, climb
from stackelberg.optimize.constrained.program import Map, Program
from stackelberg.optimize.constrained.ties import favourite
from stackelberg.optimize.multistart import Multistart
from stackelberg.optimize.problem import Climbs, Problem, Rows
from stackelberg.optimize.sampling import at_every_scale
from stackelberg.optimize.ties import break_ties

TRIES = 12
"""The starts from which constraints that are not convex are searched for a feasible point."""
_FIRST_LOOK = 24
_PENALTIES = (30.0, 3e3, 3e5)
"""For a unit of violation, in units of the objective. One that is too low leaves the maximum
outside the constraints, and a higher one makes a sharper ridge to follow."""
_HEADROOM = 10.0
"""Outside the constraints the objective is capped, as it may outgrow any penalty."""
_CONTENDERS = 4
_NEAR = (1e-3, 3e-2)


class ConstrainedSearch:
    """Searches programs on one box.

    A convex program takes one climb, if that ends with a proof. Any other gets the search for
    unconstrained functions, on an exact penalty and with SLSQP as its smooth climb.
    """

    def __init__(self, search: Multistart, width: Array) -> None:
        self.search, self.width = search, width
        self.points, extents = at_every_scale(search.low, search.high, _FIRST_LOOK)
        self.units = np.where(extents > 0, extents, 1.0)

    def first_peak(self, program: Program, convex: bool) -> tuple[Program, Peak]:
        """The program, relaxed if nothing is feasible, and a local maximum of it."""
        columns = program.columns(self.points)
        broken = np.linalg.norm(program.excess(columns[:, 1:]), axis=1)
        best = np.lexsort((-columns[:, 0], broken, columns[:, 0] == -np.inf))[0]
        unit = np.maximum(self.units[best], np.minimum(self.width, 1) / 10)
        start, met = least_violation(program, self.points[best], unit, 0 if convex else TRIES)
        program = program if met else program.relaxed(start)
        unit = np.maximum(unit, program.unit_at(start, unit))
        peak = climb(program, start, unit)
        return program, peak or Peak(start, program.objective(start[None])[0], unit, 1.0)

    def __call__(
        self,
        program: Program,
        convex: bool,
        concave: bool,
        marks: Array,
        favour: Program,
        seen: Array | None = None,
    ) -> Array:
        """The maximum, or the best of the points that break the constraints least.

        ``convex`` is of the feasible set and ``concave`` of the objective. Ties go to what meets
        the constraints of ``favour``, and then to its objective. No point ``seen`` is better.
        """
        kept, first = self.first_peak(program, convex)
        # An answer that is infeasible anyway is not worth a long search.
        if kept is not program and breach(program, first.point, first.unit) > 1e3 * MET:
            return first.point
        peaks = [first]
        if not (
            convex and concave and first.proven and (first.unique or _is_quadratic(kept, first))
        ):
            peaks = self._thorough(kept, first, convex and concave, marks, favour.objective)
        best = max(peaks, key=lambda peak: peak.value)
        if seen is not None:
            for move in seen[kept.objective(seen) > best.value + 1e-7 * best.scale]:
                if breach(kept, move, best.unit) <= MET and (peak := climb(kept, move, best.unit)):
                    peaks.append(peak)
        return favourite(kept, favour, peaks)

    def _thorough(
        self, program: Program, first: Peak, concave: bool, marks: Array, liking: Map
    ) -> list[Peak]:
        peaks, row = [first], np.zeros(1, dtype=np.intp)
        if not concave and np.mean(program.objective(self.points) == first.value) > 0.5:
            # A penalty would hide that the objective is flat, and so needs a dense sample.
            plain = Problem(_by_row(program.objective), program.low, program.high, self.width)
            found = self.search(plain._replace(marks=marks), row).best()
            peaks += _polished(program, found.point[0], first.unit)
        for penalty in _PENALTIES:
            best = max(peaks, key=lambda peak: peak.value)
            values = _by_row(_penalised(program, best, penalty))
            problem = Problem(values, program.low, program.high, self.width, None, concave, marks)
            problem = problem._replace(ascent=_smooth_climbs(program, values, peaks))
            given = problem.start(row, best.point[None], best.unit / 10)
            ends = self.search(problem, row, given)
            rough = ends[~ends.strict] if len(self.width) > 1 else ends
            _, distinct = np.unique(np.round(rough.point / best.unit, 6), axis=0, return_index=True)
            rough = rough[distinct]
            for point in rough.point[np.argsort(-rough.value)[:_CONTENDERS]]:
                peaks += _polished(program, point, best.unit)
            top = max(peaks, key=lambda peak: peak.value)
            if ends.value.max() <= top.value + 1e-7 * top.scale:
                break
        if not top.unique or len(self.width) == 1:
            ends = ends[ends.value <= top.value + 1e-7 * top.scale]
            # Level ground around the top shows only if some of its points are among the ends.
            near = np.vstack([top.point, *(program.around(top.point, r * top.unit) for r in _NEAR)])
            ends += problem.start(row.repeat(len(near)), near, top.unit / 10)[
                problem.at(row.repeat(len(near)), near) <= top.value
            ]
            tie = break_ties(self.search, problem._replace(ascent=None), _by_row(liking), ends)
            point, met = restore(program, tie.point[0], top.unit)
            if met:
                peaks.append(Peak(point, program.objective(point[None])[0], top.unit, top.scale))
        return peaks


def _is_quadratic(program: Program, peak: Peak) -> bool:
    """Whether the objective is so along some lines from a peak. Then no kink bounds its ties."""
    ends = program.around(peak.point, 3 * peak.unit)
    points = peak.point + np.linspace(0, 1, 4)[:, None, None] * (ends - peak.point)
    values = program.objective(np.concatenate(points)).reshape(4, -1)
    return bool(np.abs(np.diff(values, 3, axis=0)).max() <= 1e-10 * np.abs(values).max())


def _polished(program: Program, point: Array, unit: Array) -> list[Peak]:
    """The peak near a rough end. If SLSQP leaps from there, the end itself may be the better."""
    unit = program.unit_at(point, unit)
    point, met = (
        restore(program, point, unit) if breach(program, point, unit) > MET / 100 else (point, True)
    )
    peak = climb(program, point, unit, 1e-2) or ascend(program, point, unit)
    value = program.objective(point[None])[0]
    if peak and (not met or peak.value >= value - MET * peak.scale):
        return [peak]
    return [Peak(point, value, unit, program.scales(point, unit)[0])] if met else []


def _penalised(program: Program, best: Peak, penalty: float) -> Map:
    scales = program.scales(best.point, best.unit)
    cap = best.value + _HEADROOM * scales[0] if np.isfinite(best.value) else np.inf

    def values(points: Array) -> Array:
        columns = program.columns(points)
        broken = program.excess(columns[:, 1:]) @ (1 / scales[1:])
        outside = np.minimum(columns[:, 0], cap) - penalty * scales[0] * broken
        return np.where(broken > 1e-13, outside, columns[:, 0])

    return values


def _smooth_climbs(
    program: Program, values: Callable[[Rows, Array], Array], peaks: list[Peak]
) -> Callable[[Climbs, Mask], Climbs]:
    """Climbs by SLSQP that add their ends to ``peaks``. Those that are proven count as strict."""

    def ascent(starts: Climbs, held: Mask) -> Climbs:
        ends = starts.copy()
        for i, start in enumerate(starts.point):
            low, high = (np.where(held[i], start, end) for end in (program.low, program.high))
            within = replace(program, low=low, high=high)
            reach = np.maximum(starts.reach[i], 1e-9 * peaks[0].unit)
            unit = np.maximum(reach, program.unit_at(start, peaks[0].unit))
            if (peak := ascend(within, start, unit, (reach / unit).max())) is None:
                continue
            twins = (p for p in peaks if (np.abs(p.point - peak.point) <= 1e-6 * p.unit).all())
            if (twin := next(twins, None)) and twin.value >= peak.value - MET * twin.scale:
                peak = twin
            else:
                peaks.append(peak := climb(within, peak.point, unit, 1e-2) or peak)
            if peak.proven or peak.value > starts.value[i]:
                ends.point[i], ends.strict[i] = peak.point, peak.proven
        ends.value = values(ends.row, ends.point[:, None])[:, 0]
        return ends

    return ascent


def _by_row(function: Map) -> Callable[[Rows, Array], Array]:
    return lambda _, points: function(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])
