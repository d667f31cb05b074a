"""A climb in ``x`` alone, for games too large for dense programs in ``x`` and ``y`` together."""

from functools import cache
from itertools import count

import numpy as np

from stackelberg.agents.leaders.bilevel.judge import EquilibriumJudge, Judge
from stackelberg.continuous.best_response import NoResponseError
from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.conditions import End
from stackelberg.continuous.equilibrium import total_gradient
from stackelberg.continuous.several.problem import Equilibrium, Tracker
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.feasible import restore
from stackelberg.optimize.constrained.peak import active
from stackelberg.optimize.constrained.program import Program
from stackelberg.optimize.constrained.sqp import sqp
from stackelberg.optimize.differences import quadratic

_LARGE = 40
"""Coordinates in all. Below this the joint program is as quick, and passes kinks better."""
_AMONG_JUMPS = 6
"""The steps of a climb where responses may jump, which slopes say nothing of."""
_FLAT, _CROWDED = 1e-12, 0.03
"""Scaled: a gain that ends a climb, and the slope that the kink of a lone follower may leave."""


def suits(problem: TwoLevel) -> bool:
    if isinstance(problem, Equilibrium):
        return not problem.dense
    return len(problem.limits.low) > _LARGE and not problem.constrained and problem.convex


def climb(judge: Judge, start: Array, unit: Array) -> End:
    """``unit`` is of ``x`` followed by ``y``."""
    if isinstance(judge, EquilibriumJudge):
        return _through_equilibrium(judge.tracker, start, unit)
    assert isinstance(judge.problem, Bilevel)
    return _through_response(judge.problem, start, unit[: len(start)])


def sharpened(tracker: Tracker, x: Array, unit: Array) -> Array:
    """After Newton's step at a smooth peak, where a search by values leaves half the digits.

    The slope is extrapolated from the longest two stencils that agree on the curvature.
    """
    program, n = _tracked_program(tracker, unit), len(x)
    tracker(x, tracker.problem.equilibria(x)[0])
    for share in (1e-2, 1e-3, 1e-4):
        steps = share * program.lengths(x, unit[:n])
        if len(axes := np.diag(steps)[(program.low < x - steps) & (x + steps < program.high)]):
            (long, bends), (short, near) = (
                quadratic(lambda moves, to=to: program.objective(x + moves @ to)[None], len(axes))  # type: ignore[misc]
                for to in (axes, axes / 2)
            )
            if np.abs(bends - 4 * near).max() < 1e-3 * np.abs(bends).max():
                step = np.linalg.lstsq(-4 * near[0], (8 * short - long)[0] / 3)[0]
                return x + step @ axes if np.abs(step).max() < 1 else x
    return x


def _tracked_program(tracker: Tracker, unit: Array, patience: float = np.inf) -> Program:
    """The leader's program in ``x`` alone, with the slopes of the tracked equilibrium.

    It raises after ``patience`` announcements without a response, whose edge no slope shows.
    """
    problem = tracker.problem
    joint, n = problem.relaxation(), problem.limits.split
    own = 1 + len(problem.limits) + len(problem.leader_constraints)

    lost = count()

    @cache
    def place(x: bytes) -> Array | None:
        try:
            return np.concatenate([point := np.frombuffer(x), tracker.summary(point)])[None]
        except NoResponseError:
            if next(lost) > patience:
                raise
            return None

    def columns(x: Array) -> Array:
        places = (place(one.tobytes()) for one in x)
        return np.array(
            [np.full(own, -1e30) if z is None else joint.columns(z)[0, :own] for z in places]
        )

    @cache
    def slopes(x: bytes) -> Array:
        if (z := place(x)) is None:
            return np.zeros((1, own, n))
        tracker(z[0, :n])
        partial = joint.derivatives(z, unit)[:, :own]
        return np.asarray(partial[..., :n] + partial[..., n:] @ tracker.slope())

    return Program(
        lambda x: columns(x)[:, 1:],
        joint.equal[: own - 1],
        joint.low[:n],
        joint.high[:n],
        lambda x: columns(x)[:, 0],
        lambda x: slopes(x.tobytes())[:, 0],
        lambda x, _: slopes(x.tobytes())[:, 1:],
    )


def _through_equilibrium(tracker: Tracker, start: Array, unit: Array) -> End:
    problem, n, program = tracker.problem, len(start), _tracked_program(tracker, unit, _AMONG_JUMPS)
    joint = problem.relaxation()
    try:
        tracker(start, None if problem.players.monotone else problem.equilibria(start)[0])
        scales = joint.scales(np.concatenate([start, tracker.summary(start)]), unit)
        scales = scales[: 1 + len(program.equal)]
        x = sqp(
            program,
            start,
            unit[:n],
            scales,
            tolerance=_FLAT,
            iterations=None if problem.convex else _AMONG_JUMPS,
        )
        x, met = restore(program, x, unit[:n], 1e-11)
        left = np.abs(active(program, x, unit[:n], scales).residual).max()
        # A crowd's value has a small kink wherever one follower meets a bound.
        level = left < 1e-4 or (n > 1 and left < _CROWDED * len(problem.players) ** -0.5)
        return End(x, tracker.summary(x), met, True, bool(level))
    except NoResponseError:
        return End(start, joint.low[n:].clip(0, joint.high[n:]), False, True, False)


def _through_response(problem: Bilevel, start: Array, unit: Array) -> End:
    """L-BFGS-B on the leader's value, with its total gradient."""
    from scipy.optimize import Bounds, minimize

    low, high = problem.limits.low[: len(start)], problem.limits.high[: len(start)]

    def loss(move: Array, scale: float = 1.0) -> tuple[float, Array]:
        x = (start + move * unit).clip(low, high)[None]
        y = problem.respond(x)
        slope = total_gradient(problem.leader, problem.follower, x, y)[0]
        return -problem.leader(x, y)[0] / scale, -slope * unit / scale

    steepness = np.abs(loss(0 * start)[1]).max() or 1.0
    room = Bounds((low - start) / unit, (high - start) / unit)
    found = minimize(loss, 0 * start, (steepness,), jac=True, bounds=room, tol=1e-13)
    x = (start + found.x * unit).clip(low, high)
    left = (found.x - found.jac).clip(room.lb, room.ub) - found.x
    return End(x, problem.respond(x[None])[0], True, True, bool(np.abs(left).max() < 1e-4))
