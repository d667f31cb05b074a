"""Hierarchical gradient ascent (Fiez, Chasnov and Ratliff, 2020)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import ContinuousBriefing, Streams
from stackelberg.agents.leaders.gradient_leader import GradientLeader
from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.equilibrium import total_gradient
from stackelberg.continuous.sensitivity import response_slope
from stackelberg.continuous.several.problem import Equilibrium, Tracker
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import bounds, units
from stackelberg.core.validate import Array
from stackelberg.optimize.sampling import at_every_scale

_LOOKS, _EVERY, _SAMPLES = 4, 16, 256
"""On flat ground it looks elsewhere so many times, so many rounds apart, at so many points."""


class HierarchicalGradient(GradientLeader):
    """Follows D₁f₁ − (D₂₁f₂)ᵀ(D₂₂f₂ − ηI)⁻¹D₂f₁, which needs the follower's utility.

    For several followers, D₂f₂ stacks the slope of each in its own move, and its derivatives are
    taken at their equilibrium.

    Without a ``step`` it also leaves flat ground, where that is zero, for the best of some samples.

    Args:
        regularizer: η ≥ 0. A larger one moves the end point from Stackelberg towards Nash. Even
            at 0, a singular Hessian gives a finite step.
    """

    coupled = True
    needs = ("utility", "problem")

    def __init__(
        self, step: float | None = None, regularizer: float = 0.0, start: ArrayLike | None = None
    ) -> None:
        super().__init__(step, start)
        self.regularizer = validate.number("regularizer", regularizer, low=0)

    def direction(self, x: Array, y: Array) -> Array:
        briefing = self.briefing
        own = briefing.utility
        if not (self.trackers or getattr(briefing, "follower_constraints", None)):
            return total_gradient(own, briefing.follower_utility, x, y, self.regularizer)
        slopes = self.response_slopes(x, y)
        return np.asarray(own.gradient_x(x, y) + np.vecmat(own.gradient_y(x, y), slopes))

    def response_slopes(self, x: Array, y: Array) -> Array:
        problem, each = self.briefing.problem, zip(x, y, strict=True)
        if not isinstance(problem, Bilevel):
            for tracker, announced in zip(self.trackers, x, strict=True):
                tracker(announced)
            return np.array([tracker.slope(self.regularizer) for tracker in self.trackers])
        return np.array([response_slope(problem, *point, self.regularizer) for point in each])

    def begin(self, briefing: ContinuousBriefing, rng: Streams) -> None:
        super().begin(briefing, rng)
        self.round, self.looks = 0, np.zeros(len(self.x), dtype=int)
        several = isinstance(problem := briefing.problem, Equilibrium) and problem
        self.trackers = [Tracker(several) for _ in self.x] if several else []

    def observe(self, observation: Observation, reward: Array) -> None:
        before, self.round = self.x, self.round + 1
        super().observe(observation, reward)
        if self.step is None and self.round % _EVERY == 0 and (before == self.x).any():
            self._leave_flat_ground(observation["response"])

    def _responses(self, x: Array) -> Array:
        if isinstance(problem := self.briefing.problem, Equilibrium):
            return np.array(list(map(Tracker(problem), x)))
        return problem.respond(x)

    def _leave_flat_ground(self, y: Array) -> None:
        briefing, space = self.briefing, self.briefing.action_space
        beside = briefing.project(self.x + 1e-4 * units(space))
        flat = (self.direction(self.x, y) == 0) & (self.direction(beside, y) == 0)
        flat &= (space.low < space.high) & (self.looks < _LOOKS)[:, None]
        for row in np.flatnonzero(flat.any(axis=1)).tolist():
            samples = at_every_scale(*bounds(space), _SAMPLES, self.looks[row])[0]
            points = briefing.project(np.where(flat[row], samples, self.x[row]))
            points = np.vstack([self.x[row], points])
            responses = self._responses(points)
            values = briefing.utility.where_defined(points, briefing.problem.summary(responses))
            values[~briefing.problem.feasible(points, responses)] = -np.inf
            self.x[row] = points[values.argmax()]
            self.looks[row] += 1
            # The hill may be far narrower than the box, so it starts with care.
            self.own_step.slow_down(row, 1e-3 ** (self.looks[row] / 2))
