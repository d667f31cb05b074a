"""An uncoupled leader that knows its own utility and learns how the follower responds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import ContinuousBriefing, Leader, Streams
from stackelberg.agents.leaders.response_model.experiments import Experiments
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import starts
from stackelberg.core.validate import Array


class ResponseModel(Leader):
    """Probes around its strategy, fits the follower's dynamics, and steps on where they settle.

    It learns from every round of the follower's adjustment instead of waiting for the end of it,
    and never reads its reward, so noise there does not matter. It finds a local optimum.

    Args:
        start: by default uniform in the box.
    """

    batched = True
    needs = ("utility", "response")

    def __init__(self, start: ArrayLike | None = None) -> None:
        self.start = validate.start(start)

    def begin(self, briefing: ContinuousBriefing, rng: Streams) -> None:
        first = starts("ResponseModel's start", self.start, briefing.action_space, rng)
        self.seeds = [
            Experiments(briefing.utility, start, briefing.rounds, generator)
            for start, generator in zip(first, rng.generators, strict=True)
        ]
        self._next_block()

    def _next_block(self) -> None:
        self.plan = np.stack([seed.announcements() for seed in self.seeds], axis=1)
        self.responses: list[Array] = []

    def act(self, observation: Observation) -> Array:
        announcement: Array = self.plan[len(self.responses)]
        return announcement

    def observe(self, observation: Observation, reward: Array) -> None:
        self.responses.append(observation["response"])
        if len(self.responses) == len(self.plan):
            for seed, responses in zip(self.seeds, np.stack(self.responses, axis=1), strict=True):
                seed.learn(responses)
            self._next_block()

    def recommend(self) -> Array:
        return np.array([seed.ascent.x for seed in self.seeds])

    def report(self) -> dict[str, Any]:
        """The last fitted derivative of the response, as ``[y coordinate, x coordinate]``."""
        return {"jacobian": [seed.jacobian for seed in self.seeds]}
