"""A game given by two functions on two boxes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous import landscape
from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.briefing import ContinuousBriefing, SituationBriefing, UtilityBriefing
from stackelberg.continuous.consistency import check_consistent, check_functions, takes_columns
from stackelberg.continuous.constraints import Constraints, Given
from stackelberg.continuous.equilibrium import are_equilibria
from stackelberg.continuous.local_optimum import is_local_optimum
from stackelberg.continuous.projections import Limits, Projection
from stackelberg.continuous.satisfiable import check_satisfiable
from stackelberg.continuous.several import statement
from stackelberg.continuous.several.peak import is_peak
from stackelberg.continuous.several.players import Players
from stackelberg.continuous.several.problem import Equilibrium
from stackelberg.continuous.several.roster import SeveralRoster
from stackelberg.continuous.several.situation import joined
from stackelberg.continuous.utility import Function, Utility
from stackelberg.core import validate
from stackelberg.core.boxes import flat_box, inside
from stackelberg.core.game import Exhibit, Game, Outcome
from stackelberg.core.roster import Roster, follower_id
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array

MAX_DIMENSION = 2_000
TOLERANCE = 1e-3
_JUDGED_DIMENSIONS = 40
"""Beyond this, the Hessians of the test for an equilibrium are too dear for every summary."""

_FEW_RECORDS = 40
"""The referee of several followers, or of a constrained one, takes announcements one by one."""

_NAMED_FOLLOWERS = 100
"""Up to so many, each follower's value is a column of a summary."""

_STATED = "limits", "leader_constraints", "follower_constraints"


def _constraints(
    spaces: tuple[Box, Box], vectorized: bool, *stated: Given
) -> tuple[Constraints, Constraints, Constraints]:
    for name, space in zip(("leader_space", "follower_space"), spaces, strict=True):
        validate.whole(f"the dimension of {name}", space.shape[0], high=MAX_DIMENSION)
    limits, leader, followers = [
        Constraints(name, given, copy.deepcopy(spaces), vectorized, name != "limits")
        for name, given in zip(_STATED, stated, strict=True)
    ]
    check_satisfiable(limits, leader, followers)
    return limits, leader, followers


