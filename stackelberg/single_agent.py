"""The environment with all players but one fixed, for a reinforcement-learning library."""

from __future__ import annotations

import copy
from typing import Any

import gymnasium
import numpy as np

from stackelberg.core import validate
from stackelberg.core.agent import Follower, Leader, Observation
from stackelberg.core.env import StackelbergEnv, checked_roster
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.roster import LEADER_ID, Team, follower_id
from stackelberg.core.rounds import follow
from stackelberg.core.seats import (
    Followers,
    check_pairing,
    check_role,
    first_seed,
    lineup,
    seat,
    seat_followers,
)
from stackelberg.core.streams import LEADER, Streams


class SingleAgentEnv(gymnasium.Env[Observation, Any]):
    """A Gymnasium ``Env`` in which the caller plays against a ``fixed`` leader or followers.

    A step is a round and an episode is ``rounds`` of them, with fresh copies of the fixed agents. A
    caller who follows observes the announcement that it is about to answer. ``reset`` gives the
    caller's briefing in ``info``, and a step gives there what travels beside the observation.

    In a simulator a caller who follows takes a step for each of its moves, and
    ``info["episode_over"]`` says whether that was its last in the simulator's episode.

    Among several followers the caller is number ``follower``, and ``others`` play the rest.
    """

    def __init__(
        self,
        game: Game,
        fixed: Leader | Followers,
        rounds: int,
        *,
        others: Followers = (),
        follower: int = 0,
    ) -> None:
        if not isinstance(fixed, Leader | Follower | list | tuple):
            raise InputError(f"fixed must be a Leader or a Follower, not {fixed!r:.80}")
        check_role("game", game, Game)
        count = len(checked_roster(game))
        if isinstance(fixed, Leader):
            place = validate.whole("follower", follower, low=0, high=count - 1)
            if count > 1 and others == ():
                raise InputError(f"this game has {count} followers: give others= to play the rest")
            self.leader: Leader | None = fixed
            self.own, self.followers = follower_id(place), lineup(game, others, without=place)
            teams = [Team([place]), *(team for team, _ in self.followers)]
        else:
            self.leader, self.own, self.followers = None, LEADER_ID, lineup(game, fixed)
            teams = [team for team, _ in self.followers]
        coupled = bool(self.leader and self.leader.coupled)
        self.env = StackelbergEnv(game, rounds, coupled=coupled, batch=1, teams=teams)
        check_pairing(game, rounds, self.leader, self.followers)
        self._has_axis = self.env.roster.batched or not self.leader
        self.action_space = self.env.action_space(self.own)
        self.observation_space = self.env.observation_space(self.own)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        seeds = [int(self.np_random.integers(2**63)) if seed is None else seed]
        self._observations, infos = self.env.reset(seed=seeds)
        self.agents = seat_followers(self.env, self.followers, infos, seeds)
        self._caller = _Caller()
        self._players = {**self.agents, self.own: self._caller}
        if self.leader:
            rng = Streams(seeds, LEADER)
            self.agents[LEADER_ID] = seat(self.leader, infos[LEADER_ID]["briefing"], rng)
            self._play_others()
        return self._plain(self._observations[self.own]), {"briefing": infos[self.own]["briefing"]}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._has_axis:
            action = validate.array("action", action, self.action_space.shape)[np.newaxis]
        if not self.env.agents:
            self.env.step({})  # It raises, and says to reset.
        if self.leader:
            self._caller.action = action
            reward = self._follow()
        else:
            self._observations = self.env.step({LEADER_ID: action})[0]
            while self.env.stage.acting:
                reward = self._follow()
        seen = self._plain(self._observations[self.own])
        declared = self.env.observation_space(self.own).spaces
        info = {name: seen.pop(name) for name in [*seen] if name not in declared}
        if "terminated" in seen and self.leader:
            info["episode_over"] = bool(seen["terminated"] or seen["truncated"])
        if self.leader:
            self._play_others()
        if not self.env.agents:
            for agent in self.agents.values():
                agent.end()
            terminated = bool(self.leader and seen.get("terminated"))
            return seen, reward, terminated, not terminated, info
        if self.leader:
            seen = self._plain(self._observations[self.own])
        return seen, reward, False, False, info

    def close(self) -> None:
        self.env.close()

    def _follow(self) -> float:
        """Play one step of the followers, and return the caller's reward."""
        self._observations, rewards = follow(self.env, self._players, self._observations)
        if self.leader and not self.env.stage.acting:
            self.agents[LEADER_ID].observe(self._observations[LEADER_ID], rewards[LEADER_ID])
        return float(np.ravel(rewards[self.own])[0])

    def _play_others(self) -> None:
        """Play on until a caller who follows must move, or the run is over."""
        env = self.env
        while env.agents and self.own not in env.stage.acting:
            if env.stage.acting:
                self._follow()
            else:
                x = self.agents[LEADER_ID].act(self._observations[LEADER_ID])
                self._observations = env.step({LEADER_ID: x})[0]

    def _plain(self, observation: Observation) -> Observation:
        """In new arrays, without the axis of seeds."""
        return first_seed(observation) if self._has_axis else copy.deepcopy(observation)


class _Caller(Follower):
    """Plays the action that the caller has given."""

    action: Any

    def act(self, observation: Observation) -> Any:
        return self.action
