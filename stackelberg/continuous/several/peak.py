"""The test for a local Stackelberg equilibrium with several followers."""

import numpy as np

from stackelberg.continuous.best_response import NoResponseError
from stackelberg.continuous.projections import Limits
from stackelberg.continuous.several.problem import Equilibrium, Tracker
from stackelberg.core.boxes import units
from stackelberg.core.validate import Array


@np.errstate(all="ignore")
def is_peak(problem: Equilibrium, x: Array, y: Array, tolerance: float) -> bool:
    """Whether ``y`` is near the response, and feasible announcements beside ``x`` all earn less.

    They lie along each axis and along the slope, two tolerances away.
    """
    near = (
        tolerance * np.maximum(units(space), np.abs(point) * np.isinf(space.high - space.low))
        for space, point in ((problem.leader.leader_space, x), (problem.players.space, y))
    )
    reach, tracker, project = 2 * next(near), Tracker(problem), Limits(problem.limits)
    response = problem.equilibria(x, y[None])[0]
    if (np.abs(response - y) > next(near)).any() or not problem.feasible(x[None], response[None])[
        0
    ]:
        return False

    def worth(x: Array) -> float:
        try:
            y = tracker(x, response)[None]
        except NoResponseError:
            return -np.inf
        allowed = problem.feasible(x[None], y, 1e-9)[0]
        return (
            float(problem.leader.reported(x[None], problem.summary(y))[0]) if allowed else -np.inf
        )

    def gains(moves: Array) -> Array:
        points = project(x + moves * reach)
        far = (np.abs(points - x) > reach / 2).any(axis=1)
        return np.array(
            [worth(one) - own if f else -np.inf for one, f in zip(points, far, strict=True)]
        )

    own = float(problem.leader.reported(x[None], problem.summary(response[None]))[0])
    up, down = (gains(sign * np.eye(len(x))) for sign in (1, -1))
    slope = np.nan_to_num(up - down, posinf=0, neginf=0)
    along = gains(slope[None] / (np.abs(slope).max() + 1e-300))
    return bool(np.concatenate([up, down, along]).max() < 0)
