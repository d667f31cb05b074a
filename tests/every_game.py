"""One small game of each kind, and the agents that suit each."""

import numpy as np

from stackelberg import (
    MDP,
    FollowerType,
    IncentiveGame,
    InferenceGame,
    L1Cost,
    MatrixGame,
    QuadraticGame,
    SecurityGame,
)
from stackelberg.agents import BestResponse, GradientFollower, SoftmaxFollower

KINDS = ("continuous", "incentive", "population", "inference", "matrix", "security")


def small_game(kind):
    """A game, and a follower for it."""
    if kind == "continuous":
        return QuadraticGame.random(2, 3, seed=5, noise=0.1), GradientFollower(0.1, noise=0.1)
    rng = np.random.default_rng(1)
    if kind == "matrix":
        return MatrixGame(*rng.random((2, 2, 3, 4)), prior=[0.7, 0.3]), BestResponse()
    if kind == "security":
        payoffs = rng.random((4, 3)) * [[1], [-1], [-1], [1]]
        return SecurityGame(*payoffs, guards=2, temperature=0.2), BestResponse()
    mdp = MDP(rng.dirichlet(np.full(5, 0.3), (5, 2)), discount=0.8, terminal=[4])
    own, first, second = rng.random((3, 5, 2))
    types = [FollowerType(mdp, first), FollowerType(mdp, second)]
    terms = {"temperature": 0.2, "cost": L1Cost(0.1), "payable": [(0, 0), (1, 1), (2, 0)]}
    if kind == "incentive":
        game = IncentiveGame(mdp, own, first, trajectories=10, **terms)
    elif kind == "population":
        game = IncentiveGame.population(types, leader_reward=own, budget=0.5, **terms)
    else:
        game = InferenceGame(types, rng.dirichlet(np.ones(3), 5), horizon=3, **terms)
    return game, SoftmaxFollower()
