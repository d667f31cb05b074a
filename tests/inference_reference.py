"""Small inference games, and a dense solution of them that shares no code with the package."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax

from stackelberg import MDP, FollowerType, InferenceGame, L1Cost


class Small:
    """Types that differ in dynamics, reward, discount, start, terminal state and sensors."""

    def __init__(self, seed, types=3, states=4, symbols=2, horizon=4, zeros=0.3, **options):
        rng = np.random.default_rng(seed)

        def rows(*shape):
            weights = rng.random(shape) * (rng.random(shape) >= zeros)
            weights[..., 0] += weights.sum(axis=-1) == 0
            return weights / weights.sum(axis=-1, keepdims=True)

        self.transitions, self.starts = rows(types, states, 2, states), rows(types, states)
        self.emission, self.rewards = rows(types, states, symbols), rng.random((types, states, 2))
        self.discounts, self.prior = rng.uniform(0.5, 0.9, types), rng.dirichlet([3] * types)
        self.terminal = [[states - 1] if i % 2 else [] for i in range(types)]
        self.temperature, self.horizon, self.symbols = 0.3, horizon, symbols
        models = map(MDP, self.transitions, self.starts, self.discounts, self.terminal)
        self.game = InferenceGame(
            list(map(FollowerType, models, self.rewards)),
            emission=self.emission,
            horizon=horizon,
            temperature=self.temperature,
            prior=self.prior,
            **{"cost": L1Cost(0.05)} | options,
        )
        self.x = rng.uniform(0.1, 0.6, self.game.leader_space.shape)

    def chains(self, x):
        """Each type's ``[state, next state]`` matrix under its best response."""
        parts = zip(self.transitions, self.rewards, self.discounts, self.terminal, strict=True)
        paid = self.game.payments(x)
        return [dense_chain(p, r + paid, g, self.temperature, ends) for p, r, g, ends in parts]

    def likelihoods(self, x, sequences):
        """``[sequence, type]``, as the product of the observable operators."""
        models = list(zip(self.chains(x), self.emission, self.starts, strict=True))
        return np.array([[operator_product(*model, y) for model in models] for y in sequences])

    def joint(self, x):
        every = itertools.product(range(self.symbols), repeat=self.horizon + 1)
        joint = self.likelihoods(x, every) * self.prior
        return joint[joint.sum(axis=1) > 0]

    def entropy(self, x):
        joint = self.joint(x)
        belief = joint / joint.sum(axis=1, keepdims=True)
        return -(joint[joint > 0] * np.log2(belief[joint > 0])).sum()


def dense_chain(transitions, reward, discount, temperature, terminal=()):
    going = transitions.copy()
    going[list(terminal)] = 0
    value = np.zeros(len(reward))
    for _ in range(int(np.log(1e-15) / np.log(discount))):
        q = reward + discount * going @ value
        value = temperature * np.logaddexp.reduce(q / temperature, axis=1)
    assert np.allclose(value, temperature * logsumexp(q / temperature, axis=1))
    chain = np.einsum("sa,san->sn", softmax(q / temperature, axis=1), going)
    chain[list(terminal), list(terminal)] = 1
    return chain


def operator_product(chain, emission, start, sequence):
    """1ᵀ·A(o_T)···A(o_0)·μ, with A(o) = Pᵀ·diag(E(o | ·))."""
    product = np.eye(len(start))
    for reading in sequence:
        product = chain.T @ np.diag(emission[:, reading]) @ product
    return np.ones(len(start)) @ product @ start


def dense_entropy(game, x, count, seed=0):
    """The entropy and its standard error from the game's models alone, by plain simulation."""
    rng, chains = np.random.default_rng(seed), []
    for one in game.types:
        transitions = one.mdp.transitions.toarray().reshape(*one.mdp.shape, -1)
        reward = one.reward + game.payments(x)
        chains.append(dense_chain(transitions, reward, one.mdp.discount, game.temperature))

    def draw(rows):
        return (rows.cumsum(axis=1) > rng.random((len(rows), 1))).argmax(axis=1)

    chains, starts = np.array(chains), np.array([one.mdp.initial for one in game.types])
    kind = rng.choice(len(chains), count, p=game.prior)
    state, mass = draw(starts[kind]), (starts * game.prior[:, None])[:, None]
    for _ in range(game.horizon + 1):
        mass = (mass * game.emission.T[draw(game.emission[state])]) @ chains
        state = draw(chains[kind, state])
    belief = mass.sum(axis=2) / mass.sum(axis=(0, 2))
    each = -(belief * np.log2(np.where(belief > 0, belief, 1))).sum(axis=0)
    return each.mean(), each.std() / np.sqrt(count)


def standing_types(first=(0.6, 0.4), second=(0.4, 0.6), **options):
    """Two types that never move, and show the readings with these probabilities."""
    still = FollowerType(MDP(np.ones((1, 1, 1))), [[0.0]])
    return InferenceGame([still, still], [[first], [second]], cost=L1Cost(0.1), **options)
