"""The environment with all players but one fixed, for a reinforcement-learning library."""

from typing import Any

import gymnasium
import numpy as np

from stackelberg.core import validate
from stackelberg.core.agent import Follower, Leader, Observation
from stackelberg.core.env import Observations, StackelbergEnv, add_infos, checked_roster
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.roster import LEADER_ID, Team, follower_id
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
from stackelberg.core.validate import Array


class SingleAgentEnv(gymnasium.Env[Observation, Any]):
    """A Gymnasium ``Env`` in which the caller plays against a ``fixed`` leader or followers.

    A step is a round and an episode is ``rounds`` of them, with fresh copies of the fixed agents. A
    caller who follows observes the announcement that it is about to answer. ``reset`` gives the
    caller's briefing in ``info``, and a step gives there what travels beside the observation.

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
        self.action_space = self.env.action_space(self.own)
        self.observation_space = self.env.observation_space(self.own)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        seeds = [int(self.np_random.integers(2**63)) if seed is None else seed]
        observations, infos = self.env.reset(seed=seeds)
        self.agents = seat_followers(self.followers, infos, seeds)
        if self.leader:
            rng = Streams(seeds, LEADER)
            self.agents[LEADER_ID] = seat(self.leader, infos[LEADER_ID]["briefing"], rng)
            observations = self._announce(self.agents[LEADER_ID].act(observations[LEADER_ID]))
        return first_seed(observations[self.own]), {"briefing": infos[self.own]["briefing"]}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        batch = validate.array("action", action, self.action_space.shape)[np.newaxis]
        if not self.leader:
            self._announce(batch)
        elif not self.env.agents:
            self.env.step({})  # It raises, and says to reset.
        moves = {
            team.name: self.agents[team.name].act(self._announced[team.name])
            for team, _ in self.followers
        }
        observations, rewards, _, truncations, infos = self.env.step({self.own: batch, **moves})
        add_infos(observations, infos)
        for name, agent in self.agents.items():
            agent.observe(observations[name], rewards[name])
        seen = first_seed(observations[self.own])
        info = {name: seen.pop(name) for name in infos[self.own] if name in seen}
        if over := truncations[self.own]:
            for agent in self.agents.values():
                agent.end()
        elif self.leader:
            announced = self._announce(self.agents[LEADER_ID].act(observations[LEADER_ID]))
            seen = first_seed(announced[self.own])
        return seen, float(rewards[self.own][0]), False, over, info

    def _announce(self, x: Array) -> Observations:
        self._announced: Observations = self.env.step({LEADER_ID: x})[0]
        return self._announced
