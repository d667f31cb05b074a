"""From many rough searches on few samples to one design that is judged on many."""

from collections.abc import Iterable

import numpy as np

from stackelberg.agents.leaders.inference.objective import SampledObjective
from stackelberg.core.progress import progress_bar
from stackelberg.core.validate import Array
from stackelberg.inference.entropy import bits, conditional_entropy
from stackelberg.inference.problem import InferenceProblem
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.mixed_limits import MixedLimits
from stackelberg.optimize.search.continuation import FAIR, LocalSearch
from stackelberg.optimize.search.mixed import climb_mixed, search_mixed

_ROUGH_SEARCH = 1500
"""The evaluations in one rough search. Several short ones end in more basins than one long one."""
_EVALUATIONS_A_DRAW, _EVALUATIONS_A_START = 8, 200
"""A rough search first screens random designs, and starts from the best few."""
_KEPT, _FINALISTS = 4, 8
"""The designs that go on from each rough search, and the most that go on from all."""
_FINE, _FINAL = 6, 100
"""The samples that refine the finalists, and that rank them, as multiples of a rough search's."""
_CLEAR = 2.0
"""The standard errors, on each side, by which a design must beat paying nothing."""
_SAMPLES, _WORK_A_CALL, _WORK = (64, 1000), 5e6, 6e10
"""The range of a rough search's samples, and multiplications in an evaluation and in all."""


def design(
    problem: InferenceProblem,
    limits: Limits,
    rng: np.random.Generator,
    effort: float = 1.0,
    starts: Iterable[Array] = (),
    progress: bool = False,
) -> list[Array]:
    """Good designs, the best first. That is the least allowed, unless another is clearly better."""
    if bits(problem.prior) == 0 or not (limits.high > limits.low).any():
        return [limits.low.copy()]
    samples, evaluations = _sizes(problem, limits)
    evaluations = max(20, int(effort * evaluations))
    searches = max(1, round(evaluations / _ROUGH_SEARCH))
    each, found = evaluations // searches, [limits(start) for start in starts]
    given = found.copy()
    for _ in progress_bar("design", searches, progress, iterable=range(searches)):
        rough = SampledObjective(problem, limits, samples, rng)
        screened = rough.screened(1 + each // _EVALUATIONS_A_DRAW, rng)
        given += screened[: 1 + each // _EVALUATIONS_A_START]
        found += [one.x for one in search_mixed(rough, rng, each, given)[:_KEPT]]
        given = []
    fine = SampledObjective(problem, limits, _FINE * samples, rng)
    finalists = sorted(found, key=fine.value, reverse=True)[: min(_FINALISTS, 2 * searches)]
    local = LocalSearch(fine, rng, each)
    for x in finalists[: 1 + searches]:
        within = limits.only(np.isin(limits.groups, limits.used(x)))
        for _ in range(2):
            if isinstance(limits, MixedLimits):
                x = climb_mixed(fine, x, rng, each, FAIR).x
            else:
                x = local.climb(x, within, FAIR).x
            finalists.append(x)
    judged = min(int(_FINAL * samples * min(effort, 1) ** 0.5), problem.observer.most_samples)
    return _ranked(problem, limits, finalists, judged, rng)


def _sizes(problem: InferenceProblem, limits: Limits) -> tuple[int, int]:
    """The sequences in an evaluation, and the evaluations: fewer of both for a large model."""
    observer = problem.observer
    # In multiplications of the forward pass: one sequence, and the solves of one evaluation.
    sequence = observer.work + 400 * (observer.horizon + 1)
    solves = sum(400_000 + 300 * mdp.transitions.nnz for mdp in problem.followers.population.mdps)
    samples = min(int(np.clip(_WORK_A_CALL // sequence, *_SAMPLES)), observer.most_samples // 20)
    affordable = max(100, _WORK / (samples * sequence + solves))
    return samples, int(min(affordable, 250 * (1 + len(limits.low) ** 0.8)))


def _ranked(
    problem: InferenceProblem,
    limits: Limits,
    designs: list[Array],
    samples: int,
    rng: np.random.Generator,
) -> list[Array]:
    seed = rng.integers(2**63)

    def judge(x: Array) -> tuple[float, float]:
        response = problem.followers.respond(x)
        evidence = problem.evidence(response, samples, np.random.default_rng(seed))
        error = problem.worth * conditional_entropy(evidence, problem.prior).error
        return problem.value(response, evidence), error

    # Paying nothing gets the benefit of the doubt, so that luck in the samples cannot displace it.
    least, margin = judge(limits.low)
    values = [least + _CLEAR * margin] + [
        value - _CLEAR * error for value, error in map(judge, designs)
    ]
    return [
        [limits.low.copy(), *designs][i] for i in np.argsort(np.negative(values), kind="stable")
    ]
