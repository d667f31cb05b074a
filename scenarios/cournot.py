"""Two firms choose quantities. Committing earns the leader 300.125, against 266.778 at Nash."""

import math

from stackelberg import Pairing
from stackelberg.agents import GradientFollower, HiC
from stackelberg.commitments.schedules import power_law
from stackelberg.continuous.published import GAMES

SEEDS = 8


def scenario(published: bool = False, noise: float = 0.0, rounds: int = 10_000) -> Pairing:
    """``published=true`` uses the settings of Loftin et al., which need about a million rounds."""
    leader = HiC()
    if published:
        leader = HiC(
            step=power_law(0.001, 0.1),
            perturbation=power_law(1.0, 0.6),
            commitment=lambda n: math.ceil(9.859 * math.log(n) + 41.275),
            payoff_average=0.9,
            burn_in=50,
        )
    return Pairing(GAMES["cournot"](noise=noise), leader, GradientFollower(step=0.1), rounds)
