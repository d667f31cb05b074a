"""The Nash equilibria of several followers under one announcement."""

from typing import NamedTuple

import numpy as np

from stackelberg.continuous.best_response import NoResponseError
from stackelberg.continuous.several.players import Players
from stackelberg.continuous.several.rivals import lengths
from stackelberg.core.roster import follower_id
from stackelberg.core.validate import Array, Mask, show
from stackelberg.optimize.complementarity import Complementarity
from stackelberg.optimize.constrained.program import finite
from stackelberg.optimize.problem import Rows

_STARTS, _FRUITLESS = 16, 5
"""Newton's method has so many starts. Replies in turn end after so many that bring nothing new."""
_REGRET = 1e-9, 1e-7
"""The most that a follower may gain by deviating, as a share of how much its payoff varies nearby:
without constraints, and with them, as then rounding counts to first order."""
_SAME = 1e-4
"""Equilibria this near, as a share of their size, are one."""
_SWEEPS, _PATIENCE = 300, 8
"""Best replies go on for so many sweeps, or for so many that bring no progress."""


class NoEquilibriumError(NoResponseError):
    """No profile was found from which no follower would deviate."""


class Deviation(NamedTuple):
    """A follower that would leave a profile."""

    excess: float
    """Its gain, over what is tolerated."""
    follower: int
    y: Array
    reply: Array