class ContinuousGame(Game):
    """Each player maximises a function of the leader's ``x`` and the followers' ``y``.

    For several followers, give a list as ``follower_utility``. Then ``y`` joins their moves in
    order, and they answer with a Nash equilibrium. Their spaces and gradients are lists too. Their
    constraints are a list for each, or one list that all of them keep to.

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

    briefings: tuple[type[ContinuousBriefing], type[UtilityBriefing]] = (
        ContinuousBriefing,
        UtilityBriefing,
    )
    solver = "BilevelSearch"
    _seen: Array | None = None

    def __init__(
        self,
        leader_utility: Function,
        follower_utility: Function | Sequence[Function],
        leader_space: Box,
        follower_space: Box | Sequence[Box],
        noise: float = 0.0,
        *,
        vectorized: bool = False,
        leader_gradient_x: Function | None = None,
        leader_gradient_y: Function | None = None,
        follower_gradient_y: Function | Sequence[Function | None] | None = None,
        limits: Given = None,
        follower_constraints: Given | Sequence[Given] = None,
        leader_constraints: Given = None,
        solution: ArrayLike | None = None,
    ) -> None:
        count = len(follower_utility) if isinstance(follower_utility, list | tuple) else 1
        functions = statement.one_each("follower_utility", follower_utility, count)
        gradients = statement.gradients(follower_gradient_y, count)
        each = statement.listed_spaces(follower_space, count)
        theirs, bearers = statement.shared_out(follower_constraints, count)
        spaces = flat_box("leader_space", leader_space), joined(*each)
        vectorized = validate.flag("vectorized", vectorized)
        constraints = _constraints(spaces, vectorized, limits, leader_constraints, theirs)
        self._set_up(spaces, constraints[0], noise, solution)
        self.leader_utility = self._utility(
            "leader", leader_utility, vectorized, leader_gradient_x, leader_gradient_y
        )
        if count == 1:
            self.follower_utility = self._utility(
                "follower", functions[0], vectorized, None, gradients[0]
            )
            self._pose(Bilevel(self.leader_utility, *constraints, self.follower_utility))
        else:
            rivals = statement.rivals(
                functions, gradients, each, constraints[2], bearers, vectorized
            )
            self._pose(
                Equilibrium(self.leader_utility, *constraints[:2], rivals.constraints, rivals)
            )
        self._given: dict[str, Any] = {
            "leader_utility": leader_utility,
            "follower_utility": follower_utility,
            "vectorized": vectorized,
            "leader_gradient_x": leader_gradient_x,
            "leader_gradient_y": leader_gradient_y,
            "follower_gradient_y": follower_gradient_y,
            "solution": self.solution,
        } | {name: one.given for name, one in zip(_STATED, constraints, strict=True) if one}
        if count > 1:
            self._given["follower_space"] = each
            self._given["follower_constraints"] = [list(compress(theirs, own)) for own in bearers]

    @classmethod
    def crowd(
        cls,
        leader_utility: Function,
        follower_utility: Callable[..., Any],
        leader_space: Box,
        follower_space: Box,
        traits: ArrayLike,
        noise: float = 0.0,
        *,
        vectorized: bool | None = None,
        follower_gradient_y: Callable[..., Any] | None = None,
        limits: Given = None,
        follower_constraints: Given = None,
        leader_constraints: Given = None,
        solution: ArrayLike | None = None,
    ) -> Self:
        """A game of many followers who differ in ``traits``, and meet through their moves' total.

        Args:
            leader_utility, leader_constraints: of ``(x, total)``. The leader observes the total.
            follower_utility, follower_constraints: of ``(x, y, total, trait)``, where ``y`` is one
                follower's own move, which the total includes.
            follower_space: of one follower.
            traits: ``[follower, trait]``.
            vectorized: the functions take a column for each follower. By default that is tried.
            follower_gradient_y: optional, with the follower's own effect on the total.
        """
        given = {name: value for name, value in locals().items() if name != "cls"}
        traits = given["traits"] = statement.checked_traits(traits)
        one = flat_box("leader_space", leader_space), flat_box("follower_space", follower_space)
        vectorized = vectorized and validate.flag("vectorized", vectorized)
        if isinstance(follower_constraints, Iterator):  # They are read more than once.
            follower_constraints = given["follower_constraints"] = list(follower_constraints)
        statement.check_crowd_functions(
            leader_utility, follower_utility, follower_gradient_y, follower_constraints
        )
        if len(traits) == 1:
            own = statement.alone(follower_utility, follower_constraints, traits[0])
            return cls(
                leader_utility,
                own[0],
                *one,
                noise,
                limits=limits,
                follower_constraints=own[1],
                leader_constraints=leader_constraints,
                solution=solution,
            )
        spaces = one[0], statement.times(one[1], len(traits))
        constraints = _constraints(
            spaces, vectorized is not False, limits, leader_constraints, None
        )
        crowd = statement.crowd(
            follower_utility, follower_gradient_y, one, traits, follower_constraints, vectorized
        )
        game = cls.__new__(cls)
        game._set_up((spaces[0], crowd.space), constraints[0], noise, solution)
        game.response_space, game._given = spaces[1], given
        game.leader_utility = game._utility("leader", leader_utility, vectorized, None, None)
        game._pose(Equilibrium(game.leader_utility, *constraints, crowd))
        return game

    def _set_up(
        self, spaces: tuple[Box, Box], limits: Constraints, noise: float, solution: ArrayLike | None
    ) -> None:
        super().__init__(*spaces)
        self.response_space = spaces[1]
        """Of what the leader observes: all the moves, or a crowd's total."""
        if limits:
            self.project = Limits(limits)
        self.noise = validate.number("noise", noise, low=0)
        self.solution = None if solution is None else self.checked(solution)

    def _pose(self, problem: Bilevel | Equilibrium) -> None:
        self.problem = problem
        self._players: Players | None = getattr(problem, "players", None)
        if self._players:
            self.briefings = ContinuousBriefing, SituationBriefing
        self._project_response = Projection(problem.follower_constraints)
        bound = self._players.constrained if self._players else bool(problem.follower_constraints)
        self._violable = bound or bool(problem.leader_constraints)
        self._constrained = bound or problem.constrained
        if bound or self._players:
            self.records = _FEW_RECORDS

    def _utility(
        self, player: str, function: Function, vectorized: bool | None, *gradients: Function | None
    ) -> Utility:
        """If it is not said whether the function is ``vectorized``, that is tried."""
        named = dict(zip(("gradient_x", "gradient_y"), gradients, strict=True))
        check_functions(
            {f"{player}_utility": function}, {f"{player}_{k}": v for k, v in named.items()}
        )
        spaces = copy.deepcopy((self.leader_space, self.response_space))
        utility = Utility(player, function, *spaces, vectorized is not False, *gradients)
        given = [name for name, gradient in named.items() if gradient is not None]
        if vectorized is None:
            utility.vectorized = takes_columns(utility, Utility(player, function, *spaces))
        if vectorized or given:
            check_consistent(utility, Utility(player, function, *spaces), given)
        return utility

    def recipe(self) -> tuple[str, dict[str, Any]]:
        """The public call that builds this game, for a saved session."""
        spaces = {"leader_space": self.leader_space, "follower_space": self.follower_space}
        name = type(self).__name__ + ".crowd" * ("traits" in self._given)
        return name, {**spaces, **self._given, "noise": self.noise}

    def roster(self) -> Roster:
        several = isinstance(self.problem, Equilibrium) and SeveralRoster(self.problem)
        return several or super().roster()

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        problem = self.problem.copied()
        told: dict[str, Any] = {"utility": problem.leader, "limits": problem.limits}
        told |= {"leader_constraints": problem.leader_constraints, "violable": self._violable}
        if coupled:
            told["problem"], told["follower_constraints"] = problem, problem.follower_constraints
            if isinstance(problem, Bilevel):
                told["follower_utility"] = problem.follower
        return {**told, "response_space": copy.deepcopy(self.response_space)}

    def follower_briefing(self) -> dict[str, Any]:
        if not isinstance(problem := self.problem.copied(), Bilevel):
            return self.roster().briefing(0)
        return {
            "utility": problem.follower,
            "follower_constraints": problem.follower_constraints,
            "best_response": problem.respond,
        }

    def observed(self) -> dict[str, Box]:
        seen = {"response": self.response_space}
        return seen | {"violation": Box(0.0, np.inf, (1,), np.float64)} if self._violable else seen

    def observation_of(self, response: Any) -> dict[str, Any]:
        return {"response": inside("response", response, self.response_space)}

    def observation_under(self, x: Array, response: Any) -> dict[str, Any]:
        seen = self.observation_of(response)
        if self._violable:
            seen["violation"] = self.problem.violation(x[None], seen["response"][None])
        return seen

    def admit_under(self, x: Array, y: Array) -> Array:
        if self._players is not None:
            return self._players.admitted(x, y)
        return self._project_response(x, y) if self._project_response.constraints else self.admit(y)

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        seen = {"response": self.problem.summary(y)}
        reward = self.noisy(self.leader_utility(x, seen["response"]), rng)
        if self._violable:
            seen["violation"] = self.problem.violation(x, y)[:, None]
        return Outcome(reward, self.problem.payoffs(x, y), seen)

    def noisy(self, payoff: Array, rng: Streams) -> Array:
        """The leader's payoff as it observes it."""
        return payoff + self.noise * rng.standard_normal() if self.noise else payoff

    def values(self, x: Array) -> Array:
        """They are minus infinity where ``x`` is infeasible."""
        return self._values(x, self.best_responses(x))

    def _values(self, x: Array, y: Array) -> Array:
        if not self._constrained:
            return self.realised(x, y)
        values, feasible = np.full(len(x), -np.inf), self.problem.feasible(x, y)
        if feasible.any():
            values[feasible] = self.realised(x[feasible], y[feasible])
        return values

    def follower_values(self, x: Array) -> Array:
        return np.asarray(self.values_by_follower(x).sum(axis=1))

    def values_by_follower(self, x: Array) -> Array:
        return self.problem.payoffs(x, self.best_responses(x)).reshape(len(x), -1)

    def realised(self, x: Array, y: Array) -> Array:
        values: Array = self.leader_utility(x, self.problem.summary(y))
        return values

    def response(self, x: ArrayLike) -> Array:
        """The best response or Nash equilibrium under one ``x``: of several, the leader's best."""
        response: Array = self.best_responses(self.checked(x)[None])[0]
        return response

    def equilibria(self, x: ArrayLike) -> Array:
        """The followers' Nash equilibria found under one ``x``, with the leader's best first."""
        if isinstance(self.problem, Equilibrium):
            return self.problem.equilibria(self.checked(x))
        return self.response(x)[None]

    def having_seen(self, played: Array) -> ContinuousGame:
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
        around it all end within that distance of it. With several followers it asks that ``y`` is
        that near the referee's response, and that no ``x`` at that distance does better.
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
        if self._players is not None or self._constrained:
            each = zip(x, y, strict=True)
            test: Any = is_local_optimum if self._players is None else is_peak
            return np.array([test(self.problem, *one, tolerance) for one in each])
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
        payoffs = self.problem.payoffs(x, y).reshape(len(x), -1)
        columns = {"follower_value": payoffs.sum(axis=1)}
        if isinstance(self.problem, Equilibrium):
            named = payoffs.T if payoffs.shape[1] <= _NAMED_FOLLOWERS else ()
            columns |= {f"{follower_id(i)}_value": column for i, column in enumerate(named)}
            columns["equilibria"] = np.array(list(map(len, self.problem.each(x, self._seen))))
        if x.shape[1] + y.shape[1] <= _JUDGED_DIMENSIONS:
            columns["equilibrium"] = self._are_equilibria(x, y, TOLERANCE)
        if self._constrained:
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
        shown = landscape.path_over_objective(self.problem, self._values, result, self.solution)
        return shown + ([] if self._players is None else [landscape.moves(self._players, result)])
