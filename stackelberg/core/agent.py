"""The base classes of every strategy."""

from __future__ import annotations

import inspect
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from stackelberg.core.validate import Array

Observation: TypeAlias = dict[str, Any]
Round: TypeAlias = tuple[Observation, Any]
"""What ``observe`` is given: the observation and the reward."""


class Agent(ABC):
    """A player. Only ``act`` must be written.

    Each run works on a fresh copy: keep settings in ``__init__``, and set up state in ``begin``.
    """

    batched: bool = False
    """Whether observations, rewards and actions carry a leading axis of seeds."""

    needs: tuple[str, ...] = ()
    """The briefing fields and observations that it reads. A game that lacks one is refused."""

    def __repr__(self) -> str:
        given = (f"{name}={_brief(value)}" for name, value in chosen_settings(self).items())
        return f"{type(self).__name__}({', '.join(given)})"

    def begin(self, briefing: Any, rng: Any) -> None:  # noqa: B027
        """Start a run. ``rng`` is a NumPy Generator, or ``Streams`` if the agent is batched.

        Annotate ``briefing`` with the class of its kind of game, such as ``ContinuousBriefing``.
        """

    @abstractmethod
    def act(self, observation: Observation) -> ArrayLike:
        """This round's action."""

    def observe(self, observation: Observation, reward: Any) -> None:  # noqa: B027
        """Learn from a round, after the follower has responded."""

    def end(self) -> None:  # noqa: B027
        """Close a run after its last round. Raise here if its result cannot be trusted."""

    def report(self) -> Mapping[str, Any]:
        """Numbers and arrays (for each seed, if batched) to keep in ``result.report``.

        There the names of a follower's begin with ``follower_``.
        """
        return {}


def chosen_settings(agent: Agent) -> dict[str, Any]:
    """The arguments that an agent keeps under their own names, and that are not the defaults."""
    chosen = {}
    for name, parameter in inspect.signature(type(agent)).parameters.items():
        value, default = (
            one.tolist() if hasattr(one, "tolist") else one
            for one in (getattr(agent, name, parameter.default), parameter.default)
        )
        if value is not default and (value == default) is not True:
            chosen[name] = value
    return chosen


def _brief(value: Any) -> str:
    if inspect.isroutine(value):
        return str(value.__name__)
    short = reprlib.Repr()
    short.maxother = short.maxstring = 80
    return short.repr(value)


class Leader(Agent):
    """The player who announces first."""

    coupled: bool = False
    """Whether the briefing also says what the follower wants. Results record this."""

    method: str = ""
    """The name of the algorithm, which results record. By default it is that of the class."""

    finished: Any = False
    """Set it (for each seed, if batched) to fix the result and stop early."""

    last_announcement: Any = None
    """What the environment last announced; the framework sets it before ``recommend``."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.method = vars(cls).get("method", cls.__name__)

    def resume(self, briefing: Any, rng: Any, strategy: Array, past: Sequence[Round]) -> None:
        """In place of ``begin``, take over a live session from an earlier version of this leader.

        That recommended ``strategy`` after the rounds ``past``. By default it becomes the ``start``
        of a leader that takes one.
        """
        if "start" in inspect.signature(type(self)).parameters:
            vars(self)["start"] = strategy
        self.begin(briefing, rng)

    def recommend(self) -> ArrayLike:
        """The strategy to use if learning stopped now. It is asked for during the run too."""
        announcement: ArrayLike = self.last_announcement
        return announcement


class Proxy(Leader):
    """Plays as another agent does, and shows that agent's settings as its own."""

    def __init__(self, agent: Any) -> None:
        self.agent, self.batched, self.needs = agent, agent.batched, agent.needs
        self.coupled, self.method = getattr(agent, "coupled", False), getattr(agent, "method", "")
        self.anticipates = getattr(agent, "anticipates", False)

    def __getattr__(self, name: str) -> Any:
        if name == "agent" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.agent, name)

    def begin(self, briefing: Any, rng: Any) -> None:
        self.agent.begin(briefing, rng)

    def resume(self, briefing: Any, rng: Any, strategy: Array, past: Sequence[Round]) -> None:
        self.agent.resume(briefing, rng, strategy, past)
        self.finished = self.agent.finished

    def act(self, observation: Observation) -> Any:
        return self.agent.act(observation)

    def observe(self, observation: Observation, reward: Any) -> None:
        self.agent.observe(observation, reward)
        self.finished = getattr(self.agent, "finished", False)

    def end(self) -> None:
        self.agent.end()

    def recommend(self) -> Any:
        self.agent.last_announcement = self.last_announcement
        return self.agent.recommend()

    def report(self) -> Any:
        return self.agent.report()


class Follower(Agent):
    """A player who responds to ``observation["announced"]``."""

    anticipates: bool = False
    """Whether, among several followers, it also observes ``best_response``.

    That is its own move in the Nash equilibrium of all who anticipate, against the last moves of
    the rest. The environment works it out, so no follower learns what another wants.
    """

    def exploit(self) -> None:
        """Stop exploring for good. A sampled referee asks this of the copies that it scores."""
