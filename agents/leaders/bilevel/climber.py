"""One climb on the follower's optimality conditions, until its end is a true best response."""

import numpy as np

from stackelberg.agents.leaders.bilevel import reduced
from stackelberg.agents.leaders.bilevel.edges import rounded, safe_side
from stackelberg.agents.leaders.bilevel.judge import EquilibriumJudge, Judge, Point
from stackelberg.agents.leaders.bilevel.samples import Sampler
from stackelberg.continuous.bilevel import Bilevel, Rival
from stackelberg.continuous.conditions import LOCAL, Conditions, End
from stackelberg.core.validate import Array

_CUTS, _SHARED = 8, 12
"""The rivals that one climb may add, and that are kept for later climbs."""
_SAME = 1e-7
"""Values this near, as a share of their scale, are the same."""
_TIED = 1e-6
"""A response that leads by less than this share of the follower's scale is as good as tied."""
_SHARPENED = 6
"""Up to so many coordinates, a Hessian by differences of equilibria is affordable."""


class Climber:
    """Keeps what climbs teach each other, and how they have fared."""

    def __init__(self, judge: Judge, sampler: Sampler) -> None:
        self.judge, self.sampler, self.problem = judge, sampler, judge.problem
        self.joint, self.n = judge.problem.relaxation(), judge.problem.limits.split
        self.climbs = self.failures = self.kinks = 0
        self.heights: list[float] = []
        """Of the smooth peaks, some of which may have been no best response."""
        self.ends: list[End] = []
        self.met: list[Point] = []
        self.leads: list[Point] = []
        """Responses that refuted a climb, and are better starts than its own."""
        self.rivals: list[Rival] = []
        self.refuted: list[tuple[Array, list[Rival]]] = []
        """Ends that were no best response, each with the rivals that its climb went on to meet."""

    @property
    def rough(self) -> bool:
        """Whether kinks or jumps have kept many climbs from a peak."""
        return self.judge.misled or 4 * self.kinks > self.climbs

    def has_proven(self, point: Point) -> bool:
        near = 100 * self._margin(point)
        return not point.violation and any(abs(point.value - h) <= near for h in self.heights)

    def climb(self, start: Point, relaxation: float) -> None:
        """While the end is no best response, it starts again with the better one as a rival."""
        judge, n = self.judge, self.n
        self.climbs += 1
        rivals = self.rivals[-_SHARED:]
        for cut in range(_CUTS):
            end = self._end(
                np.concatenate(start[:2]), rivals, min(relaxation, LOCAL) if cut else relaxation
            )
            unit = self.sampler.unit_at(z := np.concatenate(end[:2]))
            x = judge.project(rounded(end.x, unit[:n], self.joint, 1e-7)[None])[0]
            claim = Point(x, end.y, self.problem.leader.reported(x[None], end.y[None])[0], 0.0)
            if not (end.met and np.isfinite(claim.value)):
                self._salvage(x, unit)
                break
            if self._reached(claim, 1):
                return self._note(claim, end)
            if known := self._known_rival(z, unit, rivals):
                rivals.append(known)
                continue
            # The referee is dear, but may find a tie that suits the leader where a guess cannot.
            other = judge.guess(x, unit[n:])[0] if cut and not judge.cheap else end.y
            if judge.lead(x, end.y, other, unit[n:]) <= _TIED:
                if (verdict := judge.confirmed(x, end.y)) is None:
                    break
                if judge.lead(x, end.y, other := verdict.y, unit[n:]) <= _TIED:
                    if not self._reached(claim, 10):
                        safe_side(judge, claim, verdict, start.x, unit, 100 * self._margin(claim))
                    if self._reached(claim, 100):
                        return self._note(claim, end)
                    break
            assert isinstance(self.problem, Bilevel)
            rivals.append(self.problem.rival(x, other, unit[n:]))
            # Under constraints a rival may be no move at all elsewhere.
            self.rivals += rivals[-1:] * (not self.problem.follower_constraints)
            self.refuted.append((z, rivals))
            self.met += judge.points(x[None], other[None])
            if cut == 0 and self.met[-1].value > start.value:
                self.leads.append(self.met[-1])
        self.failures += 1
        self.kinks += not end.smooth

    def tidy(self) -> None:
        """Prefer round numbers to a best point that leads them by no more than tolerances give."""
        judge = self.judge
        if (best := judge.best) is None or best.violation:
            return
        unit = self.sampler.unit_at(np.concatenate(best[:2]))
        if isinstance(judge, EquilibriumJudge) and not judge.misled and self.n <= _SHARPENED:
            self._prefer(reduced.sharpened(judge.tracker, best.x, unit), 0.01)
            return self._prefer(
                rounded((judge.best or best).x, unit[: self.n], self.joint, 1e-9), 0.01
            )
        self._prefer(rounded(best.x, unit[: self.n], self.joint, 1e-6), 10)

    def _prefer(self, x: Array, margins: float) -> None:
        judge = self.judge
        if (best := judge.best) is not None and (x != best.x).any():
            judge.best = None
            judge.confirmed(x)
            if not self._reached(best, margins):
                judge.best = best

    def _end(self, z: Array, rivals: list[Rival], relaxation: float) -> End:
        """It climbs on in new units where the first did not suit the end."""
        unit = self.sampler.unit_at(z)
        if reduced.suits(self.problem):
            return reduced.climb(self.judge, z[: self.n], unit)
        end = Conditions(self.problem, z, unit, rivals).climb(relaxation, known=self.ends)
        if any(end is one for one in self.ends):
            return end
        for _ in range(3):
            before, unit = unit, self.sampler.unit_at(z := np.concatenate(end[:2]))
            if not end.met or np.abs(z).max() > 1e13 or np.abs(np.log10(unit / before)).max() < 1:
                break
            further = Conditions(self.problem, z, unit, rivals).climb(LOCAL)
            end = further if further.met else end
        return end

    def _known_rival(self, z: Array, unit: Array, rivals: list[Rival]) -> Rival | None:
        """The last rival of an earlier climb that was refuted at the same end."""
        for place, met in self.refuted:
            if (np.abs(z - place) < 1e-4 * unit).all() and not any(met[-1] is r for r in rivals):
                return met[-1]
        return None

    def _salvage(self, x: Array, unit: Array) -> None:
        """A climb that failed may still have gone a good way."""
        judge = self.judge
        for point in judge.estimates(x[None], unit[self.n :]):
            better = judge.best is None or point.rank > judge.best.rank
            self.met.append(judge.checked(point, unit[self.n :]) if better else point)

    def _reached(self, claim: Point, margins: float) -> bool:
        best = self.judge.best
        return best is not None and best.rank >= (0, claim.value - margins * self._margin(claim))

    def _margin(self, point: Point) -> float:
        z = np.concatenate(point[:2])
        return float(_SAME * self.joint.scales(z, self.sampler.unit_at(z))[0])

    def _note(self, claim: Point, end: End) -> None:
        self.kinks += not end.smooth
        if not (end.smooth and end.level):
            self.failures += 1
            return
        if not any(end is one for one in self.ends):
            self.ends.append(end)
            self.heights += [claim.value] * (not self.has_proven(claim))
