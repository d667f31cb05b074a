"""The usual stage: all followers move once, and ``Game.play`` says what comes of it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game, Outcome
from stackelberg.core.roster import LEADER_ID, Roster, Team
from stackelberg.core.stage import Extras, Observations, Rewards, Stage, blank, checked_action
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array


class OneMove(Stage):
    def __init__(
        self, game: Game, roster: Roster, teams: Sequence[Team], batch: int | None
    ) -> None:
        self.game, self.roster, self.teams, self.batch = game, roster, teams, batch
        self._size, self._several = batch or 1, len(roster) > 1
        self._names = [team.name for team in teams]
        self._observed = game.observed()
        self.spaces = {LEADER_ID: (game.leader_space, {**self._observed})}
        for team in teams:
            own, seen = roster.spaces[team.members[0]], roster.observed(team.members[0])
            told = {"best_response": own} if team.anticipates and self._several else {}
            self.spaces[team.name] = own, {**seen, **told}
        rows = [1, *(len(team.members) for team in teams)]
        nothing = (np.broadcast_to(0.0, batch * count) if batch else 0.0 for count in rows)
        self.unpaid = dict(zip(self.spaces, nothing, strict=True))

    def reset(self, rng: Streams, hidden: Mapping[str, Any], x: Array) -> None:
        self._rng, self._hidden, self.announced, self.acting, self.steps = rng, hidden, x, (), 0
        self._seen: Mapping[str, Any] = {k: blank(v, self._size) for k, v in self._observed.items()}
        if self._several:
            self._y = self._anticipated = blank(self.game.follower_space, self._size)
            members = sorted(i for team in self.teams if team.anticipates for i in team.members)
            self._anticipate = self.roster.anticipation(members, self._size) if members else None

    def begin(self, x: Array) -> None:
        self.announced = x
        if self._several and self._anticipate:
            self._anticipated = self._anticipate(x, self._y)
        self.acting = self._names

    def step(self, actions: Mapping[str, Any]) -> tuple[Rewards, Extras]:
        game = self.game
        if self._several:
            y = self._moves(actions)
        else:
            move = actions.get(self._names[0])
            y = checked_action("the follower's action", move, game.follower_space, self.batch)
        self._y = game.admit_under(self.announced, y)
        outcome = game.play(self.announced, self._y, self._rng, self._hidden)
        if not self.steps:
            self._check_outcome(outcome)
        earned, paid, self._seen, extras = outcome
        if not math.isfinite(np.dot(earned, paid.sum(axis=1) if self._several else paid)):
            validate.array("the leader's reward", earned)
            validate.array("the follower's reward", paid)
        self.acting, self.steps = (), self.steps + 1
        if self._several:
            shares = {team.name: paid[:, self.roster.rows(team)].ravel() for team in self.teams}
            rewards = {LEADER_ID: earned, **shares}
        else:
            rewards = {LEADER_ID: earned, self._names[0]: paid}
        if self.batch:
            return rewards, extras
        return {agent: float(reward[0]) for agent, reward in rewards.items()}, extras

    def response(self) -> Array:
        y: Array = self._y
        return y

    def observations(self) -> Observations:
        x = self.announced if self.batch else self.announced[0]
        leader = {"announced": x.copy()}
        for name, seen in self._seen.items():
            leader[name] = (seen if self.batch else seen[0]).copy()
        if not self._several:
            return {LEADER_ID: leader, self._names[0]: {"announced": x.copy()}}
        observations = {LEADER_ID: leader}
        views = self.roster.views(self.announced, self._y, self.teams)
        for name, team, view in zip(self._names, self.teams, views, strict=True):
            if "announced" not in view:
                view["announced"] = self.announced.copy()
            if team.anticipates:
                view["best_response"] = self.roster.part(self._anticipated, team).copy()
            observations[name] = view if self.batch else {k: v[0] for k, v in view.items()}
        return observations

    def _moves(self, actions: Mapping[str, Any]) -> Array:
        """Several followers' actions, checked and joined."""
        checked = {
            name: checked_action(
                f"{name}'s action",
                actions.get(name),
                self.roster.spaces[team.members[0]],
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
