"""A retailer sets 24 hourly prices for a household that must use a fixed total in the day.

The household shifts its load towards cheap hours, at some discomfort. Supply is dearest in the
evening, and a regulator caps the mean price.
"""

import numpy as np
from gymnasium.spaces import Box

from stackelberg import Constraint, ContinuousGame, Leader, Pairing
from stackelberg.agents import GradientFollower, ResponseModel
from stackelberg.core.validate import Array

HOURS = np.arange(24)
MORNING, EVENING = (np.exp(-(((HOURS - peak) / 2.5) ** 2)) for peak in (7.5, 19))
HABIT = 0.5 + 0.6 * MORNING + 1.2 * EVENING
"""The kilowatt-hours that the household would use at a flat price."""
DISCOMFORT = 20 + 10 * MORNING + 15 * EVENING
WHOLESALE = 10 + 6 * MORNING + 14 * EVENING - 5 * np.exp(-(((HOURS - 13) / 3) ** 2))
"""In cents, as prices are."""
CONGESTION = 4.0


def profit(x: Array, y: Array) -> Array:
    earned: Array = np.vecdot(x.T - WHOLESALE - CONGESTION * y.T, y.T)
    return earned


def comfort(x: Array, y: Array) -> Array:
    lost: Array = np.vecdot(x.T, y.T) + (y.T - HABIT) ** 2 @ DISCOMFORT / 2
    return -lost


def scenario(
    mean_price: float = 25.0, leader: Leader | None = None, rounds: int | None = None
) -> Pairing:
    """mean_price: the regulator's cap, in cents for a kilowatt-hour.

    rounds: by default 3,000 for ResponseModel, and 15,000 for a leader that must learn more.
    """
    leader = leader or ResponseModel()
    if rounds is None:
        rounds = 3_000 if isinstance(leader, ResponseModel) else 15_000
    total = HABIT.sum()

    class Retail(ContinuousGame):
        def doing_nothing(self) -> tuple[str, Array]:
            return "a flat price", np.full(24, min(mean_price, 80.0))

    game = Retail(
        leader_utility=profit,
        follower_utility=comfort,
        leader_space=Box(0.0, 80.0, (24,), dtype=np.float64),
        follower_space=Box(0.0, 4.0, (24,), dtype=np.float64),
        vectorized=True,
        follower_gradient_y=lambda x, y: (DISCOMFORT * (HABIT - y.T)).T - x,
        limits=[Constraint(lambda x: x.mean(axis=0), high=mean_price, name="the price cap")],
        follower_constraints=[
            Constraint(lambda x, y: y.sum(axis=0), low=total, high=total, name="the daily total")
        ],
    )
    return Pairing(game, leader, GradientFollower(), rounds)
