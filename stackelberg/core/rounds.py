"""Playing the followers' steps of a round, for the loop, the referee and the Gymnasium view."""

from collections.abc import Mapping
from typing import Any

from stackelberg.core.env import Infos, StackelbergEnv
from stackelberg.core.errors import locate
from stackelberg.core.roster import LEADER_ID
from stackelberg.core.stage import Observations, Rewards


def follow(
    env: StackelbergEnv, followers: Mapping[str, Any], observations: Observations
) -> tuple[Observations, Rewards]:
    """One step: the followers whose turn it is act, and then observe what came of it."""
    acting, played, moves = env.stage.acting, env.round, {}
    try:
        for name in acting:
            moves[name] = followers[name].act(observations[name])
        observations, rewards, _, _, infos = env.step(moves)
        if len(infos[LEADER_ID]) > 1:
            _add_infos(observations, infos)
        for name in acting:
            followers[name].observe(observations[name], rewards[name])
    except Exception as error:
        locate(error, round=played, **env.stage.place())
        raise
    return observations, rewards


def _add_infos(observations: Observations, infos: Infos) -> None:
    """Add to the observations what travelled beside them, such as episodes."""
    for agent, info in infos.items():
        observations[agent].update({k: v for k, v in info.items() if k != "active_agent"})
