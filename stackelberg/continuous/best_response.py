"""The follower's true best response, for many announcements at once."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.boxes import bounds, units
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, show
from stackelberg.optimize.concavity import SURVEYED, are_concave, is_concave
from stackelberg.optimize.multistart import Multistart
from stackelberg.optimize.problem import Climbs, Problem, Rows
from stackelberg.optimize.sampling import at_every_scale
from stackelberg.optimize.ties import break_ties

Function: TypeAlias = Callable[[Array, Array], Array]
"""Of ``x`` and ``y``, each as ``[point, coordinate]``."""

_RUNAWAY = 1e13
"""A response this far out on an open side has not stopped."""
_NUMBERS_AT_ONCE = 4_000_000


class NoResponseError(InputError):
    """The follower's utility has no maximum under some announcement."""


def refuse_runaways(x: Array, y: Array, low: Array, high: Array) -> None:
    beyond = np.isinf(np.where(y > 0, high, low)) & (np.abs(y) > _RUNAWAY)
    for i in np.flatnonzero(beyond.any(axis=1))[:1]:
        raise NoResponseError(
            f"the follower has no best response that can be found at x = {show(x[i])}: "
            f"its utility still rises at y = {show(y[i])}"
        )


class Responder:
    """Maximises a ``utility``, which is minus infinity where it is undefined, over ``space``."""

    def __init__(
        self, utility: Function, gradient: Function | None, leader_space: Box, space: Box
    ) -> None:
        self.utility, self.gradient, self.announcements = utility, gradient, bounds(leader_space)
        (self.low, self.high), self.width = bounds(space), units(space)
        self.search = Multistart(self.low, self.high)

    @cached_property
    def concave(self) -> bool:
        """Whether the utility lies above its chords in y, at every scale of both boxes."""
        x = at_every_scale(*self.announcements, SURVEYED, seed=1)[0]
        return is_concave(self._problem(x, concave=False))

    @cached_property
    def linear(self) -> bool:
        """Whether the utility is linear in y, which ``concave`` may doubt for its many ties."""

        def both_ways(y: Array, x: Array) -> Array:
            return np.outer(self.utility(x, y), [1, -1])

        x = at_every_scale(*self.announcements, SURVEYED, seed=1)[0]
        straight = are_concave(both_ways, (self.low, self.high), self.announcements)
        return straight and is_concave(self._problem(x, concave=False), linear=True)

    def __call__(
        self, x: Array, favour: Function | None, seen: Array | None
    ) -> tuple[Array, Array]:
        """The responses, and the follower's values."""
        n = len(self.low)
        with np.errstate(all="ignore"):
            points = n * min(n, 30) + 30 if self.concave else 1024 * min(n + 1, 6)
            chunk = max(1, _NUMBERS_AT_ONCE // (points * (n + x.shape[1])))
            parts = [slice(first, first + chunk) for first in range(0, len(x), chunk)]
            found = [self._best(x[p], favour, seen if seen is None else seen[p]) for p in parts]
        y = np.concatenate([one.point for one in found])
        refuse_runaways(x, y, self.low, self.high)
        return y, np.concatenate([one.value for one in found])

    def _problem(self, x: Array, concave: bool) -> Problem:
        values, gradients = _by_row(self.utility, x), self.gradient and _by_row(self.gradient, x)
        # A follower may be paid for matching the leader's numbers, or outbid or undercut them.
        return Problem(values, self.low, self.high, self.width, gradients, concave, marks=x)

    def _best(self, x: Array, favour: Function | None, seen: Array | None) -> Climbs:
        problem, rows = self._problem(x, self.concave), np.arange(len(x))
        ends = self.search(problem, rows)
        best = ends if len(ends) == len(x) else ends.best()
        if seen is not None:
            moves = seen[rows, problem.values(rows, seen).argmax(axis=1)]
            played = problem.start(rows, moves, best.reach / 100)
            played = played[played.value > best.value + 100 * best.noise]
            if len(played):
                ends += played + self.search(problem._replace(concave=False), played.row, played)
                best = ends.best()
        if favour is None or len(ends) == len(x):
            return best
        return break_ties(self.search, problem, _by_row(favour, x), ends)


def _by_row(function: Function, x: Array) -> Callable[[Rows, Array], Array]:
    def call(rows: Rows, points: Array) -> Array:
        count, n = points.shape[1:]
        flat = function(x[rows].repeat(count, axis=0), points.reshape(-1, n))
        return flat.reshape(len(rows), count, *flat.shape[1:])

    return call
