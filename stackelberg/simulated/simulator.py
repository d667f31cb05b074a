"""A user's environment, of either library, as a PettingZoo parallel one."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.spaces import Space
from pettingzoo import AECEnv

from stackelberg.core.errors import InputError
from stackelberg.core.roster import follower_id

_SOLE = follower_id(0)
_PARALLEL = ("reset", "step", "action_space", "observation_space")


def as_parallel(env: Any) -> Any:
    if isinstance(env, gymnasium.Env):
        return _Sole(env)
    if isinstance(env, AECEnv):
        raise InputError(
            "make_env returned a turn-based (AEC) environment. Return its parallel_env(), or wrap "
            "it in pettingzoo.utils.turn_based_aec_to_parallel"
        )
    if isinstance(env, type) or not all(callable(getattr(env, name, None)) for name in _PARALLEL):
        raise InputError(
            "make_env must return a PettingZoo parallel environment or a Gymnasium one, "
            f"not {env!r:.80}"
        )
    return env


def declared(env: Any) -> list[Any]:
    """Its ``possible_agents``, which PettingZoo lets an environment leave out."""
    names = getattr(env, "possible_agents", None)
    return [] if names is None else list(names)


def agents_of(env: Any) -> dict[Any, tuple[Space[Any], Space[Any]]]:
    """The action space and the observation space of each agent that a simulator may have."""
    if not (names := declared(env)):
        env.reset(seed=0)
        names = env.agents
    found = {name: (env.action_space(name), env.observation_space(name)) for name in names}
    if not found or not all(isinstance(one, Space) for pair in found.values() for one in pair):
        raise InputError(f"the simulator must have agents with Gymnasium spaces, not {found!r:.80}")
    return found


def close(env: Any) -> None:
    if hasattr(env, "close"):
        env.close()


class _Sole:
    """A Gymnasium environment, whose one agent is ``follower_0``."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self.env, self.possible_agents, self.agents = env, [_SOLE], [_SOLE]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.env.action_space

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.env.observation_space

    def reset(self, seed: int) -> tuple[dict[str, Any], ...]:
        observation, info = started(self.env, seed)
        return {_SOLE: observation}, {_SOLE: info}

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        returned = self.env.step(actions[_SOLE])
        try:
            seen, reward, ended, cut, info = returned
        except (TypeError, ValueError):
            raise wrong_return("step", returned) from None
        return {_SOLE: seen}, {_SOLE: reward}, {_SOLE: ended}, {_SOLE: cut}, {_SOLE: info}

    def close(self) -> None:
        self.env.close()


def started(env: Any, seed: int) -> Any:
    """The observations and infos of a new episode."""
    if not isinstance(returned := env.reset(seed=seed), tuple | list) or len(returned) != 2:
        raise wrong_return("reset", returned)
    return returned


def check_by_agent(method: str, returned: Any) -> None:
    for part in returned:
        if type(part) is not dict and not isinstance(part, Mapping):
            raise InputError(
                f"each part of what the simulator's {method}() returns must be a dict by agent, "
                f"but one is {part!r:.80}"
            )


def wrong_return(method: str, returned: object) -> InputError:
    parts = "observations" + ", rewards, terminations, truncations" * (method == "step")
    return InputError(
        f"the simulator's {method}() must return {parts} and infos, not {returned!r:.80}"
    )
