"""The follower's reward, fitted to the episodes of all announcements at once.

The likelihood is that of a softmax follower, and the prior is Gaussian and weak. The data say
nothing about shaping (Theorem 3 of Ma et al.), so the prior settles it; no payment depends on it.
What a lever is worth does, and episodes under other settings of the levers do tell of it.
"""

import copy
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stackelberg.core.errors import DivergenceError, InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population
from stackelberg.incentive.response import Followers, Response
from stackelberg.learning.curvature import Curvature, weigh
from stackelberg.learning.reward_basis import RewardBasis
from stackelberg.learning.sample import Sample
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.soft import SoftSolution
from stackelberg.optimize.limits import Limits

_GAIN_PRECISION = 0.25
"""The prior on the logarithm of a fitted temperature has a standard deviation of 2."""
_NEAR_NOMINAL = 0.4
_NO_SETTINGS = np.zeros(0)
_LEVER_WIDTH = 30.0
"""With levers, the least size of rewards under the prior, in temperatures. A larger one allows that
a follower would sooner change its route, and takes more trials to rule that out."""
_CHANGE_VARIANCE = 0.4
"""Of what a lever adds to a reward: as much as two actions of one state differ."""
_ACCURACY = 1e-7
_CG_STEPS = 40
_SMOOTH, _COOLING = 100.0, 6.0
"""Steps do well on rewards of this many temperatures, and follow cooling by this factor."""


@dataclass
class Fit:
    """A value of the parameters, and what it makes of the samples.

    A follower at ``1/gain`` times the nominal temperature acts like one at the nominal temperature
    whose reward and payments are ``gain`` times as large. ``point`` holds that reward, flattened
    from the table of a ``RewardBasis``, any further unknowns, and then the logarithm of the gain.
    """

    point: Array
    loss: float = math.inf
    """Minus the log-posterior, up to a constant."""
    responses: list[Response] = field(default_factory=list)
    counts: list[Array] = field(default_factory=list)

    @cached_property
    def scores(self) -> Array:
        """Each sample's gradient of the log-likelihood, as ``[sample, type, state, action]``."""
        pairs = zip(self.responses, self.counts, strict=True)
        return np.array([response.in_rewards(by_log_policy=counts) for response, counts in pairs])

    @property
    def gain(self) -> float:
        return math.exp(self.point[-1])

    def moved(self, step: Array) -> Array:
        """The point after a step. Its last entry is a share of the gain, on which logits depend
        linearly: a step in the logarithm would leave the valley of good fits."""
        return np.append(self.point[:-1] + step[:-1], self.point[-1] + math.log1p(step[-1]))


