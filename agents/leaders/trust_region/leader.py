"""A leader that needs only its own payoffs, and no settings."""

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import InputError, Leader, LeaderBriefing, Streams
from stackelberg.agents.leaders.trust_region.probes import FIRST_AXIS
from stackelberg.agents.leaders.trust_region.stencil import Stencil
from stackelberg.commitments.settling import Commitments
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import starts
from stackelberg.core.validate import Array

_EARLY, _SHORT = 256, 8
"""Early in a run, or beside short commitments, waiting for other seeds would cost too much."""


class TrustRegionLeader(Leader):
    """Takes Newton steps on quadratics that it fits to its payoffs, within a trust region.

    It holds each announcement until the follower has settled. It reads only its own reward and the
    follower's moves, so it plays any game. It begins at ``start``, by default uniform in the box.
    """

    method, batched = "trust-region Newton", True

    def __init__(self, start: ArrayLike | None = None) -> None:
        self.start = validate.start(start)

    def begin(self, briefing: LeaderBriefing, rng: Streams) -> None:
        space, self.rounds = briefing.action_space, briefing.rounds
        if (space.low == space.high).all():
            raise InputError("HiC has nothing to learn: the leader's space is a single point")
        start = starts("HiC's start", self.start, space, rng)
        self.stencil = Stencil(space, briefing.project, start, self.rounds, rng)
        self.commitments: Commitments | None = None
        self.made = np.zeros(len(start), dtype=int)

    def act(self, observation: Observation) -> Array:
        return self.stencil.announcement

    def observe(self, observation: Observation, reward: Array) -> None:
        """Where the follower's moves are not seen, the payoff shows when it has settled."""
        payoff, response = reward, observation.get("response")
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

    def recommend(self) -> Array:
        return self.stencil.x

    def report(self) -> dict[str, ArrayLike]:
        return {"commitments": self.made}
