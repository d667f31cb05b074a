"""Algorithm 2 of Ma et al. at three sample sizes, beside Algorithm 1: Figures 3b and 6.

As in the paper, each run starts beside the optimum and takes 200 steps of a fixed size.
"""

from typing import Literal

from stackelberg import Pairing
from stackelberg.agents import AdaptiveDesign, GradientDesign, SoftmaxFollower
from stackelberg.incentive.published import paper_game

AXES = {"instance": ["small", "north", "blue"], "samples": [0, 20, 100, 200]}
SEEDS = 5

STEPS_AND_STARTS = {
    "small": (0.004, [1.42]),
    "north": (0.012, [3.25]),
    "blue": (0.02, [8.7, 0, 0, 0, 0, 0, 0, 0]),
}


def scenario(
    instance: Literal["small", "north", "blue"] = "small", samples: int = 100, rounds: int = 200
) -> Pairing:
    """instance: Figure 3b, 6a or 6b. samples: the size of each of two; 0 is the exact gradient."""
    game = paper_game(instance, trajectories=2 * samples or 1)
    step, start = STEPS_AND_STARTS[instance]
    leader = AdaptiveDesign(step, start) if samples else GradientDesign(step, start, threshold=0)
    return Pairing(game, leader, SoftmaxFollower(), rounds)
