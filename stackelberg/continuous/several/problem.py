"""The two-level problem of a leader and several followers, who answer with a Nash equilibrium."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stackelberg.continuous.best_response import NoResponseError
from stackelberg.continuous.conditions import LOCAL, Conditions
from stackelberg.continuous.several.nash import Nash
from stackelberg.continuous.several.players import Players
from stackelberg.continuous.several.rivals import INNER, Rivals, lengths
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.core.boxes import bounds, units
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.peak import is_smooth
from stackelberg.optimize.constrained.program import Program
from stackelberg.optimize.constrained.ties import ACCEPTED

DENSE = 120
"""The most moves and multipliers of listed followers that join the leader's in one program."""
_NUMBERS_KEPT = 2_000_000
_SLIDES = 3
"""Equilibria may form a continuum, along which so many of the best found are moved."""


@dataclass(frozen=True, eq=False)
class Equilibrium(TwoLevel):
    """In a crowd, the leader's functions and constraints take the total: the ``summary``."""

    players: Players

    def respond(self, x: Array, seen: Array | None = None) -> Array:
        """The leader's best of the equilibria that are found, also from the last move ``seen``."""
        return np.array([found[0] for found in self.each(x, seen)])

    def each(self, x: Array, seen: Array | None) -> list[Array]:
        rows = zip(x, [None] * len(x) if seen is None else seen[:, -1:], strict=True)
        return [self.equilibria(*row) for row in rows]

    @np.errstate(all="ignore")
    def equilibria(self, x: Array, starts: Array | None = None) -> Array:
        """As rows. First come those that meet the leader's constraints, by its preference."""
        starts = None if self.players.monotone else starts
        key = x.tobytes() + (b"" if starts is None else starts.tobytes())
        if key not in self._known:
            if len(self._known) * self.players.unit.size > _NUMBERS_KEPT:
                self._known.clear()
            nash = Nash(self.players)
            found = self.ranked(x, nash.every(x, starts))
            if self.dense and (len(found) > 1 or self.players.coupled):
                for y in found[:_SLIDES]:
                    if (slid := self._slid(nash, x, y)) is not None:
                        others = [one for one in found if not nash.among(one, [slid])]
                        found = self.ranked(x, np.array([*others, slid]))
            self._known[key] = found
        return self._known[key].copy()

    @cached_property
    def _known(self) -> dict[bytes, Array]:
        return {}

    def ranked(self, x: Array, y: Array) -> Array:
        rows, seen = x[None].repeat(len(y), axis=0), self.summary(y)
        met = (self.leader_constraints.breaches(rows, seen) <= ACCEPTED).all(axis=1)
        broken = self.leader_constraints.violation(rows, seen) * ~met
        return np.asarray(y[np.lexsort((-self.leader.reported(rows, seen), broken))])

    def _slid(self, nash: Nash, x: Array, y: Array) -> Array | None:
        """The leader's best of the equilibria that are joined to this one, if it is another."""
        z, joint = np.concatenate([x, y]), self.relaxation()
        unit = np.concatenate([units(space) for space in self.limits.spaces])
        unit = np.minimum(np.maximum(unit, np.abs(z)), 100 * lengths(z, unit))
        low, high = (np.concatenate([x, end[len(x) :]]) for end in (joint.low, joint.high))
        end = Conditions(self, z, unit).climb(LOCAL, (low, high))
        exact = nash.stationary(x, end.y)
        slid = exact if exact is not None and nash.among(exact, [end.y]) else end.y
        return slid if end.met and not nash.among(slid, [y]) and nash.confirms(x, slid) else None

    @property
    def dense(self) -> bool:
        """Whether the followers' conditions can be the constraints of the leader's program."""
        return isinstance(self.players, Rivals) and self.players.low.size <= DENSE

    @property
    def convex(self) -> bool:
        return self.players.convex

    def summary(self, y: Array) -> Array:
        return self.players.summary(y)

    def payoffs(self, x: Array, y: Array) -> Array:
        return self.players.payoffs(x, y)

    def has_move(self, x: Array, y: Array) -> Mask:
        """A crowd's total alone cannot tell, and counts as feasible."""
        whole = y.shape[1] == self.players.unit.size
        return self.players.have_moves(x, y) if whole else np.ones(len(x), dtype=bool)

    def _followers_violation(self, x: Array, y: Array) -> Array:
        whole = y.shape[1] == self.players.unit.size
        return self.players.violation(x, y) if whole else np.zeros(len(x))

    def follower_slopes(self, x: Array, y: Array, steps: Array) -> Array:
        assert isinstance(self.players, Rivals)
        slopes = self.players.slopes(x, y, steps)
        slopes[:, 0] /= self._scales
        return slopes

    @cached_property
    def _scales(self) -> Array:
        """For each move. They even out followers whose payoffs are in very different units."""
        x, y = self.limits.trial_points()
        sizes = np.ptp(np.sort(self.players.payoffs(x, y, False), axis=0)[3:-3], axis=0)
        sizes = np.log10(np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1.0))
        decades = 2 * np.round((sizes - np.median(sizes)) / 2)
        return np.asarray(10 ** decades[self.players.owner[0, : y.shape[1]]])

    def follower_program(self, x: Array) -> Program:
        """It has no objective, but each follower's slopes in place of one's."""

        def slopes(y: Array, unit: Array = self.players.unit[0]) -> Array:
            return self.follower_slopes(x[None].repeat(len(y), axis=0), y, INNER * lengths(y, unit))

        return replace(
            self.follower_constraints.in_y(x),
            gradient=lambda y: slopes(y)[:, 0],
            normals=lambda y, unit: slopes(y, unit)[:, 1:],
        )

    def follower_is_smooth(
        self, x: Array, y: Array, unit: Array, weights: Array | None = None
    ) -> bool:
        def payoffs(y: Array) -> Array:
            return self.players.payoffs(x[None].repeat(len(y), axis=0), y, False)

        if not self.dense:
            return True
        each = Program(payoffs, np.zeros(len(self.players), bool), *bounds(self.players.space))
        return is_smooth(each, y, unit, 1 / each.scales(y, unit))


