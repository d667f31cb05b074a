"""Random Markov games, and a dense value and gradient that share no code with the package."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax


def random_markov(seed, states=10):
    """Transitions, two rewards, a discount and a temperature. The kind goes round with the seed."""
    rng = np.random.default_rng(seed)
    shape = (states, *rng.integers(2, 5, 2))
    transitions = rng.dirichlet(np.full(states, (1.0, 0.1, 0.01)[seed % 3]), shape)
    ours, other = rng.normal(size=(2, *shape)) if seed % 2 else rng.random((2, *shape))
    theirs = other - (0.0, 0.0, 1.0, 0.0, -0.5)[seed % 5] * ours
    return transitions, ours, theirs, (0.9, 0.95)[seed // 2 % 2], (0.05, 0.1, 0.02, 0.05)[seed % 4]


class Dense:
    """The leader's value from state 0, and its gradient in the policy. Solves start warm."""

    def __init__(self, transitions, ours, theirs, discount, temperature):
        self.moves, self.ours, self.theirs = discount * transitions, ours, theirs
        self.temperature, self.values = temperature, np.zeros(len(ours))

    def __call__(self, policy):
        moves = np.einsum("sb,sbat->sat", policy, self.moves)
        ours, theirs = (np.einsum("sb,sba->sa", policy, one) for one in (self.ours, self.theirs))
        eye, heat = np.eye(len(policy)), self.temperature
        while True:
            q = theirs + moves @ self.values
            backup = heat * np.logaddexp.reduce(q / heat, axis=1)
            answer = np.exp((q - backup[:, None]) / heat)
            inverse = np.linalg.inv(eye - np.einsum("sa,sat->st", answer, moves))
            if np.abs(backup - self.values).max() < 1e-11:
                break
            self.values = self.values + inverse @ (backup - self.values)
        earned, occupancy = inverse @ np.vecdot(answer, ours), inverse[0][:, None] * answer
        in_q = occupancy * (ours + moves @ earned - earned[:, None]) / heat
        in_reward = in_q + answer * (np.einsum("sa,sat->t", in_q, moves) @ inverse)[:, None]
        direct = np.einsum("sa,sba->sb", occupancy, self.ours + self.moves @ earned)
        swayed = np.einsum("sa,sba->sb", in_reward, self.theirs + self.moves @ self.values)
        return earned[0], direct + swayed


def best_of_restarts(instance, restarts, seed=0):
    """L-BFGS-B with exact gradients, by turns on logits and on weights in a box."""
    dense, rng, shape = Dense(*instance), np.random.default_rng(seed), instance[1].shape[:2]

    def by_logits(flat):
        value, slope = dense(policy := softmax(flat.reshape(shape), axis=1))
        return -value, -(policy * (slope - np.vecdot(policy, slope)[:, None])).ravel()

    def by_weights(flat):
        total = flat.reshape(shape).sum(axis=1, keepdims=True)
        value, slope = dense(policy := flat.reshape(shape) / total)
        return -value, -((slope - np.vecdot(policy, slope)[:, None]) / total).ravel()

    size, options = np.prod(shape), {"jac": True, "method": "L-BFGS-B"}
    return -min(
        minimize(by_weights, rng.random(size), bounds=[(1e-9, 1)] * size, **options).fun
        if restart % 2
        else minimize(by_logits, rng.normal(size=size), **options).fun
        for restart in range(restarts)
    )
