"""Families of games with about 40 whole levers. Each gives a game's arguments and sites to pay."""

from itertools import count

import numpy as np
from lever_instances import random_levers
from mdp_instances import random_grid, random_mdp
from scipy import sparse

from stackelberg import MDP, IncentiveGame, L1Cost, Lever
from stackelberg.mdp.chain import Chain


def _attack(hosts, edges, chances, costs, values, losses, retry=0.0, discount=0.95):
    """Action 0 takes what a host holds, and ends. A failed exploit ends too, unless retried."""
    tails, heads = np.array(edges).T
    taken = [count(1) for _ in range(hosts)]
    slots = np.array([next(taken[tail]) for tail in tails])
    shape = hosts, slots.max() + 1
    rows = np.tile(tails * shape[1] + slots, 2)
    moves = np.r_[chances, retry * (1 - chances)], (rows, np.r_[heads, tails])
    ending, available, leader, follower = np.zeros((4, *shape))
    ending[:, 0] = available[:, 0] = available[tails, slots] = 1
    ending[tails, slots], follower[tails, slots] = (1 - retry) * (1 - chances), -costs
    leader[:, 0], follower[:, 0] = -losses, values
    transitions = sparse.csr_array(moves, shape=(ending.size, hosts))
    mdp = MDP(transitions, 0, discount, ending=ending, available=available)

    def patched(edge, chance):
        row = {int(heads[edge]): chance, int(tails[edge]): retry * (1 - chance)}
        return {(int(tails[edge]), int(slots[edge])): row | {None: (1 - retry) * (1 - chance)}}

    return mdp, leader, follower, patched


