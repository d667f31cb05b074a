"""What each of several followers is told, and what it sees of the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.several.crowd import Crowd
from stackelberg.continuous.several.nash import Nash
from stackelberg.continuous.several.problem import Equilibrium, Tracker
from stackelberg.continuous.several.rivals import Rivals
from stackelberg.continuous.several.situation import own_briefing
from stackelberg.core.boxes import bounds, units
from stackelberg.core.roster import Anticipation, Roster, Team
from stackelberg.core.validate import Array


class SeveralRoster(Roster):
    """A follower observes ``others``: their last moves in order, or in a crowd their total.

    There it also observes its own ``trait``.
    """

    def __init__(self, problem: Equilibrium) -> None:
        super().__init__(problem.players.spaces, dict)
        self.problem, self.players = problem, problem.players
        self.alike, self.n = isinstance(self.players, Crowd), problem.limits.split

    def _own(self, follower: int) -> tuple[Any, slice]:
        """Its problem, and where the others are in its situation."""
        if isinstance(self.players, Crowd):
            return self.players.own, slice(self.n, self.n + self.players.d)
        assert isinstance(self.players, Rivals)
        return self.players.own[follower], slice(self.n, None)

    def briefing(self, follower: int) -> dict[str, Any]:
        problem, others = self._own(follower)
        space = problem.follower.leader_space
        reach = np.zeros(space.shape)
        reach[others] = (
            units(self.spaces[0]) * (len(self) - 1) if self.alike else units(space)[others]
        )
        return own_briefing(problem, reach)

    def observed(self, follower: int) -> dict[str, Box]:
        problem, others = self._own(follower)
        low, high = bounds(problem.follower.leader_space)
        parts = {"others": others} | ({"trait": slice(others.stop, None)} if self.alike else {})
        return {name: Box(low[p], high[p], dtype=np.float64) for name, p in parts.items()}

    def views(self, x: Array, y: Array, teams: Sequence[Team]) -> list[dict[str, Array]]:
        if not isinstance(crowd := self.players, Crowd):
            ends = ((self.starts[i], self.starts[i + 1]) for (i,), _ in teams)
            return [{"others": np.concatenate([y[:, :a], y[:, b:]], axis=1)} for a, b in ends]
        n, d, situations = self.n, crowd.d, crowd.situations(x, y)[0]
        views = []
        for team in teams:
            own = situations
            if len(team.members) < len(self):
                own = situations[(len(self) * np.arange(len(y))[:, None] + team.members).ravel()]
            views.append(
                {"announced": own[:, :n], "others": own[:, n : n + d], "trait": own[:, n + d :]}
            )
        return views

    def anticipation(self, members: Sequence[int], seeds: int) -> Anticipation:
        if len(members) == len(self):
            trackers = [Tracker(self.problem) for _ in range(seeds)]
            return lambda x, _: np.array([one.response(x[row]) for row, one in enumerate(trackers)])
        searches = [Nash(self.players, np.array(members)) for _ in range(seeds)]

        def answer(nash: Nash, x: Array, last: Array) -> Array:
            y = nash.near(x, last)
            return np.asarray(nash.every(x, last[None])[0] if y is None else y)

        return lambda x, y: np.array(list(map(answer, searches, x, y)))
