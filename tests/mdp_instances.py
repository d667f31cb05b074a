"""Instances for the tests and benchmarks of incentive design, and a dense solver to check with."""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from stackelberg import MDP
from stackelberg.incentive.published import grid_game, small_game

MOVES = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])


def slippery_grid(side, slip=0.1):
    """Sparse transitions of an open grid, whose moves slip to each side."""
    row, column = np.divmod(np.arange(side * side), side)
    targets = [
        np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)
        for down, right in MOVES
    ]
    outcomes = [(0, 2, 3), (1, 2, 3), (2, 0, 1), (3, 0, 1)]
    columns = np.array([[targets[move] for move in one] for one in outcomes], dtype=np.int32)
    chances = np.tile([1 - 2 * slip, slip, slip], 4 * side * side)
    starts = np.arange(0, len(chances) + 1, 3, dtype=np.int32)
    return sparse.csr_array((chances, columns.transpose(2, 0, 1).ravel(), starts))


def paper_grid():
    """The 6×6 grid of Ma et al.: the model, the leader's reward and the follower's."""
    game = grid_game()
    return game.mdp, game.leader_rewards[0], game.follower_rewards[0]


PUBLISHED = [
    ("small", 0.1, 1.3480, 0.515802),
    ("small", 0.2, 1.3314, 0.381933),
    ("small", 0.3, 1.3220, 0.249297),
    ("small", 0.4, 0.1228, 0.149056),
    ("small", 0.5, 0.0, 0.147802),
    ("north", 0.1, 2.9689, 2.822181),
    ("north", 0.3, 2.8700, 2.242129),
    ("north", 0.5, 2.8461, 1.670792),
    ("north", 0.8, 2.8265, 0.820184),
    ("north", 1.0, 2.8176, 0.255810),
    ("north", 1.1, 0.0, 0.001294),
    ("blue", 0.1, 8.4457, 5.434191),
    ("blue", 0.3, 8.0906, 3.789937),
    ("blue", 0.5, 7.9618, 2.185951),
    ("blue", 0.7, 7.8810, 0.602158),
    ("blue", 0.8, 0.0, 0.001294),
]
"""The instance, the cost, and the best payment and value by an independent dense solver."""


def published_game(name, cost, **options):
    if name == "small":
        return small_game(cost, **options)
    return grid_game(cost, name, **options)


def random_grid(side, seed, discount=0.95, spread=False):
    """A grid like the paper's, with goals and fires at random. ``spread`` starts anywhere."""
    rng = np.random.default_rng(seed)
    states = side * side
    goals = max(2, states // 400)
    cells = rng.permutation(states)
    green, blue, fire = np.split(cells[1 : 1 + 2 * goals + states // 7], [goals, 2 * goals])
    leader, follower = np.zeros((2, states, 4))
    follower[green], follower[blue], follower[fire] = 10, rng.uniform(4, 8), -5
    leader[blue] = 10
    start = None if spread else int(cells[0])
    return MDP(slippery_grid(side), start, discount, np.r_[green, blue]), leader, follower


def random_mdp(states, seed, actions=3, successors=3, discount=0.9):
    """Random successors and rewards, with no terminal state."""
    rng = np.random.default_rng(seed)
    pairs = states * actions
    chances = rng.dirichlet(np.ones(successors), pairs).ravel()
    entries = np.repeat(np.arange(pairs), successors), rng.integers(states, size=len(chances))
    transitions = sparse.csr_array((chances, entries), shape=(pairs, states))
    return MDP(transitions, 0, discount), *rng.normal(size=(2, states, actions))


def dense_response(mdp, reward, temperature):
    """The soft values and policy by plain value iteration."""
    transitions = mdp.transitions.toarray().reshape(*mdp.shape, -1)
    values = np.zeros(mdp.states)
    for _ in range(100_000):
        q = np.where(mdp.available, reward + mdp.discount * transitions @ values, -np.inf)
        values, last = temperature * np.logaddexp.reduce(q / temperature, axis=1), values
        if np.abs(values - last).max() < 1e-13 * max(1, np.abs(values).max()):
            break
    return values, np.exp(q / temperature - logsumexp(q / temperature, axis=1, keepdims=True))


def dense_occupancy(mdp, policy):
    transitions = mdp.transitions.toarray().reshape(*mdp.shape, -1)
    chain = np.eye(mdp.states) - mdp.discount * np.einsum("sa,sat->st", policy, transitions)
    return np.linalg.solve(chain.T, mdp.initial)[:, None] * policy


def differences(function, x, step=1e-6):
    """The gradient by central differences."""
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / (2 * step)
