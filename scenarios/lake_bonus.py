"""A bonus steers a learner to the far goal of Gymnasium's FrozenLake. The best is just above 0.3.

``exact_value`` is what the recommended bonus earns against a walker who knows the lake.
"""

from stackelberg import Pairing
from stackelberg.agents import HiC, QLearner
from stackelberg.simulated.examples import LakeGame

SEEDS = 2


def scenario(most: float = 2.0, rounds: int = 3_000) -> Pairing:
    """most: the largest bonus that the leader may offer."""
    return Pairing(LakeGame(most), HiC(), QLearner(), rounds)
