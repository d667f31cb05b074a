"""A leader that needs only its own payoffs, and no settings."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import InputError, Leader, LeaderBriefing, Streams
from stackelberg.agents.leaders.model_based.merit import Merit
from stackelberg.agents.leaders.model_based.search import Phase, Search
from stackelberg.commitments.commitment import Commitment, Settled
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import bounds, starts, units
from stackelberg.core.validate import Array
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.trust_region.model import Known
from stackelberg.optimize.trust_region.region import TrustRegion
from stackelberg.optimize.trust_region.state import Domain

_SHORTEST = 8
"""The fewest rounds from which a commitment can tell noise."""
_BRIEF = 0.4
"""Under noise the centre says little of the slope, and gets this share of a probe's rounds."""
_CLOSING = 32
"""The last of so many parts of a run is spent on the recommendation."""
_MOST_COORDINATES, _BLOCK, _SWEEPS = 100, 20, 4
"""More coordinates than the first are taken in blocks of the second, each so many times a run."""


class TrustRegionLeader(Leader):
    """Climbs on quadratics that it fits to its payoffs, and surveys the box for higher hills.

    It holds each announcement until it knows what that earns. It reads only its own reward and the
    follower's moves, so it plays any game.

    Args:
        start: where its first climb begins. By default that is the game's ``status_quo``, as on
            roads, or else uniform in the box.
        explore: whether it looks for other hills. By default it does without a ``start``, and with
            one only if that is on flat ground.
    """

    method, batched = "trust-region search", True
    known: Known | None = None
    outputs = 1
    """The numbers that a commitment yields: its payoff, and whatever ``known`` takes."""

    def __init__(self, start: ArrayLike | None = None, explore: bool | None = None) -> None:
        self.start = validate.start(start)
        self.explore = None if explore is None else validate.flag("explore", explore)

    def begin(self, briefing: LeaderBriefing, rng: Streams) -> None:
        self.briefing, space, seeds = briefing, briefing.action_space, len(rng)
        self.free = np.flatnonzero(space.low < space.high)
        if not len(self.free):
            raise InputError("the leader has nothing to learn: its space is a single point")
        self.start = getattr(briefing, "status_quo", None) if self.start is None else self.start
        self.x = briefing.project(starts("the leader's start", self.start, space, rng))
        self.shifts, self.made = rng.random(len(self.free)), np.zeros(seeds, dtype=int)
        responses = getattr(briefing, "response_space", None)
        own = vars(briefing)["leader_constraints"] if getattr(briefing, "violable", False) else None
        self.merit = None if own is None else Merit(own, self.x)
        self.commitment = Commitment(responses, responses=self.known is not None or bool(own))
        self.commitment.tolerance = np.full(seeds, np.inf)
        self.commitment.patience = np.full(seeds, float(_SHORTEST))
        self.closing, self.turn = briefing.rounds - max(1, briefing.rounds // _CLOSING), 0
        self._take_turn()

    def _take_turn(self) -> None:
        """Begin a search on all free coordinates, or on the next block of them."""
        space, rounds = self.briefing.action_space, self.briefing.rounds
        self.base, given, explore = self.x.copy(), self.start is not None, self.explore
        if len(self.free) <= _MOST_COORDINATES:
            self.columns, self.turn_ends = self.free, np.inf
        else:
            sweep, first = divmod(self.turn * _BLOCK, len(self.free))
            self.columns = np.roll(self.free, -first)[:_BLOCK]
            share = rounds * _BLOCK // (_SWEEPS * len(self.free))
            self.turn_ends = self.commitment.round + max(share, 8 * _BLOCK)
            given, explore, self.turn = given or sweep > 0, False, self.turn + 1
        low, high, unit = (part[self.columns] for part in (*bounds(space), units(space)))
        domain = Domain(low, high, unit, self._project)
        outputs = self.outputs + (self.merit.columns if self.merit else 0)
        region = TrustRegion(domain, len(self.x), outputs, self.known)
        if self.merit:
            self.merit.searched = self.columns
        shifts, start = self.shifts[:, : len(self.columns)], self.x[:, self.columns]
        self.search = Search(region, start, shifts, rounds, given, explore)

    def placed(self, rows: Rows | slice, points: Array) -> Array:
        """Whole announcements, from points that have only the coordinates being searched."""
        if len(self.columns) == self.x.shape[1]:
            return points
        base = self.base[rows].reshape(len(points), *[1] * (points.ndim - 2), -1)
        whole = base + np.zeros((*points.shape[:-1], 1))
        whole[..., self.columns] = points
        return whole

    def _project(self, rows: Rows, points: Array) -> Array:
        return self.briefing.project(self.placed(rows, points))[:, self.columns]

    def act(self, observation: Observation) -> Array:
        # The run ends on the recommendation, with time for the follower to settle there.
        if self.commitment.round == self.closing:
            self.x = self.recommend()
        elif self.turn_ends <= self.commitment.round < self.closing:
            self.x = self.recommend()
            self._take_turn()
            self.commitment.hold(np.arange(len(self.x)))
        return self.x

    def observe(self, observation: Observation, reward: Array) -> None:
        if ended := self.hold(reward, observation.get("response")):
            payoff, rows = ended.payoff, ended.rows
            if self.merit:
                payoff = payoff + self.merit.penalty_at(rows, self.x[rows], ended.response)
            self.learn(ended, payoff[:, None], observation)

    def hold(self, payoff: Array, y: Any) -> Settled | None:
        """Add a round to the commitments. Under constraints it is the merit that must settle."""
        if self.merit and self.merit.constraints:
            payoff = payoff - self.merit.penalty_at(slice(None), self.x, y)
        return self.commitment.add(payoff, y)

    def learn(self, ended: Settled, outputs: Array, observation: Observation) -> None:
        """Take in the commitments that have ended, and choose the next for those seeds."""
        rows, search, commitment = ended.rows, self.search, self.commitment
        played, rounds, state = commitment.round, self.briefing.rounds, search.region.state
        if played > self.closing:
            return
        self.made[rows] += 1
        # Noise could absorb any number of rounds. A model's points may take half of those so far.
        share = min(max(played, rounds / 64), rounds / 2) / (4 * len(self.columns) + 4)
        state.deviation[rows] = commitment.noise(rows)
        if merit := self.merit:
            blocked = merit.constraints.others_violation(observation)[rows]
            outputs = merit.take_in(search, rows, self.x[rows], ended.response, outputs, blocked)
        search.tell(ended, outputs, played, max(share, _SHORTEST))
        if merit:
            merit.review(search, rows, self.placed(rows, search.best[rows]))
        self.x = self.x.copy()
        self.x[rows] = self.placed(rows, search.point[rows])
        phase = search.phase[rows]
        patience = np.where(phase == Phase.REFINE, share, min(share, rounds**0.5 / 2))
        brief = state.stepped[rows] & state.limited[rows] & (phase <= Phase.REFINE)
        commitment.patience[rows] = patience * np.where(brief, _BRIEF, 1)
        commitment.tolerance[rows] = search.tolerance[rows]
        # What looks like a kink or a cliff may be a follower that no longer answers at once.
        odd = (state.sheer | (state.setbacks > 1))[rows] & (ended.rounds == 1)
        commitment.hold(rows[odd & (self.made[rows] % 3 == 0)], 2)
        # Followers take longest to come from their own starts.
        wait = min(rounds / _CLOSING, rounds**0.5)
        commitment.hold(rows[phase == Phase.CONFIRM], max(wait, 4 * wait - played))
        commitment.hold(rows[phase == Phase.WATCH], max(played / 16, 2))

    def recommend(self) -> Array:
        if self.merit:
            return self.briefing.project(self.merit.recommend())
        return self.placed(slice(None), self.search.best.copy())

    def report(self) -> dict[str, ArrayLike]:
        converged = self.search.located & (self.merit.trusted if self.merit else True)
        return {"converged": converged, "commitments": self.made}
