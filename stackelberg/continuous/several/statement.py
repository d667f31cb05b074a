"""From a user's statement of several followers to ``Players``, with an error for each mistake."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.consistency import check_consistent, check_functions, takes_columns
from stackelberg.continuous.constraints import Constraint, Constraints
from stackelberg.continuous.several.crowd import Crowd, CrowdUtility, InCrowd
from stackelberg.continuous.several.rivals import Rivals
from stackelberg.continuous.several.situation import joined, own_problem
from stackelberg.continuous.utility import Utility
from stackelberg.core import validate
from stackelberg.core.boxes import between, bounds, flat_box
from stackelberg.core.errors import InputError
from stackelberg.core.roster import follower_id
from stackelberg.core.validate import Array

MAX_LISTED, MAX_CROWD = 500, 100_000
MAX_NUMBERS = 50_000_000
"""Of followers times the square of one's moves and constraints: the size of a crowd's Jacobian."""


def is_list(given: object) -> bool:
    return isinstance(given, list | tuple)


def one_each(name: str, given: Any, count: int) -> list[Any]:
    """A list with an entry for each follower, from one such or from one entry for all."""
    if is_list(given) and len(given) != count:
        raise InputError(f"{name} has {len(given)} entries, for {count} in follower_utility")
    return list(given) if is_list(given) else [given] * count


def listed_spaces(given: Any, count: int) -> list[Box]:
    validate.whole(
        "the number of followers (for more, use ContinuousGame.crowd)", count, high=MAX_LISTED
    )
    each = enumerate(one_each("follower_space", given, count))
    return [flat_box("follower_space" + f"[{i}]" * is_list(given), space) for i, space in each]


def gradients(given: Any, count: int) -> list[Any]:
    if count > 1 and callable(given):
        raise InputError("follower_gradient_y must be a list, with a function or None for each")
    return one_each("follower_gradient_y", given, count)


def shared_out(given: Any, count: int) -> tuple[list[Any], Any]:
    """All the constraints, and who bears each: everyone, unless each follower has a list."""
    if not is_list(given) or not any(is_list(one) or one is None for one in given):
        flat = list(given) if isinstance(given, Iterable) else [given] * (given is not None)
        return flat, np.ones((count, len(flat)), dtype=bool)
    lists = [shared_out(one, 1)[0] for one in one_each("follower_constraints", given, count)]
    flat = list({id(one): one for own in lists for one in own}.values())
    return flat, np.array([[one in own for one in flat] for own in lists], dtype=bool)


def rivals(
    functions: Sequence[Any],
    gradients: Sequence[Any],
    spaces: Sequence[Box],
    constraints: Constraints,
    bearers: Any,
    vectorized: bool,
) -> Rivals:
    utilities = []
    for i, function in enumerate(functions):
        check_functions(
            {f"follower_utility[{i}]": function}, {f"follower_gradient_y[{i}]": gradients[i]}
        )
        both = copy.deepcopy(constraints.spaces)
        utilities.append(Utility(follower_id(i), function, *both, vectorized))
        if vectorized:
            check_consistent(utilities[-1], Utility(follower_id(i), function, *both), [])
    players = Rivals(utilities, gradients, spaces, constraints, bearers)
    for own in (problem.follower for problem in players.own):
        if own.exact_gradient_y:
            plain = Utility(own.player, own.function, own.leader_space, own.follower_space, True)
            check_consistent(own, plain, ["gradient_y"])
    return players


def check_crowd_functions(leaders: Any, followers: Any, gradient: Any, constraints: Any) -> None:
    """Before they are wrapped, which hides their arguments."""
    validate.function("leader_utility", leaders, "x", "total")
    needed = {"follower_utility": followers}
    for i, one in enumerate(shared_out(constraints, 1)[0]):
        if isinstance(one, Constraint):
            needed[f"follower_constraints[{i}]"] = one.function
    check_functions(needed, {"follower_gradient_y": gradient}, ("x", "y", "total", "trait"))


def checked_traits(given: ArrayLike) -> Array:
    traits = validate.array("traits", given)
    if traits.ndim not in (1, 2) or not traits.size:
        raise InputError(f"traits must be [follower, trait], not of shape {traits.shape}")
    validate.whole("the number of followers", len(traits), high=MAX_CROWD)
    return traits.reshape(len(traits), -1).copy()


def times(space: Box, count: int) -> Box:
    """Where the total of so many moves lies."""
    return between(*(count * end for end in bounds(space)))


def alone(function: Callable[..., Any], constraints: Any, trait: Array) -> tuple[Any, list[Any]]:
    """The utility and the constraints of a crowd of one, as functions of ``(x, y)``."""

    def own(function: Callable[..., Any]) -> Callable[[Array, Array], Any]:
        return lambda x, y: function(x, y, y.copy(), trait.copy())

    return own(function), _recast(constraints, own)


def _recast(constraints: Any, wrap: Callable[[Any], Any]) -> list[Any]:
    return [
        Constraint(wrap(one.function), one.low, one.high, one.name)
        if isinstance(one, Constraint)
        else one
        for one in shared_out(constraints, 1)[0]
    ]


def crowd(
    function: Callable[..., Any],
    gradient: Callable[..., Any] | None,
    spaces: tuple[Box, Box],
    traits: Array,
    constraints: Any,
    vectorized: bool | None,
) -> Crowd:
    (leader_space, space), n = spaces, spaces[0].shape[0]
    spread = between(traits.min(axis=0), traits.max(axis=0))
    own = joined(leader_space, times(space, len(traits) - 1), spread), space
    given = _recast(constraints, lambda function: InCrowd(function, n))
    told = Constraints("follower_constraints", given, own, vectorized is not False, True)
    size = len(traits) * (space.shape[0] + len(told)) * (space.shape[0] + len(told) + n)
    if size > MAX_NUMBERS:
        raise InputError(
            f"{len(traits):,} followers with {space.shape[0]} moves and {len(told)} constraints "
            f"each need Jacobians of {size:,} numbers; the limit is {MAX_NUMBERS:,}"
        )
    plain, slope = (
        CrowdUtility("follower", InCrowd(function, n), *own),
        gradient and InCrowd(gradient, n),
    )
    utility = CrowdUtility("follower", plain.function, *own, vectorized is not False, None, slope)
    problem = own_problem(utility, told, n)
    plain.situation = utility.situation
    if vectorized is None:
        utility.vectorized = takes_columns(utility, plain)
    check_consistent(utility, plain, ["gradient_y"] * bool(gradient))
    return Crowd(problem, leader_space, traits)
