"""A tax on driving must pay for a subsidy on transit and for the town's other spending.

The town wants the household's welfare less the harm that driving does. What it collects depends on
how the household responds, which it has to learn.
"""

import numpy as np
from gymnasium.spaces import Box

from stackelberg import Constraint, ContinuousGame, Pairing
from stackelberg.agents import GradientFollower, HiC
from stackelberg.core.validate import Array

SEEDS = 4
COST_OF_DRIVING, FARE = 2.0, 3.0


def surplus(y: Array) -> Array:
    """What trips by car and by transit are worth, less what they cost to provide."""
    driving, transit = y
    worth: Array = 12 * np.log(1 + driving + 0.3 * transit) + 6 * np.log(1 + transit)
    costs: Array = COST_OF_DRIVING * driving + FARE * transit
    return worth - costs


def revenue(x: Array, y: Array) -> Array:
    """``x`` is the tax and the subsidy for one trip."""
    net: Array = x[0] * y[0] - x[1] * y[1]
    return net


def scenario(harm: float = 1.0, spending: float = 0.5, rounds: int = 5_000) -> Pairing:
    """harm: what one trip by car costs everyone else."""
    game = ContinuousGame(
        leader_utility=lambda x, y: surplus(y) - harm * y[0],
        follower_utility=lambda x, y: surplus(y) - revenue(x, y),
        leader_space=Box(np.zeros(2), np.array([3.0, 1.5]), dtype=np.float64),
        follower_space=Box(0.0, 12.0, (2,), dtype=np.float64),
        vectorized=True,
        leader_constraints=[Constraint(revenue, low=spending, high=spending, name="the budget")],
    )
    return Pairing(game, HiC(), GradientFollower(), rounds)
