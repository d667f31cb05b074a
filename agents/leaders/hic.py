"""Hi-C: hierarchical learning with commitments (Loftin, Çelikok, van Hoof, Kaski and Oliehoek)."""

from typing import Any

from numpy.typing import ArrayLike

from stackelberg import Briefing, InputError, Leader, Streams, validate
from stackelberg.agent import Observation
from stackelberg.boxes import starts
from stackelberg.commitments.calibrated import Calibrated
from stackelberg.commitments.scheduled import Scheduled, Schedules
from stackelberg.commitments.schedules import Schedule, value_at
from stackelberg.validate import Array


class HiC(Leader):
    """Perturbs its strategy, commits to it while the follower adapts, and learns from the payoff.

    It reads only its own reward and the follower's moves, so it plays any game. It finds a local
    optimum. Given no schedule it calibrates itself; given all three it makes the published update
    x ← x + αₙ·f₁/(δₙΔₙ), with Δₙ uniform on {−1, 1}ᵈ.

    Args:
        step, perturbation, commitment: αₙ, δₙ and the length kₙ in rounds. Each is a number or a
            function of n = 1, 2, … (see ``stackelberg.commitments.schedules``).
        payoff_average: subtract a moving average of earlier payoffs, with this factor.
        burn_in: make no update in this many first commitments.
        start: by default uniform in the box.
    """

    batched = True

    def __init__(
        self,
        step: Schedule | None = None,
        perturbation: Schedule | None = None,
        commitment: Schedule | None = None,
        *,
        payoff_average: float | None = None,
        burn_in: int = 0,
        start: ArrayLike | None = None,
    ) -> None:
        self.start = None if start is None else validate.array("start", start, (None,))
        self.schedules = None
        given = {"step": step, "perturbation": perturbation, "commitment": commitment}
        if step is not None and perturbation is not None and commitment is not None:
            if payoff_average is not None:
                payoff_average = validate.number("payoff_average", payoff_average, low=0, high=1)
            burn_in = validate.whole("burn_in", burn_in, low=0)
            self.schedules = Schedules(step, perturbation, commitment, payoff_average, burn_in)
            for name in given:
                value_at(name, getattr(self.schedules, name), 1)
        elif burn_in or any(setting is not None for setting in (*given.values(), payoff_average)):
            missing = " and ".join(name for name, setting in given.items() if setting is None)
            raise InputError(
                f"HiC lacks {missing}: give step, perturbation and commitment for the published "
                "algorithm, or no setting for one that calibrates itself"
            )

    def begin(self, briefing: Briefing, rng: Streams) -> None:
        space, project = briefing.action_space, briefing.project
        start = starts("HiC's start", self.start, space, rng)
        self.rule = (
            Calibrated(space, project, start, briefing.rounds, rng)
            if self.schedules is None
            else Scheduled(space, project, start, self.schedules, rng)
        )

    def act(self, observation: Observation) -> Array:
        return self.rule.announcement

    def observe(self, observation: Observation, reward: Array) -> None:
        self.rule.learn(reward, observation.get("response"))

    def end(self) -> None:
        self.rule.check()

    def recommend(self) -> Array:
        return self.rule.x

    def report(self) -> dict[str, Any]:
        return {"commitments": self.rule.made}
