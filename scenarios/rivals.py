"""A firm commits to a quantity, and rivals with unequal costs then compete. Some are priced out."""

from functools import partial

import numpy as np
from gymnasium.spaces import Box

from stackelberg import ContinuousGame, Pairing
from stackelberg.agents import BestResponse, GradientFollower, HiC
from stackelberg.core.validate import Array

SEEDS = 4
DEMAND = 100.0
"""The price is this, less all that is sold."""


def profit(cost: float, firm: int | None, x: Array, y: Array) -> Array:
    sold = x[0] if firm is None else y[firm]
    return np.asarray(sold * (DEMAND - x[0] - y.sum(axis=0) - cost))


def best_quantity(cost: float, costs: Array) -> float:
    """It is the peak of a piece on which the cheapest k rivals sell, or the end of one."""
    k, sums = np.arange(len(costs) + 1), np.cumsum([0, *costs])
    peaks, ends = (DEMAND + sums - (k + 1) * cost) / 2, DEMAND + sums[1:] - (k[1:] + 1) * costs
    x = np.concatenate([peaks, ends]).clip(0, DEMAND)
    prices = ((DEMAND - x[:, None] + sums) / (k + 1)).min(axis=1)
    return float(x[(x * (prices - cost)).argmax()])


def scenario(rivals: int = 5, cost: float = 10.0, rounds: int = 800) -> Pairing:
    """cost: the leader's, for a unit. Those of the rivals rise evenly from 15 to 45."""
    costs, quantity = np.linspace(15, 45, rivals), Box(0.0, DEMAND, (1,), dtype=np.float64)
    game = ContinuousGame(
        leader_utility=partial(profit, cost, None),
        follower_utility=[partial(profit, own, firm) for firm, own in enumerate(costs)],
        leader_space=quantity,
        follower_space=[quantity] * rivals,
        vectorized=True,
        solution=[best_quantity(cost, costs)],
    )
    rules = GradientFollower(), BestResponse()
    return Pairing(game, HiC(), [rules[firm % 2] for firm in range(rivals)], rounds)
