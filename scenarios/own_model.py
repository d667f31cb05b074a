"""Design payments for a model in your own CSV or .xlsx file, and list them by state and action.

The file has a row for each transition: state, action, next_state, probability, reward. The leader
gains 1 for each step in the `goal` state or, with no goal, what a column leader_reward says.
"""

from pathlib import Path
from typing import Any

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
    *,
    payable: str | None = None,
    tollable: str | None = None,
    max_payment: float | None = None,
    min_payment: float | None = None,
    max_toll: float | None = None,
    min_toll: float | None = None,
    max_sites: int | None = None,
    max_states: int | None = None,
    effort: float = 1.0,
) -> Pairing:
    """start: a state; by default any. on_collection: pay only for what the follower collects.
    payable, tollable: pairs, states, or places with semicolons between, as in "home:bus;station".
    By default every pair is payable. max_sites, max_states: the most places that may be used."""
    if goal is None:
        mdp, leader_reward, follower_reward = read_game(MDP, model, discount, start)
    else:
        mdp, follower_reward = MDP.from_csv(model, discount, start)
        leader_reward = np.zeros(mdp.shape)
        leader_reward[mdp.state_index(goal, "goal")] = 1
    price = ExpectedSpend(cost) if on_collection else L1Cost(cost)
    game = IncentiveGame(
        mdp,
        leader_reward,
        follower_reward,
        temperature,
        cost=price,
        budget=budget,
        payable=_places(mdp, payable),
        tollable=_places(mdp, tollable),
        max_payment=max_payment,
        min_payment=min_payment,
        max_toll=max_toll,
        min_toll=min_toll,
        max_sites=max_sites,
        max_states=max_states,
    )
    return Pairing(game, GradientDesign(effort=effort), SoftmaxFollower(), rounds)


def _places(mdp: MDP, text: str | None) -> Any:
    """An entry is a state, or state:action."""
    if text in (None, "pairs", "states"):
        return text
    entries = [one.strip() for one in str(text).split(";")]
    states = set(mdp.state_names or ())
    return [one if one in states or ":" not in one else one.rsplit(":", 1) for one in entries]
