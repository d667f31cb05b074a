"""Active inference as a problem for the global search."""

import math
from collections.abc import Iterator

import numpy as np

from stackelberg.agents.leaders.inference.lures import Lures
from stackelberg.core.validate import Array
from stackelberg.incentive.response import Response
from stackelberg.inference.entropy import bits
from stackelberg.inference.observer import Evidence
from stackelberg.inference.problem import InferenceProblem
from stackelberg.optimize.lbfgs import Evaluate, climb
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.objective import EXACT, Objective, Stage

_SOLVE_TOLERANCE = 1e-4
_JUDGING = 3
"""Designs are compared on this many times the samples of a climb."""
_SCREENED = 10


class SampledObjective(Objective):
    """J from about ``samples`` sequences a call.

    A climb keeps its random numbers, so that its line search sees a fixed function, and the next
    climb gets new ones. Designs are compared on yet others.
    """

    def __init__(
        self, problem: InferenceProblem, limits: Limits, samples: int, rng: np.random.Generator
    ) -> None:
        self.problem, self.limits, self.samples, self.rng = problem, limits, samples, rng
        self.lures = Lures(problem, limits)
        self.stake = problem.worth * float(bits(problem.prior)) or 1.0
        self.scale = self.lures.typical_amount(rng)
        self.temperature = min(problem.followers.population.temperatures)
        self.softest = max(1.0, 0.3 * self.scale / self.temperature)
        every = problem.observer.every_sequence
        exact = every is not None and len(every) <= samples
        self.tolerance = 0.0 if exact else 0.04 * self.stake / math.sqrt(samples)
        self._climb_seed, self._judge_seed = rng.integers(2**63, size=2)
        self._warm: Response | None = None
        self._best = -math.inf, limits.low

    def evaluate(self, x: Array, stage: Stage = EXACT) -> tuple[float, Array]:
        sample = self._sample(x, stage, self.samples, self._climb_seed)
        weight = stage.cost_weight
        return self.problem.value(*sample, weight), self.problem.gradient(*sample, weight)

    def value(self, x: Array) -> float:
        sample = self._sample(x, EXACT, _JUDGING * self.samples, self._judge_seed)
        value = self.problem.value(*sample)
        if value > self._best[0]:
            self._best = value, x
        return value

    def climb(self, evaluate: Evaluate, x: Array, limits: Limits, steps: int) -> Array:
        self._climb_seed = self.rng.integers(2**63)
        # A long first step would upset the balance between places that a good design rests on.
        first = min(self.temperature, 0.3 * self.scale) + 0.03 * self.scale
        return climb(evaluate, x, limits, steps, first, max(self.precision, self.tolerance / 4))

    def starts(self, rng: np.random.Generator) -> Iterator[Array]:
        """New sets of lures, or the best design so far with one more."""
        while True:
            yield self.promising(1, _SCREENED, self._best[1] if rng.random() < 0.5 else None)[0]

    def promising(self, count: int, among: int, base: Array | None = None) -> list[Array]:
        """The best of some random lures, by a quick look that forgives their cost and imbalance."""
        rng, stage = self.rng, Stage(0.6, min(2.0, self.softest))
        most = max(2, min(6, int((self.problem.prior > 0.01).sum())))
        sizes = rng.integers(2, most + 1, among) if base is None else np.ones(among, dtype=int)
        drawn = [self.lures.draw(self.limits.low if base is None else base, n, rng) for n in sizes]

        def look(x: Array) -> float:
            sample = self._sample(x, stage, self.samples // 2, self._climb_seed)
            return self.problem.value(*sample, stage.cost_weight)

        return sorted(map(self.limits, drawn), key=look, reverse=True)[:count]

    def _sample(self, x: Array, stage: Stage, count: int, seed: int) -> tuple[Response, Evidence]:
        followers = self.problem.followers.softened(stage.softness)
        self._warm = followers.respond(x, self._warm, _SOLVE_TOLERANCE)
        return self._warm, self.problem.evidence(self._warm, count, np.random.default_rng(seed))
