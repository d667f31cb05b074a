"""The one environment through which a leader and its followers meet."""

from __future__ import annotations

import copy
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from gymnasium.spaces import Box, Dict, Space
from pettingzoo import ParallelEnv

from stackelberg.core import validate
from stackelberg.core.briefing import Briefing
from stackelberg.core.errors import InputError, locate
from stackelberg.core.game import Game
from stackelberg.core.one_move import OneMove
from stackelberg.core.roster import LEADER_ID, Roster, Team
from stackelberg.core.stage import Observations, Rewards, blank, checked_action
from stackelberg.core.streams import ENVIRONMENT, Streams

MAX_ROUNDS = 10**12

Infos: TypeAlias = dict[str, dict[str, Any]]


class StackelbergEnv(ParallelEnv):  # type: ignore[misc]
    """A game as a PettingZoo ``ParallelEnv``.

    In a round the leader announces, which pays nothing, and then the followers take as many steps
    as the game has, which is one unless it wraps a simulator. ``infos[agent]["active_agent"]``
    names who moves next, with ``follower_0`` for all followers; the other side's actions are
    ignored. ``reset`` puts each player's briefing in ``infos[agent]["briefing"]``.

    With ``batch=n``, ``reset`` takes n seeds, and every action, observation and reward has a
    leading axis of that length. ``coupled=True`` tells the leader what the followers want.
    ``teams`` puts a crowd's followers on that axis too.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "stackelberg_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        game: Game,
        rounds: int,
        *,
        coupled: bool = False,
        batch: int | None = None,
        teams: Sequence[Team] | None = None,
    ) -> None:
        if not isinstance(game, Game):
            raise InputError(f"game must be a stackelberg Game, not {game!r:.80}")
        self.game, self.coupled = game, validate.flag("coupled", coupled)
        self.rounds = validate.whole("rounds", rounds, high=MAX_ROUNDS)
        self.batch = None if batch is None else validate.whole("batch", batch)
        self._size = self.batch or 1
        self.roster = roster = checked_roster(game)
        self.teams = roster.teams(teams)
        if len(self.teams) < len(roster) and not batch:
            raise InputError("teams need an axis to share: give batch too")
        self.stage = game.new_stage(self.batch) or OneMove(game, roster, self.teams, self.batch)
        self.possible_agents = [LEADER_ID, *(team.name for team in self.teams)]
        self.agents: list[str] = []
        self._never = dict.fromkeys(self.possible_agents, False)
        spaces = self.stage.spaces
        self.action_spaces = {agent: copy.deepcopy(own) for agent, (own, _) in spaces.items()}
        self.observation_spaces = {
            agent: Dict(copy.deepcopy([("announced", game.leader_space), *more.items()]))
            for agent, (_, more) in spaces.items()
        }
        self._rng: Streams | None = None

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Dict:
        return self.observation_spaces[agent]

    def reset(
        self, seed: int | Sequence[int] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """``options["hidden"]`` takes the place of what the game would draw for the run."""
        if seed is not None or self._rng is None:
            self._rng = Streams(self._seeds(seed), ENVIRONMENT)
        self.agents, self.round, game = self.possible_agents.copy(), 1, self.game
        self.hidden = (options or {}).get("hidden") or game.draw_hidden(self._rng)
        self.stage.reset(self._rng, self.hidden, game.project(blank(game.leader_space, self._size)))
        told = briefings(game, self.rounds, self.coupled, self.teams)
        return self.stage.observations(), {
            agent: {"active_agent": LEADER_ID, "briefing": briefing}
            for agent, briefing in told.items()
        }

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, Rewards, dict[str, bool], dict[str, bool], Infos]:
        agents, stage, never = self.agents, self.stage, self._never
        if not agents:
            raise InputError("no run is under way: call reset() before step()")
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {actions!r:.80}")
        try:
            if stage.acting:
                rewards, extras = stage.step(actions)
            else:
                game, x = self.game, actions.get(LEADER_ID)
                x = checked_action("the leader's action", x, game.leader_space, self.batch)
                stage.begin(game.project(x))
                rewards, extras = stage.unpaid.copy(), None
        except Exception as error:
            locate(error, round=self.round, **stage.place())
            raise
        active, truncated = agents[1], never.copy()
        if not stage.acting:
            active = LEADER_ID
            self.round += 1
            if self.round > self.rounds:
                self.agents, truncated = [], dict.fromkeys(agents, True)
        infos: Infos = {}
        for agent in agents:
            infos[agent] = {"active_agent": active}
        if extras:
            for info in infos.values():
                info.update({k: list(v) if self.batch else v[0] for k, v in extras.items()})
        return stage.observations(), rewards, never.copy(), truncated, infos

    def close(self) -> None:
        self.stage.close()

    def _seeds(self, seed: int | Sequence[int] | None) -> list[int]:
        if seed is None:
            return [secrets.randbits(63) for _ in range(self._size)]
        seeds = list(seed) if isinstance(seed, Sequence) else [seed]
        if len(seeds) != self._size:
            raise InputError(f"this environment takes {self._size} seeds, not {len(seeds)}")
        return [validate.whole("seed", one, low=0) for one in seeds]


def checked_roster(game: Game) -> Roster:
    if not hasattr(game, "project"):
        raise InputError(
            f"{type(game).__name__}.__init__ must call super().__init__ with its spaces"
        )
    for name in ("follower_values", "realised") if game.exact_referee else ():
        if getattr(type(game), name) is getattr(Game, name):
            raise InputError(f"{type(game).__name__} defines values(), and so must define {name}()")
    return game.roster()


def briefings(
    game: Game, rounds: int, coupled: bool, teams: Sequence[Team] | None = None
) -> dict[str, Briefing]:
    """A fresh briefing for the leader, and for each follower or each of some ``teams``."""
    roster = checked_roster(game)

    def made(kind: type[Briefing], space: Box, fields: object, **more: Any) -> Briefing:
        if not isinstance(fields, dict):
            raise InputError(f"each briefing of {type(game).__name__} must be a dict, if only {{}}")
        return kind(action_space=copy.deepcopy(space), rounds=rounds, **more, **fields)

    own, project = game.leader_briefing(coupled), copy.deepcopy(game.project)
    told = {LEADER_ID: made(game.briefings[0], game.leader_space, own, project=project)}
    for team in roster.teams(None) if teams is None else teams:
        first = team.members[0]
        told[team.name] = made(game.briefings[1], roster.spaces[first], roster.briefing(first))
    return told
