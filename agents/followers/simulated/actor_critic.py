"""A policy-gradient learner for a simulator, which needs no settings."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from stackelberg import Follower, SimulatorBriefing
from stackelberg.agents.followers.simulated.features import Features
from stackelberg.agents.followers.simulated.spaces import Actions, Shifts, masks_of
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import bounds, window
from stackelberg.core.validate import Array

_FEWEST, _MOST, _GROWTH = 24, 2_000, 4.0
"""A batch has between so many steps, and grows by the last with each update since the announcement
moved. Small batches adapt soon, and large ones settle closely."""
_EPISODES = 2
"""It also waits for so many whole episodes, unless they are longer than the largest batch."""
_TRACE = 0.95
"""λ of generalised advantage estimation. More trusts the critic less, and is noisier."""
_RIDGE, _MEMORY = 0.2, 0.6
"""The penalty on all weights but the constant's, and the share of its data that the critic keeps
from one batch to the next."""
_STEP, _KL = 1.2, 0.06
"""The natural gradient's step, and the most by which it may change the policy, in nats."""
_WIDEST, _NARROWEST = 0.5, 0.06
"""The deviation of a real action, in half widths of its box: when all is new, and at last."""
_SUREST = 6.0
"""No option's logit falls further than this below the best, so that it can come back."""
_DRIFT = 10.0
"""A move of the announcement by one part in so many makes it nearly as curious as at first."""


class ActorCritic(Follower):
    """Natural actor-critic (Peters and Schaal), linear in features of the observation.

    Its policy is a softmax for each choice and a Gaussian for each real number. After each batch
    of steps it fits a value function, standardises the advantages, and regresses their product
    with the policy's score on the features. That is the step, so rewards may be in any units. When
    the announcement moves it explores more again.

    Args:
        discount: γ, if the follower is to prefer early rewards.
    """

    needs = ("observation",)

    def __init__(self, discount: float = 1.0) -> None:
        self.discount = validate.number("discount", discount, low=0, high=1)

    def begin(self, briefing: SimulatorBriefing, rng: np.random.Generator) -> None:
        self.rng, self.shifts = rng, Shifts(briefing.leader_space)
        self.features = Features(briefing.observation_space, rng)
        self.actions = actions = Actions(briefing.action_space)
        edges = [0, *accumulate(actions.sizes)]
        self.choices = [slice(*ends) for ends in pairwise(edges)]
        self.reals = slice(edges[-1], None)
        if actions.box is not None:
            corner, width = window(actions.box)
            self.centre, self.half = corner + width / 2, np.maximum(width / 2, 1e-300)
            self.low, self.high = ((end - self.centre) / self.half for end in bounds(actions.box))
        outputs = edges[-1] + (0 if actions.box is None else len(self.centre))
        self.weights = np.zeros((self.features.size, outputs))
        self.critic = _Critic()
        self.age, self.time, self.exploring = 0.0, 0, True
        """``age`` counts its updates since the announcement last moved far."""
        self._clear()

    def _clear(self) -> None:
        self.batch: list[tuple[Array, Array, int]] = []
        """For each step: the flat observation, the policy's score and the time."""
        self.rewards: list[float] = []
        self.episodes = 0

    @property
    def deviation(self) -> float:
        return max(_WIDEST / math.sqrt(1 + self.age / 3), _NARROWEST)

    def act(self, observation: Observation) -> Any:
        if not self.time and (shift := self.shifts(observation["announced"])):
            self.age /= 1 + self.age * (_DRIFT * shift) ** 2 / 3
            if _DRIFT * shift > 1:
                self.weights[:, : self.reals.start] /= min(_DRIFT * shift, 3)
        flat = self.features.flat(observation["observation"])
        output = self.features(flat) @ self.weights
        picks, score = [], np.empty(len(output))
        reals: Any = ()
        masks = masks_of(observation.get("action_mask", ()))
        for index, choice in enumerate(self.choices):
            logits = output[choice]
            if masks and 0 < np.count_nonzero(masks[index]) < len(logits):
                logits = np.where(masks[index], logits, -np.inf)
            chances = np.exp(logits - logits.max())
            totals = chances.cumsum()
            picks.append(int(totals.searchsorted(self.rng.random() * totals[-1], "right")))
            score[choice] = chances / -totals[-1]
            score[choice.start + picks[-1]] += 1
            if not self.exploring:
                picks[-1] = int(logits.argmax())
        if self.actions.box is not None:
            score[self.reals] = noise = self.rng.standard_normal(len(self.centre))
            point = output[self.reals] + self.exploring * self.deviation * noise
            point = self.centre + self.half * point
            reals = np.minimum(np.maximum(point, self.actions.box.low), self.actions.box.high)
        if self.exploring:
            self.batch.append((flat, score, self.time))
        return self.actions.build(picks, reals)

    def observe(self, observation: Observation, reward: float) -> None:
        self.time = self.time + 1 if observation["acting"] else 0
        if not self.exploring:
            return
        self.rewards.append(reward)
        self.episodes += not self.time
        steps, wanted = len(self.rewards), min(_FEWEST + _GROWTH * self.age, _MOST)
        if steps >= 2 * _MOST or (not self.time and steps >= wanted and self.episodes >= _EPISODES):
            self._update()

    def exploit(self) -> None:
        self.exploring = False

    def _update(self) -> None:
        flats, scores, times = map(np.array, zip(*self.batch, strict=True))
        rewards, outputs = np.array(self.rewards), self.features(flats) @ self.weights
        self._clear()
        # New units change the features, so the step is from the outputs that it had.
        self.features.adapt(flats)
        features = self.features(flats)
        advantages = self.critic.advantages(features, times, rewards, self.discount)
        penalty = _RIDGE * len(flats) * np.diag(np.r_[1e-6, np.ones(features.shape[1] - 1)])
        gram = features.T @ features
        gradient = np.linalg.solve(gram + penalty, features.T @ (scores * advantages[:, None]))
        wanted = self._stepped(outputs, scores, features @ gradient)
        missing = features.T @ (wanted - features @ self.weights)
        self.weights = self.weights + np.linalg.solve(gram + penalty / 100, missing)
        self.age += 1

    def _stepped(self, outputs: Array, scores: Array, gradient: Array) -> Array:
        """The outputs after a step along the gradient, scaled by the Fisher matrix's diagonal."""
        fisher = (scores**2).mean(axis=0)
        fisher[self.reals] = 1.0
        step = _STEP * gradient / (fisher + 1 / len(scores) + 0.01)
        divergence = float((step**2 * fisher).sum(axis=1).mean() / 2)
        step *= min(1.0, math.sqrt(_KL / (divergence + 1e-300)))
        step[:, self.reals] *= self.deviation
        wanted: Array = outputs + step
        for choice in self.choices:
            logits = wanted[:, choice]
            np.maximum(logits, logits.max(axis=1, keepdims=True) - _SUREST, out=logits)
            logits -= logits.mean(axis=1, keepdims=True)
        if self.actions.box is not None:
            # A mean far beyond a bound would never feel a slope again.
            wanted[:, self.reals] = np.clip(wanted[:, self.reals], self.low, self.high)
        return wanted


