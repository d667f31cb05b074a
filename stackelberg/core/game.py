"""What every game provides to the environment, and to reports as their referee."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from stackelberg.core import validate
from stackelberg.core.boxes import Clip, flat_box, inside
from stackelberg.core.briefing import Briefing, LeaderBriefing
from stackelberg.core.errors import InputError
from stackelberg.core.projection import check_projection
from stackelberg.core.roster import Roster
from stackelberg.core.run import TracedRun
from stackelberg.core.stage import Stage, blank
from stackelberg.core.streams import Streams
from stackelberg.core.text import counted
from stackelberg.core.validate import Array, Indices

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Outcome(NamedTuple):
    """What one round yields. Every entry has a leading axis of seeds."""

    leader_reward: Array
    follower_reward: Array
    """With several followers it is ``[seed, follower]``."""
    seen: Mapping[str, Any]
    """The leader's observation, as in ``Game.observed``. The environment hands out copies."""
    infos: Mapping[str, Any] | None = None
    """For both players: ragged data such as episodes, as a list over seeds of read-only items."""


Draw: TypeAlias = Callable[["Figure", Mapping[str, NDArray[Any]]], object]


class Exhibit(NamedTuple):
    """Plain data about one result, which is saved with it and can be shown without the game."""

    name: str
    """The stem of the file that it becomes."""
    kind: str | Draw
    """``"table"`` (columns, printed and saved as CSV), a module of ``stackelberg.plots``, or a
    function ``draw(figure, data)`` at the top level of a module, which is saved by its name."""
    data: Mapping[str, ArrayLike]


