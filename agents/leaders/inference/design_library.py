"""Designs for a belief that changes, without a whole search at each change."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import cloudpickle
import numpy as np

from stackelberg.agents.leaders.inference.design import design
from stackelberg.core.validate import Array
from stackelberg.incentive.response import Response
from stackelberg.inference.entropy import information
from stackelberg.inference.observer import Evidence
from stackelberg.inference.problem import InferenceProblem
from stackelberg.optimize.limits import Limits

Suspects: TypeAlias = tuple[int, ...]

_SUSPECT = 0.05
"""A type is a suspect while it is at least this likely, relative to the leading one."""
_REDESIGN_EFFORT = 0.1
"""Of the first search's effort, for each new set of suspects."""
_LEAST_RATE = 0.1
"""In bits for each unit of cost. A lower one would make a bit seem worth any payment."""
_KEPT, _SAMPLES_A_TYPE = 3, 300
"""The designs kept from a search, and the samples that judge each. More slow down every round."""
_latest: dict[bytes, "DesignLibrary"] = {}


class Candidate(NamedTuple):
    """A design, with what it takes to judge it under any belief at once."""

    response: Response
    evidence: Evidence


class DesignLibrary:
    """Designs for the prior, or else ``start``, and for any set of suspects that is asked about.

    The best design for a belief reveals the most for what an episode costs, which is 1 and the
    cost of the payments. Entropy plus cost would stop paying once little entropy is left, and might
    then never remove it.

    Every design follows from the arguments alone, whatever was asked before it.
    """

    def __init__(
        self, problem: InferenceProblem, limits: Limits, effort: float, start: Array | None
    ) -> None:
        self.problem, self.limits, self.effort = problem, limits, effort
        rng = np.random.default_rng(0)
        first = design(problem, limits, rng, effort) if start is None else [start]
        self.first = self._candidates(first, rng)
        self._made: dict[Suspects, list[Candidate]] = {}
        if start is None:
            self._made[suspects(problem.prior)] = []

    @classmethod
    def shared(
        cls, problem: InferenceProblem, limits: Limits, effort: float, start: Array | None
    ) -> "DesignLibrary":
        """The last one again if the arguments are equal, so that many seeds need one search."""
        key = hashlib.sha256(cloudpickle.dumps((problem, limits, effort, start))).digest()
        library = _latest.get(key) or cls(problem, limits, effort, start)
        _latest.clear()
        _latest[key] = library
        return library

    def best(self, belief: Array, met: Iterable[Suspects]) -> Candidate:
        """The best for a belief among the first designs, and those for these sets of suspects."""
        candidates = self.first + [candidate for group in met for candidate in self._for(group)]
        return max(candidates, key=lambda candidate: self._rate(candidate, belief))

    def _for(self, group: Suspects) -> list[Candidate]:
        if group not in self._made:
            # The design has to serve for as long as these are the suspects, whichever one leads.
            even = np.bincount(group, minlength=len(self.problem.prior)) / len(group)
            rival = self.best(even, ())
            # At this worth of a bit, a higher J than the rival's means a higher rate.
            worth = 1 / max(self._rate(rival, even), _LEAST_RATE)
            rng, effort = np.random.default_rng([1, *group]), _REDESIGN_EFFORT * self.effort
            found = design(
                self.problem.with_prior(even, worth), self.limits, rng, effort, [rival.response.x]
            )
            self._made[group] = self._candidates(found, rng)
        return self._made[group]

    def _rate(self, candidate: Candidate, belief: Array) -> float:
        """The bits that an episode is expected to reveal, for each unit that it costs."""
        cost = self.problem.with_prior(belief).spent(candidate.response)
        return information(candidate.evidence, belief) / (1 + max(cost, 0.0))

    def _candidates(self, designs: list[Array], rng: np.random.Generator) -> list[Candidate]:
        types = len(self.problem.prior)
        even = self.problem.with_prior(np.full(types, 1 / types))
        samples = min(_SAMPLES_A_TYPE * types, even.observer.most_samples // 20)
        responses = map(even.followers.respond, designs[:_KEPT])
        return [Candidate(one, even.evidence(one, samples, rng)) for one in responses]


def suspects(belief: Array) -> Suspects:
    """The two likeliest types, and any other that is near the leading one."""
    least = min(_SUSPECT * belief.max(), np.sort(belief)[-2:].min())
    return tuple(np.flatnonzero((belief >= least) & (belief > 0)).tolist())
