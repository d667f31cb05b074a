"""Two small simulators with known answers: a tax on a fishery, and a bonus on a frozen lake."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from stackelberg.core import validate
from stackelberg.core.validate import Array
from stackelberg.simulated.game import SimulatedGame
from stackelberg.simulated.rules import Step

_REFEREE_ROUNDS = 1_000
"""Fewer than the default, as learners settle in these games within a hundred or two."""
_NETS = 4
"""A boat casts from none to this many nets."""
_FISH, _CROWDING = 12.0, 0.5
"""A net's catch in empty water, and what each net in the water takes from that."""


class Fishery(ParallelEnv):  # type: ignore[misc]
    """Each day every boat casts some nets, and pays the ``tax`` on each.

    A net catches less the more there are, and the weather scales each boat's catch by chance.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "fishery_v0"}

    def __init__(self, tax: float, boats: int = 3, days: int = 5) -> None:
        self.tax, self.days = float(tax), days
        self.possible_agents = [f"boat_{i}" for i in range(boats)]
        self._actions, self._observations = Discrete(_NETS + 1), Discrete(1)

    def action_space(self, agent: str) -> Discrete:
        return self._actions

    def observation_space(self, agent: str) -> Discrete:
        return self._observations

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], ...]:
        self.agents, self.day = self.possible_agents.copy(), 0
        shape = self.days, len(self.agents)
        self.weather = np.random.default_rng(seed).uniform(0.95, 1.05, shape).tolist()
        return dict.fromkeys(self.agents, 0), {boat: {} for boat in self.agents}

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        boats, stock = self.agents, _FISH - _CROWDING * sum(actions.values())
        rewards, infos = {}, {}
        for boat, weather in zip(boats, self.weather[self.day], strict=True):
            catch = actions[boat] * stock * weather
            rewards[boat] = catch - self.tax * actions[boat]
            infos[boat] = {"stock": stock, "catch": catch}
        self.day += 1
        self.agents = [] if (over := self.day == self.days) else boats
        ended, cut = dict.fromkeys(boats, False), dict.fromkeys(boats, over)
        return dict.fromkeys(boats, 0), rewards, ended, cut, infos


class FisheryGame(SimulatedGame):
    """The leader sets the tax, and earns the catch less the ``damage`` that each net does."""

    referee_rounds = _REFEREE_ROUNDS

    def __init__(self, boats: int = 3, damage: float = 6.0, days: int = 5) -> None:
        self.boats, self.days = validate.whole("boats", boats), validate.whole("days", days)
        self.damage = validate.number("damage", damage)
        super().__init__(
            lambda x: Fishery(x[0], boats, days),
            Box(0.0, _FISH, (1,), dtype=np.float64),
            lambda x, step: (
                sum(info["catch"] for info in step.infos.values())
                - damage * sum(step.actions.values())
            ),
        )

    def nash_values(self, x: Array) -> Array:
        """The leader's payoff in the boats' Nash equilibrium, which maximises their potential.

        Nets are cast in turn, by a boat that has fewest, for as long as the next one pays.
        """
        before = np.arange(self.boats * _NETS)
        gains = _FISH - _CROWDING * (before + 1 + before // self.boats)
        return self._welfare((gains > x[:, :1]).sum(axis=1))

    def _welfare(self, nets: Any) -> Array:
        return np.asarray(self.days * nets * (_FISH - _CROWDING * nets - self.damage))

    def measures(self, x: Array) -> dict[str, Any]:
        best = self._welfare(np.arange(self.boats * _NETS + 1)).max()
        return {"nash_value": self.nash_values(x), "optimum": np.full(len(x), best)}


_LAKE = ["SFFG", "FHFH", "FFFF", "HFFG"]
_FAR = 15
_TOIL, _WORTH = 0.1, 1.0
"""What a step costs the walker, and what its reaching the far goal earns the leader."""


class _Errand(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A lake that is not slippery, on which steps cost and the far goal pays a ``bonus`` more."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("FrozenLake-v1", desc=_LAKE, is_slippery=False))
        self.bonus = 0.0

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        cell, reward, ended, cut, info = self.env.step(action)
        return cell, float(reward) - _TOIL + self.bonus * (cell == _FAR), ended, cut, info


class LakeGame(SimulatedGame):
    """A walker prefers the near goal of a lake. The leader pays it to take the far one.

    That is three steps further, so the best bonus is just above the toil of three steps.
    """

    referee_rounds = _REFEREE_ROUNDS

    def __init__(self, most: float = 2.0) -> None:
        space = Box(0.0, validate.positive("most", most), (1,), dtype=np.float64)
        super().__init__(_Errand, space, _profit, configure=_set_bonus)

    def measures(self, x: Array) -> dict[str, Any]:
        best = (_WORTH - 3 * _TOIL) * (self.leader_space.high[0] > 3 * _TOIL)
        exact = np.where(x[:, 0] > 3 * _TOIL, _WORTH - x[:, 0], 0.0)
        return {"exact_value": exact, "optimum": np.full(len(x), best)}


def _set_bonus(env: _Errand, x: Array) -> None:
    env.bonus = float(x[0])


def _profit(x: Array, step: Step) -> float:
    return float(_WORTH - x[0]) if step.observations["follower_0"] == _FAR else 0.0
