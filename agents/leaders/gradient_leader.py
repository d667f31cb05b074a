"""What the leaders that follow a gradient share. Each of them only says which gradient."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import ContinuousBriefing, Leader, Streams
from stackelberg.agents.leaders.safeguard import Safeguard
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import starts
from stackelberg.core.validate import Array
from stackelberg.optimize.divergence import StepWatch
from stackelberg.optimize.step_size import LeaderStep


class GradientLeader(Leader):
    """After each round, x ← project(x + step·direction(x, y)).

    Args:
        step: by default the leader finds its own, slow enough for the follower to keep up.
        start: by default uniform in the box.
    """

    batched = True
    needs: tuple[str, ...] = ("utility",)

    def __init__(self, step: float | None = None, start: ArrayLike | None = None) -> None:
        self.step = None if step is None else validate.positive("step", step)
        self.start = validate.start(start)

    @abstractmethod
    def direction(self, x: Array, y: Array) -> Array:
        """The direction of ascent for each seed."""

    def response_slopes(self, x: Array, y: Array) -> Array | None:
        """dy/dx for each seed, as it believes it to be. None stands for zero."""
        return None

    def begin(self, briefing: ContinuousBriefing, rng: Streams) -> None:
        name, space = type(self).__name__, briefing.action_space
        self.briefing, self.x = briefing, starts(f"{name}'s start", self.start, space, rng)
        self.x, self.guard = briefing.project(self.x), Safeguard.of(briefing, len(rng))
        self.own_step, self.watch = LeaderStep(space, self.x), StepWatch(name, space, self.x)

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: Array) -> None:
        y, guard = observation["response"], self.guard
        direction = self.direction(self.x, y)
        if guard:
            guard.see(observation, self.response_slopes(self.x, y) if guard.own else None)
            direction = guard.tangent(direction)
        step = self.own_step(self.x, direction) if self.step is None else self.step
        wanted = self.x + np.multiply(step, direction)
        self.x = guard.step(self.x, wanted) if guard else self.briefing.project(wanted)
        self.watch.add(self.x)

    def end(self) -> None:
        self.watch.check()

    def recommend(self) -> Array:
        return self.guard.recommend(self.x) if self.guard else self.x