class Nash:
    """Newton's method proposes equilibria, and each follower's best response decides.

    Where kinks or jumps defeat Newton's method, followers take turns to reply. Only the
    ``members`` move, and the rest stay where they start.
    """

    def __init__(self, players: Players, members: Rows | None = None) -> None:
        self.players, self.newton = players, Complementarity(players)
        self.members = np.arange(len(players)) if members is None else members
        self.held = ~np.isin(players.owner, self.members)
        self.shape, self.unit = players.unit.shape, players.unit.ravel()
        self.mover = players.owner[:, : self.shape[1]].ravel()
        self.nearest: Deviation | None = None
        self.pinned: Mask | None = None
        """The moves inside their boxes that kinks or jumps held at the last equilibrium, if any."""

    def stationary(
        self, x: Array, start: Array, pinned: Mask | None = None, thorough: bool = False
    ) -> Array | None:
        """A profile at which every member meets its first-order conditions."""
        held = self.held.copy()
        if pinned is not None:
            held[:, : self.shape[1]] |= pinned.reshape(self.shape)
        y = self.newton.solve(x, start.reshape(self.shape), held, thorough)
        return None if y is None or np.abs(y).max() > 1e13 else y.ravel()

    def linearise(self, x: Array, y: Array) -> bool:
        """Leave Newton's method at an equilibrium, with the moves pinned that kinks hold there."""
        w = self.newton.w
        if (
            w is not None
            and np.array_equal(x, self.newton.x)
            and np.array_equal(w[:, : self.shape[1]].ravel(), y)
        ):
            return True
        if (near := self.stationary(x, y)) is not None and self.among(near, [y]):
            return True
        space = self.players.space
        nudged = (y * (1 + 1e-3 / len(self.players))).clip(space.low, space.high)
        replies = self._sweep(x, nudged, self.members, 0)[1]
        return (
            self.stationary(x, y, np.abs(replies - y) <= 1e-9 * lengths(y, self.unit)) is not None
        )

    def near(self, x: Array, start: Array) -> Array | None:
        """An equilibrium that is found from the start, without a search for others."""
        y = self.stationary(x, start, self.pinned, self.players.monotone and self.pinned is None)
        if (
            y is not None
            and self.players.constrained
            and not self.players.have_moves(x[None], y[None])[0]
        ):
            y = None  # Of two constraints that nearly coincide, it kept to the wrong one.
        if y is not None and self.pinned is None and (self.players.convex or self.confirms(x, y)):
            return y
        if y is None and (nearest := self._without_a_move(x, start)) is not None:
            return nearest
        return self._settled(x, start if y is None else y, self.members, [], y is not None)

    @np.errstate(all="ignore")
    def every(self, x: Array, first: Array | None = None) -> Array:
        """Those that are found, as rows. If no profile is feasible, the least violation.

        The search begins with the rows ``first``, which also say where non-members stay.
        """
        players, found, refuted, self.nearest = self.players, list[Array](), list[Array](), None
        # Followers may all match the leader's number, as when it is their marginal cost.
        matching = np.clip(x[0], players.space.low, players.space.high)
        starts = np.insert(players.starts(_STARTS), 3, matching, axis=0)
        if first is not None:
            starts = np.vstack(
                [first, np.where(np.isin(self.mover, self.members), starts, first[0])]
            )
        if (nearest := self._without_a_move(x, starts[0])) is not None:
            return nearest[None]
        rng, fruitless = np.random.default_rng(0), 0
        for start in starts:
            y = self.stationary(
                x, start, thorough=players.convex and not (found or refuted or fruitless)
            )
            if y is not None and not self.among(y, found + refuted):
                (found if self.confirms(x, y) else refuted).append(y)
            settled = players.convex and y is not None and self.among(y, found)
            if not settled and fruitless < _FRUITLESS * (1 if found else 2):
                y = self._settled(x, start, rng.permutation(self.members), found)
                new = [] if y is None or self.among(y, found) else [y]
                found, fruitless = found + new, 0 if new else fruitless + 1
            if found and players.monotone:
                break
        if not found:
            raise self._failure(x)
        return np.array(found)

    def _without_a_move(self, x: Array, start: Array) -> Array | None:
        """The least violation, if no profile is feasible."""
        if not self.players.constrained:
            return None
        nearest = self.players.admitted(x[None], start[None])
        return None if self.players.have_moves(x[None], nearest)[0] else np.array(nearest[0])

    def confirms(self, x: Array, y: Array) -> bool:
        """Whether a profile that meets the first-order conditions is an equilibrium."""
        players, members, allowed = self.players, self.members, self._allowed(x, y)
        if players.convex:
            members = np.intersect1d(members, players.witnesses())
        groups = players.groups(members)
        return all((players.replies(x, y, group)[1] <= allowed[group]).all() for group in groups)

    def _allowed(self, x: Array, y: Array) -> Array:
        """The gain that each follower may forgo."""
        players = self.players
        turns = np.cos(np.outer(np.arange(3), np.arange(len(y)))) * lengths(y, self.unit) / 10
        around = np.vstack([y, y + turns, y - turns]).clip(players.space.low, players.space.high)
        values = players.payoffs(x[None].repeat(len(around), axis=0), around, False)
        varies = finite(np.abs(values[1:] - values[0])).max(axis=0)
        return np.asarray(
            _REGRET[players.constrained] * varies + 1e-14 * finite(np.abs(values[0])) + 1e-300
        )

    def _sweep(self, x: Array, y: Array, order: Rows, most: int) -> tuple[Array, Array, Array]:
        """Whoever would gain replies, but at ``most`` so many at once.

        It gives the new profile, the replies, and each follower's gain over what is tolerated.
        """
        allowed, replies, excess = self._allowed(x, y), y, np.zeros(len(self.players))
        worst = Deviation(0.0, 0, y, y)
        for group in self.players.groups(order):
            replied, gains = self.players.replies(x, y, group)
            excess[group] = own = np.nan_to_num(gains / allowed[group], nan=1e30).clip(0, 1e30)
            if own.max() > worst.excess:
                follower = int(group[own.argmax()])
                worst = Deviation(own.max(), follower, y, replied[self.mover == follower])
            eager = np.argsort(-gains, kind="stable")
            replies = np.where(np.isin(self.mover, group), replied, replies)
            y = np.where(np.isin(self.mover, group[eager[own[eager] > 1][:most]]), replied, y)
        if self.nearest is None or worst.excess < self.nearest.excess:
            self.nearest = worst
        return y, replies, excess

    @np.errstate(all="ignore")
    def _settled(
        self, x: Array, y: Array, order: Rows, known: list[Array], exact: bool = False
    ) -> Array | None:
        """Best replies in turn. Newton's method speeds up the moves that no kink or jump holds.

        A start that is ``exact`` comes from Newton's method.
        """
        most, last, least, idle = len(order), np.inf, np.inf, 0
        before, visited, leaps, space = y, set[bytes](), [y] * exact, self.players.space
        for _ in range(_SWEEPS):
            y, replies, excess = self._sweep(x, y, order, most)
            if self.among(y, known):
                return y
            still = np.abs(replies - before) <= 1e-9 * lengths(y, self.unit)
            still &= (space.low < replies) & (replies < space.high)
            if excess.max() <= 1:
                # A smooth follower is content while it is still half its digits away.
                sharp = None if exact else self.stationary(x, y, still)
                near = sharp is not None and self.among(sharp, [y], 100)
                return sharp if near and sharp is not None and self.confirms(x, sharp) else y
            if most == 1 or len(self.players.groups(order)) > 1:
                if y.tobytes() in visited:
                    break
                visited.add(y.tobytes())
            total, unhappy = excess.sum(), int(np.count_nonzero(excess > 1))
            most = min(2 * most, len(order)) if total < last else max(1, min(most, unhappy) // 3)
            least, idle = (total, 0) if total < 0.9 * least else (least, idle + 1)
            if idle > _PATIENCE + np.log2(len(order)):
                break
            before, last, exact = replies, total, False
            leap = self.stationary(x, replies, still) if idle < _PATIENCE / 2 else None
            if leap is not None and not self.among(leap, leaps, 0.01):
                if self.among(leap, known):
                    return leap
                y, exact, self.pinned = leap, True, still if still.any() else None
                leaps.append(leap)
        return None

    def among(self, y: Array, known: list[Array], times: float = 1) -> bool:
        near = times * _SAME * lengths(y, self.unit)
        return any((np.abs(y - one) <= near).all() for one in known)

    def _failure(self, x: Array) -> NoEquilibriumError:
        message = f"the followers have no Nash equilibrium that can be found at x = {show(x)}"
        if (nearest := self.nearest) is not None:
            message += (
                f". The nearest profile is y = {show(nearest.y)}, where "
                f"{follower_id(nearest.follower)} does better with {show(nearest.reply)}"
            )
        return NoEquilibriumError(message)
