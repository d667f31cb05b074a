"""A game whose rules are a user's own simulator."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.boxes import flat_box, window
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game, Outcome
from stackelberg.core.roster import Roster
from stackelberg.core.sampled import Estimate, estimate_value
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.simulated import spaces
from stackelberg.simulated.briefing import RuleBriefing, SimulatorBriefing
from stackelberg.simulated.episode import LENGTH, Episode
from stackelberg.simulated.rules import Rules, Step
from stackelberg.simulated.simulator import agents_of, as_parallel, close


class SimulatedGame(Game):
    """A round is the announcement and then one episode, in which each agent is a follower.

    Args:
        make_env: returns a PettingZoo parallel or a Gymnasium environment under the rule ``x``.
        leader_reward: from ``x`` and a ``Step``, a number. The leader earns the episode's sum.
        configure: sets ``x`` in a running environment, as ``configure(env, x)``, before each
            episode. ``make_env`` is then called once a run, and needs no argument.
        horizon: the number of steps after which an episode is cut short.
        project: limits on ``x`` other than its box, as in ``Game``.
        referee_rounds: the referee plays one to two times so many episodes for a value.
    """

    briefings = (RuleBriefing, SimulatorBriefing)
    exact_referee = False

    def __init__(
        self,
        make_env: Callable[..., Any],
        leader_space: Box,
        leader_reward: Callable[[Array, Step], float],
        *,
        configure: Callable[[Any, Array], object] | None = None,
        horizon: int | None = None,
        project: Callable[[ArrayLike], Array] | None = None,
        referee_rounds: int | None = None,
    ) -> None:
        if configure is not None:
            validate.function("configure", configure, "env", "x")
        if configure is not None and validate.takes(make_env, 0):
            make_env = partial(_without_x, make_env)
        validate.function("make_env", make_env, "x")
        validate.function("leader_reward", leader_reward, "x", "step")
        horizon = None if horizon is None else validate.whole("horizon", horizon)
        self.rules = Rules(make_env, configure, leader_reward, horizon)
        if referee_rounds is not None:
            self.referee_rounds = validate.whole("referee_rounds", referee_rounds)
        super().__init__(leader_space, flat_box("leader_space", leader_space), project)
        corner, width = window(self.leader_space)
        probe = as_parallel(make_env(self.project(corner + width / 2)))
        try:
            self.agents = copy.deepcopy(agents_of(probe))
            """The action space and the observation space of each, by the simulator's name."""
        finally:
            close(probe)
        size = sum(spaces.flat_size(actions) for actions, _ in self.agents.values())
        self.follower_space = Box(-np.inf, np.inf, (max(size, 1),), dtype=np.float64)

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        return {"trial_and_error": True}

    def follower_briefing(self) -> dict[str, Any]:
        return self.roster().briefing(0)

    def roster(self) -> Roster:
        return _Cast(self.agents, self.leader_space)

    def new_stage(self, batch: int | None) -> Episode:
        return Episode(self.rules, self.leader_space, self.agents, batch)

    def observed(self) -> dict[str, Box]:
        return {"observation": LENGTH}

    def observation_of(self, response: Any) -> dict[str, Any]:
        return super().observation_of([0] if response is None else response)

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        raise InputError("a round of a simulated game takes many steps: use StackelbergEnv")

    def values(self, x: Array) -> Array:
        """Estimates against new built-in learners. A run's ``value`` is against its own."""
        return np.array([self._estimate(one).value for one in x])

    def follower_values(self, x: Array) -> Array:
        return np.array([self._estimate(one).follower_values.sum() for one in x])

    def _estimate(self, x: Array) -> Estimate:
        # They are loaded by name, as the framework does not depend on its strategies.
        agents = import_module("stackelberg.agents")
        learners = [
            agents.QLearner() if agents.QLearner.suits(*own) else agents.ActorCritic()
            for own in self.agents.values()
        ]
        return estimate_value(self, x, learners)


class _Cast(Roster):
    """The simulator's possible agents, in its order."""

    batched = False

    def __init__(self, agents: Mapping[Any, Any], leader_space: Box) -> None:
        super().__init__([actions for actions, _ in agents.values()], dict)
        self._agents, self._leader_space = list(agents.items()), leader_space

    def briefing(self, follower: int) -> dict[str, Any]:
        name, (_, seen) = self._agents[follower]
        fields = {"observation_space": seen, "leader_space": self._leader_space, "name": name}
        return copy.deepcopy(fields)

    def observed(self, follower: int) -> dict[str, Any]:
        return spaces.view_spaces(*self._agents[follower][1])


def _without_x(make_env: Callable[[], Any], x: Array) -> Any:
    return make_env()
