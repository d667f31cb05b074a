"""The environment with one side fixed, for an ordinary reinforcement-learning library."""

from typing import Any

import gymnasium
import numpy as np

from stackelberg.core import validate
from stackelberg.core.agent import Follower, Leader, Observation
from stackelberg.core.env import FOLLOWER_ID, LEADER_ID, StackelbergEnv, add_infos
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.seats import check_pairing, first_seed, seat
from stackelberg.core.streams import FOLLOWER, LEADER, Streams
from stackelberg.core.validate import Array


class SingleAgentEnv(gymnasium.Env[Observation, Any]):
    """A Gymnasium ``Env`` in which the caller plays against a ``fixed`` leader or follower.

    A step is a round and an episode is ``rounds`` of them, with a fresh copy of the fixed agent. A
    caller who follows observes the announcement that it is about to answer. ``reset`` gives the
    caller's briefing in ``info``, and a step gives there what travels beside the observation.
    """

    def __init__(self, game: Game, fixed: Leader | Follower, rounds: int) -> None:
        if not isinstance(fixed, Leader | Follower):
            raise InputError(f"fixed must be a Leader or a Follower, not {fixed!r:.80}")
        self.fixed, self.leads = fixed, isinstance(fixed, Follower)
        self.env = StackelbergEnv(game, rounds, coupled=getattr(fixed, "coupled", False), batch=1)
        self.own, self.other = self.env.possible_agents[:: 1 if self.leads else -1]
        leader = None if isinstance(fixed, Follower) else fixed
        check_pairing(game, rounds, leader, None if leader else fixed)
        self.action_space = self.env.action_space(self.own)
        self.observation_space = self.env.observation_space(self.own)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        seeds = [int(self.np_random.integers(2**63)) if seed is None else seed]
        observations, infos = self.env.reset(seed=seeds)
        rng = Streams(seeds, FOLLOWER if self.leads else LEADER)
        self.agent = seat(self.fixed, infos[self.other]["briefing"], rng)
        if not self.leads:
            observations = self.env.step({LEADER_ID: self.agent.act(observations[LEADER_ID])})[0]
        return first_seed(observations[self.own]), {"briefing": infos[self.own]["briefing"]}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        batch = validate.array("action", action, self.action_space.shape)[np.newaxis]
        if self.leads:
            announced = self.env.step({LEADER_ID: batch})[0]
            batch = self.agent.act(announced[FOLLOWER_ID])
        observations, rewards, _, truncations, infos = self.env.step({FOLLOWER_ID: batch})
        add_infos(observations, infos)
        self.agent.observe(observations[self.other], rewards[self.other])
        seen = first_seed(observations[self.own])
        info = {name: seen.pop(name) for name in infos[self.own] if name in seen}
        over = truncations[self.own]
        if over:
            self.agent.end()
        elif not self.leads:
            announced = self.env.step({LEADER_ID: self.agent.act(observations[LEADER_ID])})[0]
            seen = first_seed(announced[FOLLOWER_ID])
        return seen, float(rewards[self.own][0]), False, over, info
