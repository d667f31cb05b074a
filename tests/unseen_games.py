"""Seeded incentive games that no default was chosen for."""

import numpy as np

from stackelberg import MDP, IncentiveGame, L1Cost
from stackelberg.mdp.grid import Grid


def random_mdp(rng, states, actions, discount=0.9, successors=3, terminal=()):
    transitions = np.zeros((states, actions, states))
    for row in transitions.reshape(-1, states):
        reached = rng.choice(states, min(successors, states), replace=False)
        row[reached] = rng.dirichlet(np.ones(len(reached)))
    return MDP(transitions, initial=0, discount=discount, terminal=terminal)


def random_game(seed, **options):
    """A random MDP with dense rewards of a random size, and up to four payable pairs."""
    rng = np.random.default_rng(seed)
    states, actions, size = rng.integers(6, 20), rng.integers(2, 5), 10 ** rng.uniform(-1, 1)
    mdp = random_mdp(rng, states, actions, terminal=[states - 1] if rng.random() < 0.5 else [])
    leader, follower = rng.random(mdp.shape) ** 3, size * rng.normal(size=mdp.shape)
    liked = np.argsort(-leader.ravel())[:8]
    pairs = [divmod(int(p), actions) for p in rng.choice(liked, rng.integers(1, 5), replace=False)]
    settings = {"payable": pairs, "cost": L1Cost(rng.uniform(0.03, 0.15) / size)} | options
    return IncentiveGame(mdp, leader, follower, size * rng.choice([0.03, 0.1, 0.3]), **settings)


def random_grid_game(seed, side=None, **options):
    """A grid like the paper's, with its goals and fires elsewhere, and up to five payable pairs."""
    rng = np.random.default_rng(seed)
    side = side or rng.integers(5, 8)
    marks = np.array(list(("SGGBB" + "F" * (side * side // 8)).ljust(side * side, ".")))
    grid = Grid("\n".join(map("".join, rng.permutation(marks).reshape(side, side))))
    mdp = grid.mdp(0.95, terminal="GB", sideways=rng.uniform(0.03, 0.15))
    follower = grid.reward({"G": 10, "B": rng.uniform(3, 9), "F": -rng.uniform(2, 6)})
    others = rng.choice(np.setdiff1d(np.arange(grid.states), grid.find("GB")), 3, replace=False)
    states = [*grid.find("B")[: rng.integers(1, 3)], *others[: rng.integers(4)]]
    settings = {
        "payable": [(int(state), int(rng.integers(4))) for state in states],
        "cost": L1Cost(rng.uniform(0.1, 0.5)),
    } | options
    return IncentiveGame(mdp, grid.reward({"B": 10}), follower, rng.choice([0.05, 0.1]), **settings)
