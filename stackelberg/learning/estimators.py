"""Estimates of the leader's value and its gradient from episodes, without the follower's reward."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.briefing import IncentiveBriefing
from stackelberg.incentive.payoff import Payoff, Play
from stackelberg.incentive.response import Followers
from stackelberg.learning.sample import Sample
from stackelberg.learning.temperature import Thermometer
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP

_EM_STEPS = 8


class Measurement(NamedTuple):
    """What the episodes of one announcement say of it."""

    value: float
    """Net of cost."""
    cost: float
    error: float
    """The standard error of the episodes' mean return, which bounds that of ``value``."""
    gradient: Array
    """In a lever's setting, it is that for a follower who does not adapt."""
    exposure: Array = np.zeros(0)
    """For each lever."""


class Estimator:
    """Estimates from the episodes of one announcement after another."""

    def __init__(self, briefing: IncentiveBriefing, rng: np.random.Generator) -> None:
        self.population = self._guessed = briefing.population
        self.rewards = self.population.tables("reward", briefing.reward)
        self._available = np.array([mdp.available for mdp in self.population.mdps])
        self.payoff, self._thermometer = Payoff(self.rewards, briefing.cost), Thermometer()
        # Noise tells apart the types whose dynamics are the same.
        self.policies = self._normalised(1 + 0.1 * rng.random(self._available.shape))

    def sampled(
        self, x: Array, episodes: Episodes, slope: Callable[[MDP, Array, float, Episodes], Array]
    ) -> tuple[float, Array]:
        """The episodes' mean value and its gradient. An episode counts for its likeliest type.

        ``slope`` estimates the gradient of a reward's return in one type's own reward table.
        """
        population, parts = self.population, [episodes]
        if len(population) > 1:
            kinds = self._fit_policies(episodes).types(self._smoothed())[1].argmax(axis=1)
            parts = [episodes.take(kinds == kind) for kind in range(len(population))]
        value, gradient = 0.0, np.zeros(len(x))
        for kind, part in enumerate(parts):
            if share := len(part) / len(episodes):
                mdp, alone = population.mdps[kind], population.only(kind)
                payoff = Payoff(self.rewards[[kind]], self.payoff.cost)
                play = Play(alone, x, [part.occupancy(mdp.shape, mdp.discount)])
                in_x, by_occupancy = payoff.slopes(play)
                assert by_occupancy is not None
                in_reward = slope(mdp, by_occupancy[0], alone.temperatures[0], part)
                value += share * payoff.value(play)
                gradient += share * (in_x + alone.pull(x, [in_reward]))
        return value, gradient

    def plug_in(self, x: Array, episodes: Episodes) -> Measurement:
        """The exact formulas, with the observed frequencies of actions in place of the policy.

        The leader knows the dynamics, so their randomness adds no noise. The temperature is fitted.
        """
        guessed, payoff, self.population = (
            self._guessed.under(x),
            self.payoff,
            self.population.under(x),
        )
        counts = self._fit_policies(episodes).attribute(self._smoothed())[1]
        paid = guessed.paid(x) / np.reshape(guessed.temperatures, (-1, 1, 1))
        occupancy = np.reshape(guessed.shares, (-1, 1, 1)) * guessed.occupancies(self.policies)
        settings = x[guessed.payments[0].amounts :]
        self.population = guessed.heated(
            self._thermometer.add(paid, occupancy, self.policies, counts, settings.tobytes())
        )
        response = Followers.playing(self.population, x, self.policies).respond(x, tolerance=1e-8)
        figures = payoff.value(response), payoff.spent(response), self._error(x, episodes)
        measured = Measurement(*figures, payoff.gradient(response))
        return measured._replace(exposure=response.exposures()) if len(settings) else measured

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

    def _error(self, x: Array, episodes: Episodes) -> float:
        reward = np.mean(self.population.leader_rewards(self.rewards, x), axis=0)
        returns = episodes.returns(reward, self.population.mdps[0].discount)
        return float(returns.std() / len(episodes) ** 0.5)
