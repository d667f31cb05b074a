"""A tabular learner for a simulator, which needs no settings."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import reduce
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

from stackelberg import Follower, InputError, SimulatorBriefing
from stackelberg.agents.followers.simulated import q_table
from stackelberg.agents.followers.simulated.spaces import Actions, Shifts, leaves, masks_of
from stackelberg.core import validate
from stackelberg.core.agent import Observation

MOST_ACTIONS, MOST_PAIRS = 10_000, 10_000_000
_IMPATIENCE = 1e-4
"""Even with no discount it prefers sooner to later by this much, or it might wait for ever."""
_DEEPEST, _MOST_VALUES = 500, 2_000_000
"""It looks at most so many steps ahead, and keeps at most so many values."""
_DRIFT = 10.0
"""A move of the announcement by one part in so many leaves all that it knew worth one try."""
_LEAST_DRIFT = 0.02
"""Even the slightest move counts as this much, since a rule may have a threshold."""
_WORK, _REPLAN = 2_000, 50
"""It plans again once the steps since have earned the work, at so many backups each, and have
added one part in so many to its age."""
_FEW = 6
"""A mask of up to so many actions is part of the state. Longer ones could make too many states."""


class QLearner(Follower):
    """Tabular Q-learning with full replay and optimistic exploration, for discrete observations.

    It keeps each pair's recent rewards and successors, and iterates
    ``Q(s, a) ← r + γ·E max Q(s', ·)`` on them, back from the episode's time limit if it has met
    one. So it needs no learning rate, and maximises the episode's sum in any units. It tries
    actions by their upper confidence bounds. When the announcement moves it doubts, and tries
    again, the pairs that announcements have affected.

    Args:
        discount: γ, if the follower is to prefer early rewards.
    """

    needs = ("observation",)

    def __init__(self, discount: float = 1.0) -> None:
        self.discount = validate.number("discount", discount, low=0, high=1)

    @staticmethod
    def suits(actions: Space[Any], observations: Space[Any]) -> bool:
        """Whether both spaces are discrete, and the actions few enough."""
        reals = any(isinstance(one, Box) and one.dtype.kind == "f" for one in leaves(observations))
        return not reals and _countable(Actions(actions))

    def begin(self, briefing: SimulatorBriefing, rng: np.random.Generator) -> None:
        self.actions, self.rng = Actions(briefing.action_space), rng
        if not _countable(self.actions):
            raise InputError(
                f"QLearner needs at most {MOST_ACTIONS:,} discrete actions, not "
                f"{briefing.action_space}. Use ActorCritic()"
            )
        count = math.prod(self.actions.sizes)
        self.shifts, self.unmasked = Shifts(briefing.leader_space), np.ones(count, np.int8)
        self.states: dict[Hashable, int] = {}
        self.pairs = np.zeros((4, count), q_table.PAIR)
        self.outcomes, self.used = np.zeros(16, q_table.OUTCOME), 1
        self.gamma, self.exploring = min(self.discount, 1 - _IMPATIENCE), True
        self.time = self.longest = self.limit = 0
        """Its steps in this episode, in the longest one, and by the time limit if it knows one."""
        self.age = self.planned = self.due = 0.0
        """Its steps since the announcement last moved far: now, at the last plan, at the next."""
        self.optimism = np.zeros(1, q_table.OPTIMISM)
        self.values, self.row = np.zeros((1, len(self.pairs), 2)), 0

    def act(self, observation: Observation) -> Any:
        if not self.time:
            if shift := self.shifts(observation["announced"]):
                self._doubt(max(_DRIFT * shift, _LEAST_DRIFT))
            self._locate(observation)
        if self.age >= self.due:
            self._plan()
        row = min(self.limit - self.time - 1, self.row) if self.limit > self.time else self.row
        self.action = q_table.choose(
            self.pairs, self.outcomes, self.state, self.mask, self.values[row], self.untried[row],
            self.gamma, self.scale, self.rng.random(len(self.mask)), self.exploring,
        )  # fmt: skip
        sizes = self.actions.sizes
        picks: Any = np.unravel_index(self.action, sizes) if len(sizes) > 1 else [self.action]
        return self.actions.build(picks)

    def observe(self, observation: Observation, reward: float) -> None:
        state, self.time, self.age = self.state, self.time + 1, self.age + 1
        if observation["acting"]:
            after = self._locate(observation)
        else:
            after = self._ending(bool(observation["truncated"]))
        if self.used == len(self.outcomes):
            self.outcomes = np.concatenate([self.outcomes, np.zeros_like(self.outcomes)])
        self.used = q_table.learn(
            self.pairs,
            self.outcomes,
            self.used,
            state,
            self.action,
            float(reward),
            after,
            self.optimism,
        )

    def exploit(self) -> None:
        self.exploring, self.due = False, 0.0

    def report(self) -> dict[str, int]:
        return {"states": len(self.states)}

    def _ending(self, truncated: bool) -> int:
        """An end that no episode has outlasted may be the clock's doing, and not the action's."""
        time, self.time = self.time, 0
        if time < self.longest:
            return q_table.UNSEEN if truncated else q_table.ENDED
        self.limit, self.longest = time if truncated or time == self.longest else 0, time
        return q_table.UNSEEN

    def _locate(self, observation: Observation) -> int:
        """Set ``state`` and ``mask`` by an observation."""
        mask = observation.get("action_mask", self.unmasked)
        if not isinstance(mask, np.ndarray):
            mask = reduce(np.multiply.outer, masks_of(mask)).ravel()
        self.mask, seen = np.ascontiguousarray(mask), observation["observation"]
        key = _key(seen), len(mask) <= _FEW and mask.tobytes()
        if (state := self.states.get(key)) is None:
            _check_whole(seen)
            state = self.states[key] = len(self.states)
            if state == len(self.pairs):
                self._grow()
        self.state = state
        return state

    def _grow(self) -> None:
        if self.pairs.size > MOST_PAIRS:
            raise InputError(
                f"QLearner has met more than {MOST_PAIRS:,} pairs of an observation and an "
                "action. Use ActorCritic(), or a coarser observation"
            )
        self.pairs = np.concatenate([self.pairs, np.zeros_like(self.pairs)])
        self.values = np.concatenate([self.values, np.zeros_like(self.values)], axis=1)
        self.due = 0.0

    def _doubt(self, drift: float) -> None:
        known = self.pairs[: len(self.states)]
        known["drift"] += drift
        self.outcomes["drift"][: self.used] += drift
        self.age = self.planned = min(self.age, known.size / drift)
        self.due = 0.0

    def _plan(self) -> None:
        known, room = self.pairs[: len(self.states)], len(self.pairs)
        kept = (self.planned + known.size) / (self.age + known.size)
        q_table.review(
            known.ravel(), self.outcomes, self.values[self.row], self.gamma, kept,
            self.age / known.size, self.optimism,
        )  # fmt: skip
        self.scale = float(self.optimism["scale"][0])
        depth = min(self.limit or _DEEPEST, _DEEPEST)
        rows = min(depth, max(2, _MOST_VALUES // room)) if self.limit else 2
        if len(self.values) != rows:
            self.values = np.zeros((rows, room, 2))
        self.untried = np.zeros(rows)
        steps = q_table.iterate(
            known, self.outcomes, self.values, self.untried, depth, self.gamma, self.scale
        )
        self.row, work = min(steps, rows) - 1, steps * max(known.size, self.used)
        self.planned, self.due = self.age, self.age + max(work / _WORK, self.age / _REPLAN)


def _countable(actions: Actions) -> bool:
    return actions.box is None and math.prod(actions.sizes) <= MOST_ACTIONS


def _key(seen: Any) -> Hashable:
    if type(seen) is np.int64:
        return int(seen)
    if isinstance(seen, np.ndarray):
        return seen.tobytes()
    if isinstance(seen, dict):
        return tuple([_key(seen[name]) for name in sorted(seen)])
    return tuple(map(_key, seen)) if isinstance(seen, (tuple, list)) else seen


def _check_whole(seen: Any) -> None:
    """Many simulators keep whole numbers in a box of floats, so only a fraction is refused."""
    if isinstance(seen, dict | tuple | list):
        for part in seen.values() if isinstance(seen, dict) else seen:
            _check_whole(part)
    elif np.asarray(seen).dtype.kind == "f" and np.any(np.floor(seen) != seen):
        raise InputError(
            f"QLearner needs discrete observations, but observed {seen!r:.60}. Use ActorCritic()"
        )
