"""The base classes of every strategy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from stackelberg.briefing import Briefing

Observation: TypeAlias = dict[str, Any]


class Agent(ABC):
    """A player. Only ``act`` must be written.

    Each run works on a fresh copy: keep settings in ``__init__``, and set up state in ``begin``.
    """

    batched: bool = False
    """Whether observations, rewards and actions carry a leading axis of seeds."""

    needs: tuple[str, ...] = ()
    """The briefing fields that the agent reads. A game that lacks one is refused."""

    def begin(self, briefing: Briefing, rng: Any) -> None:  # noqa: B027
        """Start a run. ``rng`` is a NumPy Generator, or ``Streams`` if the agent is batched."""

    @abstractmethod
    def act(self, observation: Observation) -> ArrayLike:
        """This round's action."""

    def observe(self, observation: Observation, reward: Any) -> None:  # noqa: B027
        """Learn from a round, after the follower has responded."""

    def end(self) -> None:  # noqa: B027
        """Close a run after its last round. Raise here if its result cannot be trusted."""


class Leader(Agent):
    """The player who announces first."""

    coupled: bool = False
    """Whether the briefing also says what the follower wants. Results record this."""

    finished: Any = False
    """Set it (for each seed, if batched) to fix the result and stop early."""

    last_announcement: Any = None
    """What the environment last announced; the framework sets it before ``recommend``."""

    def recommend(self) -> ArrayLike:
        """The strategy to use if learning stopped now. It is asked for during the run too."""
        announcement: ArrayLike = self.last_announcement
        return announcement

    def report(self) -> Mapping[str, Any]:
        """Numbers and arrays (for each seed, if batched) to keep as ``result.report``."""
        return {}


class Follower(Agent):
    """The player who responds to ``observation["announced"]``."""
