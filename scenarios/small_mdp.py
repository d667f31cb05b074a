"""The small MDP of Ma et al., with the follower's reward known: Figure 3a.

As the cost rises, the leader goes from steering the follower, to a nudge, to paying nothing.
"""

from stackelberg import Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.incentive.published import small_game

AXES = {"cost": [0.1, 0.2, 0.3, 0.4, 0.5]}


def scenario(
    cost: float = 0.2, temperature: float = 0.01, trajectories: int = 50, rounds: int = 200
) -> Pairing:
    """cost: the price of a unit of payment. trajectories: how many the leader sees in a round."""
    game = small_game(cost, temperature=temperature, trajectories=trajectories)
    return Pairing(game, GradientDesign(), SoftmaxFollower(), rounds)
