"""A follower that climbs its own utility, one step a round."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import DivergenceError, Follower, SituationBriefing, Streams, UtilityBriefing
from stackelberg.continuous.projections import Projection
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import Clip, starts, units, window
from stackelberg.core.validate import Array
from stackelberg.optimize.step_size import FollowerStep, crowded_share, others_pull

_WATCHED_ROUNDS = 12
_RENEWAL = 256
"""Rounds. Measuring the others' pull takes a gradient for each coordinate of theirs."""


class GradientFollower(Follower):
    """Projected gradient ascent: y ← project(y + step·(∇f₂ + noise) + momentum·(last move)).

    It projects onto its box and its constraints.

    Args:
        step: by default the follower finds its own, from the curvature that it meets, and
            from how much any other followers' moves turn its slope.
        momentum: the heavy-ball factor, from 0 to below 1.
        noise: the standard deviation of the noise on each coordinate of the gradient.
        start: by default uniform in the box.
    """

    batched = True
    needs = ("utility",)

    def __init__(
        self,
        step: float | None = None,
        momentum: float = 0.0,
        noise: float = 0.0,
        start: ArrayLike | None = None,
    ) -> None:
        self.step = None if step is None else validate.positive("step", step)
        self.momentum = validate.number("momentum", momentum, low=0, high=0.9999)
        self.noise = validate.number("noise", noise, low=0)
        self.start = validate.start(start)

    def begin(self, briefing: UtilityBriefing, rng: Streams) -> None:
        space = briefing.action_space
        self.gradient, self.rng = briefing.utility.gradient_y, rng
        self.clip, self.width = Clip(space), window(space)[1]
        self.y = self.previous = starts("GradientFollower's start", self.start, space, rng)
        constraints = getattr(briefing, "follower_constraints", None)
        self.project = Projection(constraints) if constraints else None
        # Its own step is longer along wider coordinates, and the projection must agree with that.
        self.metric = units(space) if self.step is None else None
        self.own_step = FollowerStep(space, self.y)
        self.share = np.ones((len(rng), 1))
        self.several = briefing if isinstance(briefing, SituationBriefing) else None
        self.rounds_left, self.overshoots = briefing.rounds, np.zeros(len(rng), dtype=int)

    def act(self, observation: Observation) -> Array:
        x, y = observation["announced"], self.y
        if self.several:
            self.several.hold(observation)
            x = self.several.situation(x)
        gradient = self.gradient(x, y)
        self.rounds_left -= 1
        if self.step is None:
            step: float | Array = self.own_step(y, gradient, partial(self.gradient, x))
            if self.several:
                step = step * self._share(self.several, x, gradient)
        else:
            step = self.step
            if self.rounds_left < _WATCHED_ROUNDS:
                self._watch(step * (self.gradient(x, self.previous) - gradient))
        if self.noise:
            gradient += self.noise * self.rng.standard_normal(y.shape[1])
        gradient *= step
        gradient += y
        if self.momentum:
            gradient += self.momentum * (y - self.previous)
        moved = self.project(x, gradient, self.metric) if self.project else self.clip(gradient)
        self.previous, self.y = y, moved
        return self.y

    def _share(self, briefing: SituationBriefing, situation: Array, gradient: Array) -> Array:
        """Of its own step, as all move at once. It is renewed ever less often."""
        played = briefing.rounds - self.rounds_left
        if played & (played - 1) == 0 or played % _RENEWAL == 0:
            pull = others_pull(
                self.gradient,
                situation,
                self.y,
                gradient,
                briefing.reach,
                briefing.utility.leader_space,
            )
            self.share = crowded_share(self.own_step.size, pull * units(briefing.action_space))
        return self.share

    def _watch(self, pushback: Array) -> None:
        """Count the long moves along which step × curvature is past the limit of stability."""
        move = self.y - self.previous
        unstable = np.vecdot(pushback, move) >= 1.999 * (1 + self.momentum) * np.vecdot(move, move)
        self.overshoots += unstable & (np.abs(move) > 0.01 * self.width).any(axis=1)

    def end(self) -> None:
        if (self.overshoots == _WATCHED_ROUNDS).any():
            raise DivergenceError(
                f"the run diverged: the follower overshoots in every round, so step={self.step:g} "
                "is too large. Lower it, or leave it out"
            )
