"""Estimates of the leader's value and its gradient from episodes, without the follower's reward."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stackelberg.core.briefing import Briefing
from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Behaviour
from stackelberg.learning.sample import Sample
from stackelberg.learning.temperature import Thermometer
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP
from stackelberg.mdp.soft import solve_soft

_EM_STEPS = 8


class Estimate(NamedTuple):
    value: float
    """Net of cost."""
    cost: float
    error: float
    """The standard error of the episodes' mean return, which bounds that of ``value``."""
    gradient: Array


class Estimator:
    """Estimates from the episodes of one announcement after another."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.population, self.cost = briefing.population, briefing.cost
        self.rewards = self.population.tables("reward", briefing.reward)
        self._available = np.array([mdp.available for mdp in self.population.mdps])
        self._guessed, self._thermometer = np.array(self.population.temperatures), Thermometer()
        # Noise tells apart the types whose dynamics are the same.
        self.policies = self._normalised(1 + 0.1 * rng.random(self._available.shape))

    def sampled(
        self, x: Array, episodes: Episodes, slope: Callable[[MDP, Array, float, Episodes], Array]
    ) -> tuple[float, Array]:
        """The episodes' mean value and its gradient. An episode counts for its likeliest type.

        ``slope`` estimates the gradient of a reward's return in one type's own reward table.
        """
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
            in_reward = slope(mdp, reward, population.temperatures[kind], part)
            gradient += share * (payments.pull(x, in_reward) - in_x)
        return gross - spent, gradient

    def plug_in(self, x: Array, episodes: Episodes) -> Estimate:
        """The exact formulas, with the observed frequencies of actions in place of the policy.

        The leader knows the dynamics, so their randomness adds no noise. The temperature is fitted.
        """
        population, guessed = self.population, self._guessed
        counts = self._fit_policies(episodes).attribute(self._smoothed())[1]
        paid = np.array([table(x) for table in population.payments]) / guessed[:, None, None]
        occupancy = np.reshape(population.shares, (-1, 1, 1)) * population.occupancies(
            self.policies
        )
        factor = self._thermometer.add(paid, occupancy, self.policies, counts)
        self.population = population = replace(population, temperatures=tuple(factor * guessed))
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
