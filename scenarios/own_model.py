"""Design payments for a model in your own CSV or .xlsx file, and list them by state and action.

The file has a row for each transition: state, action, next_state, probability, reward. The leader
gains 1 for each step in the `goal` state or, with no goal, what a column leader_reward says.
"""

from pathlib import Path

import numpy as np

from stackelberg import MDP, ExpectedSpend, IncentiveGame, L1Cost, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.readers.model_csv import read_game


def scenario(
    model: Path = Path(__file__).parent / "data" / "commute.csv",
    goal: str | None = None,
    start: str | None = None,
    discount: float = 0.95,
    temperature: float | None = None,
    cost: float = 0.3,
    on_collection: bool = False,
    budget: float | None = None,
    rounds: int = 200,
) -> Pairing:
    """start: a state; by default any. on_collection: pay only for what the follower collects."""
    if goal is None:
        mdp, leader_reward, follower_reward = read_game(MDP, model, discount, start)
    else:
        mdp, follower_reward = MDP.from_csv(model, discount, start)
        leader_reward = np.zeros(mdp.shape)
        leader_reward[mdp.state_index(goal, "goal")] = 1
    price = ExpectedSpend(cost) if on_collection else L1Cost(cost)
    game = IncentiveGame(
        mdp, leader_reward, follower_reward, temperature, cost=price, budget=budget
    )
    return Pairing(game, GradientDesign(), SoftmaxFollower(), rounds)