class Posterior:
    """The samples so far, and a prior under which rewards have a size of about ``scale``."""

    further = 0
    """Unknowns, none below zero, that each weigh a known ``[state, action]`` table in a sample."""

    def __init__(
        self, population: Population, limits: Limits, width: float, fit_temperature: bool
    ) -> None:
        """``scale`` is ``width`` times the largest payment or toll.

        A preference that is much stronger than that cannot be overcome, whatever its size.
        """
        self.population, self.basis = population, RewardBasis(population)
        # Only amounts of known size tell a temperature from the scale of the rewards.
        self.fit_temperature = fit_temperature and population.payments[0].amounts > 0
        low, high = limits.low, limits.reach
        self._most = np.array([table.largest(low, high) for table in population.payments])
        largest = (np.abs(table(high)).max() for table in population.payments)
        self.reach = float(max(self._most.max(), *largest))
        self._width, self._guess, self._gain_precision = width * self.reach, 0.0, _GAIN_PRECISION
        self.shape = (len(population), population.mdps[0].states, self.basis.columns)
        self.samples: list[Sample] = []
        self._paid: list[Array] = []
        self._further: list[Array] = []
        self._settings: list[Array] = []
        self._weights: Array | None = None
        """Those of the basis, for each sample."""
        self.trust: list[float] = []
        self._set_prior()

    def _set_prior(self) -> None:
        temperature = min(self.population.temperatures)
        least = _LEVER_WIDTH if self.population.worlds else 5
        self.scale = float(np.clip(self._width, least * temperature, 1e6 * temperature))
        # Much of a reward belongs to the state, whatever is done there.
        shares, actions = _CHANGE_VARIANCE * np.eye(self.shape[2]), self.basis.actions
        shares[:actions, :actions] = 0.8 + 0.2 * np.eye(actions)
        self.covariance = self.scale**2 * shares
        self._precision: Array = np.linalg.inv(self.covariance).astype(np.float64)

    def _renominated(self, fit: Fit) -> Fit:
        """Make the fitted temperature the nominal one, in whose units the prior is stated."""
        point = np.append(fit.point[:-1] / fit.gain, 0.0)
        self.population, self._guess = self.followers(fit).population, self._guess - fit.point[-1]
        self._set_prior()
        return self.maximise(Fit(point))

    def at_known_temperature(self) -> "Posterior":
        """The same, but no fit changes the temperature that it starts from."""
        known = copy.copy(self)
        known.fit_temperature = False
        return known

    def forget_guess(self, fit: Fit) -> Fit:
        """From now on only the data weigh one temperature against another. Return the fit anew."""
        self._gain_precision = 0.0
        return self.evaluate(fit.point, fit)

    def add(self, episodes: Episodes, paid: Array, settings: Array = _NO_SETTINGS) -> None:
        """Take in episodes, with the ``[type, state, action]`` payments and the levers' settings.

        A log gives tables of payments, which need not be those of any announcement.
        """
        self.samples.append(Sample(episodes, self.population.under(settings)))
        self._settings.append(settings)
        if (weights := self.basis.weights(settings)) is not None:
            self._weights = np.array([*(() if self._weights is None else self._weights), weights])
        self._paid.append(paid)
        self._further.append(np.zeros((self.further, *paid.shape[1:])))
        self._most = np.maximum(self._most, paid)
        self.trust.append(1.0)

    def refit(self, start: Fit) -> Fit:
        """The most probable fit, with less trust in samples that no softmax follower explains.

        A follower that was still learning, say, would otherwise pin the fit to a wrong reward, and
        the more firmly the longer it was watched.
        """
        fit = self.maximise(start)
        for _ in range(4):
            fit = self._renominated(fit) if abs(fit.point[-1]) > _NEAR_NOMINAL else fit
            before = self.trust
            self.trust = [
                min(1.0, 1 / _misfit(response, counts / trust))
                for response, counts, trust in zip(fit.responses, fit.counts, before, strict=True)
            ]
            fit = self.maximise(fit) if self.trust != before else fit
            if np.allclose(self.trust, before, rtol=0.2) and abs(fit.point[-1]) <= _NEAR_NOMINAL:
                break
        return fit

    def rewards(self, fit: Fit) -> Array:
        """The fitted ``[type, state, action]`` reward, in the units of the payments."""
        return self.followers(fit).rewards

    def followers(self, fit: Fit) -> Followers:
        """The followers with their fitted rewards and temperatures."""
        unknowns = self.table(fit.point) / fit.gain
        return Followers(self.population.heated(1 / fit.gain), *self.basis.split(unknowns))

    def nominal(self, point: Array) -> Followers:
        """The followers at the nominal temperature, whose payments must be scaled by the gain."""
        return Followers(self.population, *self.basis.split(self.table(point)))

    def table(self, point: Array) -> Array:
        return point[: -1 - self.further].reshape(self.shape)

    def further_in(self, point: Array) -> Array:
        return point[-1 - self.further : -1]

    def first(self, rng: np.random.Generator) -> Fit:
        """A fit to start from. Noise of the size of the temperature tells equal types apart."""
        temperature = min(self.population.temperatures)
        rewards = 0.1 * temperature * rng.standard_normal(self.shape)
        if self.population.mdps[0].discount == 1:
            bonus = max(self.population.temperatures) * math.log(3 * self.basis.actions)
            rewards[..., : self.basis.actions] -= self._most + bonus
        return Fit(np.append(rewards, np.zeros(1 + self.further)))

    def tilt(self, mean: Array) -> Array:
        """The ``tilt`` that moves the prior's mean to a table of unknowns."""
        return np.append(mean @ self._precision, np.zeros(1 + self.further))

    def maximise(
        self, start: Fit, tilt: Array | None = None, steps: int = 60, tolerance: float = 0.02
    ) -> Fit:
        """The least of ``loss − tilt·point``, by damped Gauss-Newton steps.

        It stops when a step gains less than ``tolerance``, in units of log-probability.
        """
        lean = np.zeros_like(start.point) if tilt is None else tilt
        fit = self._descend(start, lean, steps, tolerance)
        softness = self.scale / (_SMOOTH * min(self.population.temperatures))
        if softness < _COOLING or self.population.mdps[0].discount == 1:
            return fit
        # A very cold likelihood is all kinks, on which steps stall. Gradual cooling passes them.
        stages, cooled, warmer = math.ceil(math.log(softness, _COOLING)), fit, copy.copy(self)
        for factor in np.geomspace(softness, 1, stages + 1):
            warmer.population = self.population.heated(factor)
            cooled = warmer._descend(cooled, lean, steps, tolerance)
        return min(fit, cooled, key=lambda one: one.loss - float(lean @ one.point))

    def _descend(self, start: Fit, tilt: Array, steps: int, tolerance: float) -> Fit:
        fit, damping = self.evaluate(start.point, start), 1.0
        for _ in range(steps):
            downhill = tilt - self._gradient(fit)
            step = self.solve(fit, downhill, damping)
            promise, length, gained = (
                downhill @ step,
                1 / max(1.0, -1.5 * step[-1], step[-1] / 2),
                0.0,
            )
            while length * promise > 1e-3 * tolerance and length > 1e-9:
                trial = self.attempt(fit.moved(length * step), fit)
                gained = fit.loss - trial.loss + length * float(tilt @ step)
                if gained > 0.05 * length * promise:
                    fit = trial
                    break
                length, gained = length / 4, 0.0
            if gained < tolerance and (damping < 0.1 or length < 1):
                break
            damping = damping / 4 if length == 1 else min(4 * damping, 16.0)
        return fit

    def evaluate(self, point: Array, warm: Fit) -> Fit:
        rewards, followers = self.table(point), self.nominal(point)
        prior = (
            np.vdot(rewards, rewards @ self._precision)
            + self._gain_precision * (point[-1] - self._guess) ** 2
        )
        further = self.further_in(point)
        fit = Fit(point, float(prior + further @ further / self.scale**2) / 2)
        for k, (sample, paid) in enumerate(zip(self.samples, self._paid, strict=True)):
            nearby = warm.responses[k] if k < len(warm.responses) else None
            offered = fit.gain * paid
            if self.further:
                offered += np.tensordot(further, self._further[k], axes=1)
            response = followers.respond(self._settings[k], nearby, _ACCURACY, offered)
            likelihood, counts = sample.attribute(response.log_policies)
            fit.loss -= self.trust[k] * likelihood
            fit.responses.append(response)
            fit.counts.append(self.trust[k] * counts)
        return fit

    def solve(self, fit: Fit, right: Array, damping: float = 0.0, exact: bool = False) -> Array:
        """The inverse of the curvature at ``fit``, applied to a vector."""
        limits = (1e-4, 25 * _CG_STEPS) if exact else (0.03, _CG_STEPS)
        count, answer = self.further + self.fit_temperature, np.zeros(self.shape)
        border, shifted = np.zeros((2, count, *self.shape))
        corner = np.diag(([self.scale**-2] * self.further + [_GAIN_PRECISION])[:count])
        for kind in range(self.shape[0]):
            solutions = [response.solutions[kind] for response in fit.responses]
            weights = _weights(
                solutions, np.array(fit.counts)[:, kind], fit.scores[:, kind], damping
            )
            curvature = Curvature(solutions, weights, self._precision, self.basis, self._weights)
            answer[kind] = curvature.solve(self.table(right)[kind], *limits)
            for k, (solution, weight) in enumerate(zip(solutions, weights, strict=True)):
                tables = [*self._further[k], fit.gain * self._paid[k][kind]][:count]
                changes = list(map(solution.push_forward, tables))
                for j, change in enumerate(changes):
                    border[j, kind] += curvature.pull_back(k, change)
                    corner[j] += [np.vdot(other, weigh(weight, change)) for other in changes]
            for j in range(count):
                shifted[j, kind] = curvature.solve(border[j, kind], *limits)
        # A Schur complement adds the gain and the further unknowns to the types' own solves.
        flat, steps = border.reshape(count, answer.size), np.zeros(1 + self.further)
        steps[:count] = _bounded_solution(
            corner - flat @ shifted.reshape(flat.shape).T,
            right[answer.size :][:count] - flat @ answer.ravel(),
            -self.further_in(fit.point),
        )
        return np.append(answer - np.tensordot(steps[:count], shifted, axes=1), steps)

    def _gradient(self, fit: Fit) -> Array:
        scores = self.basis.pull(
            fit.scores, None if self._weights is None else self._weights[:, None]
        )
        by_reward = self.table(fit.point) @ self._precision - scores.sum(axis=0)
        by_gain = self._gain_precision * (fit.point[-1] - self._guess) - fit.gain * np.vdot(
            fit.scores, self._paid
        )
        by_further = self.further_in(fit.point) / self.scale**2
        if self.further:
            by_further -= np.einsum("ktsa,kjsa->j", fit.scores, self._further)
        return np.concatenate((by_reward.ravel(), by_further, [by_gain]))

    def attempt(self, point: Array, warm: Fit) -> Fit:
        """A trial point. Undiscounted, it is refused if some design would let it earn for ever."""
        trial = Fit(point)
        try:
            if self.population.mdps[0].discount == 1:
                self.nominal(point).highest_values(trial.gain * self._most)
            return self.evaluate(point, warm)
        except (DivergenceError, InputError):  # The second is for rows that shut the follower in.
            return trial


