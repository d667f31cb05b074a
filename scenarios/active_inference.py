"""The experiment of Wei et al.: pay so that sensors can tell five types of follower apart.

It draws the map with sensors and payments, the confusion matrices without and with payments
(Figure 1), and the entropy against the payments as their price λ varies.
"""

from typing import Any

from stackelberg import Exhibit, L1Cost, Pairing
from stackelberg.agents import InferenceDesign, SoftmaxFollower
from stackelberg.inference.example import sensor_world
from stackelberg.inference.sensor_grid import SensorGrid

AXES = {"cost": [0.03, 0.1, 0.3, 0.6, 2.0]}


def scenario(
    cost: float = 0.1,
    world: int | None = None,
    horizon: int = 20,
    temperature: float = 0.05,
    miss: float = 0.05,
    effort: float = 1.0,
    rounds: int = 200,
) -> Pairing:
    """cost: λ, in bits for a unit of payment. world: the seed of a random world to use instead of
    the bundled one. effort: scales the length of the search."""
    settings: dict[str, Any] = {"horizon": horizon, "temperature": temperature, "miss": miss}
    if world is None:
        game = sensor_world(cost, **settings)
    else:
        game = SensorGrid.random(seed=world, cost=L1Cost(cost), **settings)
    return Pairing(game, InferenceDesign(effort=effort), SoftmaxFollower(), rounds)


def report(sweep: Any) -> list[Exhibit]:
    runs = sweep.summary[sweep.summary.status == "ok"]
    names = ("cost", "total_payment", "entropy", "entropy_error")
    data = {name: runs[name].to_numpy() for name in names}
    return [Exhibit("trade_off", "trade_off", data)] if runs.cost.nunique() > 1 else []
