"""The optimal cover against rational attackers of several types, by branch and bound.

Beside the cover x, the relaxation has each type's payoff u, the chance q that the type attacks a
target, and y = q·x. A type that attacks a target earns u there, and no other type could earn more
there than its own u. Those rows, one for each pair of types, make the bound tight.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stackelberg.agents.leaders.finite.origami import Levels
from stackelberg.agents.leaders.finite.search import Commitment, Node, Search, units
from stackelberg.core.validate import Array, Mask

_SLACK = 1e-9
"""A limit on the cover that is worked out by sorting is eased by this, for its rounding."""


class SecuritySearch(Search):
    """Call ``solve`` once. A part is the mask of the targets that each type may attack."""

    def solve(self) -> Commitment:
        self.types, self.size, _ = self.gains.shape
        caps = np.array([self._cap(*table.T) for table in self.players.follower.table])
        self.offer(self.strategies(np.ones(self.size)))
        self._build(np.clip(caps, 0.0, 1.0))
        bound = float(self.gains.max(axis=(1, 2)).sum())
        return self.run(Node(bound, caps >= 0), self._branch)

    def _branch(self, node: Node[Mask]) -> Iterator[Node[Mask]]:
        allowed = node.state
        self.program.restrict(self.chances, allowed.ravel().astype(float))
        solution = self.program.solve()
        overrated, chances = np.zeros(self.types), allowed * 1.0
        if solution.point is not None:
            chances, covers = solution.point[self.chances[0] :].reshape(2, self.types, -1)
            promised = self.gains[..., 0] * covers + self.gains[..., 1] * (chances - covers)
            overrated = promised.sum(axis=1) - self.offer(self.tidy(solution.point))[1]
        if not (free := allowed.sum(axis=1) > 1).any():
            self.settle(solution, node.bound)
        elif not self.prunes(bound := min(node.bound, solution.bound)):
            kind = np.where(free, overrated, -np.inf).argmax()
            likeliest = np.arange(self.size) == np.where(allowed, chances, -1)[kind].argmax()
            for kept in (~likeliest, likeliest):
                child = allowed.copy()
                child[kind] &= kept
                yield Node(bound, child)

    def _cap(self, covered: Array, uncovered: Array) -> Array:
        """The most cover at which one type would attack each target; negative if it never would."""
        if (covered > uncovered).any():
            return np.ones(self.size)
        levels = Levels(covered, uncovered)
        level = max(covered.max(), levels.lowest(np.array([self.strategies.total + _SLACK]))[0])
        self.offer(self.strategies(levels.cover(level)))
        room = uncovered - level + 1e-15 * np.abs(uncovered)
        return np.where(room < 0, -1.0, np.where(levels.price > 0, room * levels.price, 1.0))

    def _build(self, caps: Array) -> None:
        from scipy import sparse

        types, size, pairs = self.types, self.size, caps.size
        origin, unit = np.array([units(table) for table in self.players.follower.table]).T
        table = (self.players.follower.table - origin[:, None, None]) / unit[:, None, None]
        base, slope, margin = table[..., 1], table[..., 0] - table[..., 1], self.margin / unit
        each, diagonal = sparse.eye_array(pairs), sparse.diags_array
        x = sparse.vstack([sparse.eye_array(size)] * types)
        sums = sparse.kron(sparse.eye_array(types), np.ones((1, size)))
        u = sparse.vstack([sparse.eye_array(types)] * types)
        earned = [-sparse.block_diag([one] * types) for one in (base, slope)]
        margins = np.repeat(margin, size)
        # Columns x, u, q and y; then the low and the high end of the rows.
        blocks: list[tuple[list[Any], Any, Any]] = [
            ([np.ones((1, size)), None, None, None], 0.0, self.strategies.total),
            ([None, None, sums, None], 1.0, 1.0),
            (
                [-diagonal(slope.ravel()) @ x, sums.T, diagonal(margins), None],
                base.ravel() + margins,
                np.inf,
            ),
            ([None, u, *earned], 0.0, np.where(np.eye(types), 0.0, np.inf).ravel()),
            ([None, None, diagonal(caps.ravel()), -each], 0.0, np.inf),
            ([x, None, None, -each], 0.0, np.inf),
            ([-x, None, -each, each], -1.0, np.inf),
        ]
        heights = [1, types, pairs, types**2, pairs, pairs, pairs]
        low, high = (
            np.concatenate([np.full(n, row[end]) for n, row in zip(heights, blocks, strict=True)])
            for end in (1, 2)
        )
        gains = self.gains.reshape(pairs, 2)
        cost = np.concatenate([np.zeros(size + types), gains[:, 1], gains[:, 0] - gains[:, 1]])
        lower, upper = np.zeros(len(cost)), np.ones(len(cost))
        lower[size : size + types] = table.min(axis=2).max(axis=1)
        upper[size : size + types] = table.max(axis=(1, 2))
        self.chances = size + types + np.arange(pairs)
        self.program.reset(cost, lower, upper)
        self.program.add(sparse.block_array([row[0] for row in blocks], format="csr"), low, high)
