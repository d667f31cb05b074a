"""Global incentive design from trajectories, with no reward learnt."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import IncentiveBriefing, InputError, Leader
from stackelberg.agents.leaders.scanning.phases import Phases
from stackelberg.agents.leaders.scanning.stages import Stages
from stackelberg.commitments.episodes import EqualCommitments
from stackelberg.core import validate
from stackelberg.core.agent import Observation, Round
from stackelberg.core.validate import Array
from stackelberg.learning.estimators import Estimator
from stackelberg.optimize.mixed_limits import MixedLimits

_ITERATIONS = 200


class ScanningDesign(Leader):
    """Scans for the payments at which the follower moves, and climbs on estimated gradients.

    It spreads 200 iterations over the run, each of at least ``commitment`` rounds, so a follower
    that learns needs only a longer run. With a ``start``, it only climbs from there.
    Levers are tried in sets, by turns with the payments.
    """

    method = "scan and climb"
    needs = ("population", "reward", "cost", "limits", "episodes")

    def __init__(self, start: ArrayLike | None = None, commitment: int = 1) -> None:
        self.start = validate.start(start)
        self.commitment = validate.whole("commitment", commitment)

    def begin(self, briefing: IncentiveBriefing, rng: np.random.Generator) -> None:
        self._begin(briefing, rng, self.start)

    def resume(
        self,
        briefing: IncentiveBriefing,
        rng: np.random.Generator,
        strategy: Array,
        past: Sequence[Round],
    ) -> None:
        self.commitment = min(self.commitment, briefing.rounds)
        self._begin(briefing, rng, strategy)

    def _begin(
        self, briefing: IncentiveBriefing, rng: np.random.Generator, start: Array | None
    ) -> None:
        if briefing.robustness.criterion:
            raise InputError(
                "AdaptiveDesign learns no reward, so it cannot design for followers that it "
                "does not meet: use RewardLearningDesign, or leave out robust"
            )
        self.estimator, limits = Estimator(briefing, rng), briefing.limits
        self.x: Array = limits.first(start)
        self.held, local = (
            EqualCommitments(briefing, self.commitment, _ITERATIONS),
            self.start is not None,
        )
        self.phases = (
            Stages(self.x, self.estimator, limits, self.held.count, local)
            if isinstance(limits, MixedLimits)
            else Phases(self.x, self.estimator, limits, self.held.count, local)
        )

    def act(self, observation: Observation) -> Array:
        return self.x

    def observe(self, observation: Observation, reward: float) -> None:
        episodes = self.held.add(observation["episodes"])
        if episodes is not None and self.held.left:
            self.phases.tell(self.estimator.plug_in(self.x, episodes))
            # The last iteration announces the recommendation, for a slow follower to adapt to.
            self.x = self.phases.x if self.held.left > 1 else self.phases.best()

    def recommend(self) -> Array:
        return self.phases.best() if self.held.left > 1 else self.x
