"""Small games and plain partners for an agent under check, and a witness of its actions."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.quadratic import QuadraticGame
from stackelberg.core.agent import Follower, Leader, Observation, Proxy
from stackelberg.core.boxes import window
from stackelberg.core.briefing import Briefing
from stackelberg.core.errors import DivergenceError
from stackelberg.core.game import Game
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.finite.published import random_matrix, random_security


def sample_games() -> Iterator[tuple[Game, int]]:
    """Games with their numbers of rounds: an agent is checked in the first that it can play."""
    yield QuadraticGame.random(2, 2, noise=0.1), 300
    yield from _games_in_an_mdp()
    for size in (1, *range(3, 11)):
        yield QuadraticGame.random(size, size, noise=0.1), 300
    yield random_matrix(0, 3, 4), 40
    yield random_security(0, 4, 2, types=2, temperature=0.3), 20
    yield _roads(), 30
    yield from _simulated_games()


def _simulated_games() -> Iterator[tuple[Game, int]]:
    from stackelberg.simulated.examples import LakeGame
    from stackelberg.simulated.game import SimulatedGame

    yield LakeGame(), 20
    space = Box(0.0, 1.0, (1,), dtype=np.float64)
    for name in ("CartPole-v1", "Pendulum-v1"):
        make = partial(gymnasium.make, name, max_episode_steps=20)
        yield SimulatedGame(make, space, lambda x, step: 1.0, configure=lambda env, x: None), 20


def _games_in_an_mdp() -> Iterator[tuple[Game, int]]:
    from stackelberg.incentive.costs import L1Cost
    from stackelberg.incentive.follower_type import FollowerType
    from stackelberg.incentive.game import IncentiveGame
    from stackelberg.inference.game import InferenceGame
    from stackelberg.mdp.model import MDP

    rng = np.random.default_rng(0)
    mdp = MDP(rng.dirichlet(np.full(4, 0.5), (4, 2)), discount=0.8, terminal=[3])
    first, second = rng.random((2, 4, 2))
    terms: dict[str, Any] = {"temperature": 0.3, "cost": L1Cost(0.1), "payable": [(0, 0), (1, 1)]}
    yield IncentiveGame(mdp, first, second, trajectories=20, **terms), 12
    types, emission = [FollowerType(mdp, first), FollowerType(mdp, second)], np.eye(2)[[0, 1, 1, 0]]
    yield InferenceGame(types, 0.1 + 0.8 * emission, horizon=3, fixed_type=True, **terms), 6


def _roads() -> Game:
    from stackelberg.incentive.roads import RoadGame
    from stackelberg.readers.tntp import Links, Trips

    tail, head, time = np.array([[1, 1, 2, 2, 3], [2, 3, 3, 4, 4], [1, 3, 1, 3, 1]])
    ones = np.ones(len(tail))
    trips = Trips(np.array([1, 2]), np.array([4, 4]), np.array([15.0, 3.0]))
    return RoadGame(
        Links(tail, head, time * ones, 0, 10 * ones, 0.15 * ones, 4 * ones), trips, tolls=2
    )


class Wanderer(Leader):
    """Announces a random point, and holds it for a few rounds."""

    batched = True

    def begin(self, briefing: Briefing, rng: Streams) -> None:
        self.window, self.rng, self.round = window(briefing.action_space), rng, 0

    def act(self, observation: Observation) -> Array:
        if self.round % 4 == 0:
            corner, width = self.window
            self.x = corner + width * self.rng.random(len(width))
        self.round += 1
        return self.x


class Echo(Follower):
    """Moves half way to a point that depends smoothly on the announcement."""

    batched = True

    def begin(self, briefing: Briefing, rng: Streams) -> None:
        self.corner, self.width = window(briefing.action_space)
        self.share = 0.1 + 0.8 * rng.random(*self.width.shape)

    def act(self, observation: Observation) -> Array:
        phases = np.arange(self.width.size).reshape(self.width.shape)
        angles = np.add.outer(observation["announced"].mean(axis=1) / 5, phases)
        self.share = (self.share + 0.5 + 0.4 * np.sin(angles)) / 2
        y: Array = self.corner + self.width * self.share
        return y


class Dice(Follower):
    """Acts at random in a simulator, within its mask."""

    def begin(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.space = briefing.action_space
        self.space.seed(int(rng.integers(2**31)))

    def act(self, observation: Observation) -> Any:
        return self.space.sample(observation.get("action_mask"))


class Witness(Proxy, Follower):
    """Plays as the agent does, and keeps in ``said`` what each of its methods returned."""

    def __init__(self, agent: Any, said: dict[str, list[Any]]) -> None:
        super().__init__(agent)
        self.said = said

    def __deepcopy__(self, memo: dict[int, object]) -> "Witness":
        return Witness(copy.deepcopy(self.agent), self.said)

    def begin(self, briefing: Briefing, rng: Any) -> None:
        super().begin(briefing, rng)
        self.said["begin"] = []

    def act(self, observation: Observation) -> Any:
        return self._keep("act", super().act(observation))

    def recommend(self) -> Any:
        return self._keep("recommend", super().recommend())

    def end(self) -> None:
        # Steps that were set by hand for another game break no contract by diverging in this one.
        with suppress(DivergenceError):
            super().end()

    def _keep(self, method: str, returned: Any) -> Any:
        self.said.setdefault(method, []).append(copy.deepcopy(returned))
        return returned
