"""The stage of a simulated game: one episode of the simulator in each round."""

from collections.abc import Mapping, Sequence
from math import isfinite, nan
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.errors import InputError
from stackelberg.core.roster import LEADER_ID
from stackelberg.core.stage import Extras, Observations, Rewards, Stage
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.simulated import spaces
from stackelberg.simulated.place import NO, YES, Place
from stackelberg.simulated.rules import Rules, Step
from stackelberg.simulated.simulator import (
    as_parallel,
    check_by_agent,
    close,
    declared,
    started,
    wrong_return,
)

MOST_STEPS = 100_000
"""Without a ``horizon``, an episode that outlasts this is taken never to end."""
LENGTH = Box(0, np.inf, (1,), dtype=np.float64)
"""The leader observes how many steps the last episode took."""
_SEEDS = 256
"""The episodes' seeds are drawn so many at a time."""
_PLAIN = frozenset({float, int, bool, np.float64, np.float32, np.int64})
"""Rewards of these types need only a check that they are finite."""


class Episode(Stage):
    """With ``batch=1`` only the leader's entries have an axis of seeds."""

    def __init__(
        self, rules: Rules, leader_space: Box, agents: Mapping[Any, Any], batch: int | None
    ) -> None:
        if (batch or 1) > 1:
            raise InputError(f"a simulator plays one seed at a time, so batch cannot be {batch}")
        self.rules, self.batch = rules, batch
        self._places = {
            agent: Place(index, agent, *own) for index, (agent, own) in enumerate(agents.items())
        }
        self.spaces = {LEADER_ID: (leader_space, {"observation": LENGTH})}
        self.spaces |= {one.name: (one.action_space, one.spaces) for one in self._places.values()}
        self.unpaid = dict.fromkeys(self.spaces, 0.0)
        self.unpaid[LEADER_ID] = np.broadcast_to(0.0, 1) if batch else 0.0
        self._env: Any = None
        self._seeds: list[int] = []
        self._agents: list[Any] | None = None

    def reset(self, rng: Streams, hidden: Mapping[str, Any], x: Array) -> None:
        self.close()
        self._rng, self._seeds, self.acting = rng.generators[0], [], ()
        self.steps, self._time, self._length = 0, -1, 0
        self._announce(x)
        self._views = self._idle.copy()

    def _announce(self, x: Array) -> None:
        """Everyone is shown the same array, which is therefore read-only."""
        self.announced, self._key = x, x.tobytes()
        shown = np.broadcast_to(x.copy(), x.shape)
        self._x = shown[0]
        self._idle = {LEADER_ID: self._leaders_view(shown if self.batch else self._x)}
        for place in self._places.values():
            self._idle[place.name] = idle = {"announced": self._x, **place.absent}
            place.ready = {**idle, "acting": YES}

    def _leaders_view(self, x: Array) -> Observation:
        return {"announced": x, "observation": np.array(self._length, float, ndmin=x.ndim)}

    def begin(self, x: Array) -> None:
        self._time, self._earned, rules = 0, 0.0, self.rules
        if x.tobytes() != self._key:
            self._announce(x)
            if rules.configure is None:
                self.close()
        if self._env is None:
            self._open()
        if rules.configure is not None:
            rules.configure(self._given, self._x.copy())
        # Every episode gets a seed, as many simulators take reset(seed=None) to mean "any".
        self._seeds = self._seeds or self._rng.integers(2**31, size=_SEEDS).tolist()
        observations, infos = started(self._env, self._seeds.pop())
        check_by_agent("reset", (observations, infos))
        for place in self._places.values():
            place.played = []
        self._views = self._idle.copy()
        if not self._declares:
            # Such a simulator makes up its agents, and maybe their spaces, in reset().
            self._check_spaces(self._env.agents)
        self._seat(list(self._env.agents))
        self._show(observations, infos)
        if not self.acting:
            raise InputError("the simulator has no agents after reset()")

    def _open(self) -> None:
        self._given = self.rules.build(self._x.copy())
        self._env = as_parallel(self._given)
        self._declares = bool(names := declared(self._env))
        self._check_spaces(names)

    def _check_spaces(self, agents: Sequence[Any]) -> None:
        env = self._env
        for agent in agents:
            place, now = self._place(agent), (env.action_space(agent), env.observation_space(agent))
            first = place.action_space, place.spaces["observation"]
            if now[0] != first[0] or now[1].shape != first[1].shape:
                raise InputError(
                    f"the spaces of {agent} are {now} at x = {validate.show(self._x)}, and {first} "
                    "when the game was built. Keep one space for each of a fixed list of "
                    "possible_agents, and limit actions with an action_mask"
                )

    def _place(self, agent: Any) -> Place:
        if agent not in self._places:
            raise InputError(
                f"the simulator's agent {agent!r} is not among the possible_agents that it had "
                "when the game was built. List there every agent that may appear, under any x"
            )
        return self._places[agent]

    def _seat(self, agents: Sequence[Any]) -> None:
        """Give the turn to these agents."""
        if agents != self._agents:
            self._agents, self._live = list(agents), list(map(self._place, agents))
            self._names = [place.name for place in self._live]
        self.acting = self._names

    def _show(self, observations: Any, infos: Any) -> None:
        for place in self._live:
            if (agent := place.agent) not in observations:
                raise InputError(f"the simulator gave no observation to its agent {agent!r}")
            self._views[place.name] = place.view(observations[agent], infos.get(agent))

    def step(self, actions: Mapping[str, Any]) -> tuple[Rewards, Extras]:
        env, rules, time, live, moves = self._env, self.rules, self._time, self._live, {}
        for place in live:
            move = actions.get(place.name)
            if type(move) is not int or move not in place.numbers:
                move = spaces.admit(f"the action of {place.agent}", place.action_space, move)
            moves[place.agent] = move
            place.played.append(move)
        returned = env.step(moves)
        try:
            observations, paid, ended, cut, infos = returned
        except (TypeError, ValueError):
            raise wrong_return("step", returned) from None
        check_by_agent("step", returned)
        rewards, places = self.unpaid.copy(), self._places
        for agent, reward in paid.items():
            if agent in places:
                if type(reward) not in _PLAIN or not isfinite(reward):
                    reward = _number(f"the reward of {agent}", reward)
                rewards[places[agent].name] = float(reward)
        step = Step(observations, moves, paid, infos, ended, cut, time)
        earned = rules.leader_reward(self._x, step)
        if type(earned) not in _PLAIN or not isfinite(earned):
            earned = _number("what leader_reward returns", earned)
        self._earned += float(earned)
        self.steps += len(live)
        time += 1
        flagged = True in ended.values() or True in cut.values()
        listed = [] if time == rules.horizon else list(env.agents)
        if flagged or listed != self._agents:
            if not (staying := self._staying(step, listed)):
                self.acting = ()
                if time != self._length:
                    self._length, shown = time, self._idle[LEADER_ID]["announced"]
                    self._idle[LEADER_ID] = self._views[LEADER_ID] = self._leaders_view(shown)
                rewards[LEADER_ID] = np.array([self._earned]) if self.batch else self._earned
                return rewards, None
            self._seat(staying)
        self._show(observations, infos)
        if time == MOST_STEPS and rules.horizon is None:
            raise InputError(
                f"the episode has not ended after {MOST_STEPS:,} steps. Give the game a horizon, "
                "at which episodes are cut short"
            )
        self._time = time
        return rewards, None

    def _staying(self, step: Step, listed: Sequence[Any]) -> list[Any]:
        """The listed agents that are not flagged. The others are shown their last observation."""
        ended, cut, views = step.terminations, step.truncations, self._views
        staying = [agent for agent in listed if not (ended.get(agent) or cut.get(agent))]
        for place in self._live:
            if (agent := place.agent) not in staying:
                last = step.observations.get(agent)
                view = place.view(views[place.name]["observation"] if last is None else last, None)
                truncated = not ended.get(agent) and (cut.get(agent) or agent in self._env.agents)
                view["acting"], view["truncated" if truncated else "terminated"] = NO, YES
                views[place.name] = view
        return staying

    def observations(self) -> Observations:
        return self._views.copy()

    def response(self) -> Array:
        means = [spaces.mean_action(one.action_space, one.played) for one in self._places.values()]
        y = np.concatenate(means)
        return (y if len(y) else np.zeros(1))[None]

    def place(self) -> dict[str, int]:
        return {"step": self._time + 1} if self._time >= 0 else {}

    def close(self) -> None:
        env, self._env = self._env, None
        close(env)


def _number(name: str, given: Any) -> float:
    try:
        number = float(given.item() if isinstance(given, np.ndarray) else given)
    except (TypeError, ValueError):
        number = nan
    if not isfinite(number):
        raise InputError(f"{name} must be a finite number, not {given!r:.80}")
    return number
