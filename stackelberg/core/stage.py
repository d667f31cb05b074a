"""The followers' part of a round, which takes one step or many."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Space

from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.errors import DivergenceError
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array

MAX_MAGNITUDE = 1e30
"""An action beyond this has diverged. Stopping here comes before a utility can overflow."""
_FLOAT = np.dtype(np.float64)

Observations: TypeAlias = dict[str, Observation]
Rewards: TypeAlias = dict[str, Any]
Extras: TypeAlias = Mapping[str, Any] | None


class Stage(ABC):
    """The state of one environment's run. Its dicts are by agent, and include the leader."""

    spaces: dict[str, tuple[Space[Any], dict[str, Space[Any]]]]
    """Each agent's actions, and what it observes beside ``announced``."""
    unpaid: Rewards
    """The rewards of an announcement. They are read-only, so all rounds can share them."""
    acting: Sequence[str] = ()
    """The followers whose next actions count. It is empty when the leader is to announce."""
    steps = 0
    """The steps of the run so far. In a simulator each follower's count apart."""
    announced: Array

    @abstractmethod
    def reset(self, rng: Streams, hidden: Mapping[str, Any], x: Array) -> None:
        """Start a run, in which ``x`` is observed until there is an announcement."""

    @abstractmethod
    def begin(self, x: Array) -> None:
        """Start a round, and set ``acting``."""

    @abstractmethod
    def step(self, actions: Mapping[str, Any]) -> tuple[Rewards, Extras]:
        """Play the followers' actions. The extras are as ``Outcome.infos``."""

    @abstractmethod
    def observations(self) -> Observations:
        """What everyone observes now."""

    @abstractmethod
    def response(self) -> Array:
        """``y`` in the last round, for each seed."""

    def place(self) -> dict[str, int]:
        """Where in the round it is, for an error's message."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release what the run has opened."""


def blank(space: Box, seeds: int) -> Any:
    """The point of a space nearest zero, which is observed until there is a real one."""
    return np.repeat(np.clip(0, space.low, space.high)[None], seeds, axis=0)


def checked_action(name: str, action: Any, space: Box, batch: int | None) -> Array:
    """An action as ``[seed, ...]``. A wrong shape, NaN or a diverged value raises."""
    shape = (batch, *space.low.shape) if batch else space.low.shape
    if type(action) is not np.ndarray or action.shape != shape or action.dtype is not _FLOAT:
        action = validate.array(name, action, shape)
    # One dot product screens every entry, and only a suspect action is looked at closely.
    if not (flat := action.ravel()).dot(flat) < MAX_MAGNITUDE:
        largest = np.abs(np.clip(validate.array(name, action), space.low, space.high)).max()
        if largest > MAX_MAGNITUDE:
            raise DivergenceError(
                f"the run diverged: {name} reached {largest:.3g}. "
                "A step may be too large, or the payoff may have no maximum"
            )
    checked: Array = action if batch else action[None]
    return checked
