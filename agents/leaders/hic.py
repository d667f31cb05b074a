"""Hi-C: hierarchical learning with commitments (Loftin, Çelikok, van Hoof, Kaski and Oliehoek)."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Leader, LeaderBriefing, Streams
from stackelberg.agents.leaders.safeguard import Safeguard
from stackelberg.commitments.schedules import Schedule, value_at
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import starts
from stackelberg.core.validate import Array
from stackelberg.optimize.divergence import StepWatch


class PublishedHiC(Leader):
    """For n = 1, 2, …: draw Δₙ from {−1, 1}ᵈ, play x + δₙΔₙ for kₙ rounds, and with f₁ the last
    payoff set x ← project(x + αₙ·f₁/(δₙΔₙ)).

    Args:
        step, perturbation, commitment: αₙ, δₙ and kₙ, each a number or a function of n.
        payoff_average: subtract a moving average of earlier payoffs, with this factor.
        burn_in: make no update in this many first commitments.
        start: by default uniform in the box.
    """

    method, batched = "Hi-C as published", True

    def __init__(
        self,
        step: Schedule,
        perturbation: Schedule,
        commitment: Schedule,
        *,
        payoff_average: float | None = None,
        burn_in: int = 0,
        start: ArrayLike | None = None,
    ) -> None:
        self.step, self.perturbation, self.commitment = step, perturbation, commitment
        for name in ("step", "perturbation", "commitment"):
            value_at(name, getattr(self, name), 1)
        if payoff_average is not None:
            payoff_average = validate.number("payoff_average", payoff_average, low=0, high=1)
        self.payoff_average, self.start = payoff_average, validate.start(start)
        self.burn_in = validate.whole("burn_in", burn_in, low=0)

    def begin(self, briefing: LeaderBriefing, rng: Streams) -> None:
        self.project, self.rng, self.n = briefing.project, rng, 0
        self.x: Array = self.project(starts("HiC's start", self.start, briefing.action_space, rng))
        self.average = np.zeros(len(rng))
        self.watch = StepWatch("HiC", briefing.action_space, self.x)
        self.guard = Safeguard.of(briefing, len(rng)) if getattr(briefing, "violable", 0) else None
        self._commit()

    def _commit(self) -> None:
        self.n += 1
        self.delta = value_at("perturbation", self.perturbation, self.n)
        self.rounds_left = math.ceil(value_at("commitment", self.commitment, self.n))
        self.signs = self.rng.signs(self.x.shape[1])
        self.perturbed: Array = self.project(self.x + self.delta * self.signs)

    def act(self, observation: Observation) -> Array:
        return self.perturbed

    def observe(self, observation: Observation, reward: Array) -> None:
        self.rounds_left -= 1
        if self.rounds_left:
            return
        if self.payoff_average is not None:
            reward = reward - self.average
            self.average += (1 - self.payoff_average) * reward
        if self.guard:
            self.guard.see(observation, settled=True)
        if self.n > self.burn_in:
            alpha = value_at("step", self.step, self.n)
            wanted = self.x + (alpha / self.delta * reward)[:, None] * self.signs
            self.x = self.guard.step(self.x, wanted) if self.guard else self.project(wanted)
            self.watch.add(self.x)
        self._commit()

    def end(self) -> None:
        self.watch.check()

    def recommend(self) -> Array:
        return self.guard.recommend(self.x) if self.guard else self.x

    def report(self) -> dict[str, ArrayLike]:
        return {"commitments": np.full(len(self.x), self.n - 1)}
