"""Finding out the type of one particular follower, an episode at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import InferenceBriefing, InputError, Leader
from stackelberg.agents.leaders.inference.design_library import DesignLibrary, Suspects, suspects
from stackelberg.core import validate
from stackelberg.core.agent import Observation, Round
from stackelberg.core.validate import Array
from stackelberg.incentive.payoff import Payoff
from stackelberg.inference.entropy import posterior
from stackelberg.inference.problem import InferenceProblem


class Identification(Leader):
    """Updates its belief after each round, redesigns, and stops once a type has ``confidence``.

    It plays an ``InferenceGame`` with ``fixed_type=True``. The first design is ``start`` or else
    searched for, at ``effort`` times the length of ``InferenceDesign``'s search. With
    ``redesign=False`` it keeps that design.
    """

    needs = ("observer", "types", "fixed_type")

    def __init__(
        self,
        confidence: float = 0.99,
        redesign: bool = True,
        start: ArrayLike | None = None,
        effort: float = 0.4,
    ) -> None:
        self.confidence = validate.number("confidence", confidence)
        self.redesign = validate.flag("redesign", redesign)
        if not 0 < self.confidence < 1:
            raise InputError(
                f"confidence must be between 0 and 1, such as 0.99, not {confidence:g}"
            )
        self.start = validate.start(start)
        self.effort = validate.effort(effort)

    def begin(self, briefing: InferenceBriefing, rng: np.random.Generator) -> None:
        if not briefing.fixed_type:
            raise InputError(
                "Identification needs one follower throughout, but this game draws a new type for "
                "each episode: give the game fixed_type=True"
            )
        self.problem, limits = InferenceProblem.from_briefing(briefing), briefing.limits
        start = None if self.start is None else limits.first(self.start)
        self.library = DesignLibrary.shared(self.problem, limits, self.effort, start)
        self.response = self.library.first[0].response
        self.met: set[Suspects] = set()
        self.belief, self.log_likelihood = self.problem.prior, np.zeros(len(briefing.types))
        self.episodes, self.spent = 0, np.zeros(len(self.belief))

    def resume(
        self,
        briefing: InferenceBriefing,
        rng: np.random.Generator,
        strategy: Array,
        past: Sequence[Round],
    ) -> None:
        self.begin(briefing, rng)
        for observation, reward in past:
            self.response = self.problem.followers.respond(observation["announced"])
            self.observe(observation, reward)

    def act(self, observation: Observation) -> Array:
        if self.redesign and self.episodes:
            self.met.add(suspects(self.belief))
            self.response = self.library.best(self.belief, sorted(self.met)).response
        return self.response.x.copy()

    def observe(self, observation: Observation, reward: float) -> None:
        problem, readings = self.problem, observation["readings"]
        logs = self.log_likelihood + problem.recorded(self.response, readings).sum(axis=0)
        if not (belief := posterior(logs, problem.prior)).any():
            raise InputError("no one type can have produced all the readings so far")
        self.log_likelihood, self.belief = logs, belief
        self.episodes += len(readings)
        self.spent += Payoff(None, problem.cost).spent_by_type(self.response)
        self.finished = bool(self.belief.max() >= self.confidence)

    def report(self) -> dict[str, Any]:
        """The likeliest type and its probability, whether that was enough, and what it took."""
        return {
            "type": int(self.belief.argmax()),
            "probability": float(self.belief.max()),
            "confident": self.finished,
            "belief": self.belief,
            "episodes": self.episodes,
            "spent": float(self.belief @ self.spent),
        }
