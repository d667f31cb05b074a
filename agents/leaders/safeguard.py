"""Keeping the steps of a leader that follows a gradient within its constraints."""

from typing import Any, Self

import numpy as np

from stackelberg import ContinuousBriefing
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import bounds, units, window
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.feasible import restore, shortest_step
from stackelberg.optimize.constrained.program import Program
from stackelberg.optimize.sampling import spread

_CORRECTION = 0.1
"""The share of a violation that one step sets out to mend. More would outrun a slow follower."""
_RETREAT, _PATIENCE = 0.2, 8
"""The share of the way back that a step takes, and the steps before it tries another place."""
_SLOWER, _FASTER = 0.7, 1.02
"""Factors on its pace, after a step back and after any other."""
_LOOKAHEAD = 30
"""For so many rounds, the slacks are taken to go on changing as they just did."""
_PROBE, _SAFE = 1e-3, 1e-5


class Safeguard:
    """Projects steps onto the linearised constraints, and remembers where they were last met.

    Where no step can mend a violation, as when the follower is left no move, it goes back there.
    Until it knows such a point, it tries others all over the box.
    """

    @classmethod
    def of(cls, briefing: Any, seeds: int) -> Self | None:
        """None in a game without constraints."""
        constrained = getattr(briefing, "violable", False) or getattr(briefing, "limits", None)
        return cls(briefing, seeds) if constrained and "leader_constraints" in briefing else None

    def __init__(self, briefing: ContinuousBriefing, seeds: int) -> None:
        self.briefing, self.own = briefing, briefing.leader_constraints
        self.joint, self.width = briefing.limits.jointly(self.own), units(briefing.action_space)
        self.unit = np.concatenate([self.width, units(briefing.response_space)])
        self.in_x = Program(np.asarray, self.joint.equal, *bounds(briefing.action_space))
        self.learnt = np.arange(len(self.joint.equal)) >= len(briefing.limits)
        self.safe = np.full((seeds, len(self.width)), np.nan)
        self.slacks = np.full((seeds, len(self.learnt)), np.nan)
        self.lost, self.pace = np.zeros(seeds, dtype=int), np.ones(seeds)

    @np.errstate(all="ignore")
    def see(
        self, observation: Observation, slopes: Array | None = None, settled: bool = False
    ) -> None:
        """Take in a round. ``slopes`` is dy/dx for each seed, as the leader believes it."""
        self.x, self.y, n = observation["announced"], observation["response"], len(self.width)
        z, before = np.hstack([self.x, self.y]), self.slacks
        self.slacks, normals = self.joint.slacks(z), self.joint.slack_derivatives(z, self.unit)
        self.normals = normals[..., :n] + (0 if slopes is None else normals[..., n:] @ slopes)
        self.blocked = self.own.others_violation(observation) > 0
        ahead = self.slacks + (0 if settled else _LOOKAHEAD * (self.slacks - before))
        broken = np.maximum(self.joint.excess(self.slacks), self.joint.excess(ahead))
        sizes = np.matvec(np.abs(normals), self.joint.lengths(z, self.briefing.limits.unit))
        met = ~self.blocked & (broken <= _SAFE * sizes)[:, self.learnt].all(axis=1)
        self.safe[met] = self.x[met]

    def tangent(self, direction: Array) -> Array:
        """The part of each gradient that no constraint takes up."""
        size = _PROBE / (np.abs(direction * self.width).max(axis=1, keepdims=True) + 1e-300)
        level = np.where(self.joint.equal, 0, np.maximum(self.slacks, 0))
        moved = self._kept(self.x, self.x + size * direction * self.width**2, level)[0]
        return np.asarray((moved - self.x) / size / self.width**2)

    def step(self, x: Array, wanted: Array) -> Array:
        """Where each seed goes from ``x``, in place of the ``wanted`` point."""
        # Until it has stood on feasible ground, it waits to see whether this is some.
        waiting = np.isnan(self.safe[:, 0]) & ~self.joint.excess(self.slacks)[:, self.learnt].any(
            axis=1
        )
        wanted = x + (self.pace * ~waiting)[:, None] * (wanted - x)
        mending = self.learnt & (self.joint.excess(self.slacks) > 0)
        moved, stuck = self._kept(x, wanted, self.slacks * np.where(mending, _CORRECTION, 1))
        back = (stuck | self.blocked) & ~np.isnan(self.safe[:, 0])
        moved[back] = (x + _RETREAT * (self.safe - x))[back]
        self.pace = np.minimum(self.pace * np.where(back, _SLOWER, _FASTER), 1)
        lost = (stuck | self.blocked) & ~back
        self.lost += lost
        corner, width = window(self.briefing.action_space)
        for row in np.flatnonzero(lost & (self.lost % _PATIENCE == 0)):
            moved[row] = corner + width * spread(self.lost[row] // _PATIENCE, len(width))[-1]
        if "problem" in self.briefing:
            theirs = self.briefing.problem.relaxation(leader=False)
            for row in np.flatnonzero(self.blocked):
                with np.errstate(all="ignore"):
                    z = restore(theirs, np.concatenate([x[row], self.y[row]]), self.unit)[0]
                moved[row] = z[: x.shape[1]]
        return self.briefing.project(moved)

    def recommend(self, x: Array) -> Array:
        """The last point known to be feasible, if there is one."""
        return np.where(np.isnan(self.safe), x, self.safe)

    def _kept(self, x: Array, wanted: Array, slacks: Array) -> tuple[Array, Mask]:
        """The projections, and the seeds that have none."""
        slacks = slacks + np.matvec(self.normals, wanted - x)
        moved, stuck = wanted.clip(self.in_x.low, self.in_x.high), np.zeros(len(x), dtype=bool)
        off = self.joint.excess(slacks).any(axis=1) | (moved != wanted).any(axis=1)
        for row in np.flatnonzero(off):
            with np.errstate(all="ignore"):
                step = shortest_step(
                    self.in_x, wanted[row], self.width, slacks[row], self.normals[row]
                )
            if step is None:
                stuck[row] = True
            else:
                moved[row] = wanted[row] + step
        return moved, stuck
