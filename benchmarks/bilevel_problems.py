"""Two-level problems read from a file of formulas, and a check of answers that shares no code.

The file maps ``problems`` to entries with ``leader_utility``, ``follower_utility``, the bounds
``x_low``, ``x_high``, ``y_low`` and ``y_high`` (null for none), ``leader_constraints`` and
``follower_constraints`` (each at least zero) and ``published``. Formulas are run as Python.
"""

import json
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box
from scipy.optimize import Bounds, minimize

from stackelberg import Constraint, ContinuousGame

NAMES = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "pi")}
WINDOW = 50.0
"""How far an open side is searched by the check, and by a method that needs a box."""


class Problem(NamedTuple):
    leader: object
    follower: object
    x_box: tuple
    y_box: tuple
    leader_slacks: object
    follower_slacks: object
    best: float

    def game(self):
        def stated(slacks):
            return slacks and Constraint(slacks, low=0)

        return ContinuousGame(
            self.leader,
            self.follower,
            Box(*self.x_box, dtype=np.float64),
            Box(*self.y_box, dtype=np.float64),
            leader_constraints=stated(self.leader_slacks),
            follower_constraints=stated(self.follower_slacks),
        )


def read(path):
    def function(text):
        return eval(f"lambda x, y: {text}", dict(NAMES))

    def box(entry, name):
        ends = (entry[f"{name}_low"], -np.inf), (entry[f"{name}_high"], np.inf)
        return tuple(np.array([end if v is None else v for v in values]) for values, end in ends)

    def slacks(texts):
        return function(f"[{', '.join(texts)}]") if texts else None

    return {
        name: Problem(
            function(entry["leader_utility"]),
            function(entry["follower_utility"]),
            box(entry, "x"),
            box(entry, "y"),
            slacks(entry["leader_constraints"]),
            slacks(entry["follower_constraints"]),
            entry["published"],
        )
        for name, entry in json.loads(Path(path).read_text())["problems"].items()
    }


def broken(slacks, x, y):
    return max(0.0, -min(slacks(x, y))) if slacks else 0.0


def window(box):
    low, high = box
    return np.where(np.isinf(low), -WINDOW, low), np.where(np.isinf(high), WINDOW, high)


def follower_ends(problem, x, starts, tolerance):
    """Where SLSQP ends from each start."""
    slacks = problem.follower_slacks
    constraints = [{"type": "ineq", "fun": lambda y: slacks(x, y)}] if slacks else []
    with warnings.catch_warnings(action="ignore"):
        return [
            minimize(
                lambda y: -problem.follower(x, y),
                start,
                method="SLSQP",
                bounds=Bounds(*problem.y_box),
                constraints=constraints,
                tol=tolerance,
            ).x.clip(*problem.y_box)
            for start in starts
        ]


def fault(problem, x, y, starts=30):
    """What is wrong with an answer, if anything: it is infeasible, or y is no best response."""
    if max(broken(problem.leader_slacks, x, y), broken(problem.follower_slacks, x, y)) > 1e-5:
        return "infeasible"
    rng, (low, high) = np.random.default_rng(0), window(problem.y_box)
    shrink = np.where(rng.random((starts, 1)) < 0.5, 1, 10 ** -rng.uniform(0, 2, (starts, 1)))
    points = (shrink * rng.uniform(low, high, (starts, len(low)))).clip(low, high)
    own = problem.follower(x, y)
    for other in follower_ends(problem, x, [y, *points], 1e-12):
        allowed = broken(problem.follower_slacks, x, other) <= 1e-12
        if allowed and problem.follower(x, other) > own + 1e-5 * max(1, abs(own)):
            return "no best response"
    return ""


def reaches(problem, value):
    """Published values are often rounded, so 1% counts."""
    return value >= problem.best - 0.01 * max(1, abs(problem.best))
