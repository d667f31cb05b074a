"""Climbs on the follower's optimality conditions from many starts, each checked by the referee."""

from collections.abc import Callable
from itertools import count

import numpy as np

from stackelberg import InputError
from stackelberg.agents.leaders.bilevel import reduced
from stackelberg.agents.leaders.bilevel.climber import Climber
from stackelberg.agents.leaders.bilevel.judge import EquilibriumJudge, Judge, Point
from stackelberg.agents.leaders.bilevel.nested import polish
from stackelberg.agents.leaders.bilevel.samples import Sampler
from stackelberg.continuous.several.problem import Equilibrium
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.core.validate import Array, show
from stackelberg.optimize.constrained.sqp import sqp

_RELAXATIONS = (1e-3, 1e-1, 1e-3, 1.0, 1e-2)
"""Climbs take these in turn. A small one keeps to the start's own hill."""
_FEWEST, _PER_PEAK, _MOST = 6, 4, 60
"""The climbs of a search, which goes on for longer the more different peaks it meets."""


class Search:
    """Each round draws announcements, and climbs from the best and from another."""

    def __init__(
        self,
        problem: TwoLevel,
        project: Callable[[Array], Array],
        rng: np.random.Generator,
        effort: float,
    ) -> None:
        self.problem, self.rng, self.effort = problem, rng, effort
        self.sampler = Sampler(problem, rng)
        several = isinstance(problem, Equilibrium) and problem
        self.judge = EquilibriumJudge(several, project) if several else Judge(problem, project)
        self.climber = Climber(self.judge, self.sampler)
        self.samples: list[Point] = []
        self.tried: set[float] = set()
        """The values of the starts so far. Another of the same value lies on the same plateau."""

    def run(self, starts: list[Array], sample: bool = True) -> Array:
        """Unless it is to ``sample``, it only climbs from the starts, if that finds a peak."""
        judge, climber = self.judge, self.climber
        for start in starts:
            if point := judge.confirmed(start):
                climber.climb(point, _RELAXATIONS[0])
        if not sample and judge.best and climber.has_proven(judge.best):
            return self._answer()
        for turn in count():
            points = self._sampled(turn)
            self.samples += points
            leads = [point for point in climber.leads if point.value not in self.tried]
            for point in self._starts(points, turn) + leads[-1:]:
                self.tried.add(point.value)
                climber.climb(point, _RELAXATIONS[climber.climbs % len(_RELAXATIONS)])
            if max(climber.climbs, turn) >= self._wanted():
                break
        if judge.best and (climber.rough or not climber.has_proven(judge.best)):
            others = self.samples + climber.met if climber.rough or judge.best.violation else []
            polish(judge, others, self.sampler.unit_at, self.effort)
        climber.tidy()
        return self._answer()

    def _wanted(self) -> float:
        """The climbs, given what the search has met so far."""
        best, climber = self.judge.best, self.climber
        peaks = len(climber.heights) - 1 + climber.failures / 8
        wanted = _FEWEST + min(len(self.sampler.best), 8) + _PER_PEAK * peaks
        lost = best is None or best.violation > 0 or self._on_plateau()
        return self.effort * min(max(wanted, lost * _MOST / 4), _MOST)

    def _on_plateau(self) -> bool:
        best = self.judge.best
        level = {p.x.tobytes() for p in self.samples if best and p.rank == best.rank}
        return len(level) > 2

    def _sampled(self, turn: int) -> list[Point]:
        """The best first."""
        judge, sampler = self.judge, self.sampler
        everywhere = turn == 0 or (turn % 2 == 0 and self._on_plateau())
        x = sampler.everywhere(judge.cheap) if everywhere else sampler.draw(turn, judge.cheap)
        unit = sampler.unit[x.shape[1] :]
        points = judge.estimates(judge.project(x), unit, carry=True)
        points.sort(key=lambda point: (point.rank, -np.abs(point.x).max()), reverse=True)
        if points and (judge.best is None or points[0].rank > judge.best.rank):
            points[0] = judge.checked(points[0], unit)
        if judge.best:
            sampler.focus(judge.best)
        return points

    def _starts(self, points: list[Point], turn: int) -> list[Point]:
        fresh = {
            p.value: p for p in points[::-1] if np.isfinite(p.value) and p.value not in self.tried
        }
        points = sorted(fresh.values(), key=lambda point: point.rank, reverse=True)
        if points and turn % 4 == 1 and not reduced.suits(self.problem):
            # What the leader would choose if it also chose the response often lies near the best.
            z, n = np.concatenate(points[-1 if turn > 1 else 0][:2]), len(points[0].x)
            unit = self.sampler.unit_at(z)
            end = sqp(self.problem.relaxation(), z, unit, tolerance=1e-8, iterations=30)
            if (np.abs(end) < 1e3 * unit).all():
                return points[:1] + self.judge.estimates(
                    self.judge.project(end[None, :n]), unit[n:]
                )
        others = [p for p in points[1:] if self.sampler.is_near(p.x)] or points[1:2]
        return points[:1] + ([others[self.rng.integers(len(others))]] if others else [])

    def _answer(self) -> Array:
        best, problem = self.judge.best, self.problem
        if best is None:
            raise self.judge.failure or InputError("no best response could be confirmed at any x")
        problem.leader(best.x, best.y)  # It raises if the utility has no value there.
        if best.violation:
            theirs = not problem.has_move(best.x[None], best.y[None])[0]
            broken = problem.follower_constraints if theirs else problem.leader_constraints
            if not broken or not (cause := broken.describe(best.x, best.y)):
                theirs, cause = True, "a follower breaks its constraints"
            raise InputError(
                "no x was found that "
                + ("leaves the follower a move" if theirs else "meets the leader's constraints")
                + f" at a best response. The nearest is x = {show(best.x)}, y = {show(best.y)}, "
                f"where {cause}"
            )
        further = self.sampler.further_out(best.x)
        if further is not None and (
            (p := self.judge.confirmed(further)) is None or p.rank > best.rank
        ):
            raise InputError(
                f"the leader's value has no maximum: it still rises at x = {show(best.x)}. "
                "Bound leader_space, or give limits"
            )
        return best.x
