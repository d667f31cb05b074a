"""Payments on the 6x6 grid that hold up when the follower's temperature is not known.

The plain design pays just enough for the temperature that the leader believes. The robust one is
judged on a whole range, and the two are drawn together against the temperature.
"""

from typing import Literal

from stackelberg import Pairing, Robust
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.incentive.published import grid_game


def scenario(
    cost: float = 0.3,
    payable: Literal["north", "blue", "all"] = "north",
    lowest: float = 0.02,
    highest: float = 0.5,
    believed: float = 0.1,
    criterion: Literal["worst", "mean"] = "worst",
    rounds: int = 1,
) -> Pairing:
    """lowest, highest: the range of temperatures. believed: that of the plain design."""
    robust = Robust(temperatures=(lowest, highest), criterion=criterion)
    game = grid_game(cost, payable, temperature=believed, robust=robust)
    return Pairing(game, GradientDesign(), SoftmaxFollower(), rounds)
