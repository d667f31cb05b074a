"""Estimates of the leader's value and its gradient from episodes, without the follower's reward."""

from typing import NamedTuple

import numpy as np

from stackelberg.briefing import Briefing
from stackelberg.compiled import kernel
from stackelberg.incentive.costs import Behaviour
from stackelberg.learning.sample import Sample
from stackelberg.mdp.episodes import Episodes, Integers
from stackelberg.mdp.model import MDP
from stackelberg.mdp.soft import solve_soft
from stackelberg.validate import Array

_EM_STEPS = 8


class Estimate(NamedTuple):
    value: float
    """Net of cost."""
    cost: float
    error: float
    """The standard error of the episodes' mean return, which bounds that of ``value``."""
    gradient: Array


def two_sample_gradient(mdp: MDP, reward: Array, temperature: float, episodes: Episodes) -> Array:
    """Algorithm 2's ``DJ₁·DQ*``: the gradient of a return in the follower's reward table.

    The first half of the episodes gives the policy and the policy gradient (equation 13), and the
    second gives DQ* by first-visit Monte Carlo. Their product takes one pass over the steps, so
    DQ* is never formed, and all pairs cost as much as one.
    """
    first, second = (episodes.take(part) for part in np.array_split(np.arange(len(episodes)), 2))
    counts = first.visits(mdp.shape)
    policy = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    returns = np.repeat(first.returns(reward, mdp.discount), first.lengths)
    pairs = first.states * mdp.actions + first.actions
    earned = np.bincount(pairs, returns, counts.size).reshape(mdp.shape)
    in_q = (earned - policy * earned.sum(axis=1, keepdims=True)) / (temperature * len(first))
    in_reward: Array = in_q.copy()
    pairs = second.states * mdp.actions + second.actions
    _add_later_visits(pairs, second.offsets, mdp.discount, in_q.ravel(), in_reward.ravel())
    return in_reward


class Estimator:
    """Estimates from the episodes of one announcement after another."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.population, self.cost = briefing.population, briefing.cost
        self.rewards = self.population.tables("reward", briefing.reward)
        self._available = np.array([mdp.available for mdp in self.population.mdps])
        # Noise tells apart the types whose dynamics are the same.
        self.policies = self._normalised(1 + 0.1 * rng.random(self._available.shape))

    def published(self, x: Array, episodes: Episodes) -> Estimate:
        """Algorithm 2's estimate. In a population, an episode counts for its likeliest type."""
        population, cost, parts = self.population, self.cost, [episodes]
        if len(population) > 1:
            kinds = self._fit_policies(episodes).types(self._smoothed())[1].argmax(axis=1)
            parts = [episodes.take(kinds == kind) for kind in range(len(population))]
        gross, spent, gradient = 0.0, 0.0, np.zeros(len(x))
        for kind, part in enumerate(parts):
            if not len(part):
                continue
            mdp, payments = population.mdps[kind], population.payments[kind]
            share, reward = len(part) / len(episodes), self.rewards[kind]
            behaviour = Behaviour(part.occupancy(mdp.shape, mdp.discount), mdp, payments)
            gross += share * float(np.vdot(behaviour.occupancy, reward))
            spent += share * cost(x, behaviour)
            in_x, charges = cost.gradient(x, behaviour)
            reward = reward if charges is None else reward - charges
            in_reward = two_sample_gradient(mdp, reward, population.temperatures[kind], part)
            gradient += share * (payments.pull(x, in_reward) - in_x)
        return Estimate(gross - spent, spent, self._error(episodes), gradient)

    def plug_in(self, x: Array, episodes: Episodes) -> Estimate:
        """The exact formulas, with the observed frequencies of actions in place of the policy.

        The leader knows the dynamics, so their randomness adds no noise.
        """
        population = self.population
        self._fit_policies(episodes)
        # Any policy is the soft optimum of τ·log π, which lends it the solver's derivatives.
        solutions = [
            solve_soft(
                mdp, temperature * np.log(np.maximum(policy, 1e-12)), temperature, None, 1e-8
            )
            for mdp, temperature, policy in zip(
                population.mdps, population.temperatures, self.policies, strict=True
            )
        ]
        value, gradient = population.net_gradient(x, solutions, self.cost, self.rewards)
        spent = population.cost(self.cost, x, solutions)
        return Estimate(value, spent, self._error(episodes), gradient)

    def _fit_policies(self, episodes: Episodes) -> Sample:
        """Frequencies, by expectation-maximisation over types. Unseen states keep theirs."""
        sample = Sample(episodes, self.population)
        for _ in range(1 if len(self.population) == 1 else _EM_STEPS):
            counts = sample.attribute(self._smoothed())[1]
            self.policies = self._normalised(counts + 1e-6 * self.policies)
        return sample

    def _smoothed(self) -> list[Array]:
        """Log-policies under which a type may have changed its mind."""
        return list(np.log(self.policies + 1e-3))

    def _normalised(self, weights: Array) -> Array:
        weights = weights * self._available
        policies: Array = weights / weights.sum(axis=2, keepdims=True)
        return policies

    def _error(self, episodes: Episodes) -> float:
        returns = episodes.returns(self.rewards.mean(axis=0), self.population.mdps[0].discount)
        return float(returns.std() / len(episodes) ** 0.5)


@kernel(writes="total")
def _add_later_visits(
    pairs: Integers, offsets: Integers, discount: float, weights: Array, total: Array
) -> None:
    """Add ``Σ_p weights[p]·(the mean discounted visits that follow a first visit to p)``."""
    firsts, last_in = np.zeros(len(weights)), np.full(len(weights), -1)
    is_first = np.zeros(len(pairs))
    for episode in range(len(offsets) - 1):
        for row in range(offsets[episode], offsets[episode + 1]):
            if last_in[pairs[row]] != episode:
                last_in[pairs[row]], is_first[row] = episode, 1.0
                firsts[pairs[row]] += 1
    for episode in range(len(offsets) - 1):
        trace = 0.0
        for row in range(offsets[episode], offsets[episode + 1]):
            pair = pairs[row]
            total[pair] += trace
            trace = discount * (trace + is_first[row] * weights[pair] / firsts[pair])
