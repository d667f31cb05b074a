"""What announcements are worth: estimates to search by, and the referee's word on the best."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stackelberg.continuous.best_response import NoResponseError
from stackelberg.continuous.several.nash import Nash
from stackelberg.continuous.several.problem import Equilibrium, Tracker
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.core.boxes import bounds
from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.feasible import MET, breach, restore
from stackelberg.optimize.constrained.sqp import sqp
from stackelberg.optimize.constrained.ties import ACCEPTED
from stackelberg.optimize.sampling import at_every_scale

_POOL, _REMEMBERED = (24, 256), 64
"""An estimate climbs from the best of so many samples (if the follower's problem is convex, and if
not), and of so many earlier responses."""
_BRANCHES = 2


class Point(NamedTuple):
    """An announcement and a response to it."""

    x: Array
    y: Array
    value: float
    violation: float
    """Zero if it is feasible."""

    @property
    def rank(self) -> tuple[float, float]:
        """The larger the better."""
        return -self.violation, self.value


class Judge:
    """Keeps the ``best`` point that the referee has confirmed, feasible if any was."""

    def __init__(self, problem: TwoLevel, project: Callable[[Array], Array]) -> None:
        self.problem, self.project = problem, project
        low, high = bounds(problem.limits.spaces[1])
        self.pool = at_every_scale(low, high, _POOL[not problem.convex])[0]
        self.known: list[Array] = []
        self._carried: dict[bytes, tuple[Array, Array]] = {}
        self.best: Point | None = None
        self.failure: NoResponseError | None = None
        self.misled = False
        """Whether estimates are known to miss the best response, so that the referee is asked."""
        # Without constraints the referee answers many announcements at once.
        self.cheap = not problem.follower_constraints and (problem.convex or len(low) == 1)

    def verdicts(self, x: Array) -> list[Point]:
        """By the referee, which may round differently than for a single announcement."""
        try:
            y = self.problem.respond(x)
        except NoResponseError as error:
            self.failure = error
            return [] if len(x) == 1 else [p for row in x for p in self.verdicts(row[None])]
        return self.points(x, y)

    def confirmed(self, x: Array, hint: Array | None = None) -> Point | None:
        """By the referee, just as it will judge the result. It is None if there is no response.

        ``hint`` is a response that a climb has claimed.
        """
        if not (points := self.verdicts(self.project(x[None]))):
            return None
        point = points[0]
        if (self.best is None or point.rank > self.best.rank) and not self._beaten(point):
            self.best = point
        self.known.append(point.y)
        return point

    def checked(self, estimate: Point, unit: Array) -> Point:
        """Confirm an estimate, and take note if it missed a kink or a jump."""
        if (point := self.confirmed(estimate.x)) is None:
            return estimate
        if self.lead(point.x, estimate.y, point.y, unit) > 1e-7:
            self.misled |= not self.problem.follower_is_smooth(point.x, point.y, unit)
        return point

    def estimates(self, x: Array, unit: Array, carry: bool = False) -> list[Point]:
        """It may ``carry`` one that leaves the follower no move to where the follower has some."""
        if self.cheap:
            return self.verdicts(x)
        x = x[np.sort(np.unique(x, axis=0, return_index=True)[1])]
        y = np.empty((len(x), len(unit)))
        for row, one in enumerate(x):
            y[row], met = self.guess(one, unit)
            if carry and not met:
                theirs, z = self.problem.relaxation(leader=False), np.concatenate([one, y[row]])
                z = restore(theirs, z, theirs.unit_at(z, self.problem.limits.unit))[0]
                x[row] = self.project(z[None, : len(one)])[0]
                self.known.append(z[len(one) :])
                # In one dimension all are carried to the same two ends.
                key = x[row].astype(np.float32).tobytes()
                if key not in self._carried:
                    self._carried[key] = x[row].copy(), self.guess(x[row], unit)[0]
                x[row], y[row] = self._carried[key]
        return self.verdicts(x) if self.misled else self.points(x, y)

    def guess(self, x: Array, unit: Array) -> tuple[Array, bool]:
        """Where the follower climbs to from the best move known, and whether it is feasible."""
        program, moves = self.problem.follower_program(x), self._moves()
        columns = program.columns(moves)
        broken = np.linalg.norm(program.excess(columns[:, 1:]), axis=1)
        start = moves[np.lexsort((-columns[:, 0], broken * (broken > MET)))[0]]
        unit = np.maximum(unit, program.unit_at(start, unit))
        start, met = restore(program, start, unit, exact=1e-11)
        if not met:
            return start, False
        end = sqp(program, start, unit, stride=1.0 if self.problem.convex else 0.1, tolerance=1e-9)
        end, met = restore(program, end, program.unit_at(end, unit), exact=1e-11)
        if (
            not met
            or np.abs(end).max() > 1e13
            or np.diff(program.objective(np.array([start, end]))) < 0
        ):
            return start, True
        self.known.append(end)
        return end, True

    def lead(self, x: Array, y: Array, other: Array, unit: Array) -> float:
        """By what share of its scale the follower does better with ``other`` than with ``y``."""
        program = self.problem.follower_program(x)
        if breach(program, other, unit) > MET:
            return -np.inf
        own, theirs = program.objective(np.array([y, other]))
        scale = replace(program, slacks=lambda y: y[:, :0]).scales(y, unit)[0]
        return float((theirs - own) / (scale + 1e-6 * abs(own)))

    def _moves(self) -> Array:
        return np.vstack([self.pool, *self.known[-_REMEMBERED:]])

    def _beaten(self, point: Point) -> bool:
        """Whether a move that the search has met shows that the referee missed the best one."""
        if not self.known or point.violation:
            return False
        program, moves = self.problem.follower_program(point.x), np.array(self.known[-_REMEMBERED:])
        columns = program.columns(moves)
        values = np.where(program.excess(columns[:, 1:]).any(axis=1), -np.inf, columns[:, 0])
        unit = program.unit_at(point.y, self.problem.limits.unit[len(point.x) :])
        return self.lead(point.x, point.y, moves[values.argmax()], unit) > 1e-6

    def points(self, x: Array, y: Array) -> list[Point]:
        problem = self.problem
        broken = np.where(problem.feasible(x, y, ACCEPTED), 0.0, problem.violation(x, y) + 1e-300)
        values = problem.leader.reported(x, y := problem.summary(y))
        broken[values == -np.inf] = np.inf
        return list(map(Point, x, y, values.tolist(), broken.tolist()))


class EquilibriumJudge(Judge):
    """For several followers. Its estimates follow equilibria that are known from elsewhere."""

    def __init__(self, problem: Equilibrium, project: Callable[[Array], Array]) -> None:
        super().__init__(problem, project)
        self.tracker, self.cheap = Tracker(problem), True
        self.misled, self.nash = not problem.convex, Nash(problem.players)
        self.branches = np.zeros((0, problem.players.unit.size))
        """The referee's best few equilibria, at the best announcement."""

    def estimates(self, x: Array, unit: Array, carry: bool = False) -> list[Point]:
        # In order, so that each starts from its neighbour's equilibrium.
        return [point for one in np.unique(x, axis=0) for point in self._estimate(one)]

    def _estimate(self, x: Array, hint: Array | None = None) -> list[Point]:
        problem = self.tracker.problem
        try:
            found = [known := self.tracker(x)]
        except NoResponseError as error:
            self.failure = error
            return []
        if not problem.players.monotone:
            found += [y for one in self.branches if (y := self.nash.stationary(x, one)) is not None]
            found += [hint] if hint is not None and problem.dense else []
        for y in problem.ranked(x, np.array(found)):
            if self.nash.among(y, [known]) or self.nash.confirms(x, y):
                known = known if self.nash.among(y, [known]) else y
                break
        return self.points(x[None], known[None])

    def confirmed(self, x: Array, hint: Array | None = None) -> Point | None:
        """The referee is dear, and is asked only if an estimate beats the best."""
        x, best = self.project(x[None])[0], self.best
        if best is not None:
            estimates = self._estimate(x, hint)
            if not estimates or estimates[0].rank <= best.rank:
                return estimates[0] if estimates else None
        point = super().confirmed(x)
        if self.best is not best:
            found = self.tracker.problem.equilibria(x)
            self.branches = found[:_BRANCHES] if len(found) > 1 else self.branches
        return point

    def lead(self, x: Array, y: Array, other: Array, unit: Array) -> float:
        """No equilibrium is better than another to the followers as a whole."""
        return 0.0

    def _beaten(self, point: Point) -> bool:
        return False