class _Critic:
    """Least squares on the returns, from the features and the time in the episode."""

    def __init__(self) -> None:
        self.gram: Any = 0.0
        self.moments: Any = 0.0
        self.longest = 1

    def advantages(self, features: Array, times: Any, rewards: Array, discount: float) -> Array:
        """Generalised advantage estimates, standardised. The last step ends an episode."""
        self.longest = max(self.longest, times.max())
        clock = (times / self.longest)[:, None]
        inputs = np.hstack([features[:, :1], clock, clock**2, clock**3, features[:, 1:]])
        goes_on = discount * np.append(times[1:] > 0, False)
        self.gram = _MEMORY * self.gram + inputs.T @ inputs
        self.moments = _MEMORY * self.moments + inputs.T @ _summed(rewards, goes_on)
        free = np.arange(len(self.gram)) < 4
        penalty = np.diag(np.where(free, 1e-9 * self.gram[0, 0], 1 + 1e-3 * self.gram[0, 0]))
        values = inputs @ np.linalg.solve(self.gram + penalty, self.moments)
        surprises = rewards + goes_on * np.append(values[1:], 0) - values
        advantages = _summed(surprises, _TRACE * goes_on)
        spread = advantages.std()
        if spread <= 1e-7 * np.abs(values).max():
            return np.zeros(len(rewards))
        standardised: Array = (advantages - advantages.mean()) / spread
        return standardised


def _summed(terms: Array, factors: Array) -> Array:
    """``sums[t] = terms[t] + factors[t]·sums[t + 1]``."""
    sums, total = [], 0.0
    for term, factor in zip(terms[::-1].tolist(), factors[::-1].tolist(), strict=True):
        sums.append(total := term + factor * total)
    return np.array(sums[::-1])
