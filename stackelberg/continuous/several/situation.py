"""One follower among several, whose problem is that of a lone follower in a larger "situation".

A situation is the announcement, then the others' moves (in a crowd, their total), then any traits.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.constraints import Constraints
from stackelberg.continuous.utility import Utility
from stackelberg.core.agent import Observation
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array


def joined(*spaces: Box) -> Box:
    """The box of their points, one after another."""
    low, high = (np.concatenate([getattr(s, end) for s in spaces]) for end in ("low", "high"))
    return Box(low, high, dtype=np.float64)


class Situation:
    """Completes an announcement with what the follower last observed."""

    def __init__(self, announced: int) -> None:
        self.announced = announced
        self.observation: Observation = {}

    def hold(self, observation: Observation) -> None:
        self.observation = observation

    def __call__(self, x: Any) -> Any:
        """The situation for one ``x`` or for rows of them. A whole situation stays as it is."""
        if np.shape(x)[-1:] != (self.announced,):
            return x
        seen = (self.observation[name] for name in ("others", "trait") if name in self.observation)
        parts = np.atleast_2d(x, *seen)
        if not self.observation or len(parts[1]) not in (1, len(parts[0])):
            raise InputError(
                "among several followers, a briefing's functions need the others' moves: give "
                "them a row for each row observed, or rows of briefing.situation(announced)"
            )
        # By columns, as a user's functions take them.
        whole, first = np.empty((len(parts[0]), sum(p.shape[1] for p in parts)), order="F"), 0
        for part in parts:
            whole[:, first : (first := first + part.shape[1])] = part
        return whole if np.ndim(x) == 2 else whole[0]


def _completed(method: Callable[..., Any], in_x: bool = False) -> Callable[..., Any]:
    def call(self: "OwnUtility", x: Any, *more: Any) -> Any:
        result = method(self, self.situation(x), *more)
        return result[..., : np.shape(x)[-1]] if in_x else result

    return call


class OwnUtility(Utility):
    """A follower's utility of its situation and its own move.

    Given only an announcement, it holds the others at the moves that it last observed.
    """

    first = "(x, the others' moves)"
    situation: Situation

    __call__, best_y = _completed(Utility.__call__), _completed(Utility.best_y)
    gradient_y, hessian_yy = _completed(Utility.gradient_y), _completed(Utility.hessian_yy)
    gradient_x = _completed(Utility.gradient_x, in_x=True)
    hessian_yx = _completed(Utility.hessian_yx, in_x=True)


def own_problem(utility: OwnUtility, constraints: Constraints, announced: int) -> Bilevel:
    """The follower's problem. It knows nothing of the leader, so its ties fall as they may."""
    utility.situation = Situation(announced)
    spaces = utility.leader_space, utility.follower_space
    nothing = Constraints("limits", None, spaces, False, False)
    indifferent = Utility("leader", _indifferent, *spaces, vectorized=True)
    return Bilevel(indifferent, nothing, nothing, constraints, utility)


def own_briefing(problem: Bilevel, reach: Array) -> dict[str, Any]:
    """``reach`` is how far the situation moves if every other follower moves by its box's width."""
    problem = problem.copied()
    utility = problem.follower
    assert isinstance(utility, OwnUtility)
    utility.situation = situation = copy.copy(utility.situation)
    return {
        "utility": utility,
        "follower_constraints": problem.follower_constraints,
        "best_response": lambda x: problem.respond(situation(x)),
        "situation": situation,
        "hold": situation.hold,
        "reach": reach.copy(),
    }


def _indifferent(x: Array, y: Array) -> Array:
    return np.zeros(y.shape[1])
