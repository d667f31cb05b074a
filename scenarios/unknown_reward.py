"""Value against trajectories used, for three leaders who do not know the follower's reward.

A leader plans for the length of its run, so each point is a run of its own.
"""

from typing import Any

import numpy as np
from scipy import stats

from stackelberg import Exhibit, Pairing, Sweep
from stackelberg.agents import RewardLearningDesign, SoftmaxFollower
from stackelberg.incentive.published import Instance, paper_game

AXES = {
    "rounds": [16, 160, 1600],
    "follower": ["SoftmaxFollower", "PolicyGradientFollower", "SoftQFollower"],
    "leader": ["RewardLearningDesign", "AdaptiveDesign", "HiC"],
}
SEEDS = 3


def scenario(instance: Instance = "north", trajectories: int = 50, rounds: int = 16) -> Pairing:
    """instance: the small MDP, or the grid with a payable set. trajectories: in each round."""
    game = paper_game(instance, trajectories=trajectories)
    return Pairing(game, RewardLearningDesign(), SoftmaxFollower(), rounds)


def report(sweep: Sweep) -> list[Exhibit]:
    runs = sweep.summary.query("status == 'ok'")
    runs = runs.assign(used=runs["rounds"] * runs["trajectories"])
    with_method = runs["leader"] + "\n[" + runs["method"] + "]"
    runs = runs.assign(leader=runs["leader"].where(runs["leader"] == runs["method"], with_method))
    exhibits = []
    for instance, rows in runs.groupby("instance"):
        if rows["used"].nunique() < 2:
            continue
        values = rows.pivot_table(
            "value", ["leader", "used"], "follower", ["mean", "sem", "count"], dropna=False
        )
        margin = stats.t.ppf(0.975, values["count"] - 1) * values["sem"].to_numpy()
        data: dict[str, Any] = {
            "axis": "trajectories used",
            "column": [f"value against {name}" for name in values["mean"]],
            "line": values.index.get_level_values("leader").tolist(),
            "at": values.index.get_level_values("used").to_numpy(),
            "mean": values["mean"].to_numpy().T,
            "margin": np.nan_to_num(margin).T,
            "note": "",
        }
        exhibits.append(Exhibit(f"trajectories-{instance!s}", "trend", data))
    return exhibits
