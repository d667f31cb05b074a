"""The stage of a simulated game: one episode of the simulator in each round."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.roster import LEADER_ID, follower_id
from stackelberg.core.stage import Extras, Observations, Rewards, Stage
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.simulated import spaces
from stackelberg.simulated.simulator import as_parallel, close, unpacked

MOST_STEPS = 100_000
"""Without a ``horizon``, an episode that outlasts this is taken never to end."""
_SEEDS = 256
"""The episodes' seeds are drawn so many at a time."""
_NO, _YES = np.int64(0), np.int64(1)


@dataclass(slots=True)
class Step:
    """One step of a simulator. Each dict is by the simulator's own names for its agents."""

    observations: dict[Any, Any]
    """After the step."""
    actions: dict[Any, Any]
    rewards: dict[Any, Any]
    infos: dict[Any, Any]
    terminations: dict[Any, bool]
    truncations: dict[Any, bool]
    time: int
    """How many steps of the episode came before it."""


@dataclass(frozen=True)
class Rules:
    """A user's simulator, as ``SimulatedGame`` describes it."""

    build: Callable[[Array], Any]
    configure: Callable[[Any, Array], object] | None
    leader_reward: Callable[[Array, Step], float]
    horizon: int | None


def agents_of(env: Any) -> dict[Any, tuple[Space[Any], Space[Any]]]:
    """The action space and the observation space of each agent that a simulator may have."""
    if not (names := getattr(env, "possible_agents", None)):
        env.reset(seed=0)
        names = env.agents
    found = {name: (env.action_space(name), env.observation_space(name)) for name in names}
    if not found or not all(isinstance(one, Space) for pair in found.values() for one in pair):
        raise InputError(f"the simulator must have agents with Gymnasium spaces, not {found!r:.80}")
    return found


class _Place:
    """One of the simulator's agents, as a follower."""

    def __init__(self, index: int, agent: Any, actions: Space[Any], seen: Space[Any]) -> None:
        self.name, self.agent, self.action_space = follower_id(index), agent, actions
        self.admit = spaces.admitter(f"the action of {agent}", actions)
        self.spaces = spaces.view_spaces(actions, seen)
        self.masks = self.spaces.get("action_mask")
        self.whole = seen.dtype.type if isinstance(seen, Discrete) else None
        self.absent = {"observation": spaces.placeholder(seen), **dict.fromkeys(spaces.FLAGS, _NO)}
        if self.masks is not None:
            self.absent["action_mask"] = spaces.full_mask(self.masks)
        self.view = self.idle = self.ready = self.absent
        """What it observes: now, before it joins, and on its turn but for the simulator's part."""
        self.played: list[Any] = []

    def show(self, seen: Any, info: Any) -> None:
        """Give it a new observation, and the turn."""
        self.view = view = self.ready.copy()
        if type(seen) is not int and spaces.holds_nan(seen):
            raise InputError(f"the observation of {self.agent} holds NaN")
        view["observation"] = self.whole(seen) if self.whole else seen
        if self.masks is not None:
            mask = seen.get("action_mask") if isinstance(seen, dict) else None
            if mask is None and info:
                mask = info.get("action_mask")
            if mask is not None:
                view["action_mask"] = spaces.checked_mask(self.masks, mask)


