"""A follower that improves its policy by one gradient step a round."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from stackelberg import Follower, PolicyBriefing
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array
from stackelberg.incentive.response import Response
from stackelberg.mdp.chain import Chain

_TOLERANCE = 1e-8


class PolicyGradientFollower(Follower):
    """Natural policy gradient on the entropy-regularised return, from the uniform policy.

    For a softmax policy the step is ``log π ← (1 − rate)·log π + rate·Q^π/τ``, normalised, where
    ``Q^π`` is the present policy's own soft value under the announced payments. Under a fixed
    announcement it converges to the best response; a ``rate`` of 1 is soft policy iteration.

    A crowd that stepped so would overshoot. It takes the proximal step that this one linearises,
    in which it foresees the load.
    """

    needs = ("population", "followers")

    def __init__(self, rate: float = 0.15) -> None:
        self.rate = validate.number("rate", validate.positive("rate", rate), high=1)

    def begin(self, briefing: PolicyBriefing, rng: np.random.Generator) -> None:
        self.followers = briefing.followers
        self.available = np.array([mdp.available for mdp in briefing.population.mdps])
        self.response: Response | None = None
        self._adopt(np.zeros(self.available.shape))

    def act(self, observation: Observation) -> Array:
        x, target = observation["announced"], np.empty(self.policy.shape)
        if self.followers.crowded:
            return self._proximal_step(x)
        population = self.followers.population.under(x)
        for i, mdp in enumerate(population.mdps):
            temperature = population.temperatures[i]
            reward = self.followers.reward(i, x)
            values = Chain(mdp, self.policy[i]).values(reward - temperature * self.logits[i])
            target[i] = (reward + mdp.discount * mdp.expect(values)) / temperature
        self._adopt(self.logits + self.rate * (target - self.logits))
        return self.policy

    def _proximal_step(self, x: Array) -> Array:
        """The equilibrium if leaving the last policy costs ``τ·(1/rate − 1)`` times its KL."""
        followers, population = self.followers, self.followers.population
        inertia = np.reshape(population.temperatures, (-1, 1, 1)) * (1 / self.rate - 1)
        rewards = followers.rewards + inertia * self.logits
        wary = replace(followers, population=population.heated(1 / self.rate), rewards=rewards)
        self.response = wary.respond(x, self.response, _TOLERANCE)
        self._adopt(np.array(self.response.log_policies))
        return self.policy

    def _adopt(self, logits: Array) -> None:
        log_policy = log_softmax(np.where(self.available, logits, -np.inf), axis=2)
        self.policy: Array = np.exp(log_policy)
        self.logits = np.where(self.available, log_policy, 0.0)
