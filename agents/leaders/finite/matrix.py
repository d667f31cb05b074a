"""The optimal commitment in a matrix game against rational followers of one or more types.

With one type this is a linear program for each response (Conitzer and Sandholm 2006). A response
is skipped if the dual of another's program shows that it cannot win, and the follower's
constraints enter only once they are broken. With several types it branches on one type's response
at a time, and bounds the others' by their envelopes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stackelberg.agents.leaders.finite.envelopes import MOST_ENTRIES, Envelope, scaled
from stackelberg.agents.leaders.finite.program import Solution
from stackelberg.agents.leaders.finite.search import GAP, Commitment, Node, Search
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.finite.payoffs import ROUNDING

FREE = CUT = -1
_ALL_AT_ONCE = 400
"""Up to this many payoffs a type, one program with all rows is quicker than several with some."""
_FIRST_ROWS = 5
"""The fewest broken constraints that enter at once. Later, half as many as there are already."""
_ROOT_ROUNDS, _ROUNDS = 20, 30
"""How often new cuts are made at the root, and how often known ones may enter elsewhere."""
_LOOSE = 0.15
"""Cuts that could lower a bound by less than this share of its lead are left out."""


class Rows(NamedTuple):
    """Constraints ``slopes``·(x, each free type's gain) ≥ 0."""

    slopes: Array
    kind: Indices
    rival: Indices
    """The action that the type's response must beat, or ``CUT`` for a bound on its gain."""

    def where(self, chosen: Mask) -> "Rows":
        return Rows(self.slopes[chosen], self.kind[chosen], self.rival[chosen])

    def joined(self, more: "Rows") -> "Rows":
        return Rows._make(map(np.concatenate, zip(self, more, strict=True)))


class Part(NamedTuple):
    """The commitments at which each type that is not ``FREE`` has the given response."""

    responses: Indices
    rows: Rows
    next_type: int
    others: Array
    """A linear bound there on the gain from all types but the next."""


class MatrixSearch(Search):
    """Call ``solve`` once."""

    def solve(self) -> Commitment:
        self.table = self.players.follower.table
        self.types, self.actions, self.size = self.table.shape
        if self.margin:
            both = np.concatenate([self.table, self.players.leader.table], axis=2)
            self.copies = np.array([np.unique(t, axis=0, return_inverse=True)[1] for t in both])
        self.cuts = self.gains.max(axis=1, keepdims=True)
        self.span = 2 * np.abs(self.gains).max() + 1
        self.offer(np.eye(1, self.size, int(self.cuts.sum(axis=0).argmax()))[0])
        free, every = np.full(self.types, FREE), np.arange(self.types)
        rows = self._cuts(every, self.cuts[:, 0])
        others = self.cuts[1:, 0].sum(axis=0)
        root = Node(float(self.cuts.sum(axis=0).max()), Part(free, rows, 0, others))
        if self.types > 1 and self.size * self.actions**2 <= MOST_ENTRIES:
            self.envelopes = [
                Envelope(gains, table, self.deadline)
                for gains, table in zip(self.gains, self.table, strict=True)
            ]
            solution, rows = self._optimum(free, rows, _ROOT_ROUNDS)
            root = self._node(free, rows, solution, root.bound) or root
        return self.run(root, self._branch)

    def _branch(self, node: Node[Part]) -> Iterator[Node[Part]]:
        responses, inherited, kind, others = node.state
        inherited = inherited.where(inherited.kind != kind)
        bounds = np.minimum((others + self.gains[kind]).max(axis=1), node.bound)
        while not self.prunes(bound := bounds[action := int(bounds.argmax())]):
            fixed = np.where(np.arange(self.types) == kind, action, responses)
            rows = inherited
            if self.table[kind].size <= _ALL_AT_ONCE:
                rivals = np.delete(np.arange(self.actions), action)
                rows = rows.joined(self._beats(fixed, np.full(len(rivals), kind), rivals))
            solution, rows = self._optimum(fixed, rows)
            bounds[action] = -np.inf
            if len(solution.weights) and self.table[kind].size > _ALL_AT_ONCE:
                bounds = np.minimum(bounds, self._siblings(fixed, kind, rows, solution))
            if FREE not in fixed:
                self.settle(solution, bound)
            elif child := self._node(fixed, rows, solution, bound):
                yield child

    def _optimum(self, responses: Indices, rows: Rows, fresh: int = 0) -> tuple[Solution, Rows]:
        """Solve a part's relaxation, adding the rows that it breaks. ``fresh`` rounds make cuts."""
        free, size, program = responses == FREE, self.size, self.program
        cost = np.concatenate([self.gains[~free, responses[~free]].sum(axis=0), free])
        upper = np.concatenate([np.ones(size), self.span * free])
        program.reset(cost, np.concatenate([np.zeros(size), -upper[size:]]), upper)
        program.add((np.arange(len(cost)) < size)[None] * 1.0, 1.0, 1.0)
        program.add(rows.slopes)
        rounds = _ROUNDS + fresh
        while (solution := program.solve()).point is not None and solution.bound > self.best + GAP:
            x = self.tidy(solution.point)
            more = self._broken(responses, rows, x)
            if more is None and free.any() and (rounds := rounds - 1) > 0:
                more = self._known_cuts(free, x, solution)
                if more is None and (fresh := fresh - 1) >= 0:
                    made = np.array([envelope.cut(x) for envelope in self.envelopes])
                    self.cuts = np.concatenate([self.cuts, made[:, None]], axis=1)
                    more = self._known_cuts(free, x, solution, loose=0.0)
            if more is None:
                self.answered = self.offer(x)
                break
            program.add(more.slopes)
            rows = rows.joined(more)
        return solution, rows

    def _node(
        self, responses: Indices, rows: Rows, solution: Solution, bound: float
    ) -> Node[Part] | None:
        """What is left of a part. It will branch on the type whose gain was most overrated."""
        free = responses == FREE
        if self.prunes(bound := min(bound, solution.bound)):
            return None
        if solution.point is None:
            kind = int(free.argmax())
            others = np.delete(self.cuts[:, 0], kind, axis=0).sum(axis=0)
            return Node(bound, Part(responses, rows, kind, others))
        kind = int(np.where(free, solution.point[self.size :] - self.answered[1], -np.inf).argmax())
        others = self._others(responses, kind, rows, solution.weights[1:])
        needed = (rows.rival != CUT) | (solution.weights[1:] > 0)
        return Node(bound, Part(responses, rows.where(needed), kind, others))

    def _others(self, responses: Indices, kind: int, rows: Rows, weights: Array) -> Array:
        """The linear bound that a dual gives on the gain from all types but one."""
        cuts = rows.rival == CUT
        total = np.bincount(rows.kind, weights * cuts, self.types)
        weights = weights / np.where(cuts & (weights > 0), total[rows.kind], 1.0)
        bounds = self.gains[np.arange(self.types), responses]
        bounds[responses == FREE] = (self.cuts[:, 0] * (total == 0)[:, None])[responses == FREE]
        bounds[kind] = 0.0
        lagrangian = (weights * (rows.kind != kind)) @ rows.slopes[:, : self.size]
        return np.asarray(bounds.sum(axis=0) + lagrangian)

    def _siblings(self, responses: Indices, kind: int, rows: Rows, solution: Solution) -> Array:
        """Bounds for every other response of a type, which must beat the same mix of rivals."""
        own, table, action = rows.kind == kind, self.table[kind], responses[kind]
        if solution.point is None or not own.any():
            return np.full(self.actions, np.inf)
        weights, rivals = solution.weights[1:], rows.rival[own]
        lengths = np.abs(table[action] - table[rivals]).sum(axis=1)
        shares = weights[own] * np.abs(rows.slopes[own]).sum(axis=1) / np.maximum(lengths, 1e-300)
        shares *= lengths > 0
        moves, gains = table - table[action], self.gains[kind]
        bounds = self._others(responses, kind, rows, weights) + gains
        bounds += shares.sum() * moves - shares @ moves[rivals]
        # The response itself joins the mix until the follower's payoff cancels the leader's, as
        # far as they are opposed. In a zero-sum game one program then settles all the others.
        opposed = -np.vdot(gains - gains[action], moves) / max(np.vdot(moves, moves), 1e-300)
        cancelled = bounds + max(0.0, opposed - shares.sum()) * moves
        return np.asarray(np.minimum(bounds.max(axis=1), cancelled.max(axis=1)))

    def _broken(self, responses: Indices, rows: Rows, x: Array) -> Rows | None:
        """The fixed types' constraints that ``x`` breaks most, and that are not yet rows."""
        if self.table[0].size <= _ALL_AT_ONCE:
            return None
        shortfalls, known = self.shortfalls(x, responses), rows.rival != CUT
        shortfalls[responses == FREE] = shortfalls[rows.kind[known], rows.rival[known]] = 0.0
        count = min(np.count_nonzero(shortfalls > 0), max(_FIRST_ROWS, len(rows.kind) // 2))
        worst = np.argsort(-shortfalls, axis=None)[:count]
        return self._beats(responses, *np.divmod(worst, self.actions)) if count else None

    def _beats(self, responses: Indices, kinds: Indices, rivals: Indices) -> Rows:
        own, other = self.table[kinds, responses[kinds]], self.table[kinds, rivals]
        distinct = self.copies[kinds, responses[kinds]] != self.copies[kinds, rivals]
        slopes = own - other - self.margin * distinct[:, None]
        # The referee forgives the rounding of the payoffs, which counts where they nearly cancel.
        doubt = ROUNDING / 2 * (np.abs(own) + np.abs(other))
        slopes[np.abs(slopes) <= doubt] = 0.0
        slopes += doubt * (doubt > 1e-13 * np.abs(slopes)) * (slopes != 0)
        return Rows(np.hstack([scaled(slopes), np.zeros((len(kinds), self.types))]), kinds, rivals)

    def _known_cuts(
        self, free: Mask, x: Array, solution: Solution, loose: float = _LOOSE
    ) -> Rows | None:
        assert solution.point is not None
        heights = self.cuts @ x
        excess = (solution.point[self.size :] - heights.min(axis=1)) * free
        kinds = np.flatnonzero(excess > 100 * GAP)
        if not len(kinds) or (loose and excess.sum() < loose * (solution.bound - self.best)):
            return None
        return self._cuts(kinds, self.cuts[kinds, heights.argmin(axis=1)[kinds]])

    def _cuts(self, kinds: Indices, cuts: Array) -> Rows:
        gain = kinds[:, None] == np.arange(self.types)
        return Rows(np.hstack([cuts, -1.0 * gain]), kinds, np.full(len(kinds), CUT))
