"""Hi-C as published: the one-sample update on given schedules."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box

from stackelberg.commitments.schedules import Schedule, value_at
from stackelberg.divergence import StepWatch
from stackelberg.streams import Streams
from stackelberg.validate import Array


@dataclass(frozen=True)
class Schedules:
    """The settings of the published algorithm, as ``HiC`` documents them."""

    step: Schedule
    perturbation: Schedule
    commitment: Schedule
    payoff_average: float | None
    burn_in: int


class Scheduled:
    """Play x + δₙΔₙ for kₙ rounds, then x ← project(x + αₙ·(last payoff)/(δₙΔₙ))."""

    def __init__(
        self,
        space: Box,
        project: Callable[[Array], Array],
        start: Array,
        schedules: Schedules,
        rng: Streams,
    ) -> None:
        self.project, self.schedules, self.rng = project, schedules, rng
        self.x, self.n = project(start), 0
        self.average = np.zeros(len(start))
        self.watch = StepWatch("HiC", space, self.x)
        self._commit()

    @property
    def made(self) -> Array:
        """How many commitments each seed has completed."""
        return np.full(len(self.x), self.n - 1)

    def _commit(self) -> None:
        self.n += 1
        self.size = value_at("perturbation", self.schedules.perturbation, self.n)
        self.rounds_left = math.ceil(value_at("commitment", self.schedules.commitment, self.n))
        self.signs = self.rng.signs(self.x.shape[1])
        self.announcement = self.project(self.x + self.size * self.signs)

    def learn(self, payoff: Array, response: Array | None) -> None:
        self.rounds_left -= 1
        if self.rounds_left:
            return
        schedules = self.schedules
        if schedules.payoff_average is not None:
            payoff = payoff - self.average
            self.average += (1 - schedules.payoff_average) * payoff
        if self.n > schedules.burn_in:
            rate = value_at("step", schedules.step, self.n) / self.size
            self.x = self.project(self.x + (rate * payoff)[:, None] * self.signs)
            self.watch.add(self.x)
        self._commit()

    def check(self) -> None:
        self.watch.check()
