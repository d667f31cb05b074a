"""What a user says about a simulator, and what the leader's reward is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stackelberg.core.validate import Array


@dataclass(slots=True)
class Step:
    """One step of a simulator. Each dict is by the simulator's own names for its agents."""

    observations: dict[Any, Any]
    """After the step."""
    actions: dict[Any, Any]
    rewards: dict[Any, Any]
    infos: dict[Any, Any]
    terminations: dict[Any, bool]
    truncations: dict[Any, bool]
    time: int
    """How many steps of the episode came before it."""


@dataclass(frozen=True)
class Rules:
    """A user's simulator, as ``SimulatedGame`` describes it."""

    build: Callable[[Array], Any]
    configure: Callable[[Any, Array], object] | None
    leader_reward: Callable[[Array, Step], float]
    horizon: int | None
