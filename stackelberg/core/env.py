"""The one environment through which a leader and its followers meet."""

import copy
import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Dict
from pettingzoo import ParallelEnv

from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.briefing import Briefing
from stackelberg.core.errors import DivergenceError, InputError, locate
from stackelberg.core.game import Game, Outcome
from stackelberg.core.roster import LEADER_ID, Roster, Team
from stackelberg.core.streams import ENVIRONMENT, Streams
from stackelberg.core.validate import Array

MAX_ROUNDS = 10**12
MAX_MAGNITUDE = 1e30
"""An action beyond this has diverged. Stopping here comes before a utility can overflow."""
_FLOAT = np.dtype(np.float64)

Observations: TypeAlias = dict[str, Observation]
Infos: TypeAlias = dict[str, dict[str, Any]]


class StackelbergEnv(ParallelEnv):  # type: ignore[misc]
    """A game as a PettingZoo ``ParallelEnv``.

    A round is two steps: the leader announces, which pays nothing, then all followers respond.
    ``infos[agent]["active_agent"]`` names who moves next, with ``follower_0`` for all followers;
    the other side's actions are ignored. ``reset`` puts each player's briefing in
    ``infos[agent]["briefing"]``.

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
        self._names = [team.name for team in self.teams]
        self._several = len(roster) > 1
        self.possible_agents = [LEADER_ID, *self._names]
        self.agents: list[str] = []
        self._never = dict.fromkeys(self.possible_agents, False)
        rows = [1, *(len(team.members) for team in self.teams)]
        nothing = (np.broadcast_to(0.0, self._size * count) for count in rows)
        self._unpaid = dict(zip(self.possible_agents, nothing, strict=True))
        """The rewards of an announcement. They are read-only, so all rounds can share them."""
        self._observed = game.observed()
        spaces = {LEADER_ID: (game.leader_space, self._observed)}
        for team in self.teams:
            own, seen = roster.spaces[team.members[0]], roster.observed(team.members[0])
            told = {"best_response": own} if team.anticipates and self._several else {}
            spaces[team.name] = own, seen | told
        self.action_spaces = {agent: copy.deepcopy(own) for agent, (own, _) in spaces.items()}
        self.observation_spaces = {
            agent: Dict(copy.deepcopy([("announced", game.leader_space), *more.items()]))
            for agent, (_, more) in spaces.items()
        }
        self._rng: Streams | None = None

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Dict:
        return self.observation_spaces[agent]

    def reset(
        self, seed: int | Sequence[int] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        if seed is not None or self._rng is None:
            self._rng = Streams(self._seeds(seed), ENVIRONMENT)
        self.agents = self.possible_agents.copy()
        self.round, self._responding = 1, False
        self.hidden = self.game.draw_hidden(self._rng)
        self.announced = self.game.project(self._blank(self.game.leader_space))
        self._seen: Mapping[str, Any] = {k: self._blank(v) for k, v in self._observed.items()}
        if self._several:
            self.response = self._anticipated = self._blank(self.game.follower_space)
            members = sorted(i for team in self.teams if team.anticipates for i in team.members)
            self._anticipate = self.roster.anticipation(members, self._size) if members else None
        told = briefings(self.game, self.rounds, self.coupled, self.teams)
        return self._observations(), {
            agent: {"active_agent": LEADER_ID, "briefing": briefing}
            for agent, briefing in told.items()
        }

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, Any], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise InputError("no run is under way: call reset() before step()")
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {actions!r:.80}")
        try:
            rewards, extras = (
                self._respond(actions) if self._responding else self._announce(actions)
            )
        except InputError as error:
            locate(error, round=self.round)
            raise
        self._responding = not self._responding
        agents, active = self.agents, self._names[0] if self._responding else LEADER_ID
        infos: Infos = {}
        for agent in agents:
            infos[agent] = {"active_agent": active}
        if extras:
            for info in infos.values():
                info.update({k: list(v) if self.batch else v[0] for k, v in extras.items()})
        if not self.batch:
            rewards = {agent: float(reward[0]) for agent, reward in rewards.items()}
        over = self.round > self.rounds
        if over:
            self.agents = []
        truncated = dict.fromkeys(agents, True) if over else self._never.copy()
        return self._observations(), rewards, self._never.copy(), truncated, infos

    def _announce(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], None]:
        x = checked_action(
            "the leader's action", actions.get(LEADER_ID), self.game.leader_space, self.batch
        )
        self.announced = self.game.project(x)
        if self._several and self._anticipate:
            self._anticipated = self._anticipate(self.announced, self.response)
        return self._unpaid.copy(), None

    def _respond(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], Mapping[str, Any] | None]:
        game = self.game
        self.response = game.admit_under(self.announced, self._moves(actions))
        assert self._rng is not None
        outcome = game.play(self.announced, self.response, self._rng, self.hidden)
        if self.round == 1:
            self._check_outcome(outcome)
        earned, paid, self._seen, extras = outcome
        if not math.isfinite(np.dot(earned, paid.sum(axis=1) if self._several else paid)):
            validate.array("the leader's reward", earned)
            validate.array("the follower's reward", paid)
        self.round += 1
        if not self._several:
            return {LEADER_ID: earned, self._names[0]: paid}, extras
        shares = {team.name: paid[:, self.roster.rows(team)].ravel() for team in self.teams}
        return {LEADER_ID: earned, **shares}, extras

    def _moves(self, actions: Mapping[str, Any]) -> Array:
        """The followers' actions, checked and joined."""
        if not self._several:
            action, space = actions.get(self._names[0]), self.game.follower_space
            return checked_action("the follower's action", action, space, self.batch)
        checked = {
            name: checked_action(
                f"{name}'s action",
                actions.get(name),
                self.action_spaces[name],
                self.batch and self.batch * len(team.members),
            )
            for name, team in zip(self._names, self.teams, strict=True)
        }
        return self.roster.joined(self.teams, checked, self._size)

    def _check_outcome(self, outcome: object) -> None:
        """Mistakes of form in a game's rules show in the first round, so only it pays for this."""
        name = f"{type(self.game).__name__}.play()"
        if not isinstance(outcome, Outcome):
            raise InputError(f"{name} must return an Outcome, not {outcome!r:.80}")
        shapes = (self._size,), (self._size, *[len(self.roster)] * self._several)
        if (np.shape(outcome.leader_reward), np.shape(outcome.follower_reward)) != shapes:
            raise InputError(
                f"each reward from {name} must be an array with an entry for each seed"
            )
        for key, space in self._observed.items():
            shape = (self._size, *space.shape)
            validate.array(f"{key!r} from {name}", outcome.seen.get(key), shape)

    def _observations(self) -> Observations:
        x = self.announced if self.batch else self.announced[0]
        leader = {"announced": x.copy()}
        for name, seen in self._seen.items():
            leader[name] = (seen if self.batch else seen[0]).copy()
        if not self._several:
            return {LEADER_ID: leader, self._names[0]: {"announced": x.copy()}}
        observations = {LEADER_ID: leader}
        views = self.roster.views(self.response, self.teams)
        for name, team, view in zip(self._names, self.teams, views, strict=True):
            view = {"announced": self.announced.repeat(len(team.members), axis=0), **view}
            if team.anticipates:
                view["best_response"] = self.roster.part(self._anticipated, team).copy()
            observations[name] = view if self.batch else {k: v[0] for k, v in view.items()}
        return observations

    def _blank(self, space: Box) -> Any:
        """The point of a space nearest zero, which is observed until there is a real one."""
        return np.repeat(np.clip(0, space.low, space.high)[None], self._size, axis=0)

    def _seeds(self, seed: int | Sequence[int] | None) -> list[int]:
        if seed is None:
            return [secrets.randbits(63) for _ in range(self._size)]
        seeds = list(seed) if isinstance(seed, Sequence) else [seed]
        if len(seeds) != self._size:
            raise InputError(f"this environment takes {self._size} seeds, not {len(seeds)}")
        return [validate.whole("seed", one, low=0) for one in seeds]


def add_infos(observations: Observations, infos: Infos) -> None:
    """Add to the observations what travelled beside them, such as episodes."""
    for agent, info in infos.items():
        observations[agent].update({k: v for k, v in info.items() if k != "active_agent"})


def checked_roster(game: Game) -> Roster:
    if not hasattr(game, "project"):
        raise InputError(
            f"{type(game).__name__}.__init__ must call super().__init__ with its spaces"
        )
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


def checked_action(name: str, action: Any, space: Box, batch: int | None) -> Array:
    """An action as ``[seed, ...]``. A wrong shape, NaN or a diverged value raises."""
    shape = (batch, *space.shape) if batch else space.shape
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
