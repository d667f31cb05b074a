"""A retailer sets 24 hourly prices for many households, and flattens the evening peak.

Each household must use its own total in the day, dislikes leaving its habits, and pays a network
charge that rises with everyone's load. A regulator caps the mean price.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box

from stackelberg import Constraint, ContinuousGame, Exhibit, Pairing
from stackelberg.agents import BestResponse, BilevelSearch
from stackelberg.core.run import TracedRun
from stackelberg.core.validate import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HOURS = np.arange(24)
WHOLESALE = 12 + 8 * np.exp(-(((HOURS - 19) / 2.5) ** 2)) - 5 * np.exp(-(((HOURS - 13) / 3) ** 2))
"""In cents for a kilowatt-hour, as prices are."""
CONGESTION, NETWORK_CHARGE = 4.0, 2.0
"""What the retailer and a household pay in addition, for each kilowatt of the mean load."""


def traits(households: int) -> Array:
    """For each: its daily total, its discomfort, and the load that it is used to in each hour."""
    rng = np.random.default_rng(0)
    peaks = rng.normal([7.5, 19], 1, (households, 2))
    sizes = rng.uniform(0.5, 1.5, (households, 2)) * [0.6, 1.2]
    habits = 0.4 + np.matvec(np.exp(-(((HOURS[:, None] - peaks[:, None]) / 2) ** 2)), sizes)
    return np.column_stack([habits.sum(axis=1), rng.uniform(15, 40, households), habits])


def draw_loads(figure: "Figure", data: Mapping[str, Any]) -> None:
    load, price = figure.subplots(2, sharex=True)
    for row, label in enumerate(("flat price", "the retailer's prices")):
        load.step(HOURS, data["load"][row], where="mid", label=label)
        price.step(HOURS, data["price"][row], where="mid")
    load.set(ylabel="mean load (kW)", ylim=(0, None))
    price.set(xlabel="hour", ylabel="price (cents a kWh)", xticks=HOURS[::3])
    load.legend()


def scenario(households: int = 1_000, mean_price: float = 25.0, rounds: int = 1) -> Pairing:
    """mean_price: the regulator's cap. A leader that learns needs thousands of rounds."""

    def profit(x: Array, total: Array) -> Array:
        load = total.T / households
        return np.asarray(np.vecdot(x.T - WHOLESALE - CONGESTION * load, load))

    def comfort(x: Array, y: Array, total: Array, trait: Array) -> Array:
        paid = y * (x + NETWORK_CHARGE * total / households)
        return np.asarray(-(paid + trait[1] / 2 * (y - trait[2:]) ** 2).sum(axis=0))

    def slope(x: Array, y: Array, total: Array, trait: Array) -> Array:
        return np.asarray(
            trait[1] * (trait[2:] - y) - x - NETWORK_CHARGE * (total + y) / households
        )

    class Retail(ContinuousGame):
        def doing_nothing(self) -> tuple[str, Array]:
            return "a flat price", np.full(24, min(mean_price, 80.0))

        def exhibits(self, result: TracedRun) -> list[Exhibit]:
            prices = np.array([self.doing_nothing()[1], result.strategy])
            loads = [self.response(x).reshape(-1, 24).mean(axis=0) for x in prices]
            return [Exhibit("load", draw_loads, {"price": prices, "load": loads})]

    game = Retail.crowd(
        leader_utility=profit,
        follower_utility=comfort,
        leader_space=Box(0.0, 80.0, (24,), dtype=np.float64),
        follower_space=Box(0.0, 4.0, (24,), dtype=np.float64),
        traits=traits(households),
        follower_gradient_y=slope,
        limits=Constraint(lambda x: x.mean(axis=0), high=mean_price, name="the price cap"),
        follower_constraints=Constraint(
            lambda x, y, total, trait: y.sum(axis=0) - trait[0],
            low=0,
            high=0,
            name="the daily total",
        ),
    )
    return Pairing(game, BilevelSearch(), BestResponse(), rounds)
