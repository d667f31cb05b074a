"""A leader can earn more than the Stackelberg value from Hedge, but not without swap regret.

The game and the script are those of Deng, Schneider and Sivan (2019). In the first half of the
rounds, the top row makes the middle column look bad. In the second, the bottom row then draws the
right column from a follower that goes by total payoffs, although the middle one is better.
"""

import math
from typing import Literal

import numpy as np

from stackelberg import Exhibit, Leader, LeaderBriefing, Pairing, Sweep, solve
from stackelberg.agents import FictitiousPlay, Hedge, NoSwapRegret
from stackelberg.core.agent import Observation
from stackelberg.finite.published import bait_and_switch

AXES = {"learner": ["hedge", "fictitious_play", "no_swap_regret"]}
SEEDS = 2


class TopThenBottom(Leader):
    def begin(self, briefing: LeaderBriefing, rng: np.random.Generator) -> None:
        self.left = briefing.rounds // 2

    def act(self, observation: Observation) -> list[int]:
        self.left -= 1
        return [1, 0] if self.left >= 0 else [0, 1]


def scenario(
    learner: Literal["hedge", "fictitious_play", "no_swap_regret"] = "hedge", rounds: int = 10_000
) -> Pairing:
    """Hedge has the usual step for payoffs that span 1."""
    followers = {
        "hedge": Hedge(step=math.sqrt(8 * math.log(3) / max(rounds, 1))),
        "fictitious_play": FictitiousPlay(),
        "no_swap_regret": NoSwapRegret(),
    }
    return Pairing(bait_and_switch(), TopThenBottom(), followers[learner], rounds)


def report(sweep: Sweep) -> list[Exhibit]:
    runs = list(sweep.results())
    table = {
        "learner": [run.parameters["learner"] for run in runs],
        "seed": [run.seed for run in runs],
        "stackelberg_value": np.full(len(runs), solve(bait_and_switch()).value),
        "earned": [run.mean_reward for run in runs],
    } | {
        name: [run.report.get(f"follower_{name}", np.nan) / run.rounds for run in runs]
        for name in ("regret", "swap_regret")
    }
    return [Exhibit("per-round", "table", table)]  # type: ignore[arg-type]
