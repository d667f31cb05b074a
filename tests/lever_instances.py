"""Games with levers for the tests and benchmarks, and a dense referee that shares no code."""

from itertools import combinations

import numpy as np
from mdp_instances import dense_occupancy, dense_response
from scipy.optimize import LinearConstraint, minimize

from stackelberg import MDP, Lever


def random_levers(mdp, count, rng, whole=False, rewards=False):
    """Levers on one to three pairs each, often the same ones, whose rows may end the episode."""
    pairs = np.argwhere(mdp.available & ~mdp.terminal[:, None])[: 2 * count].tolist()
    levers = []
    for k in range(count):
        own = [tuple(pairs[i]) for i in rng.choice(len(pairs), rng.integers(1, 4), replace=False)]
        rows = {}
        for pair in own:
            outcomes = [*rng.choice(mdp.states, 2, replace=False).tolist(), None]
            rows[pair] = dict(zip(outcomes, rng.dirichlet([1, 1, 0.3]), strict=True))
        more = {}
        if rewards:
            more["leader_reward"] = {own[0]: rng.normal()}
            more["follower_reward"] = {tuple(pairs[rng.integers(len(pairs))]): rng.normal()}
        levers.append(Lever(f"lever {k}", rows, rng.uniform(0, 0.1), whole, **more))
    return levers


def by_hand(mdp, leader_reward, follower_reward, levers, settings):
    """The model and the two tables under some settings. A reward may be by next state."""
    own = mdp.transitions.toarray().reshape(*mdp.shape, -1)
    own = np.concatenate([own, mdp.ending[..., None]], axis=2)
    mixed, rewards = own.copy(), {"leader": leader_reward, "follower": follower_reward}

    def mean(reward, pair, row):
        return reward[pair] if reward.ndim == 2 else reward[pair] @ row[:-1]

    tables = {
        side: np.reshape([mean(one, pair, own[pair]) for pair in np.ndindex(mdp.shape)], mdp.shape)
        for side, one in rewards.items()
    }
    for lever, setting in zip(levers, settings, strict=True):
        for pair in {*lever.transitions, *lever.leader_reward, *lever.follower_reward}:
            row = own[pair]
            if pair in lever.transitions and not mdp.terminal[pair[0]]:
                row = np.zeros(mdp.states + 1)
                for state, chance in lever.transitions[pair].items():
                    row[-1 if state is None else state] = chance
            mixed[pair] += setting * (row - own[pair])
            for side, one in rewards.items():
                new = getattr(lever, f"{side}_reward").get(pair, mean(one, pair, row))
                tables[side][pair] += setting * (new - mean(one, pair, own[pair]))
    mixed = mixed.clip(0)
    changed = mdp.replace(transitions=mixed[..., :-1], ending=mixed[..., -1])
    return changed, tables["leader"], tables["follower"]


def dense_value(mdp, leader_reward, follower_reward, temperature):
    policy = dense_response(mdp, follower_reward, temperature)[1]
    return np.vdot(dense_occupancy(mdp, policy), leader_reward)


def subsets(game):
    """Every design of whole levers alone that keeps to the limits."""
    size, first = game.payment_map.size, game.payment_map.amounts
    most = game.limits.max_settings
    unbounded = game.limits.budget == np.inf and not game.limits.shared.nnz
    for count in range(1 + (size - first if most is None else most)):
        for chosen in combinations(range(first, size), count):
            x = np.zeros(size)
            x[list(chosen)] = 1
            if unbounded or np.array_equal(game.project(x), x):
                yield x


def brute_force(game, top=12.0, rungs=12, climbs=30):
    """The best value over every set of whole levers.

    With each set, each amount alone takes a ladder of values up to ``top``, and SLSQP then climbs
    in all amounts from the best sets' best points.
    """
    first, designs = game.payment_map.amounts, list(subsets(game))
    if not first:
        return game.values(np.array(designs)).max()
    ladder = np.kron(np.eye(first), np.linspace(0, top, rungs + 1)[1:, None])
    ladder = np.pad(ladder, ((1, 0), (0, len(designs[0]) - first)))
    peaks = []
    for x in designs:
        room = game.limits.budget - game.limits.spent(x)
        trials = x + np.minimum(np.minimum(ladder, room), game.limits.high)
        values = game.values(trials)
        peaks.append((values.max(), trials[values.argmax()], room))

    def climbed(value, x, room):
        def full(amounts):
            amounts = amounts.clip(0)
            return np.r_[amounts * min(1, room / max(amounts.sum(), 1e-300)), x[first:]]

        found = minimize(
            lambda amounts: -game.value(np.r_[amounts, x[first:]]),
            x[:first],
            method="SLSQP",
            bounds=[(0, high) for high in game.limits.high[:first]],
            constraints=LinearConstraint(np.ones(first), ub=min(room, 1e9)),
            tol=1e-10,
        )
        return max(value, game.value(full(found.x)))

    return max(climbed(*peak) for peak in sorted(peaks, key=lambda peak: -peak[0])[:climbs])


def greedy(game):
    """The value of adding the best whole lever, one at a time, for as long as one gains."""
    x = np.zeros(game.payment_map.size)
    value = game.value(x)
    while len(left := np.flatnonzero(game.limits.addable(x > 0))):
        values = game.values(x + np.eye(len(x))[left])
        if values.max() <= value:
            break
        value, x[left[values.argmax()]] = values.max(), 1
    return value


def corridor(discount, doors=1):
    """A room with some doors to the way out, and a lever to lock each. Waiting costs 1."""
    transitions = np.zeros((2, doors + 1, 2))
    transitions[0, :doors, 1] = transitions[0, doors, 0] = 1
    mdp = MDP(transitions, 0, discount, [1], state_names=["room", "out"])
    locks = [Lever(f"lock {k}", {("room", k): {"room": 1}}, 0.1, True) for k in range(doors)]
    return mdp, -np.ones(mdp.shape), locks
