"""Incentive design when the follower's reward is known (Ma et al., 2025, Section 3.1)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import Briefing, Leader, validate
from stackelberg.agent import Observation
from stackelberg.incentive.contributions import MOST_MEASURED, contributions
from stackelberg.incentive.objective import DesignObjective
from stackelberg.validate import Array


class GradientDesign(Leader):
    """Searches for the global design before round one, and announces it in every round.

    ``effort`` scales the length of the search, and a ``start`` is one more place to search from.

    Given a ``step``, it is the paper's Algorithm 1 instead: from ``start`` (by default no payment),
    ``x ← Proj(x + step·∇J(x))`` once a round, until J changes by less than ``threshold``.
    """

    coupled = True
    needs = ("follower_reward", "belief")

    def __init__(
        self,
        step: float | None = None,
        start: ArrayLike | None = None,
        threshold: float = 1e-9,
        effort: float = 1.0,
        progress: bool = True,
    ) -> None:
        self.step = None if step is None else validate.positive("step", step)
        self.start = None if start is None else validate.array("start", start, (None,))
        self.threshold = validate.number("threshold", threshold, low=0)
        self.effort, self.progress = validate.number("effort", effort, 1e-3, 1e4), progress

    def begin(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.objective = DesignObjective.from_briefing(briefing)
        self.project, self.payments = briefing.project, briefing.payments
        shape = briefing.action_space.shape
        starts = [] if self.start is None else [validate.array("start", self.start, shape)]
        self.notes: dict[str, Any] = {}
        if self.step is None:
            if briefing.belief.criterion:  # Starting from the plain design, it cannot do worse.
                plain = DesignObjective.from_briefing(briefing, briefing.follower_reward)
                found = plain.design(rng, self.effort, starts, self.progress, thorough=True)
                self.notes, starts = {"plain": found.x}, starts + found.pool[:3]
            self.x = self.objective.design(rng, self.effort, starts, self.progress, thorough=True).x
        else:
            self.x = self.project(starts[0] if starts else np.zeros(shape))
            self.value, self.gradient = self.objective.evaluate(self.x)

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        if self.step is not None:
            self.x, before = self.project(self.x + self.step * self.gradient), self.value
            self.value, self.gradient = self.objective.evaluate(self.x)
            self.finished = self.notes["converged"] = abs(self.value - before) < self.threshold

    def recommend(self) -> Array:
        return self.x

    def report(self) -> dict[str, Any]:
        """The coordinates in use, largest first; their pairs, amounts and contributions.

        A robust design also reports the ``plain`` one, and Algorithm 1 whether it ``converged``.
        """
        paid = np.argsort(-self.x, kind="stable")[: np.count_nonzero(self.x)]
        return self.notes | {
            "paid": paid,
            "pairs": np.column_stack((self.payments.states[paid], self.payments.actions[paid])),
            "amounts": self.x[paid],
            "contributions": contributions(self.objective.value, self.x, paid[:MOST_MEASURED]),
        }
