"""Learning to commit in a finite game, from the follower's actions alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from stackelberg import FiniteBriefing, Leader
from stackelberg.agents.leaders.finite.learn_to_commit.history import History
from stackelberg.agents.leaders.finite.learn_to_commit.noisy import NoisyModel
from stackelberg.agents.leaders.finite.learn_to_commit.rational import RationalModel
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array, Mask

MAX_UNKNOWNS = 2_000
"""The most payoffs of one type. A round takes their square in memory, and their cube in time."""


class LearnToCommit(Leader):
    """Knows its own payoffs and the prior, and sees one action of the follower in each round.

    It takes the follower to be rational until the same commitment gets two answers, and from then
    on fits a quantal one. It reports that ``model``, and the fitted ``follower_payoff``.
    """

    needs = ("payoff", "prior", "action")

    def begin(self, briefing: FiniteBriefing, rng: np.random.Generator) -> None:
        name = "the number of a type's payoffs for LearnToCommit"
        validate.whole(name, briefing.payoff.table[0].size, high=MAX_UNKNOWNS)
        self.briefing, self.rng = briefing, rng
        self.history = History(briefing.payoff, briefing.prior)
        self.model: RationalModel | NoisyModel = RationalModel(briefing, rng)

    def act(self, observation: Observation) -> Array:
        return self.model.announce()

    def observe(self, observation: Observation, reward: float) -> None:
        x, action, model = observation["announced"], int(observation["action"][0]), self.model
        kinds = self._kinds(x, action, reward)
        self.history.add(x, action, kinds)
        if isinstance(model, NoisyModel):
            model.observed()
            return
        model.observe(x, action, kinds)
        if model.refuted:
            self.model = NoisyModel(self.briefing, self.rng, self.history, model.best)

    def recommend(self) -> Array:
        return self.model.best

    def report(self) -> dict[str, Any]:
        return {"model": self.model.name, "follower_payoff": self.model.tables().mT.copy()}

    def _kinds(self, x: Array, action: int, reward: float) -> Mask:
        """The types that could have paid this reward; all of them, if none could."""
        own, met = self.briefing.payoff, self.briefing.prior > 0
        if len(met) == 1:
            return met
        fits = met & (np.abs(own(x[None])[0, :, action] - reward) <= 1e-9 * own.range)
        return fits if fits.any() else met