def _bounded_solution(matrix: Array, right: Array, least: Array) -> Array:
    """The least of ``sᵀ·matrix·s/2 − right·s``, with the first entries at least ``least``."""
    if not len(least):
        return right / np.diag(matrix)
    from scipy.optimize import lsq_linear

    size = np.sqrt(np.abs(np.diag(matrix)))
    # Solves that were cut short can leave it a little short of positive definite.
    values, axes = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(size, size))
    roots = np.sqrt(np.maximum(values, 1e-9))
    low = size * np.r_[least, np.full(len(right) - len(least), -np.inf)]
    found = lsq_linear((axes * roots).T, (right / size) @ axes / roots, (low, np.inf), "bvls")
    solution: Array = found.x / size
    return solution


def _misfit(response: Response, counts: Array) -> float:
    """A sample's deviance, as a multiple of the most that chance would explain."""
    visits, seen = counts.sum(axis=2, keepdims=True), counts > 1e-9
    log_policy = np.array(response.log_policies)
    frequencies = (counts / np.maximum(visits, 1e-300))[seen]
    deviance = 2 * counts[seen] @ (np.log(frequencies) - log_policy[seen])
    plausible = np.minimum(3 * visits * np.exp(log_policy), 1.0)
    freedom = (plausible.sum(axis=2) - plausible.max(axis=2)).sum()
    return float(max(deviance, 1.0) / (freedom + 4 * math.sqrt(2 * freedom) + 8))


def _weights(solutions: list[SoftSolution], counts: Array, scores: Array, damping: float) -> Array:
    """Expected counts, raised where Fisher's information would invite a step that is too long.

    An action seen more often than expected gets the logarithmic mean of the two counts, with which
    one step corrects its odds. An unlikely one gets ``damping`` over its squared log-odds, which
    keeps a step from closing that gap at once. And where the data push a state's value down, its
    actions tie at a kink of the soft maximum: Newton's second-order term counts as visits there.
    """
    visits = counts.sum(axis=2, keepdims=True)
    log_policy = np.array([solution.log_policy for solution in solutions])
    policy = np.array([solution.policy for solution in solutions])
    expected: Array = visits * policy
    if damping == 0:
        return expected
    surplus = counts > 1.001 * expected + 1e-9
    odds = np.log((counts / np.maximum(visits, 1e-300))[surplus]) - log_policy[surplus]
    expected[surplus] = (counts - expected)[surplus] / odds
    pressure = np.maximum(-solutions[0].temperature * scores.sum(axis=2, keepdims=True), 0.0)
    floor = damping * np.minimum(visits + pressure, 1) / (2 - log_policy) ** 2
    raised: Array = np.maximum(expected + pressure * policy, floor)
    return raised
