"""Hedge, or multiplicative weights (Freund and Schapire 1997)."""

from __future__ import annotations

import numpy as np

from stackelberg import PayoffBriefing
from stackelberg.agents.followers.finite.learner import Learner
from stackelberg.core import validate
from stackelberg.core.validate import Array
from stackelberg.finite.response import softmax


class Hedge(Learner):
    """Takes each action with a chance in proportion to exp(step × its total payoff so far).

    With n actions, T rounds and payoffs that span R, the default ``step`` is √(8 ln n / T) / R.
    The regret is then at most R·√(T ln n / 2).
    """

    def __init__(self, step: float | None = None) -> None:
        self.step = None if step is None else validate.positive("step", step)

    def begin(self, briefing: PayoffBriefing, rng: np.random.Generator) -> None:
        super().begin(briefing, rng)
        spans = np.ptp(self.payoff.table, axis=(1, 2))[:, None]
        tuned = np.sqrt(8 * np.log(max(2, self.payoff.actions)) / briefing.rounds)
        self.temperature = 1 / self.step if self.step else np.where(spans > 0, spans, 1.0) / tuned

    def learn(self, x: Array, payoffs: Array) -> Array:
        return softmax(self.regrets, self.temperature)
