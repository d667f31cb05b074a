"""Small simulators whose best rule is known, by enumeration or backward induction."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from stackelberg import Follower, SimulatedGame
from stackelberg.agents import ActorCritic, QLearner
from stackelberg.simulated.examples import FisheryGame, LakeGame


def box(high, size=1):
    return Box(0.0, high, (size,), dtype=np.float64)


class Repeated(ParallelEnv):
    """A game with no state, played ``length`` times. ``pay(actions, rng)`` lists the rewards."""

    def __init__(self, pay, players, actions, length):
        self.pay, self.actions, self.length = pay, actions, length
        self.possible_agents = [f"player_{i}" for i in range(players)]

    def action_space(self, agent):
        return self.actions

    def observation_space(self, agent):
        return Discrete(1)

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.rng = self.possible_agents[:], 0, np.random.default_rng(seed)
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        agents, self.time = self.agents, self.time + 1
        rewards = dict(zip(agents, self.pay([actions[a] for a in agents], self.rng), strict=True))
        self.agents = [] if (over := self.time == self.length) else agents
        flags = dict.fromkeys(agents, over), dict.fromkeys(agents, False)
        return dict.fromkeys(agents, 0), rewards, *flags, {agent: {} for agent in agents}


class Tabular(gymnasium.Env):
    """``moves[s, a, s']`` and ``rewards[s, a, s']``, from state 0 until the last or the limit."""

    def __init__(self, moves, rewards, limit):
        self.totals, self.rewards, self.limit = moves.cumsum(axis=2), rewards, limit
        self.observation_space, self.action_space = map(Discrete, moves.shape[:2])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.time = 0
        return 0, {}

    def step(self, action):
        pair = self.state, action
        self.state = int(self.totals[pair].searchsorted(self.np_random.random() * (1 - 1e-12)))
        self.time, move = self.time + 1, (*pair, self.state)
        ended = self.state == len(self.totals) - 1
        return self.state, self.rewards[move], ended, self.time == self.limit, {"move": move}


def induction(moves, own, leaders, limit):
    """The leader's expected sum against the follower's best plan, with ties for the leader."""
    values, rows = np.zeros((2, len(moves))), np.arange(len(moves))
    for _ in range(limit):
        q = (moves * (np.array([own, leaders]) + values[:, None, None, :])).sum(axis=3)
        values = q[:, rows, (q[0] + 1e-9 * q[1]).argmax(axis=1)]
        values[:, -1] = 0
    return values[1, 0]


class Case(NamedTuple):
    game: SimulatedGame
    exact: Callable
    """The leader's payoff for one x, against followers who best respond."""
    follower: Follower = QLearner()

    def gain(self):
        """A function from x to its share of the best gain over x = 0, found on a fine grid."""
        space = self.game.leader_space
        axes = np.linspace(space.low, space.high, round(4001 ** (1 / space.shape[0]) * 2)).T
        best, idle = max(self.exact(np.array(x)) for x in product(*axes)), self.exact(space.low)
        return lambda x: (self.exact(x) - idle) / (best - idle)


def in_a_table(moves, own, leaders, limit, space):
    """Both rewards are functions of x."""
    game = SimulatedGame(
        lambda x: Tabular(moves, own(x), limit),
        space,
        lambda x, step: leaders(x)[step.infos["follower_0"]["move"]],
    )
    return Case(game, lambda x: induction(moves, own(x), leaders(x), limit))


def fishery():
    game = FisheryGame()
    return Case(game, lambda x: game.nash_values(x[None])[0])


def lake():
    return Case(LakeGame(), lambda x: (1 - x[0]) * (x[0] > 0.3))


def corridor(unit=1000.0):
    """A slippery corridor, in large units. The left door is near; the leader pays for the right."""
    moves, left, right = np.zeros((3, 7, 2, 7))
    order = [6, 1, 0, 2, 3, 4, 5, 6]
    for place in range(1, 7):
        for action, way, chance in ((0, -1, 0.9), (0, 0, 0.1), (1, 1, 0.9), (1, 0, 0.1)):
            moves[order[place], action, order[place + way]] += chance
    left[1, :, 6] = right[5, :, 6] = 1
    return in_a_table(
        moves,
        lambda x: unit * (2 * left - 0.2) + x[0] * right,
        lambda x: (6 * unit - x[0]) * right,
        30,
        box(10 * unit),
    )


