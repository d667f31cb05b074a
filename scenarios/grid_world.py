"""The 6x6 grid of Ma et al., with the follower's reward known: Figure 5.

The follower prefers the green goals, and the leader wants it to reach the blue ones.
"""

from typing import Literal

from stackelberg import Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.incentive.published import grid_game

AXES = {"payable": ["north", "blue"], "cost": [0.1, 0.3, 0.5, 0.7, 0.8, 1.0, 1.1]}


def scenario(
    cost: float = 0.3,
    payable: Literal["north", "blue", "all"] = "north",
    temperature: float = 0.1,
    trajectories: int = 50,
    rounds: int = 200,
) -> Pairing:
    """payable: one move out of cell (0, 3) (Figure 5a), the blue cells (5b), or all 144 pairs."""
    game = grid_game(cost, payable, temperature=temperature, trajectories=trajectories)
    return Pairing(game, GradientDesign(), SoftmaxFollower(), rounds)
