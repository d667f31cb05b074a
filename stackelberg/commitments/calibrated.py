"""Hi-C with nothing given."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.commitments.probes import FIRST_AXIS
from stackelberg.commitments.settling import Commitments
from stackelberg.commitments.stencil import Stencil
from stackelberg.errors import InputError
from stackelberg.streams import Streams
from stackelberg.validate import Array

_EARLY, _SHORT = 256, 8
"""Early in a run, or beside short commitments, waiting for other seeds would cost too much."""


class Calibrated:
    """Joins the stencil, which says what to commit to, and the commitments, which say how long."""

    def __init__(
        self, space: Box, project: Callable[[Array], Array], start: Array, rounds: int, rng: Streams
    ) -> None:
        if (space.low == space.high).all():
            raise InputError("HiC has nothing to learn: the leader's space is a single point")
        self.stencil, self.rounds = Stencil(space, project, start, rounds, rng), rounds
        self.x, self.announcement = self.stencil.x, self.stencil.announcement
        self.commitments: Commitments | None = None
        self.made = np.zeros(len(start), dtype=int)

    def learn(self, payoff: Array, response: Array | None) -> None:
        """Where the follower's moves are not seen, the payoff shows when it has settled."""
        move = payoff[:, None] if response is None else response
        if self.commitments is None:
            self.commitments = Commitments(*move.shape)
        commitments, stencil = self.commitments, self.stencil
        ended = commitments.add(payoff, move)
        if ended is None:
            return
        rows = ended.rows
        stencil.tell(ended)
        self.made[rows] += 1
        # Noise could absorb any number of rounds. A cycle may take as long as all before it, or a
        # fair share of the run, and leaves time to be completed.
        played, count, index = commitments.round, stencil.count[rows], stencil.index[rows]
        cycle = min(max(played, self.rounds / 64), self.rounds / 4)
        ahead = np.where(index >= FIRST_AXIS, count - index + 2, 1 + index)
        patience = np.minimum(cycle / count, (self.rounds - played) / (ahead + 1))
        commitments.patience[rows], commitments.tolerance[rows] = patience, stencil.tolerance[rows]
        if played > _EARLY:
            # Fitting and stepping are dear, so the seeds of a batch do them in the same few rounds.
            dear = (index < FIRST_AXIS) | (index == count - 1)
            dear &= commitments.planned[rows] > _SHORT
            commitments.beat[rows] = np.where(dear, 1 << min(4, stencil.probes.size // 2), 1)
        # With nothing left to learn, long commitments keep watch at little cost in time.
        commitments.planned[rows[stencil.converged[rows]]] = max(played / 16, 2)

    def check(self) -> None:
        """Steps are taken only where the payoff does not fall, so they cannot diverge."""