def forest(unit=1e-3):
    """A stock that regrows, and a tax in small units on what is felled. The leader likes both."""
    moves, felled, standing = np.zeros((3, 7, 3, 7))
    for cut, action in product(range(6), range(3)):
        after = min(cut + action, 5)
        growth = 0.9 - 0.15 * after
        moves[cut, action, after] += 1 - growth
        moves[cut, action, max(after - 1, 0)] += growth
        felled[cut, action], standing[cut, action] = after - cut, 5 - after
    effort = felled * (0.2 * felled + 0.15 * (5 - standing))
    return in_a_table(
        moves,
        lambda x: unit * (2 * felled - effort) - x[0] * felled,
        lambda x: unit * (2 * felled - effort + 0.8 * standing),
        12,
        box(3 * unit),
    )


def two_jobs():
    """A worker does two jobs in turn, each well or badly. There is a wage for each done well."""
    moves, first, second = np.zeros((3, 3, 2, 3))
    moves[0, :, 1] = moves[1, :, 2] = first[0, 1] = second[1, 1] = 1
    return in_a_table(
        moves,
        lambda x: (x[0] - 1.3) * first + (x[1] - 0.6) * second,
        lambda x: (4 - x[0]) * first + (3 - x[1]) * second,
        2,
        box(5.0, 2),
    )


def road(drivers=6):
    """Drivers choose once between a road that jams and one that does not. The first has a toll."""

    def times(actions):
        return [2.0 * sum(actions) if jams else 11.5 for jams in actions]

    def make(x):
        def pay(actions, rng):
            pairs = zip(times(actions), actions, strict=True)
            return [rng.normal(-time - x[0] * jams, 0.3) for time, jams in pairs]

        return Repeated(pay, drivers, Discrete(2), 1)

    def exact(x):
        return -sum(times([2.0 * (i + 1) + x[0] <= 11.5 for i in range(drivers)]))

    game = SimulatedGame(make, box(20.0), lambda x, step: -sum(times([*step.actions.values()])))
    return Case(game, exact)


def excise():
    """Two firms sell whole units, and the leader wants the tax's revenue: a saw blade in x."""

    def make(x):
        def pay(sold, rng):
            return [own * (14 - sum(sold) - x[0]) for own in sold]

        return Repeated(pay, 2, Discrete(6), 8)

    def exact(x):
        return 8 * x[0] * sum(13 - unit - unit // 2 >= x[0] for unit in range(10))

    return Case(SimulatedGame(make, box(14.0), lambda x, s: x[0] * sum(s.actions.values())), exact)


def smooth_excise():
    """The same with real quantities, which sum to two thirds of 14 − x."""

    def make(x):
        def pay(sold, rng):
            return [float(own[0] * (14 - sum(sold)[0] - x[0])) for own in sold]

        return Repeated(pay, 2, Box(0.0, 8.0, (1,)), 8)

    game = SimulatedGame(make, box(14.0), lambda x, s: x[0] * sum(s.actions.values())[0])
    return Case(game, lambda x: 8 * x[0] * 2 * (14 - x[0]) / 3, ActorCritic())


class Textbook(Follower):
    """One-step Q-learning at a fixed rate, with ε-greedy exploration. It never reads x."""

    needs = ("observation",)

    def begin(self, briefing, rng):
        self.q, self.rng = np.zeros((briefing.observation_space.n, briefing.action_space.n)), rng

    def act(self, observation):
        self.state = observation["observation"]
        row, luck = self.q[self.state], self.rng.random()
        self.action = int(luck * 10 * len(row)) if luck < 0.1 else int(row.argmax())
        return self.action

    def observe(self, observation, reward):
        ahead = self.q[observation["observation"]].max() * observation["acting"]
        self.q[self.state, self.action] += 0.1 * (reward + ahead - self.q[self.state, self.action])


def textbook_road():
    return road()._replace(follower=Textbook())


def textbook_jobs():
    return two_jobs()._replace(follower=Textbook())


CASES = {
    case.__name__: case
    for case in (
        *(fishery, lake, corridor, forest, two_jobs, road, excise, smooth_excise),
        *(textbook_road, textbook_jobs),
    )
}


class PaidLake(gymnasium.Wrapper):
    """The slippery FrozenLake, with ``payments[cell, action]``. Each step may end the episode,
    so that its sum has the mean of a return discounted by ``discount``."""

    def __init__(self, payments, discount):
        super().__init__(gymnasium.make("FrozenLake-v1", max_episode_steps=-1))
        self.payments, self.discount = payments, discount

    def reset(self, seed=None, options=None):
        self.cell, info = self.env.reset(seed=seed)
        return self.cell, info

    def step(self, action):
        paid = self.payments[self.cell, action]
        self.cell, goal, ended, cut, _ = self.env.step(action)
        ended = ended or self.np_random.random() > self.discount
        return self.cell, goal + paid, ended, cut, {"goal": goal, "paid": paid}