class Tracker:
    """Follows an equilibrium as the announcement changes, far quicker than the referee finds it."""

    def __init__(self, problem: Equilibrium) -> None:
        self.problem, self.players, self.nash = problem, problem.players, Nash(problem.players)
        self.x = np.zeros(0)
        self.y: Array = problem.players.starts(1)[0]

    def __call__(self, x: Array, start: Array | None = None) -> Array:
        """The one near ``start``, or near the last. If that is lost, the referee's."""
        if start is not None or not np.array_equal(x, self.x):
            y = self.nash.near(x, self._carried(x) if start is None else start)
            self.x, self.y = x.copy(), self.problem.equilibria(x)[0] if y is None else y
        return self.y

    def _carried(self, x: Array) -> Array:
        """The last moves. One that matched a number of the leader's goes on doing so."""
        y, space = self.y.copy(), self.players.space
        if not self.players.convex:
            moves, numbers = np.nonzero((y[:, None] == self.x) & (y[:, None] != 0))
            y[moves] = x[numbers]
        return np.asarray(y.clip(space.low, space.high))

    def response(self, x: Array) -> Array:
        """The referee's response, by tracking where there is only one."""
        return self(x) if self.players.monotone else np.asarray(self.problem.equilibria(x)[0])

    def summary(self, x: Array) -> Array:
        """What the leader sees of the tracked response. It raises if the followers have no move."""
        y = self(x)
        if not self.players.have_moves(x[None], y[None])[0]:
            raise NoResponseError("no x was found that leaves the followers a move")
        return np.asarray(self.players.summary(y[None])[0])

    def slope(self, regularizer: float = 0.0) -> Array:
        """How that summary changes with the last announcement, as ``[coordinate, of x]``."""
        space, x = self.players.leader_space, self.x
        if not self.nash.linearise(x, self.y):
            return np.zeros((self.players.unit.shape[1], len(x)))
        nudge = 1e-3 * lengths(x, units(space)) * np.cos(np.arange(len(x)))
        slopes = self.nash.newton.slope((x + nudge).clip(*bounds(space)) - x, regularizer)
        return np.nan_to_num(np.tensordot(self.players.weights, slopes, 1))
