"""Continuous games from the literature, each with its known solution.

The four named for their authors are from the BOLIB collection (Zhou, Zemkoho and Tin). The boxes
are ours where a source leaves a variable free.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.game import ContinuousGame
from stackelberg.continuous.utility import Function


def _game(
    leader: Function,
    follower: Function,
    x_range: tuple[float, float],
    y_range: tuple[float, float],
    solution: list[float],
    noise: float = 0.0,
) -> ContinuousGame:
    x_box, y_box = (Box(*ends, (len(solution),), dtype=np.float64) for ends in (x_range, y_range))
    return ContinuousGame(leader, follower, x_box, y_box, noise, vectorized=True, solution=solution)


GAMES: dict[str, Callable[..., ContinuousGame]] = {
    # Loftin et al. 2024
    "cournot": partial(
        _game,
        lambda x, y: x[0] * (49 - x[0] - y[0]),
        lambda x, y: y[0] * (49 - x[0] - y[0]),
        (0, 50),
        (0, 50),
        [24.5],
    ),
    # Fiez et al. 2020
    "duopoly": partial(
        _game,
        lambda x, y: x[0] * (95 - x[0] - y[0]),
        lambda x, y: y[0] * (98 - x[0] - y[0]),
        (0, 100),
        (0, 100),
        [46],
    ),
    "henderson_quandt": partial(
        _game,
        lambda x, y: x[0] * (95 - (x[0] + y[0]) / 2),
        lambda x, y: y[0] * (100 - y[0] - x[0] / 2),
        (0, 200),
        (0, 200),
        [280 / 3],
    ),
    "lampariello_sagratella": partial(
        _game,
        lambda x, y: -(x[0] ** 2) - y[0] ** 2,
        lambda x, y: -((x[0] + y[0] - 1) ** 2),
        (-5, 5),
        (-10, 10),
        [0.5],
    ),
    "falk_liu": partial(
        _game,
        lambda x, y: 4.5 - ((x - 1.5) ** 2).sum(axis=0) - (y**2).sum(axis=0),
        lambda x, y: -((y - x) ** 2).sum(axis=0),
        (0, 1.2),
        (0.5, 1.5),
        [0.75, 0.75],
    ),
    "macal_hurter": partial(
        _game,
        lambda x, y: -((x[0] - 1) ** 2) - (y[0] - 1) ** 2,
        lambda x, y: 50 * x[0] * y[0] - 500 * y[0] - y[0] ** 2 / 2,
        (0, 15),
        (-600, 600),
        [25051 / 2501],
    ),
    "tullock": partial(
        _game,
        lambda x, y: 12 * x[0] / (x[0] + y[0]) - x[0],
        lambda x, y: 10 * y[0] / (x[0] + y[0]) - y[0],
        (0.5, 8),
        (0, 10),
        [3.6],
    ),
}
"""By name, a function that builds the game and takes an optional ``noise``."""
