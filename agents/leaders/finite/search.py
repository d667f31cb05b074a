"""What every exact solver keeps: the best commitment so far, and a bound on all others."""

import heapq
import time
from collections.abc import Callable, Iterable
from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from stackelberg.agents.leaders.finite.program import Program, Solution
from stackelberg.core.validate import Array, Indices
from stackelberg.finite.response import Players
from stackelberg.finite.strategies import CappedSimplex

GAP = 1e-9
"""A bound this near the best value, in the leader's units, ends the search."""
_DUST = 1e-14
"""A chance this near 0 or 1 is a solver's rounding."""
_SAMPLE, _WIDEST = 4_096, 1e9
"""The payoffs that set the units, and the most units that all of them may span."""

State = TypeVar("State")


class Commitment(NamedTuple):
    """The best ``x`` found, if any, its value, and a proven bound on the best value."""

    x: Array | None
    value: float
    bound: float


class Node(NamedTuple, Generic[State]):
    """A part of the problem, and a bound on it in the leader's units."""

    bound: float
    state: State


class Search:
    """Best-first branch and bound. Only the referee's own verdict makes a point the best.

    With a ``margin``, a point counts only if each type prefers its response by that much to every
    other action, bar those with the same number in ``copies``.
    """

    def __init__(
        self,
        players: Players,
        strategies: CappedSimplex,
        margin: float,
        deadline: float,
        floor: float,
    ) -> None:
        self.players, self.strategies, self.margin = players, strategies, margin
        self.deadline, self.program = deadline, Program(deadline)
        self.origin, self.unit = units(players.leader.table)
        self.gains = (players.leader.table - self.origin) / self.unit * players.prior[:, None, None]
        """The leader's table in its units, weighted by the prior."""
        self.copies: Indices = np.tile(np.arange(players.leader.actions), (len(players.prior), 1))
        self.x: Array | None = None
        self.best, self.closed = (floor - self.origin) / self.unit, -np.inf

    def prunes(self, bound: float) -> bool:
        """Whether a part with this bound is dropped. The final bound then covers it."""
        if dropped := bound <= self.best + GAP or time.monotonic() > self.deadline:
            self.closed = max(self.closed, bound)
        return dropped

    def shortfalls(self, x: Array, actions: Indices) -> Array:
        """By how much each type's action fails to beat each other one, as ``[type, action]``."""
        low, high = (end[0] for end in self.players.follower.interval(x[None]))
        own = np.arange(len(actions)), actions
        distinct = self.copies != self.copies[own][:, None]
        return np.asarray(low - high[own][:, None] + self.margin * distinct)

    def tidy(self, point: Array) -> Array:
        """The announcement in a program's point."""
        x = np.clip(point[: self.players.leader.size], 0.0, 1.0)
        x[x < _DUST], x[x > 1 - _DUST] = 0.0, 1.0
        # Scaling keeps a zero at zero, which projection would not.
        return self.strategies(x / x.sum() if self.strategies.exact else x)

    def offer(self, x: Array) -> tuple[Indices, Array]:
        """Keep ``x`` if it is the best yet. Return each type's action, and the gain from it."""
        players = self.players
        actions = players.choices(x[None])[0]
        paid = players.leader(x[None])[0, np.arange(len(actions)), actions]
        gains = (paid - self.origin) / self.unit * players.prior
        if gains.sum() > self.best and not (self.margin and self.shortfalls(x, actions).max() > 0):
            self.x, self.best = x, float(gains.sum())
        return actions, gains

    def settle(self, solution: Solution, bound: float) -> None:
        """Close a part in which every type's action is fixed, and whose program is solved.

        If the referee finds less at the optimum than was promised, the point lies just across a
        tie, or the part is empty by less than the tolerance. A closer look tells which.
        """
        bound = min(bound, solution.bound)
        if solution.point is not None and not self.prunes(bound):
            for closer in self.program.refinements(solution.point):
                if closer.point is not None:
                    self.offer(self.tidy(closer.point))
                if self.prunes(bound := min(bound, closer.bound)):
                    break
        self.closed = max(self.closed, bound)

    def run(
        self, root: Node[State], branch: Callable[[Node[State]], Iterable[Node[State]]]
    ) -> Commitment:
        """Branch until no part can beat the best, or the time is up."""
        order = count(0, -1)  # Among equal bounds the newest goes first, and soon reaches a leaf.
        queue = [(-root.bound, next(order), root)]
        while queue and not self.prunes(queue[0][2].bound):
            for child in branch(heapq.heappop(queue)[2]):
                heapq.heappush(queue, (-child.bound, next(order), child))
        value = -np.inf if self.x is None else float(self.players.values(self.x[None])[0])
        return Commitment(self.x, value, float(max(value, self.origin + self.unit * self.closed)))


def units(table: Array) -> tuple[float, float]:
    """An origin and a unit for payoffs, which a few huge ones do not sway.

    The tolerances of HiGHS are absolute, so the usual differences must be near 1.
    """
    low, high = float(table.min()), float(table.max())
    values = np.unique(table.ravel()[:: table.size // _SAMPLE | 1])
    gaps = np.diff(values)
    gaps = np.sort(gaps[gaps > 1e-12 * np.abs(values[1:])])
    usual = gaps[(len(gaps) - 1) // 2] * len(gaps) if len(gaps) else high - low
    return float(np.clip(0.0, low, high)), max(usual, (high - low) / _WIDEST) or 1.0
