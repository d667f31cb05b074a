"""A follower that learns where its actions lead from its own episodes."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from stackelberg import Follower, PolicyBriefing
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.incentive.response import Followers
from stackelberg.learning.sample import Sample
from stackelberg.mdp.episodes import Episodes

_ESCAPE = 1e-3
"""Undiscounted, it acts at random this often, or a wrong value could trap it in one episode."""
_RECENCY, _INERTIA = 2.0, 20.0
"""The n-th round's load has the weight 2 / (n + 20). More follows sooner, and swings for longer."""
_MEMORY, _LEVER = 10.0, 30.0
"""In temperatures: the change of a reward that halves n, and what pulling a lever counts as."""


class SoftQFollower(Follower):
    """Soft Q-learning with replay: ``Q ← Q + rate·(r + γ·V(s') − Q)``, once a round.

    ``V(s')`` is the mean soft value over all the steps that it has taken with that pair. It knows
    its reward, the payments and the terminal states, but learns the transitions. A cold softmax
    would never try a neglected action again, so each pair is also credited with ``optimism``
    imagined steps to the best state, which real steps soon outweigh. It sees the levers' settings,
    and forgets its steps with a pair as far as they have changed there.

    In a crowd it expects the mean load of the episodes since its rewards last changed, as in
    fictitious play.
    """

    needs = ("population", "followers", "episodes")

    def __init__(self, rate: float = 0.3, optimism: float = 10.0) -> None:
        self.rate = validate.number("rate", validate.positive("rate", rate), high=1)
        self.optimism = validate.positive("optimism", optimism)

    def begin(self, briefing: PolicyBriefing, rng: np.random.Generator) -> None:
        self.population = population = briefing.population
        self.followers, self.x = (
            briefing.followers,
            np.zeros(briefing.payments.size),
        )
        self.available = np.array([mdp.available for mdp in population.mdps])
        self.temperatures = np.array(population.temperatures)[:, None, None]
        self.q, self.tries = np.zeros((2, *self.available.shape))
        states, actions = briefing.mdp.shape
        self.steps: list[Any] = [
            sparse.csr_array((states * actions, states)) for _ in population.mdps
        ]
        self.visits, self.rounds = np.zeros(briefing.mdp.shape), 0.0
        self._soften()

    def act(self, observation: Observation) -> Array:
        return self.policy

    def observe(self, observation: Observation, reward: float) -> None:
        x, episodes = observation["announced"], observation["episodes"]
        population = self.population.under(x)
        followers = self._amid_crowd(x, episodes) if self.followers.crowded else self.followers
        self._forget(x)
        own = np.ones((len(episodes), 1))
        if len(population) > 1:  # Episodes carry no type, so each type takes its likely share.
            own = Sample(episodes, population).types(list(np.log(self.policy + 1e-300)))[1]
        pairs = episodes.states * self.q.shape[2] + episodes.actions
        onward = episodes.next_states >= 0
        for i, mdp in enumerate(population.mdps):
            weights, tries, values = own[episodes.owners, i], self.tries[i], self.values[i]
            tries += np.bincount(pairs, weights, tries.size).reshape(mdp.shape)
            moves = weights[onward], (pairs[onward], episodes.next_states[onward])
            self.steps[i] += sparse.csr_array(moves, shape=self.steps[i].shape)
            hope = self.optimism * values[tries.any(axis=1)].max(initial=0.0)
            ahead = ((self.steps[i] @ values).reshape(mdp.shape) + hope) / (tries + self.optimism)
            target = followers.reward(i, x) + mdp.discount * ahead * ~mdp.terminal[:, None]
            self.q[i] += self.rate * (target - self.q[i])
        self._soften()

    def _amid_crowd(self, x: Array, episodes: Episodes) -> Followers:
        population, mdp = self.population, self.population.mdps[0]
        change = (
            np.abs(population.paid(x) - population.paid(self.x)).max() / self.temperatures.min()
        )
        change += _LEVER * np.abs(x - self.x)[population.payments[0].amounts :].sum()
        self.rounds = 1 + self.rounds / (1 + change / _MEMORY)
        seen = episodes.occupancy(mdp.shape, mdp.discount)
        self.visits += (seen - self.visits) * _RECENCY / (self.rounds + _INERTIA)
        return self.followers.amid([self.visits] * len(population))

    def _forget(self, x: Array) -> None:
        for i, world in enumerate(self.population.worlds):
            change = world.weights(x) - world.weights(self.x)
            # The total variation between the pair's old and new mixture of rows.
            moved = (world.mixture.table(np.abs(change)) + np.abs(world.mixture.table(change))) / 2
            kept = np.maximum(1 - moved, 0.0)
            self.tries[i] *= kept
            self.steps[i] = sparse.diags_array(kept.ravel()) @ self.steps[i]
        self.x = x.copy()

    def _soften(self) -> None:
        logits = np.where(self.available, self.q / self.temperatures, -np.inf)
        total = np.logaddexp.reduce(logits, axis=2, keepdims=True)
        self.values = (self.temperatures * total)[..., 0]
        self.policy: Array = np.exp(logits - total)
        if self.population.mdps[0].discount == 1:
            uniform = self.available / self.available.sum(axis=2, keepdims=True)
            self.policy += _ESCAPE * (uniform - self.policy)
