"""Generated design problems of many kinds.

The searches' constants were chosen on the ``TUNING`` families. The ``HELD_OUT`` ones are only
reported on, and must stay so.
"""

import itertools
import sys
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import mdp_instances

from stackelberg import MDP, ExpectedSpend, FollowerType, IncentiveGame, L1Cost


def grid(rng):
    return mdp_instances.random_grid(rng.integers(8, 12), rng.integers(2**31), spread=True)


def random_mdp(rng):
    return mdp_instances.random_mdp(rng.integers(40, 60), rng.integers(2**31), 4, 2, 0.95)


def attack_graph(rng, width=9, layers=8, exploits=3):
    """An intruder works through layers of hosts. The last layer holds assets and decoys."""
    hosts = width * layers
    transitions = np.zeros((hosts + 1, exploits, hosts + 1))
    for host, exploit in np.ndindex(hosts - width, exploits):
        target = (host // width + (rng.random() < 0.85)) * width + rng.integers(width)
        works, caught = rng.uniform(0.4, 0.95), rng.uniform(0, 0.04)
        np.add.at(
            transitions[host, exploit], [target, hosts, host], [works, caught, 1 - works - caught]
        )
    assets, decoys = np.split(hosts - 1 - rng.permutation(width), [width - 2])
    follower = -rng.uniform(0.05, 0.6, (hosts + 1, exploits))
    follower[assets], follower[decoys] = rng.uniform(5, 10, (len(assets), 1)), 2
    leader = -rng.exponential(0.2, (hosts + 1, 1)) * np.ones(exploits)
    leader[assets], leader[decoys] = -rng.uniform(3, 10, (len(assets), 1)), 2
    entry = (np.arange(hosts + 1) < width) / width
    return MDP(transitions, entry, 0.95, range(hosts - width, hosts + 1)), leader, follower


def queue(rng, room=7):
    """A server picks one of two queues and a speed. The leader minds the other queue more."""
    lengths = list(itertools.product(range(room), repeat=2))
    arrivals, speeds = rng.uniform(0.12, 0.22, 2), (rng.uniform(0.2, 0.3), 0.55)
    transitions, (leader, follower) = np.zeros((room**2, 4, room**2)), np.zeros((2, room**2, 4))
    effort, holding = rng.uniform(0.5, 2), rng.uniform(0.1, 0.4)
    for (state, waiting), (served, fast) in itertools.product(enumerate(lengths), np.ndindex(2, 2)):
        action, rates = 2 * served + fast, [*arrivals, speeds[fast]]
        moves = [(1, 0), (0, 1), -np.eye(2, dtype=int)[served], (0, 0)]
        for move, chance in zip(moves, [*rates, 1 - sum(rates)], strict=True):
            transitions[state, action, np.add(waiting, move).clip(0, room - 1) @ [room, 1]] += (
                chance
            )
        follower[state, action] = -holding * (waiting[0] + 0.3 * waiting[1]) - effort * fast
        leader[state, action] = -0.05 * waiting[0] - 0.1 * waiting[1] ** 2
    return MDP(transitions, 0, 0.95), leader, follower


def gymnasium_task(rng, name, liked, **options):
    """The follower has the environment's own reward. The leader likes and dislikes some states."""
    mdp, follower = MDP.from_gymnasium(gymnasium.make(name, **options))
    leader = np.zeros(mdp.shape)
    leader[rng.choice(mdp.states, 2 * liked, replace=False)] = np.repeat([1, -1], liked)[:, None]
    return mdp, leader, follower


def frozen_lake(rng):
    lake = generate_random_map(8, 0.88, int(rng.integers(2**31)))
    mdp, leader, follower = gymnasium_task(rng, "FrozenLake-v1", 5, desc=lake)
    return mdp, leader, 30 * follower


def cliff_walking(rng):
    return gymnasium_task(rng, "CliffWalking-v1", 6, is_slippery=bool(rng.integers(2)))


def taxi(rng):
    name = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    return gymnasium_task(rng, name, 40)


def inventory(rng, shelf=14, orders=5):
    """A shop orders batches in a slow or a busy season. Its supplier wants small, steady orders."""
    transitions = np.zeros((2, shelf, orders, 2, shelf))
    leader, follower = np.zeros((2, 2, shelf, orders))
    setup, holding, busy = rng.uniform(1, 3), rng.uniform(0.05, 0.2), rng.uniform(0.5, 0.7)
    for season, stock, order in np.ndindex(2, shelf, orders):
        held = min(stock + 2 * order, shelf - 1)
        for demand in np.ndindex(*[2] * 5):
            rate = (0.25, busy)[season]
            chance, sold = np.prod(np.where(demand, rate, 1 - rate)), min(sum(demand), held)
            transitions[season, stock, order, [season, 1 - season], held - sold] += (
                chance * np.array([0.85, 0.15])
            )
            follower[season, stock, order] += chance * 1.5 * sold
            leader[season, stock, order] -= chance * (sum(demand) - sold)
        follower[season, stock, order] -= setup * (order > 0) + order + holding * held
        leader[season, stock, order] += 0.8 * order - 0.35 * order**2
    mdp = MDP(transitions.reshape(2 * shelf, orders, -1), 0, 0.95)
    return mdp, leader.reshape(mdp.shape), follower.reshape(mdp.shape)


def maintenance(rng, grades=6):
    """An operator runs two machines, and mends either, both or none. Worn machines pollute."""
    wear = [np.eye(grades) * (1 - p) + p * np.eye(grades, k=1) for p in rng.uniform(0.15, 0.4, 2)]
    for one in wear:
        one[-1, -1] = 1
    mended, plans = np.eye(grades)[[0] * grades], list(np.ndindex(2, 2))
    transitions = np.stack(
        [np.kron(mended if a else wear[0], mended if b else wear[1]) for a, b in plans], axis=1
    )
    worn = np.array(list(np.ndindex(grades, grades))) / (grades - 1)
    bills = np.array(plans) @ rng.uniform(2, 5, 2) + 2 * np.any(plans, axis=1)
    follower = -(worn**3 @ rng.uniform(1, 2, 2))[:, None] - bills
    leader = -(worn @ rng.uniform(1, 3, 2))[:, None] * np.ones(4)
    return MDP(transitions, 0, 0.95), leader, follower


def fishery(rng, levels=30, fleets=4):
    """A fleet takes a share of a stock that regrows. The leader values what is left in the sea."""
    stock, growth = np.linspace(0.03, 1, levels)[:, None], rng.uniform(0.2, 0.4)
    catch = stock * np.linspace(0, 0.45, fleets)
    left = stock - catch
    grown = left + growth * left * (1 - left)
    chances = np.exp(-0.5 * ((stock[:, 0] - grown[..., None]) / 0.04) ** 2)
    chances[chances < 1e-3] = 0
    mdp = MDP(chances / chances.sum(axis=2, keepdims=True), None, 0.9)
    return mdp, 3 * left**2, 20 * catch - rng.uniform(0.1, 0.4) * np.arange(fleets)


TUNING = (grid, random_mdp, attack_graph, queue, frozen_lake)
HELD_OUT = (inventory, maintenance, fishery, cliff_walking, taxi)
TERMS = ("posted", "cold", "spend", "tolls", "population")


def game(family, terms, seed=0, **options):
    """A model of a family, under one of ``TERMS``.

    Prices are in proportion to what the leader could gain over what the follower would lose by it,
    so that paying for some of that is worth while, and paying for all of it is not.
    """
    rng = np.random.default_rng([seed, TERMS.index(terms), *family.__name__.encode()])
    mdp, leader, follower = family(rng)
    own, wanted = (_occupancy(mdp, reward) for reward in (follower, leader + 1e-3 * follower))
    gain, loss = np.vdot(wanted - own, leader), np.vdot(own - wanted, follower)
    step = loss / wanted.sum()
    price, types = gain / step * rng.uniform(0.008, 0.03), [FollowerType(mdp, follower)]
    settings = {"temperature": step * (0.01 if terms == "cold" else 0.08), "cost": L1Cost(price)}
    if terms == "spend":
        settings["cost"] = ExpectedSpend(0.7 * gain / loss) + L1Cost(price / 10)
    if terms == "tolls":
        settings |= {"tollable": "pairs", "cost": L1Cost(price / 3), "budget": 8 * step}
    if terms == "population":
        other = follower * rng.uniform(0.4, 0.7) + step * rng.normal(0, 0.5, mdp.shape)
        types.append(FollowerType(mdp, other))
    return IncentiveGame.population(types, leader_reward=leader, **settings | options)


def _occupancy(mdp, reward):
    alone = IncentiveGame(mdp, reward, reward, 1e-4 * np.ptp(reward), payable=[0], max_payment=1)
    return alone.occupancies([0])[0]
