"""From a peak on the edge of a cliff to an announcement that the referee finds on top of it."""

import numpy as np

from stackelberg.agents.leaders.bilevel.judge import Judge, Point
from stackelberg.continuous.bilevel import Bilevel
from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.feasible import restore
from stackelberg.optimize.constrained.program import Program

_MARGIN = 1e-8
"""By this share of its scale the follower should prefer the response. It is above the referee's
tolerance for ties, and costs the leader about as much."""
_NEAR = 1e-4
"""In units. A longer move is no longer a matter of rounding."""


def rounded(x: Array, unit: Array, box: Program, within: float) -> Array:
    """With round numbers for the coordinates that are so near one. Ties often lie at those."""
    per_unit = 10 ** np.ceil(-np.log10(unit * within * 1e3))
    near = (np.rint(x * per_unit) / per_unit + 0.0).clip(box.low[: len(x)], box.high[: len(x)])
    return np.where(np.abs(near - x) <= within * unit, near, x)


def safe_side(
    judge: Judge, claim: Point, verdict: Point, start: Array, unit: Array, slack: float
) -> None:
    """Move x by a hair, until the referee's value is within ``slack`` of the claim.

    It tries for x at which the claimed response beats each that the referee gave in its place, or
    else ties with them all exactly. Last, it backs off towards the climb's ``start``.
    """
    problem, n, tried = judge.problem, len(claim.x), [claim.x]
    limits = problem.limits.in_x(claim.y)

    def leading(margin: float) -> Program:
        def slacks(x: Array) -> Array:
            assert isinstance(problem, Bilevel)
            worth = problem.lagrangians(x, rivals)
            return np.hstack([limits.slacks(x), worth[:, :1] - worth[:, 1:] - margin])

        equal = np.pad(limits.equal, (0, len(rivals) - 1))
        return Program(slacks, equal, limits.low, limits.high)

    def reached(x: Array) -> bool:
        nonlocal verdict
        tried.append(x)
        verdict = judge.confirmed(x) or verdict
        return verdict.rank >= (0, claim.value - slack)

    if isinstance(problem, Bilevel):
        rivals = [problem.rival(claim.x, claim.y, unit[n:])]
        scale = problem.follower_program(claim.x).scales(claim.y, unit[n:])[0]
        for _ in range(4 + 2 * len(claim.y)):
            rivals.append(problem.rival(verdict.x, verdict.y, unit[n:]))
            lead = np.abs(leading(0).slack_derivatives(claim.x[None], unit[:n])[0, -1]) @ unit[:n]
            for margin in (_MARGIN * max(scale, lead), 0.0):
                x, met = restore(leading(margin), claim.x, unit[:n], exact=0.0)
                if met and (np.abs(x - claim.x) <= _NEAR * unit[:n]).all():
                    break
            else:
                break
            if any((x == one).all() for one in tried):
                break
            if reached(x):
                return
    coarse = rounded(claim.x, unit[:n], limits, _NEAR / 10)
    for x in (coarse, *(claim.x + share * (start - claim.x) for share in (1e-8, 1e-6, 1e-4))):
        if not any((x == one).all() for one in tried) and reached(x):
            return