class Episode(Stage):
    """With ``batch=1`` only the leader's entries have an axis of seeds."""

    def __init__(
        self, rules: Rules, leader_space: Box, agents: Mapping[Any, Any], batch: int | None
    ) -> None:
        if (batch or 1) > 1:
            raise InputError(f"a simulator plays one seed at a time, so batch cannot be {batch}")
        self.rules, self.batch = rules, batch
        self._places = {
            agent: _Place(index, agent, *own) for index, (agent, own) in enumerate(agents.items())
        }
        self.spaces = {LEADER_ID: (leader_space, {})}
        self.spaces |= {one.name: (one.action_space, one.spaces) for one in self._places.values()}
        self.unpaid = dict.fromkeys(self.spaces, 0.0)
        self.unpaid[LEADER_ID] = np.broadcast_to(0.0, 1) if batch else 0.0
        self._env: Any = None
        self._seeds: list[int] = []

    def reset(self, rng: Streams, hidden: Mapping[str, Any], x: Array) -> None:
        self.close()
        self._rng, self._seeds, self.acting = rng.generators[0], [], ()
        self.steps, self._time = 0, -1
        self._announce(x)
        for place in self._places.values():
            place.view = place.idle

    def _announce(self, x: Array) -> None:
        """Everyone is shown the same array, which is therefore read-only."""
        self.announced, self._key = x, x.tobytes()
        shown = np.broadcast_to(x.copy(), x.shape)
        self._x = shown[0]
        self._shown = shown if self.batch else self._x
        for place in self._places.values():
            place.idle = {"announced": self._x, **place.absent}
            place.ready = {**place.idle, "acting": _YES}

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
        observations, infos = unpacked("reset", self._env.reset(seed=self._seeds.pop()), 2)
        for place in self._places.values():
            place.view, place.played = place.idle, []
        self._seat(self._env.agents, observations, infos)
        if not self.acting:
            raise InputError("the simulator has no agents after reset()")

    def _open(self) -> None:
        self._given = self.rules.build(self._x.copy())
        self._env = env = as_parallel(self._given)
        for agent in getattr(env, "possible_agents", ()):
            if (now := env.action_space(agent)) != (first := self._place(agent).action_space):
                raise InputError(
                    f"the actions of {agent} are {now} at x = {validate.show(self._x)}, and "
                    f"{first} at another x. Keep one space, and limit it with an action_mask"
                )

    def _place(self, agent: Any) -> _Place:
        if agent not in self._places:
            raise InputError(f"the simulator's agent {agent!r} is not among its possible_agents")
        return self._places[agent]

    def _seat(self, agents: Sequence[Any], observations: Any, infos: Any) -> None:
        """Give the turn to these agents."""
        self._live = list(map(self._place, agents))
        self._agents, self.acting = list(agents), [place.name for place in self._live]
        for place in self._live:
            if place.agent not in observations:
                raise InputError(f"the simulator gave no observation to its agent {place.agent!r}")
            place.show(observations[place.agent], infos.get(place.agent))

    def step(self, actions: Mapping[str, Any]) -> tuple[Rewards, Extras]:
        env, rules, time, moves = self._env, self.rules, self._time, {}
        for place in self._live:
            moves[place.agent] = move = place.admit(actions.get(place.name))
            place.played.append(move)
        observations, paid, ended, cut, infos = unpacked("step", env.step(moves), 5)
        rewards = self.unpaid.copy()
        for agent, reward in paid.items():
            if agent in self._places:
                if type(reward) is not float or not math.isfinite(reward):
                    reward = _number(f"the reward of {agent}", reward)
                rewards[self._places[agent].name] = reward
        earned = rules.leader_reward(
            self._x, Step(observations, moves, paid, infos, ended, cut, time)
        )
        if type(earned) is not float or not math.isfinite(earned):
            earned = _number("what leader_reward returns", earned)
        self._earned += earned
        changed = any(ended.values()) or any(cut.values()) or env.agents != self._agents
        if changed or time + 1 == rules.horizon:
            self._reseat(observations, ended, cut, infos)
        else:
            for place in self._live:
                place.show(observations[place.agent], infos.get(place.agent))
        if not self.acting:
            self.steps += time + 1
            rewards[LEADER_ID] = np.array([self._earned]) if self.batch else self._earned
        elif time + 1 == MOST_STEPS and rules.horizon is None:
            raise InputError(
                f"the episode has not ended after {MOST_STEPS:,} steps. Give the game a horizon, "
                "at which episodes are cut short"
            )
        else:
            self._time = time + 1
        return rewards, None

    def _reseat(self, observations: Any, ended: Any, cut: Any, infos: Any) -> None:
        """An agent has left if the simulator flags it, or no longer lists it."""
        listed, out_of_time = self._env.agents, self._time + 1 == self.rules.horizon
        staying = [] if out_of_time else [a for a in listed if not (ended.get(a) or cut.get(a))]
        for place in self._live:
            if (agent := place.agent) not in staying:
                last = observations.get(agent)
                place.show(place.view["observation"] if last is None else last, None)
                truncated = not ended.get(agent) and (cut.get(agent) or agent in listed)
                place.view |= {"acting": _NO, "truncated" if truncated else "terminated": _YES}
        self._seat(staying, observations, infos)

    def observations(self) -> Observations:
        observations = {LEADER_ID: {"announced": self._shown}}
        for place in self._places.values():
            observations[place.name] = place.view
        return observations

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
        if isinstance(given, str):
            raise TypeError
        number = float(given.item() if isinstance(given, np.ndarray) else given)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {given!r:.80}")
    return number
