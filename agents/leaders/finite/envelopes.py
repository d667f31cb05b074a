"""Linear bounds on what the leader can gain from one type of follower in a matrix game."""

import numpy as np

from stackelberg.agents.leaders.finite.program import Program
from stackelberg.core.validate import Array

MOST_ENTRIES = 10_000
"""Of one type's program. With more, a cut takes longer to make than the branching that it saves."""
_INWARD = 1e-7
"""Of the cuts that touch at a point on the boundary, this picks one that is low inside too."""


class Envelope:
    """Benders cuts of the concave envelope of that gain, as in HUNTER (Yin and Tambe 2012).

    Where j is the response, gain·x ≤ (gainⱼ + Σₗ λⱼₗ(Bⱼ − Bₗ))·x for any λ ≥ 0. A vector above
    all of those, one for each j, is therefore a bound everywhere.
    """

    def __init__(self, gains: Array, payoffs: Array, deadline: float) -> None:
        from scipy import sparse

        self.gains, (actions, size) = gains, gains.shape
        self.advantages = scaled(payoffs[:, None] - payoffs)
        count, span = actions**2, np.abs(gains).max() + 1
        self.program = Program(deadline)
        lower = np.concatenate([gains.min(axis=0), np.zeros(count)])
        self.program.reset(np.zeros(size + count), lower, np.full(size + count, 1e3 * span))
        above = sparse.vstack([sparse.eye_array(size)] * actions)
        rows = sparse.hstack([above, -sparse.block_diag(list(self.advantages.mT))], format="csr")
        self.program.add(rows, gains.ravel())

    def cut(self, x: Array) -> Array:
        """The bound that is lowest at ``x``."""
        self.program.aim(np.concatenate([-x - _INWARD, np.zeros(len(self.program.cost) - len(x))]))
        if (point := self.program.solve().point) is None:
            return np.asarray(self.gains.max(axis=0))
        weights = np.maximum(point[len(x) :], 0.0).reshape(len(self.gains), 1, -1)
        return np.asarray((self.gains + (weights @ self.advantages)[:, 0]).max(axis=0))


def scaled(rows: Array) -> Array:
    """Each row over the size of its middle entry, so that one huge entry hides no others."""
    sizes = np.sort(np.abs(rows), axis=-1)
    middle = (rows.shape[-1] - 1 + (sizes == 0).sum(axis=-1, keepdims=True)) // 2
    usual = np.maximum(np.take_along_axis(sizes, middle, axis=-1), 1e-7 * sizes[..., -1:])
    return rows / np.where(usual > 0, usual, 1.0)
