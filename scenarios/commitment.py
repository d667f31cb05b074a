"""Why Hi-C commits: against a slow follower, one-round commitments end at Nash.

The game is Cournot's, where Stackelberg is x = 24.5 and Nash is x = 16.33.
"""

from typing import Literal

from stackelberg import Pairing
from stackelberg.agents import GradientFollower, HiC
from stackelberg.commitments.schedules import logarithmic_commitment, power_law
from stackelberg.continuous.published import GAMES

AXES = {"commitment": ["one_round", "logarithmic"]}
SEEDS = 16


def scenario(
    commitment: Literal["one_round", "logarithmic"] = "logarithmic",
    follower_step: float = 0.05,
    rounds: int = 40_000,
) -> Pairing:
    """The two leaders differ only in how long they hold each perturbation."""
    perturbation = power_law(2.0, 0.2)
    # The follower's curvature is 2, so each round leaves 1 − 2·step of its distance.
    contraction = (1 - 2 * follower_step) ** 2
    schedule = logarithmic_commitment(perturbation, contraction, diameter=50)
    leader = HiC(
        step=power_law(0.3, 0.4),
        perturbation=perturbation,
        commitment=schedule if commitment == "logarithmic" else 1,
        payoff_average=0.5,
        burn_in=10,
    )
    return Pairing(GAMES["cournot"](), leader, GradientFollower(step=follower_step), rounds)
