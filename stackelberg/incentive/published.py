"""The instances of Ma et al. (2025). Further keywords go to ``IncentiveGame``."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.incentive.costs import L1Cost
from stackelberg.incentive.game import IncentiveGame
from stackelberg.mdp.grid import ACTIONS, Grid
from stackelberg.mdp.model import MDP

EFFECTS = {
    0: (1, 2, 3, 4),
    1: (5, 8, 6, 1),
    2: (6, 7, 2, 2),
    3: (3, 5, 7, 3),
    4: (4, 4, 7, 5),
    6: (6, 9, 6, 10),
    7: (9, 8, 7, 7),
    9: (9, 11, 12, 9),
}
"""Where each action of the small MDP is meant to lead. The other states are terminal."""

GRID = """
    ....F.
    ..F.B.
    S..F..
    ...FG.
    .....B
    G...F.
"""
"""The start, fire, and the green and blue goals."""


Instance = Literal["small", "north", "blue", "all"]


def paper_game(instance: Instance, **options: Any) -> IncentiveGame:
    """The small MDP or the grid with one of its payable sets, at the cost of Figures 3b and 6."""
    return small_game(**options) if instance == "small" else grid_game(payable=instance, **options)


def lemma_game(cost: float = 1.0, **options: Any) -> IncentiveGame:
    """Lemma 1: one choice between two ends, for which J has two local maxima."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, [0, 1], [1, 2]] = 1
    available = [[True, True], [True, False], [True, False]]
    mdp = MDP(transitions, initial=0, discount=1.0, terminal=[1, 2], available=available)
    leader_reward, follower_reward = np.zeros((2, *mdp.shape))
    leader_reward[1] = follower_reward[2] = 1
    settings: dict[str, Any] = {"temperature": 0.1, "payable": [(1, 0)], "max_payment": 3.0}
    return IncentiveGame(
        mdp, leader_reward, follower_reward, cost=L1Cost(cost), **settings | options
    )


def small_game(cost: float = 0.2, **options: Any) -> IncentiveGame:
    """Section 5.1. The leader gains at 11 and 12: the text names 11, but the figures need both."""
    transitions = np.zeros((13, 4, 13))
    for state, effects in EFFECTS.items():
        for action, effect in enumerate(effects):
            transitions[state, :, effect] += np.where(np.arange(4) == action, 0.7, 0.1)
    terminal = [state for state in range(13) if state not in EFFECTS]
    mdp = MDP(transitions, initial=0, discount=0.95, terminal=terminal, action_names="abcd")
    leader_reward, follower_reward = np.zeros((2, *mdp.shape))
    leader_reward[[11, 12]] = follower_reward[10] = 1
    settings: dict[str, Any] = {"temperature": 0.01, "payable": [(11, "a")]}
    return IncentiveGame(
        mdp, leader_reward, follower_reward, cost=L1Cost(cost), **settings | options
    )


def grid_game(cost: float = 0.3, payable: str = "north", **options: Any) -> IncentiveGame:
    """Section 5.2, paying the one pair that it calls "north", the "blue" cells, or "all" pairs."""
    grid = Grid(GRID)
    choices = {
        # The paper's north is a step to the next row, which our map shows below.
        "north": [(int(grid.find((0, 3))[0]), ACTIONS.index("down"))],
        "blue": grid.pairs("B"),
        "all": "pairs",
    }
    if not isinstance(payable, str) or payable not in choices:
        raise InputError(f"payable must be one of {', '.join(choices)}, not {payable!r:.80}")
    settings: dict[str, Any] = {"temperature": 0.1, "payable": choices[payable]}
    return IncentiveGame(
        grid.mdp(discount=0.95, start="S", terminal="GB", sideways=0.1),
        leader_reward=grid.reward({"B": 10}),
        follower_reward=grid.reward({"G": 10, "B": 8, "F": -5}),
        cost=L1Cost(cost),
        **settings | options,
    )
