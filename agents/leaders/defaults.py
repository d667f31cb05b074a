"""One name for each paper's problem, and the one place that chooses a method for it.

Given the paper's settings, each runs the published algorithm. Given none, it runs our own method.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from stackelberg import InputError, agents
from stackelberg.commitments.schedules import Schedule
from stackelberg.core import validate
from stackelberg.core.agent import Proxy, Round
from stackelberg.core.validate import Array


class HiC(Proxy):
    """``PublishedHiC`` given its three schedules, and otherwise ``TrustRegionLeader``, or
    ``ZoomingLeader`` where the briefing says that followers learn by ``trial_and_error``.

    All perturb a strategy, commit to it while the follower adapts, and learn from the payoff.
    """

    def __init__(
        self,
        step: Schedule | None = None,
        perturbation: Schedule | None = None,
        commitment: Schedule | None = None,
        *,
        payoff_average: float | None = None,
        burn_in: int = 0,
        start: ArrayLike | None = None,
        explore: bool | None = None,
    ) -> None:
        given: dict[str, Any] = {
            "step": step,
            "perturbation": perturbation,
            "commitment": commitment,
        }
        missing = [name for name, setting in given.items() if setting is None]
        if not missing:
            if explore is not None:
                raise InputError(
                    "the published Hi-C only climbs: give explore or schedules, not both"
                )
            super().__init__(
                agents.PublishedHiC(
                    **given, payoff_average=payoff_average, burn_in=burn_in, start=start
                )
            )
        elif len(missing) == len(given) and payoff_average is None and not burn_in:
            super().__init__(agents.TrustRegionLeader(start, explore))
        else:
            raise InputError(
                f"HiC lacks {' and '.join(missing)}: give step, perturbation and commitment for "
                "the published algorithm, or no setting for one that calibrates itself"
            )

    def begin(self, briefing: Any, rng: Any) -> None:
        self._suit(briefing)
        super().begin(briefing, rng)

    def resume(self, briefing: Any, *earlier: Any) -> None:
        self._suit(briefing)
        super().resume(briefing, *earlier)

    def _suit(self, briefing: Any) -> None:
        if getattr(briefing, "trial_and_error", False) and "explore" in vars(self.agent):
            super().__init__(agents.ZoomingLeader(self.start, self.explore))


class GradientDesign(Proxy):
    """``Algorithm1`` given a ``step``, and otherwise ``GlobalDesign``, or on roads ``TollDesign``.

    The follower's reward is known.
    """

    def __init__(
        self,
        step: float | None = None,
        start: ArrayLike | None = None,
        threshold: float = 1e-9,
        effort: float = 1.0,
        progress: bool = True,
    ) -> None:
        super().__init__(
            agents.GlobalDesign(start, effort, progress)
            if step is None
            else agents.Algorithm1(step, start, threshold)
        )
        if step is None:
            self.needs = ("followers",)

    def begin(self, briefing: Any, rng: Any) -> None:
        self._suit(briefing)
        super().begin(briefing, rng)

    def resume(self, briefing: Any, rng: Any, strategy: Array, past: Sequence[Round]) -> None:
        self._suit(briefing)
        super().resume(briefing, rng, strategy, past)

    def _suit(self, briefing: Any) -> None:
        if "planner" in briefing:
            self.agent = agents.TollDesign(self.start, self.effort, self.progress)


class AdaptiveDesign(Proxy):
    """``Algorithm2`` given a ``step``, and otherwise ``ScanningDesign``. No reward is learnt."""

    def __init__(
        self,
        step: float | None = None,
        start: ArrayLike | None = None,
        threshold: float = 0.0,
        commitment: int = 1,
    ) -> None:
        if threshold and step is None:
            raise InputError(
                "threshold stops Algorithm 2, which needs a step: give both or neither"
            )
        super().__init__(
            agents.ScanningDesign(start, commitment)
            if step is None
            else agents.Algorithm2(step, start, threshold, commitment)
        )


class InferenceDesign(Proxy):
    """``HypergradientDescent`` given a ``step``, and otherwise ``GlobalInferenceDesign``."""

    def __init__(
        self,
        step: float | None = None,
        start: ArrayLike | None = None,
        samples: int = 200,
        effort: float = 1.0,
        progress: bool = True,
    ) -> None:
        validate.whole("samples", samples)
        super().__init__(
            agents.GlobalInferenceDesign(start, effort, progress)
            if step is None
            else agents.HypergradientDescent(step, start, samples)
        )
