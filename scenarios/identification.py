"""Identify one particular follower in the sensor world: how many episodes does it take?

It compares no payments, one fixed design, and a new design after each episode.
"""

from typing import Any, Literal

import numpy as np

from stackelberg import Exhibit, Pairing
from stackelberg.agents import Identification, SoftmaxFollower
from stackelberg.inference.example import sensor_world

AXES = {"payments": ["none", "fixed", "redesigned"]}
SEEDS = 5


def scenario(
    payments: Literal["none", "fixed", "redesigned"] = "redesigned",
    confidence: float = 0.99,
    cost: float = 0.1,
    rounds: int = 2000,
) -> Pairing:
    """rounds: the most episodes to watch. Each seed draws its own type of follower."""
    game = sensor_world(cost, fixed_type=True)
    start = np.zeros(game.leader_space.shape) if payments == "none" else None
    leader = Identification(confidence, redesign=payments == "redesigned", start=start)
    return Pairing(game, leader, SoftmaxFollower(), rounds)


def report(sweep: Any) -> list[Exhibit]:
    runs = sweep.summary[sweep.summary.status == "ok"]
    if "report_type" not in runs:
        return []
    runs = runs.assign(right=runs.report_type == [one.hidden["type"] for one in sweep.results()])
    columns = ["report_episodes", "report_spent", "right"]
    means = runs.groupby(list(sweep.axes) or "payments", sort=False)[columns].mean().reset_index()
    table = {name.removeprefix("report_"): means[name].to_numpy() for name in means}
    return [Exhibit("identification", "table", table)]
