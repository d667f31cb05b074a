"""A game given by two functions on two boxes."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.briefing import ContinuousBriefing, UtilityBriefing
from stackelberg.continuous.consistency import check_consistent
from stackelberg.continuous.equilibrium import are_equilibria
from stackelberg.continuous.utility import Function, Utility
from stackelberg.core import validate
from stackelberg.core.boxes import flat_box
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit, Game, Outcome
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array

MAX_DIMENSION = 2_000
TOLERANCE = 1e-3
_JUDGED_DIMENSIONS = 40
"""Beyond this, the Hessians of the test for an equilibrium are too dear for every summary."""


class ContinuousGame(Game):
    """Both players maximise a function of the leader's ``x`` and the follower's ``y``.

    Args:
        leader_utility, follower_utility: functions of two vectors, ``(x, y)``.
        leader_space, follower_space: boxes, bounded or not. Nothing is evaluated outside them.
        noise: the standard deviation of the noise on the leader's observed reward.
        vectorized: the functions take ``[coordinate, seed]`` arrays. This is checked here.
        leader_gradient_x, leader_gradient_y, follower_gradient_y: optional derivatives, each a
            function of ``(x, y)``. They are checked here against differences.
        solution: the leader's optimal ``x``, if known. Only reports use it.
    """

    briefings = ContinuousBriefing, UtilityBriefing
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
        solution: ArrayLike | None = None,
    ) -> None:
        spaces = flat_box("leader_space", leader_space), flat_box("follower_space", follower_space)
        for name, space in zip(("leader_space", "follower_space"), spaces, strict=True):
            validate.whole(f"the dimension of {name}", space.shape[0], high=MAX_DIMENSION)
        super().__init__(*spaces)
        vectorized = validate.flag("vectorized", vectorized)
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
        }
        self.leader_utility = self._utility(
            "leader", leader_utility, vectorized, leader_gradient_x, leader_gradient_y
        )
        self.follower_utility = self._utility(
            "follower", follower_utility, vectorized, None, follower_gradient_y
        )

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
        fields = {"utility": copy.copy(self.leader_utility)}
        if coupled:
            fields["follower_utility"] = copy.copy(self.follower_utility)
        return {**fields, "response_space": copy.deepcopy(self.follower_space)}

    def follower_briefing(self) -> dict[str, Any]:
        own, favour = copy.copy(self.follower_utility), copy.copy(self.leader_utility)
        return {"utility": own, "best_response": partial(own.best_y, favour=favour)}

    def observed(self) -> dict[str, Box]:
        return {"response": self.follower_space}

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        reward = self.noisy(self.leader_utility(x, y), rng)
        return Outcome(reward, self.follower_utility(x, y), {"response": y})

    def noisy(self, payoff: Array, rng: Streams) -> Array:
        """The leader's payoff as it observes it."""
        return payoff + self.noise * rng.standard_normal() if self.noise else payoff

    def values(self, x: Array) -> Array:
        return self.realised(x, self.best_responses(x))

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
        return self.follower_utility.best_y(x, self.leader_utility, self._seen)

    def is_equilibrium(
        self, x: ArrayLike, y: ArrayLike | None = None, tolerance: float = TOLERANCE
    ) -> bool:
        """Whether (x, y) is a differential Stackelberg equilibrium. By default y best responds.

        Both points are in their boxes. Along the coordinates that no bound holds, both Hessians
        are negative definite, and both gradients are zero in that Newton's step is at most
        ``tolerance`` times the width of the box.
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
        if self.solution is not None:
            columns["distance"] = np.linalg.norm(x - self.solution, axis=1)
            columns["optimum"] = np.full(len(x), self._optimum)
        return columns

    @property
    def _optimum(self) -> float:
        assert self.solution is not None
        x = self.solution[None]
        return float(self.realised(x, self.follower_utility.best_y(x, self.leader_utility))[0])

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        """The leader's path over its objective, in one or two dimensions."""
        path, space = result.trace.strategy, self.leader_space
        if path.shape[1] > 2:
            return []
        margin = np.ptp(path, axis=0) / 4 + 0.5
        low = np.where(np.isfinite(space.low), space.low, path.min(axis=0) - margin)
        high = np.where(np.isfinite(space.high), space.high, path.max(axis=0) + margin)
        count = 200 if path.shape[1] == 1 else 40 if self.follower_utility.concave else 20
        # The middles of cells, as a utility may be infinite on the edge of its box.
        axes = (low + (high - low) * (np.arange(count)[:, None] + 0.5) / count).T
        points = np.stack(np.meshgrid(*axes), axis=-1)
        objective = self.values(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
        data = {"axes": axes, "objective": objective, "path": path, "values": self.values(path)}
        if self.solution is not None:
            data["solution"] = self.solution
        return [Exhibit("path", "landscape", data)]
