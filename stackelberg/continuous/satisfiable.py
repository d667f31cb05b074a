"""Refusing constraints that no point of the boxes meets, when the game is built."""

import numpy as np

from stackelberg.continuous.constraints import Constraints
from stackelberg.core.errors import InputError
from stackelberg.core.validate import show
from stackelberg.optimize.constrained.feasible import breach, least_violation

_TRIES = 60
"""The starts of the search, before a game is refused."""
_HOPELESS = 1e-6


@np.errstate(all="ignore")
def check_satisfiable(limits: Constraints, leader: Constraints, follower: Constraints) -> None:
    """The limits are tried alone, then with the follower's constraints, and then with all."""
    parts: list[Constraints] = []
    point, n = np.hstack(limits.trial_points())[1], limits.split
    for part in filter(None, (limits, follower, leader)):
        parts.append(part)
        program = Constraints.jointly(*parts)
        point, met = least_violation(program, point, limits.unit, _TRIES)
        if not met and breach(program, point, limits.unit) > _HOPELESS:
            x, y = point[:n], point[n:]
            causes = " and ".join(filter(None, (one.describe(x, y) for one in parts)))
            raise InputError(
                f"the constraints cannot be met. The nearest point found is x = {show(x)}"
                + f", y = {show(y)}" * part.of_y
                + f", where {causes}"
            )