def _layers(rng, depth, width, fan):
    edges = [(0, 1 + k) for k in range(width)]
    for host in range(1, 1 + (depth - 1) * width):
        first = 1 + ((host - 1) // width + 1) * width
        edges += [(host, first + int(k)) for k in rng.choice(width, fan, replace=False)]
    return 1 + depth * width, edges


def layered(rng, depth=4, width=6, patches=40):
    """An attack graph in layers, with assets in the last. A patch makes one exploit unlikely."""
    hosts, edges = _layers(rng, depth, width, 2)
    values, losses = np.zeros((2, hosts))
    assets = hosts - 1 - rng.choice(width, width // 2, replace=False)
    values[assets], losses[assets] = rng.uniform(5, 10, (2, len(assets)))
    chances, costs = rng.uniform(0.6, 0.95, len(edges)), rng.uniform(0.05, 0.3, len(edges))
    *model, patched = _attack(hosts, edges, chances, costs, values, losses)
    levers = [
        Lever(f"patch {e}", patched(e, 0.1), rng.uniform(0.01, 0.1), True)
        for e in rng.choice(len(edges), patches, replace=False)
    ]
    return *model, levers, [(int(h), 0) for h in rng.choice(np.arange(1, hosts - width), 3, False)]


def meshed(rng, hosts=41, degree=3):
    """Hosts linked at random, with cycles and retries. A lever hardens every way into one host."""
    edges = [
        (h, int(k)) for h in range(hosts) for k in rng.choice(hosts, degree + 2 * (h == 0), False)
    ]
    edges = [(h, k) for h, k in edges if h != k] + [(h, h + 1) for h in range(hosts - 1)]
    values, losses = np.zeros((2, hosts))
    assets = rng.choice(np.arange(1, hosts), hosts // 8, replace=False)
    values[assets], losses[assets] = rng.uniform(3, 10, (2, len(assets)))
    chances, costs = rng.uniform(0.3, 0.9, len(edges)), rng.uniform(0.1, 0.5, len(edges))
    *model, patched = _attack(hosts, edges, chances, costs, values, losses, retry=0.7)
    rows = [{} for _ in range(hosts)]
    for e, (_, head) in enumerate(edges):
        rows[head] |= patched(e, chances[e] / 4)
    levers = [Lever(f"harden {h}", rows[h], rng.uniform(0.02, 0.2), True) for h in range(1, hosts)]
    return (
        *model,
        levers,
        [(int(h), 0) for h in rng.choice(np.flatnonzero(values == 0)[1:], 3, False)],
    )


def cuts(rng):
    """Sure exploits of nearly equal cost, so that only a whole cut of the graph gains anything."""
    hosts, edges = _layers(rng, 6, 4, 2)
    values = np.zeros(hosts)
    values[-2:] = 10
    costs = rng.uniform(0.1, 0.6, len(edges))
    *model, patched = _attack(hosts, edges, np.ones(len(edges)), costs, values, values)
    levers = [
        Lever(f"close {e}", patched(e, 0.0), rng.uniform(0.05, 0.3), True)
        for e in rng.choice(len(edges), 40, replace=False)
    ]
    return *model, levers, [(int(h), 0) for h in rng.choice(np.arange(1, hosts - 4), 3, False)]


def fences(rng):
    """A slippery grid. A fence keeps the follower from one move, to steer it to another goal."""
    mdp, leader, follower = random_grid(6, int(rng.integers(2**31)))
    pairs = [(s, a) for s in np.flatnonzero(~mdp.terminal).tolist() for a in range(4)]
    near = np.abs(np.array(divmod(np.array(pairs)[:, 0], 6)).T - divmod(mdp.initial.argmax(), 6))
    chosen = np.argsort(near.sum(axis=1) + 3 * rng.random(len(pairs)))[:40]
    levers = [Lever(f"fence {i}", {pairs[i]: {pairs[i][0]: 1}}, 0.05, True) for i in chosen]
    return mdp, leader, follower, levers, [(int(s), 0) for s in np.flatnonzero(leader[:, 0])]


def bridges(rng):
    """Islands with no way between. Only a chain of new bridges draws the follower to a far one."""
    islands = 16
    mdp = MDP(np.eye(islands)[:, None].repeat(5, axis=1), 0, 0.9)
    leader, follower = np.zeros((2, *mdp.shape))
    far = rng.choice(np.arange(1, islands), 3, replace=False)
    leader[far], follower[far] = rng.uniform(0.3, 1, (2, 3, 1))
    follower[:, 1:] -= 0.3
    pairs = [(int(p) // 4, 1 + int(p) % 4) for p in rng.choice(4 * islands, 40, replace=False)]
    pairs[0] = pairs[0] if any(state == 0 for state, _ in pairs) else (0, 1)
    levers = [
        Lever(
            f"bridge {pair}", {pair: {int(rng.integers(islands)): 1}}, rng.uniform(0.1, 0.5), True
        )
        for pair in pairs
    ]
    return mdp, leader, follower, levers, [(int(s), 0) for s in far]


def unstructured(rng):
    """Random rows and rewards in a random model. Many levers share a pair."""
    mdp, leader, follower = random_mdp(30, int(rng.integers(2**31)))
    levers = random_levers(mdp, 40, rng, whole=True, rewards=True)
    return mdp, leader, follower, levers, [(int(s), 1) for s in rng.choice(30, 3, replace=False)]


def enterprise(seed, hosts=10_000, patches=1000, entries=30, **options):
    """A large game, with several ways in. Most levers harden hosts that lie near one of them."""
    rng = np.random.default_rng(seed)
    mdp, leader, follower, levers, _ = meshed(rng, hosts)
    starts = np.isin(
        np.arange(hosts), rng.choice(np.flatnonzero(leader[:, 0] == 0), entries, False)
    )
    mdp = mdp.replace(initial=starts / entries)
    near = Chain(mdp, mdp.available / mdp.available.sum(axis=1, keepdims=True)).visits()[
        1:
    ] * rng.lognormal(0, 1, hosts - 1)
    chosen = [levers[i] for i in np.argsort(-near)[:patches]]
    return IncentiveGame(mdp, 10 * leader, follower, 0.1, levers=chosen, **options)


FAMILIES = layered, meshed, cuts, fences, bridges, unstructured


def family_game(family, seed, decoys=False, keep=None, **options):
    """The temperature goes round with the seed. ``keep`` takes only the first few levers."""
    mdp, leader, follower, levers, sites = family(np.random.default_rng(seed))
    if decoys:
        options |= {"payable": sites, "cost": L1Cost(0.2)}
    temperature = options.pop("temperature", (0.1, 0.03, 0.3)[seed % 3])
    return IncentiveGame(mdp, leader, follower, temperature, levers=levers[:keep], **options)
