"""Pictures of one result of a continuous game."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stackelberg.continuous.best_response import NoResponseError
from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.several.players import Players
from stackelberg.continuous.several.problem import Equilibrium, Tracker
from stackelberg.core.game import Exhibit
from stackelberg.core.run import TracedRun
from stackelberg.core.validate import Array

_LINES = 12
"""The most followers whose moves are drawn one by one."""


def path_over_objective(
    problem: Bilevel | Equilibrium,
    worth: Callable[[Array, Array], Array],
    result: TracedRun,
    solution: Array | None,
) -> list[Exhibit]:
    """The leader's path over its objective, in one or two dimensions. It is ``worth(x, y)``."""
    path, space = result.trace.strategy, problem.leader.leader_space
    if path.shape[1] > 2:
        return []
    if isinstance(problem, Bilevel):
        quick = problem.follower.concave and not problem.follower_constraints
        counts = 200, 40 if quick else 20

        def values(x: Array) -> Array:
            return worth(x, problem.respond(x))
    else:
        tracker, counts = Tracker(problem), (100, 20) if problem.players.monotone else (40, 10)

        def value(x: Array) -> float:
            try:
                return float(worth(x[None], tracker.response(x)[None])[0])
            except NoResponseError:
                return -np.inf

        def values(x: Array) -> Array:
            return np.array(list(map(value, x)))

    margin = np.ptp(path, axis=0) / 4 + 0.5
    low = np.where(np.isfinite(space.low), space.low, path.min(axis=0) - margin)
    high = np.where(np.isfinite(space.high), space.high, path.max(axis=0) + margin)
    count = counts[path.shape[1] - 1]
    # The middles of cells, as a utility may be infinite on the edge of its box.
    axes = (low + (high - low) * (np.arange(count)[:, None] + 0.5) / count).T
    points = np.stack(np.meshgrid(*axes), axis=-1)
    objective = values(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
    data = {"axes": axes, "objective": objective, "path": path, "values": values(path)}
    return [
        Exhibit("path", "landscape", data | ({} if solution is None else {"solution": solution}))
    ]


def moves(players: Players, result: TracedRun) -> Exhibit:
    """The announcements and some followers' moves by round. A vector is drawn as its sum."""
    trace, owner = result.trace, players.owner[:, : players.unit.shape[1]].ravel()
    drawn = np.unique(np.linspace(0, len(players) - 1, _LINES).astype(int))
    data: dict[str, Any] = {
        "round": trace.round,
        "announced": trace.announced,
        "response": np.array([trace.response[:, owner == i].sum(axis=1) for i in drawn]).T,
        "label": [f"follower {i}" + " (sum)" * bool((owner == i).sum() > 1) for i in drawn],
    }
    return Exhibit("moves", "moves", data)
