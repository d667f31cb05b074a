"""The followers of a game, and the teams in which a run seats them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array

LEADER_ID = "leader_0"

Anticipation: TypeAlias = Callable[[Array, Array], Array]
"""From each seed's announcement and last moves, the moves in an equilibrium of some followers."""


def follower_id(follower: int) -> str:
    return f"follower_{follower}"


class Team(NamedTuple):
    """Followers who are one agent of the environment, under the name of the first.

    Their actions, observations and rewards have a row for each seed and member, seed by seed.
    """

    members: Sequence[int]
    anticipates: bool = False
    """As ``Follower.anticipates``."""

    @property
    def name(self) -> str:
        return follower_id(self.members[0])


class Roster:
    """Who follows in a game, and what each is told and shown. ``y`` joins their actions in order.

    This one has a single follower. A game with several returns a subclass from ``roster()``.
    """

    alike = False
    """Whether all have one space and one briefing, so that they can be seated in teams."""

    batched = True
    """Whether the followers' actions, observations and rewards have an axis of seeds."""

    def __init__(self, spaces: Sequence[Box], briefing: Callable[[], dict[str, Any]]) -> None:
        self.spaces, self._briefing = spaces, briefing

    @cached_property
    def starts(self) -> list[int]:
        """Where each follower's action begins in ``y``, and then where the last ends."""
        return [0, *accumulate(space.low.size for space in self.spaces)]

    def __len__(self) -> int:
        return len(self.spaces)

    def briefing(self, follower: int) -> dict[str, Any]:
        """The game's own fields for one follower. None refers to what another wants."""
        return self._briefing()

    def observed(self, follower: int) -> dict[str, Box]:
        """The spaces of what a follower observes beside ``announced``."""
        return {}

    def views(self, x: Array, y: Array, teams: Sequence[Team]) -> list[dict[str, Array]]:
        """What each team observes of the last moves, in new or read-only arrays.

        Followers who are ``alike`` get their rows of ``announced`` here too.
        """
        return [{} for _ in teams]

    def anticipation(self, members: Sequence[int], seeds: int) -> Anticipation | None:
        """For one run. It is None where a follower's own ``best_response`` is all there is."""
        return None

    def teams(self, given: Sequence[Team] | None) -> list[Team]:
        """The given teams, checked. By default each follower is on its own."""
        if given is None:
            return [Team([i]) for i in range(len(self))]
        if sorted(i for team in given for i in team.members) != list(range(len(self))):
            raise InputError(f"teams must hold each of the {len(self)} followers once")
        if not self.alike and len(given) < len(self):
            raise InputError("only the followers of a crowd can be in a team")
        return [Team(sorted(team.members), team.anticipates) for team in given]

    def joined(self, teams: Sequence[Team], actions: Mapping[str, Array], seeds: int) -> Array:
        """``y`` for each seed."""
        y = np.empty((seeds, self.starts[-1]))
        for team in teams:
            block, rows = self._block(y, team)
            block[:, rows] = actions[team.name].reshape(seeds, len(team.members), -1)
        return y

    def part(self, y: Array, team: Team) -> Array:
        """A team's own actions."""
        block, rows = self._block(y, team)
        return block[:, rows].reshape(len(y) * len(team.members), -1)

    def rows(self, team: Team) -> Any:
        """An index of the team along an axis of all followers."""
        return slice(None) if len(team.members) == len(self) else team.members

    def _block(self, y: Array, team: Team) -> tuple[Array, Any]:
        """A view of ``y`` as ``[seed, follower, coordinate]``, and the team's index in it."""
        if self.alike:
            return y.reshape(len(y), len(self), -1), self.rows(team)
        first = team.members[0]
        return y[:, None, self.starts[first] : self.starts[first + 1]], slice(None)
