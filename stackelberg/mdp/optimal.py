"""Exactly optimal play, with no entropy bonus."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array
from stackelberg.mdp.chain import Chain
from stackelberg.mdp.model import MDP
from stackelberg.mdp.reach import quickest_end

TIE = 1e-9
"""Actions are tied if their values differ by less than this share of the largest value."""


def optimal_values(mdp: MDP, reward: Array) -> Array:
    """The best discounted return from each state."""
    return _iterate(mdp, mdp.reward_table("reward", reward), mdp.available)[0]


def bounded_values(mdp: MDP, reward: Array) -> Array:
    """The same, but finite also at discount 1, where a policy may cycle for ever."""
    return optimal_values(mdp if mdp.discount < 1 else mdp.replace(discount=1 - 1e-6), reward)


def largest_regret(mdp: MDP, reward: Array) -> float:
    """The most that one wrong action loses."""
    values = optimal_values(mdp, reward)
    regrets = (values[:, None] - reward - mdp.discount * mdp.expect(values))[mdp.available]
    return float(regrets.max() * (regrets.max() > TIE * np.abs(values).max()))


def optimal_policy(mdp: MDP, reward: Array, tie_break: Array | None = None) -> Array:
    """A policy that is even over the optimal actions.

    Given a second reward ``tie_break``, only over those that are best for it among them.
    """
    best = _iterate(mdp, mdp.reward_table("reward", reward), mdp.available)[1]
    if tie_break is not None:
        best = _iterate(mdp, tie_break, best)[1]
    policy: Array = best / best.sum(axis=1, keepdims=True)
    return policy


def _iterate(
    mdp: MDP, reward: Array, allowed: NDArray[np.bool_]
) -> tuple[Array, NDArray[np.bool_]]:
    """Policy iteration over the allowed actions: the values, and which actions attain them."""
    if mdp.discount < 1:
        policy = allowed / allowed.sum(axis=1, keepdims=True)
    else:
        policy = quickest_end(mdp.replace(available=allowed))
    guesses: dict[str, Array] = {}
    for _ in range(1000 + 2 * mdp.states):
        values = Chain(mdp, policy, guesses=guesses).values(reward, "values")
        q = reward + mdp.discount * mdp.expect(values)
        top = np.where(allowed, q, -np.inf).max(axis=1)
        margin = TIE * np.abs(top).max()
        # A state changes its action only for a clear gain, so ties cannot cycle.
        behind = top - np.vecdot(policy, q) > margin
        if not behind.any():
            return values, allowed & (q >= top[:, None] - margin)
        greedy = (allowed & (q == top[:, None]))[behind]
        policy[behind] = greedy / greedy.sum(axis=1, keepdims=True)
    raise DivergenceError("policy iteration did not converge")
