"""Active inference as a problem for the global search."""

import math

import numpy as np

from stackelberg.agents.leaders.inference.indifference import IndifferenceDesigns
from stackelberg.core.validate import Array
from stackelberg.incentive.evaluator import EXACT, Stage
from stackelberg.incentive.response import Response
from stackelberg.inference.entropy import bits
from stackelberg.inference.observer import Evidence
from stackelberg.inference.problem import InferenceProblem
from stackelberg.optimize.lbfgs import Evaluate
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.objective import Design, Objective, Scales

_SOLVE_TOLERANCE = 1e-4
_JUDGING = 3
"""Designs are compared on this many times the samples of a climb."""
_NOISE = 0.04
"""How much two designs' values differ by chance on one shared sample, as a share of the stake."""
_DAMPING = 0.3
"""Steps and smoothing are less than a typical payment, as designs rest on a balance of several."""
_SCREENED, _SCREENING = 10, Stage(cost_weight=0.6, softness=2.0)
"""An initial design is the best of so many, at a stage that forgives their cost and imbalance."""


class SampledObjective(Objective):
    """J from about ``samples`` sequences a call.

    A climb keeps its random numbers, so that its line search sees a fixed function, and the next
    climb gets new ones. Designs are compared on yet others.
    """

    def __init__(
        self, problem: InferenceProblem, limits: Limits, samples: int, rng: np.random.Generator
    ) -> None:
        self.problem, self.limits, self.samples = problem, limits, samples
        self._designs, self._seed = IndifferenceDesigns(problem, limits), int(rng.integers(2**63))
        self._warm: Response | None = None
        stake = problem.worth * float(bits(problem.prior)) or 1.0
        amount = _DAMPING * self._designs.typical_amount(rng)
        sharpness = max(1.0, amount / min(problem.followers.population.temperatures))
        every = problem.observer.every_sequence
        exact = every is not None and len(every) <= samples
        noise = 0.0 if exact else _NOISE * stake / math.sqrt(samples)
        self._scales = Scales(amount, stake, sharpness, noise)

    @property
    def scales(self) -> Scales:
        return self._scales

    def judge(self, x: Array) -> Design:
        response, evidence = self._sample(x, EXACT, _JUDGING * self.samples, self._seed)
        return Design(x, self.problem.value(response, evidence), self.problem.spent(response))

    def smoothed(self, smoothing: float, precision: float, rng: np.random.Generator) -> Evaluate:
        problem, seed = self.problem, int(rng.integers(2**63))
        stage = Stage.at(smoothing, self.scales.sharpness)

        def evaluate(x: Array) -> tuple[float, Array]:
            sample, weight = self._sample(x, stage, self.samples, seed), stage.cost_weight
            return problem.value(*sample, weight), problem.gradient(*sample, weight)

        return evaluate

    def initial(self, rng: np.random.Generator) -> Array:
        return self.screened(_SCREENED, rng)[0]

    def leverage(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        response, evidence = self._sample(x, EXACT, self.samples, self._seed)
        return self.problem.gradient(response, evidence), response.exposures()

    def screened(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Some random designs, in order of a quick look."""
        seed = int(rng.integers(2**63))
        drawn = [self._designs.draw(rng) for _ in range(count)]

        def look(x: Array) -> float:
            sample = self._sample(x, _SCREENING, self.samples // 2, seed)
            return self.problem.value(*sample, _SCREENING.cost_weight)

        return sorted(map(self.limits, drawn), key=look, reverse=True)

    def _sample(self, x: Array, stage: Stage, count: int, seed: int) -> tuple[Response, Evidence]:
        followers = self.problem.followers.softened(stage.softness)
        self._warm = followers.respond(x, self._warm, _SOLVE_TOLERANCE)
        return self._warm, self.problem.evidence(self._warm, count, np.random.default_rng(seed))
