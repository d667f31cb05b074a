"""Lemma 1 of Ma et al.: the leader's objective can have two local maxima.

Each setting announces one fixed payment, so the plot of value against payment is Figure 1b.
"""

from stackelberg import Pairing
from stackelberg.agents import FixedLeader, SoftmaxFollower
from stackelberg.incentive.published import lemma_game

AXES = {"payment": [step / 20 for step in range(41)]}


def scenario(payment: float = 0.0, cost: float = 1.0, temperature: float = 0.1) -> Pairing:
    """payment: for the end that the leader prefers, from 0 to 3. cost: the price of a unit."""
    game = lemma_game(cost, temperature=temperature)
    return Pairing(game, FixedLeader(game.checked(payment)), SoftmaxFollower(), rounds=1)
