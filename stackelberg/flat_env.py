"""The environment with flat vectors for spaces, for tools that share a policy between agents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from pettingzoo.utils.wrappers import BaseParallelWrapper

from stackelberg.core import validate
from stackelberg.core.env import Infos, StackelbergEnv
from stackelberg.core.errors import InputError
from stackelberg.core.roster import LEADER_ID
from stackelberg.core.validate import Array


class FlatEnv(BaseParallelWrapper):  # type: ignore[misc]
    """Every action and observation is one vector of float64, which padding wrappers accept.

    An observation begins with 1 if the agent's next action counts, and with 0 if not. A discrete
    action is a score for each choice, of which the highest is played.
    """

    def __init__(self, env: StackelbergEnv) -> None:
        if not isinstance(env, StackelbergEnv) or env.batch:
            raise InputError(f"env must be a StackelbergEnv without a batch, not {env!r:.80}")
        super().__init__(env)
        self._seen = {
            agent: Tuple((Box(0.0, 1.0, (1,), np.float64), space))
            for agent, space in env.observation_spaces.items()
        }
        self.observation_spaces = {agent: _flat(one) for agent, one in self._seen.items()}
        self.action_spaces = {agent: _flat(one) for agent, one in env.action_spaces.items()}

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: Any = None, options: Any = None) -> tuple[dict[str, Array], Infos]:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._flattened(observations), infos

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        if not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {actions!r:.80}")
        shaped = {}
        for agent in self._acting() & actions.keys():
            shape = self.action_spaces[agent].shape
            vector = validate.array(f"the action of {agent}", actions[agent], shape)
            shaped[agent] = _shaped(self.env.action_space(agent), vector)
        observations, rewards, *rest = self.env.step(shaped)
        return self._flattened(observations), {k: float(v) for k, v in rewards.items()}, *rest

    def _acting(self) -> set[str]:
        return set(self.env.stage.acting or [LEADER_ID])

    def _flattened(self, observations: Mapping[str, Any]) -> dict[str, Array]:
        acting = self._acting()
        return {
            agent: np.asarray(spaces.flatten(self._seen[agent], ([agent in acting], seen)), float)
            for agent, seen in observations.items()
        }


def _flat(space: Space[Any]) -> Box:
    if not space.is_np_flattenable:
        raise InputError(f"{space} has no fixed size, so it cannot be one vector")
    flat: Any = spaces.flatten_space(space)
    return Box(flat.low.astype(np.float64), flat.high.astype(np.float64), dtype=np.float64)


def _shaped(space: Space[Any], vector: Array) -> Any:
    """Gymnasium's ``unflatten`` takes only exact one-hot vectors, which no policy puts out."""
    if isinstance(space, Box):
        return vector.reshape(space.shape)
    if isinstance(space, Discrete):
        return int(space.start + vector.argmax())
    if isinstance(space, MultiBinary):
        return (vector > 0.5).astype(space.dtype).reshape(space.shape)
    if isinstance(space, MultiDiscrete):
        scores = np.split(vector, np.cumsum(space.nvec)[:-1])
        chosen = np.reshape([one.argmax() for one in scores], space.shape)
        return (space.start + chosen).astype(space.dtype)
    if isinstance(space, Dict | Tuple):
        parts = list(space.values() if isinstance(space, Dict) else space)
        pieces = np.split(vector, np.cumsum(list(map(spaces.flatdim, parts)))[:-1])
        shaped = tuple(map(_shaped, parts, pieces))
        return dict(zip(space.keys(), shaped, strict=True)) if isinstance(space, Dict) else shaped
    raise InputError(f"an action in {space} cannot be read from a vector")
