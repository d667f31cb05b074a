"""A game given by two functions on two boxes."""

import copy
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.briefing import ContinuousBriefing, UtilityBriefing
from stackelberg.continuous.consistency import check_consistent
from stackelberg.continuous.constraints import Constraints, Given
from stackelberg.continuous.equilibrium import are_equilibria
from stackelberg.continuous.local_optimum import is_local_optimum
from stackelberg.continuous.projections import Limits, Projection
from stackelberg.continuous.satisfiable import check_satisfiable
from stackelberg.continuous.utility import Function, Utility
from stackelberg.core import validate
from stackelberg.core.boxes import flat_box, inside
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit, Game, Outcome
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array

MAX_DIMENSION = 2_000
TOLERANCE = 1e-3
_JUDGED_DIMENSIONS = 40
"""Beyond this, the Hessians of the test for an equilibrium are too dear for every summary."""

_CONSTRAINED_RECORDS = 40
"""The referee of a follower with constraints takes one announcement at a time."""


class ContinuousGame(Game):
    """Both players maximise a function of the leader's ``x`` and the follower's ``y``.

    Args:
        leader_utility, follower_utility: functions of two vectors, ``(x, y)``.
        leader_space, follower_space: boxes, bounded or not. Nothing is evaluated outside them.
        noise: the standard deviation of the noise on the leader's observed reward.
        vectorized: the functions take ``[coordinate, seed]`` arrays. This is checked here.
        leader_gradient_x, leader_gradient_y, follower_gradient_y: optional derivatives, each a
            function of ``(x, y)``. They are checked here against differences.
        limits: constraints on ``x``, onto which the environment projects every announcement.
        follower_constraints: on ``(x, y)``. The environment projects the follower's action.
        leader_constraints: on ``(x, y)``, which the leader must meet at the follower's response.
        solution: the leader's optimal ``x``, if known. Only reports use it.
    """

    briefings = ContinuousBriefing, UtilityBriefing
    solver = "BilevelSearch"
    _seen: Array | None = None

    def __init__(
        self,
        leader_utility: Function,
        follower_utility: Function,
        leader_space: Box,
        follower_space: Box,
        noise: float = 0.0,
        *,
        vectorized: bool = False,
        leader_gradient_x: Function | None = None,
        leader_gradient_y: Function | None = None,
        follower_gradient_y: Function | None = None,
        limits: Given = None,
        follower_constraints: Given = None,
        leader_constraints: Given = None,
        solution: ArrayLike | None = None,
    ) -> None:
        spaces = flat_box("leader_space", leader_space), flat_box("follower_space", follower_space)
        for name, space in zip(("leader_space", "follower_space"), spaces, strict=True):
            validate.whole(f"the dimension of {name}", space.shape[0], high=MAX_DIMENSION)
        vectorized = validate.flag("vectorized", vectorized)
        stated = {
            "limits": limits,
            "leader_constraints": leader_constraints,
            "follower_constraints": follower_constraints,
        }
        constraints = {
            name: Constraints(name, given, copy.deepcopy(spaces), vectorized, name != "limits")
            for name, given in stated.items()
        }
        check_satisfiable(*constraints.values())
        super().__init__(*spaces)
        if constraints["limits"]:
            self.project = Limits(constraints["limits"])
        self.noise = validate.number("noise", noise, low=0)
        self.solution = None if solution is None else self.checked(solution)
        self._given: dict[str, Any] = {
            "leader_utility": leader_utility,
            "follower_utility": follower_utility,
            "vectorized": vectorized,
            "leader_gradient_x": leader_gradient_x,
            "leader_gradient_y": leader_gradient_y,
            "follower_gradient_y": follower_gradient_y,
            "solution": self.solution,
        } | {name: one.given for name, one in constraints.items() if one}
        self.leader_utility = self._utility(
            "leader", leader_utility, vectorized, leader_gradient_x, leader_gradient_y
        )
        self.follower_utility = self._utility(
            "follower", follower_utility, vectorized, None, follower_gradient_y
        )
        self.problem = Bilevel(self.leader_utility, self.follower_utility, **constraints)
        self._project_response = Projection(constraints["follower_constraints"])
        self._violable = bool(self.problem.leader_constraints or self.problem.follower_constraints)
        if self.problem.follower_constraints:
            self.records = _CONSTRAINED_RECORDS

    def _utility(
        self, player: str, function: Function, vectorized: bool, *gradients: Function | None
    ) -> Utility:
        if not callable(function):
            raise InputError(f"{player}_utility must be a function of (x, y), not {function!r:.80}")
        spaces = copy.deepcopy((self.leader_space, self.follower_space))
        utility = Utility(player, function, *spaces, vectorized, *gradients)
        named = zip(("gradient_x", "gradient_y"), gradients, strict=True)
        given = {name: gradient for name, gradient in named if gradient is not None}
        for name, gradient in given.items():
            if not callable(gradient):
                raise InputError(f"{player}_{name} must be a function, not {gradient!r:.80}")
        if vectorized or given:
            check_consistent(utility, Utility(player, function, *spaces), list(given))
        return utility

    def recipe(self) -> tuple[str, dict[str, Any]]:
        """The public call that builds this game, for a saved session."""
        spaces = {"leader_space": self.leader_space, "follower_space": self.follower_space}
        return type(self).__name__, {**self._given, **spaces, "noise": self.noise}

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        problem = self._copied_problem()
        told: dict[str, Any] = {"utility": problem.leader, "limits": problem.limits}
        told |= {"leader_constraints": problem.leader_constraints, "violable": self._violable}
        if coupled:
            told["follower_utility"], told["problem"] = problem.follower, problem
            told["follower_constraints"] = problem.follower_constraints
        return {**told, "response_space": copy.deepcopy(self.follower_space)}

    def follower_briefing(self) -> dict[str, Any]:
        problem = self._copied_problem()
        return {
            "utility": problem.follower,
            "follower_constraints": problem.follower_constraints,
            "best_response": problem.respond,
        }

    def _copied_problem(self) -> Bilevel:
        problem = self.problem
        return Bilevel(*(copy.copy(getattr(problem, part.name)) for part in fields(problem)))

    def observed(self) -> dict[str, Box]:
        seen = {"response": self.follower_space}
        return seen | {"violation": Box(0.0, np.inf, (1,), np.float64)} if self._violable else seen

    def observation_of(self, response: Any) -> dict[str, Any]:
        return {"response": inside("response", response, self.follower_space)}

    def observation_under(self, x: Array, response: Any) -> dict[str, Any]:
        seen = self.observation_of(response)
        if self._violable:
            seen["violation"] = self.problem.violation(x[None], seen["response"][None])
        return seen

    def admit_under(self, x: Array, y: Array) -> Array:
        return self._project_response(x, y) if self._project_response.constraints else self.admit(y)

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        reward = self.noisy(self.leader_utility(x, y), rng)
        seen = {"response": y}
        if self._violable:
            seen["violation"] = self.problem.violation(x, y)[:, None]
        return Outcome(reward, self.follower_utility(x, y), seen)

    def noisy(self, payoff: Array, rng: Streams) -> Array:
        """The leader's payoff as it observes it."""
        return payoff + self.noise * rng.standard_normal() if self.noise else payoff

    def values(self, x: Array) -> Array:
        """They are minus infinity where ``x`` is infeasible."""
        return self._values(x, self.best_responses(x))

    def _values(self, x: Array, y: Array) -> Array:
        if not self.problem.constrained:
            return self.realised(x, y)
        values, feasible = np.full(len(x), -np.inf), self.problem.feasible(x, y)
        if feasible.any():
            values[feasible] = self.realised(x[feasible], y[feasible])
        return values

    def follower_values(self, x: Array) -> Array:
        values: Array = self.follower_utility(x, self.best_responses(x))
        return values

    def realised(self, x: Array, y: Array) -> Array:
        values: Array = self.leader_utility(x, y)
        return values

    def response(self, x: ArrayLike) -> Array:
        """The follower's best response to one ``x``. Of several, it is the leader's favourite."""
        response: Array = self.best_responses(self.checked(x)[None])[0]
        return response

    def having_seen(self, played: Array) -> "ContinuousGame":
        referee = copy.copy(self)
        referee._seen = played
        return referee

    def best_responses(self, x: Array) -> Array:
        return self.problem.respond(x, self._seen)

    def is_equilibrium(
        self, x: ArrayLike, y: ArrayLike | None = None, tolerance: float = TOLERANCE
    ) -> bool:
        """Whether (x, y) is a differential Stackelberg equilibrium. By default y best responds.

        Both points are in their boxes. Along the coordinates that no bound holds, both Hessians
        are negative definite, and both gradients are zero in that Newton's step is at most
        ``tolerance`` times the width of the box.

        With constraints it asks that the point is feasible, and that climbs of either player from
        around it all end within that distance of it.
        """
        x = validate.array("x", x, self.leader_space.shape)
        if y is None:
            y = self.response(self.project(x))
        y = validate.array("y", y, self.follower_space.shape)
        tolerance = validate.positive("tolerance", tolerance)
        if not (self.leader_space.contains(x) and self.follower_space.contains(y)):
            return False
        return bool(self._are_equilibria(x[None], y[None], tolerance)[0])

    def _are_equilibria(self, x: Array, y: Array, tolerance: float) -> Any:
        if self.problem.constrained:
            each = zip(x, y, strict=True)
            return np.array([is_local_optimum(self.problem, *one, tolerance) for one in each])
        try:
            return are_equilibria(self.leader_utility, self.follower_utility, x, y, tolerance)
        except (ArithmeticError, ValueError):
            if len(x) > 1:
                each = zip(x[:, None], y[:, None], strict=True)
                return np.concatenate([self._are_equilibria(*one, tolerance) for one in each])
        # With values at the point but none right beside it, the derivatives do not exist.
        self.leader_utility(x, y), self.follower_utility(x, y)
        return np.zeros(1, dtype=bool)

    def measures(self, x: Array) -> dict[str, Any]:
        y = self.best_responses(x)
        columns = {"follower_value": self.follower_utility(x, y)}
        if x.shape[1] + y.shape[1] <= _JUDGED_DIMENSIONS:
            columns["equilibrium"] = self._are_equilibria(x, y, TOLERANCE)
        if self.problem.constrained:
            columns["feasible"] = self.problem.feasible(x, y)
            columns["violation"] = self.problem.violation(x, y)
        if self.solution is not None:
            columns["distance"] = np.linalg.norm(x - self.solution, axis=1)
            columns["optimum"] = np.full(len(x), self._optimum)
        return columns

    @property
    def _optimum(self) -> float:
        assert self.solution is not None
        x = self.solution[None]
        return float(self._values(x, self.problem.respond(x))[0])

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        """The leader's path over its objective, in one or two dimensions."""
        path, space = result.trace.strategy, self.leader_space
        if path.shape[1] > 2:
            return []
        margin = np.ptp(path, axis=0) / 4 + 0.5
        low = np.where(np.isfinite(space.low), space.low, path.min(axis=0) - margin)
        high = np.where(np.isfinite(space.high), space.high, path.max(axis=0) + margin)
        quick = self.follower_utility.concave and not self.problem.follower_constraints
        count = 200 if path.shape[1] == 1 else 40 if quick else 20
        # The middles of cells, as a utility may be infinite on the edge of its box.
        axes = (low + (high - low) * (np.arange(count)[:, None] + 0.5) / count).T
        points = np.stack(np.meshgrid(*axes), axis=-1)
        objective = self.values(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
        data = {"axes": axes, "objective": objective, "path": path, "values": self.values(path)}
        if self.solution is not None:
            data["solution"] = self.solution
        return [Exhibit("path", "landscape", data)]
