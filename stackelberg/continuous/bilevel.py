"""The two-level problem of a leader and one follower."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from stackelberg.continuous.best_response import refuse_runaways
from stackelberg.continuous.constraints import Constraints
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.continuous.utility import Utility
from stackelberg.core.boxes import bounds, units
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.peak import active, is_smooth
from stackelberg.optimize.constrained.program import Program, finite
from stackelberg.optimize.constrained.search import ConstrainedSearch
from stackelberg.optimize.constrained.ties import ACCEPTED
from stackelberg.optimize.differences import jacobian
from stackelberg.optimize.multistart import Multistart

_PENALTIES = (1e1, 1e4, 1e8)
_NUMBERS_AT_ONCE = 1_000_000


class Rival(NamedTuple):
    """A move of the follower's, to compare others with under nearby announcements."""

    y: Array
    prices: Array
    """The multipliers of its constraints, which say how its payoff follows them as ``x`` moves."""


@dataclass(frozen=True, eq=False)
class Bilevel(TwoLevel):
    """The problem with one follower."""

    follower: Utility

    def respond(self, x: Array, seen: Array | None = None) -> Array:
        """The best response to each row, or the least violation where no move is feasible.

        Of several, it is one that meets the leader's constraints, and then the leader's favourite.
        None is worse than a feasible one of the moves ``seen``, which are ``[row, move, ...]``.
        """
        if self.follower_constraints:
            each = zip(x, [None] * len(x) if seen is None else seen, strict=True)
            return np.array([self._constrained(*one) for one in each])
        y = self.follower.best_y(x, self.leader.reported, seen)
        if self.leader_constraints:
            for row in np.flatnonzero(~self._accepted(x, y)):
                y[row] = self._acceptable_tie(
                    x[[row]], y[[row]], seen if seen is None else seen[[row]]
                )
        return y

    def follower_program(self, x: Array) -> Program:
        return self._program(self.follower, self.follower_constraints, x)

    @cached_property
    def convex(self) -> bool:
        return self._concave and self.follower_constraints.convex

    @cached_property
    def _search(self) -> ConstrainedSearch:
        space = self.follower.follower_space
        return ConstrainedSearch(Multistart(*bounds(space)), units(space))

    def follower_slopes(self, x: Array, y: Array, steps: Array) -> Array:
        exact, constraints = self.follower.exact_gradient_y, self.follower_constraints
        if exact and not constraints:
            return finite(exact(x, y)[:, None])
        if len(x) > (most := max(1, _NUMBERS_AT_ONCE // (y.shape[1] * len(self.limits.low)))):
            parts = (slice(first, first + most) for first in range(0, len(x), most))
            return np.concatenate([self.follower_slopes(x[p], y[p], steps[p]) for p in parts])
        each = x.repeat(2 * y.shape[1] + 1, axis=0)

        def columns(nodes: Array) -> Array:
            own = nodes[:, 0] if exact else self.follower.reported(each, nodes)
            return np.concatenate([own[:, None], constraints.slacks(each, nodes)], axis=1)

        slopes = jacobian(columns, y, steps, *self._moves)[1]
        if exact:
            slopes[:, 0] = exact(x, y)
        return finite(slopes)

    def payoffs(self, x: Array, y: Array) -> Array:
        payoffs: Array = self.follower(x, y)
        return payoffs

    def follower_is_smooth(
        self, x: Array, y: Array, unit: Array, weights: Array | None = None
    ) -> bool:
        program = self.follower_program(x)
        return is_smooth(
            program, y, unit, 1 / program.scales(y, unit) if weights is None else weights
        )

    def rival(self, x: Array, y: Array, unit: Array) -> Rival:
        """A local best response to ``x``."""
        scales = (program := self.follower_program(x)).scales(y, unit)
        multipliers = active(program, y, unit, scales).multipliers[: len(program.equal)]
        return Rival(y, multipliers * scales[0] / scales[1:])

    def lagrangians(self, x: Array, rivals: Sequence[Rival]) -> Array:
        """``[point, rival]``: to first order, what the follower can earn near each rival."""
        y, prices = (np.tile(part, (len(x), 1)) for part in zip(*rivals, strict=True))
        each = x.repeat(len(rivals), axis=0)
        room = np.vecdot(prices, self.follower_constraints.slacks(each, y))
        return np.reshape(self.follower.reported(each, y) + room, (len(x), -1))

    @property
    def _concave(self) -> bool:
        return self.follower.concave or (bool(self.follower_constraints) and self.follower.linear)

    @cached_property
    def _moves(self) -> tuple[Array, Array]:
        return bounds(self.follower.follower_space)

    def _program(self, utility: Utility, constraints: Constraints, x: Array) -> Program:
        def rows(y: Array) -> Array:
            return x[None].repeat(len(y), axis=0)

        slope = utility.exact_gradient_y
        return replace(
            constraints.in_y(x),
            objective=lambda y: utility.reported(rows(y), y),
            gradient=slope and (lambda y: slope(rows(y), y)),
        )

    @np.errstate(all="ignore")
    def _constrained(self, x: Array, seen: Array | None) -> Array:
        program, favour = (
            self.follower_program(x),
            self._program(self.leader, self.leader_constraints, x),
        )
        convex, concave = self.follower_constraints.convex, self._concave
        y = self._search(program, convex, concave, x[None], favour, seen)
        refuse_runaways(x[None], y[None], program.low, program.high)
        self.follower(x, y)  # It raises if the utility has no value there, and names the point.
        return y

    def _accepted(self, x: Array, y: Array) -> Mask:
        return np.asarray((self.leader_constraints.breaches(x, y) <= ACCEPTED).all(axis=1))

    def _acceptable_tie(self, x: Array, favourite: Array, seen: Array | None) -> Array:
        """For one row, where the leader's favourite response breaks its constraints."""
        violation, liking = self.leader_constraints.violation, self.leader.reported
        least = self.follower.best_y(x, lambda x, y: -violation(x, y), seen)
        if not self._accepted(x, least)[0]:
            return np.asarray(least[0])

        def penalised(penalty: float, x: Array, y: Array) -> Array:
            return liking(x, y) - penalty * violation(x, y)

        # This is the price of keeping to them between the two ties. It may be higher elsewhere.
        price = (liking(x, favourite) - liking(x, least))[0] / violation(x, favourite)[0]
        for penalty in np.multiply(_PENALTIES, price) if 0 < price < np.inf else ():
            y = self.follower.best_y(x, partial(penalised, penalty), seen)
            if self._accepted(x, y)[0]:
                return np.asarray(max(y, least, key=lambda y: liking(x, y)[0])[0])
        return np.asarray(least[0])