class Game(ABC):
    """The rules of a round, and the referee. A game keeps no state of a run.

    ``x`` is the leader's announcement and ``y`` the follower's action. Methods that take ``Array``
    arguments get a leading axis of seeds, and leave the arguments as they are.
    """

    briefings: tuple[type[LeaderBriefing], type[Briefing]] = (LeaderBriefing, Briefing)
    """The classes that declare the fields of the leader's and the follower's briefing."""

    extras: tuple[str, ...] = ()
    """The names in ``Outcome.infos``, which an agent's ``needs`` may then list."""

    records: int = 200
    """The most rounds that a history keeps. Lower it where the referee is slow."""

    solver: Any = None
    """The leader that ``solve`` plays: a class, a method that makes one, or a built-in one's name.

    It is called with the keyword ``effort``, and with any further options given to ``solve``.
    """

    referee_rounds: int | None = None
    """A sampled referee plays one to two times so many rounds. By default it goes by the run."""

    def __init__(
        self,
        leader_space: Box,
        follower_space: Box,
        project: Callable[[ArrayLike], Array] | None = None,
    ) -> None:
        """``project`` maps one ``x``, or an axis of them, to a new array within the game's limits.

        Leaders are handed it, so it must not refer to the game. By default it clips to the box.
        """
        if not isinstance(follower_space, Box):
            raise InputError(f"follower_space must be a gymnasium Box, not {follower_space!r:.80}")
        self.leader_space = leader_space = flat_box("leader_space", leader_space)
        self.follower_space = follower_space
        if project is not None:
            check_projection(project, leader_space)
        self.project = Clip(leader_space) if project is None else project
        self._clip_response = Clip(follower_space)

    @abstractmethod
    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        """The game's own fields for the leader.

        None refers to the game or lets an agent change it. Unless ``coupled``, none refers to what
        the follower wants.
        """

    @abstractmethod
    def follower_briefing(self) -> dict[str, Any]:
        """The game's own fields for the follower.

        With a ``best_response``, as in ``FollowerBriefing``, ``BestResponse()`` can play the game.
        """

    def roster(self) -> Roster:
        """The followers. By default there is one, with ``follower_briefing``."""
        return Roster([self.follower_space], self.follower_briefing)

    def new_stage(self, batch: int | None) -> Stage | None:
        """A new stage, if the followers take many steps in a round. It then replaces ``play``."""
        return None

    @abstractmethod
    def observed(self) -> dict[str, Box]:
        """The spaces of what the leader observes beside ``announced``."""

    def observation_of(self, response: Any) -> dict[str, Any]:
        """What the leader observes of a response that a user saw outside the simulator."""
        ((name, space),) = self.observed().items()
        seen = inside("response", response, space)
        for place in np.argwhere((seen % 1 != 0) & (space.dtype.kind != "f"))[:1].tolist():
            raise InputError(f"response{place} is {seen[tuple(place)]:g}, not a whole number")
        return {name: seen.astype(space.dtype)}

    def observation_under(self, x: Array, response: Any) -> dict[str, Any]:
        """The same, for a game in which that also depends on the one announcement ``x``."""
        return self.observation_of(response)

    def draw_hidden(self, rng: Streams) -> dict[str, Any]:
        """Facts drawn once for each seed and shown to neither player, as ``[seed, ...]``."""
        return {}

    def admit(self, y: Array) -> Array:
        """The follower's finite action as it is played, in a new array."""
        return self._clip_response(y)

    def admit_under(self, x: Array, y: Array) -> Array:
        """The same, for a game in which what the follower may do depends on the announcement."""
        return self.admit(y)

    @abstractmethod
    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        """One round, for a projected ``x`` and an admitted ``y``."""

    @property
    def exact_referee(self) -> bool:
        """Whether it defines ``values``. If not, a sampled referee judges its runs."""
        return type(self).values is not Game.values

    def values(self, x: Array) -> Array:
        """The leader's true payoffs, net of cost, against a follower who best responds.

        Minus infinity says that an announcement is infeasible. A game that defines this also
        defines ``follower_values`` and ``realised``.
        """
        raise InputError(
            f"{type(self).__name__} has no exact referee, as it defines no values(). "
            "estimate_value(game, x, follower) samples one"
        )

    def follower_values(self, x: Array) -> Array:
        """The follower's payoffs when it best responds. Those of several are summed."""
        raise InputError(f"{type(self).__name__} defines no follower_values()")

    def values_by_follower(self, x: Array) -> Array:
        """The same, as ``[seed, follower]``."""
        return self.verdict("follower_values", x)[:, None]

    def realised(self, x: Array, y: Array) -> Array:
        """The leader's true payoffs, net of cost and free of noise, against the actions ``y``."""
        raise InputError(f"{type(self).__name__} defines no realised()")

    def best_responses(self, x: Array) -> Array | None:
        """The actions that ``values`` assumes, or None if the game does not know them."""
        respond = self.follower_briefing().get("best_response")
        return None if respond is None else np.asarray(respond(x.copy()))

    def having_seen(self, played: Array) -> Game:
        """The referee for rows whose follower has played the moves ``[row, move, ...]``.

        One that searches for best responses must do no worse than those.
        """
        return self

    def measures(self, x: Array) -> dict[str, Any]:
        """The referee's further columns for a summary, with one number for each ``x``."""
        return {"follower_value": self.follower_values(x)} if self.exact_referee else {}

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        """Tables and pictures that explain one result."""
        return []

    def __repr__(self) -> str:
        built = hasattr(self, "project")
        return f"<{type(self).__name__}: {self.outline()}>" if built else super().__repr__()

    def outline(self) -> str:
        """The size of the game in a few words, for its repr."""
        size, followers = self.leader_space.shape[0], len(self.roster())
        return f"x in {counted(size, 'dimension')}, {counted(followers, 'follower')}"

    def x_names(self, coordinates: Indices) -> list[str]:
        """What summaries and plots call some coordinates of ``x``."""
        return [f"x[{i}]" for i in coordinates]

    def y_names(self, coordinates: Indices) -> list[str]:
        """The same for the flattened ``y``."""
        return [f"y[{i}]" for i in coordinates]

    def design_table(self, x: Array) -> dict[str, Any]:
        """One ``x`` as columns: first those that name a row, and then its amount, as floats."""
        return {"coordinate": self.x_names(np.arange(len(x))), "amount": x}

    def doing_nothing(self) -> tuple[str, Array] | None:
        """The announcement that results are held against, after a few words that name it."""
        x = self.project(blank(self.leader_space, 1))[0]
        return "the allowed x nearest 0" if x.any() else "x = 0", x

    def value(self, x: ArrayLike) -> float:
        """The leader's true payoff for one ``x``, against a follower who best responds."""
        return float(self.verdict("values", self.checked(x)[None])[0])

    def follower_value(self, x: ArrayLike) -> float:
        """The follower's payoff for one ``x``, when it best responds."""
        return float(self.verdict("follower_values", self.checked(x)[None])[0])

    def verdict(self, method: str, *rows: Array) -> Array:
        """What a method of the referee returns, checked to be one finite number for each row.

        Only ``values`` may hold minus infinity.
        """
        name = f"what {type(self).__name__}.{method}() returns"
        returned = getattr(self, method)(*rows)
        if method != "values" or not isinstance(returned, np.ndarray) or returned.dtype.kind != "f":
            return validate.array(name, returned, (len(rows[0]),))
        infeasible = returned == -np.inf
        checked = validate.array(name, np.where(infeasible, 0, returned), (len(rows[0]),))
        return np.where(infeasible, -np.inf, checked)

    def checked_measures(self, x: Array) -> dict[str, Any]:
        """``measures``, checked in the same way."""
        columns = self.measures(x)
        for name, column in columns.items():
            validate.array(f"the measure {name!r}, one for each seed,", column, (len(x),))
        return {name: np.asarray(column) for name, column in columns.items()}

    def checked(self, x: ArrayLike) -> Array:
        """One ``x`` from a user, as float64. A wrong shape, NaN or a broken bound raises."""
        return inside("x", x, self.leader_space)
