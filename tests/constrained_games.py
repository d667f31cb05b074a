"""Families of games with constraints, as a textbook would pose them, with answers of their own.

Each takes a random generator and returns a game and the leader's best value, which comes from a
closed form, a mixed-integer program or a fine grid over a response in closed form.
"""

from itertools import combinations

import numpy as np
from gymnasium.spaces import Box
from scipy.optimize import Bounds, LinearConstraint, linprog, milp, minimize

from stackelberg import Constraint, ContinuousGame


def box(low, high, n=1):
    return Box(low, high, (n,), dtype=np.float64)


def best_on_grid(value, low, high):
    """The maximum of a function of one number: a fine grid, and finer ones around its best."""
    for _ in range(5):
        grid = np.linspace(low, high, 2001)
        values = np.array([value(x) for x in grid])
        i = values.argmax()
        low, high = grid[max(i - 1, 0)], grid[min(i + 1, 2000)]
    return values[i]


def linear(rng, n=3, m=4, k=4):
    """Both levels are linear programs. The answer is the big-M program of their conditions."""
    a, b = rng.uniform(-1, 1, (k, n)), rng.uniform(-1, 1, (k, m))
    room, own_x, own_y, theirs = rng.uniform(1, 4, k), *map(rng.standard_normal, (n, m, m))
    game = ContinuousGame(
        lambda x, y: own_x @ x + own_y @ y,
        lambda x, y: theirs @ y,
        box(0, 10, n),
        box(0, 10, m),
        follower_constraints=Constraint(lambda x, y: a @ x + b @ y, high=room),
    )
    rows_x, rows_y = np.vstack([a, np.zeros((2 * m, n))]), np.vstack([b, np.eye(m), -np.eye(m)])
    room, r, big = np.r_[room, np.full(m, 10), np.zeros(m)], k + 2 * m, 1e3
    zeros, eye = np.zeros((r, r)), np.eye(r)
    conditions = [
        LinearConstraint(np.hstack([rows_x, rows_y, zeros, zeros]), ub=room),
        LinearConstraint(np.hstack([rows_x, rows_y, zeros, -big * eye]), lb=room - big),
        LinearConstraint(np.hstack([np.zeros((r, n + m)), eye, -big * eye]), ub=0),
        LinearConstraint(np.hstack([np.zeros((m, n + m)), rows_y.T, zeros[:m]]), theirs, theirs),
    ]
    sizes = [n + m, r, r]
    found = milp(
        -np.r_[own_x, own_y, np.zeros(2 * r)],
        constraints=conditions,
        integrality=np.repeat([0, 0, 1], sizes),
        bounds=Bounds(0, np.repeat([10, big, 1], sizes)),
        options={"mip_rel_gap": 0},
    )
    return game, -found.fun


def tolls(rng, layers=2):
    """One unit of traffic takes the cheapest route. Flow is conserved at every node, so one of
    the equalities repeats the others, and the best tolls make routes tie."""
    nodes = 2 * layers + 2
    links = [(0, 1), (0, 2), (nodes - 3, nodes - 1), (nodes - 2, nodes - 1), (0, nodes - 1)]
    links += [
        (1 + 2 * s + i, 3 + 2 * s + j) for s in range(layers - 1) for i in (0, 1) for j in (0, 1)
    ]
    cost = rng.uniform(1, 4, len(links))
    cost[4] = 6 * (layers + 1)
    tolled = np.sort(
        rng.choice(np.delete(np.arange(len(links)), 4), len(links) // 2, replace=False)
    )
    incidence = np.array([[(v == a) - (v == b) for a, b in links] for v in range(nodes)], float)
    supply = np.r_[1, np.zeros(nodes - 2), -1]
    game = ContinuousGame(
        lambda x, y: x @ y[tolled],
        lambda x, y: -cost @ y - x @ y[tolled],
        box(0, 30, len(tolled)),
        box(0, 1, len(links)),
        follower_constraints=Constraint(lambda x, y: incidence @ y, low=supply, high=supply),
    )

    def routes(node):
        if node == nodes - 1:
            yield np.zeros(len(links))
        for i, (a, b) in enumerate(links):
            if a == node:
                yield from (rest + np.eye(len(links))[i] for rest in routes(b))

    every = np.array(list(routes(0)))
    programs = [
        linprog(-one[tolled], (one - every)[:, tolled], (every - one) @ cost, bounds=(0, 30))
        for one in every
    ]
    return game, max(-program.fun for program in programs if program.success)


def consumer(rng, unit=1.0):
    """A product of powers, which is not concave, on a budget. The leader prices one good."""
    share, wealth, cost = rng.uniform(0.3, 0.7), unit * rng.uniform(5, 20), rng.uniform(1, 2)
    game = ContinuousGame(
        lambda x, y: (x[0] - cost) * y[0] - unit * 0.2 * x[0] ** 2,
        lambda x, y: y[0] ** (2 * share) * y[1] ** (2 - 2 * share),
        box(0.5, 10),
        box(0, np.inf, 2),
        follower_constraints=Constraint(lambda x, y: x[0] * y[0] + y[1], high=wealth),
    )
    return game, best_on_grid(
        lambda x: (x - cost) * share * wealth / x - unit * 0.2 * x**2, 0.5, 10
    )


def complements(rng):
    """Goods that are of use only together, so the follower's best lies on a kink."""
    ratio, wealth, cost = rng.uniform(0.5, 3), rng.uniform(5, 20), rng.uniform(0.5, 1)
    game = ContinuousGame(
        lambda x, y: (x[0] - cost) * y[0] - 0.3 * x[0] ** 2,
        lambda x, y: min(y[0], y[1] / ratio),
        box(0.1, 10),
        box(0, 100, 2),
        follower_constraints=Constraint(lambda x, y: x[0] * y[0] + y[1], high=wealth),
    )
    return game, best_on_grid(lambda x: (x - cost) * wealth / (x + ratio) - 0.3 * x**2, 0.1, 10)


def entry(rng):
    """An entrant with a fixed cost and a capacity, whom the incumbent may keep out."""
    fixed, capacity = rng.uniform(50, 300), rng.uniform(10, 30)
    game = ContinuousGame(
        lambda x, y: x[0] * (90 - x[0] - y[0]),
        lambda x, y: y[0] * (90 - x[0] - y[0]) - fixed * (y[0] > 0),
        box(0, 90),
        box(0, 90),
        follower_constraints=Constraint(lambda x, y: y[0], high=capacity),
    )

    def value(x):
        y = min((90 - x) / 2, capacity)
        return x * (90 - x - y * (y * (90 - x - y) > fixed))

    return game, best_on_grid(value, 0, 90)


def contract(rng):
    """A wage and a share for an agent who must be left as well off as outside."""
    effort, risk, outside = rng.uniform(0.5, 2), rng.uniform(0.2, 2), rng.uniform(0, 1)

    def agent(x, y):
        return x[0] + x[1] * y[0] - effort * y[0] ** 2 / 2 - risk * x[1] ** 2 / 2

    game = ContinuousGame(
        lambda x, y: (1 - x[1]) * y[0] - x[0],
        agent,
        Box(np.array([-np.inf, 0.0]), np.array([np.inf, 1.0]), dtype=np.float64),
        box(0, np.inf),
        leader_constraints=Constraint(agent, low=outside),
    )
    return game, 1 / (2 * effort * (1 + effort * risk)) - outside


def ramsey(rng, n=4):
    """Taxes on goods with linear demands that must raise a given sum, with the least loss."""
    choke, slope = rng.uniform(2, 6, n), rng.uniform(0.5, 2, n)
    size, part = (choke**2 / slope).sum(), rng.uniform(0.1, 0.4)
    need = part * (1 - part) * size
    game = ContinuousGame(
        lambda x, y: choke @ y - slope @ y**2 / 2,
        lambda x, y: (choke - x) @ y - slope @ y**2 / 2,
        box(0, 6, n),
        box(0, np.inf, n),
        leader_constraints=Constraint(lambda x, y: x @ y, low=need, high=need),
    )
    return game, size * (1 - part**2) / 2


def channels(rng, n=4):
    """A jammer spreads its power, and a sender then fills the channels like water."""
    noise, jam, power = rng.uniform(0.2, 3, n), rng.uniform(0.5, 3), rng.uniform(1, 4)

    def rate(x, y):
        return np.log(1 + y / (noise + x)).sum()

    def filled(floor, amount):
        levels = (amount + np.cumsum(np.sort(floor))) / np.arange(1, n + 1)
        return np.maximum(levels.min() - floor, 0)

    game = ContinuousGame(
        lambda x, y: -rate(x, y),
        rate,
        box(0, np.inf, n),
        box(0, np.inf, n),
        limits=Constraint(np.sum, high=jam),
        follower_constraints=Constraint(lambda x, y: y.sum(), low=power, high=power),
    )
    # The rate is convex in x and concave in y, and the saddle has the jammer fill like water too.
    x = filled(noise, jam)
    return game, -rate(x, filled(noise + x, power))


def interdiction(rng, n=5):
    """The leader blocks parts of items, and the follower packs a knapsack with what is left."""
    worth, weight, price = rng.uniform(1, 10, (3, n))
    room, budget = weight.sum() / 2, price.sum() / 3
    game = ContinuousGame(
        lambda x, y: -worth @ y,
        lambda x, y: worth @ y,
        box(0, 1, n),
        box(0, 1, n),
        limits=Constraint(lambda x: price @ x, high=budget),
        follower_constraints=[
            Constraint(lambda x, y: weight @ y, high=room),
            Constraint(lambda x, y: x + y, high=1),
        ],
    )
    # By duality, the follower's value is the least over the price of room.
    programs = (
        (room * rent + gain.sum() + linprog(-gain, [price], [budget], bounds=(0, 1)).fun)
        for rent in np.r_[0, worth / weight]
        for gain in [np.maximum(worth - rent * weight, 0)]
    )
    return game, -min(programs)


def quadratic(rng, n=2, m=3, k=2):
    """A strictly concave follower in a polytope. The answer tries every set of binding rows."""
    pull, push, rows = (rng.standard_normal(shape) for shape in ((m, n), (k, n), (k, m)))
    rows, push = np.vstack([rows, -np.eye(m)]), np.vstack([push / 2, np.zeros((m, n))])
    room, wish_x, wish_y = (
        np.r_[rng.uniform(0.5, 2, k), np.zeros(m)],
        *map(rng.standard_normal, (n, m)),
    )

    def leader(x, y):
        return -0.2 * ((x - 2 * wish_x) ** 2).sum() - ((y - 1 - wish_y) ** 2).sum()

    game = ContinuousGame(
        leader,
        lambda x, y: -((y - pull @ x) ** 2).sum() / 2,
        box(-5, 5, n),
        box(0, np.inf, m),
        follower_constraints=Constraint(lambda x, y: rows[:k] @ y + push[:k] @ x, high=room[:k]),
    )
    values = []
    for held in (list(c) for size in range(m + 1) for c in combinations(range(k + m), size)):

        def prices(x, held=held):
            over = rows[held] @ pull @ x + push[held] @ x - room[held]
            return np.linalg.solve(rows[held] @ rows[held].T, over)

        def response(x, held=held):
            return pull @ x - prices(x) @ rows[held]

        def slacks(x, held=held):
            return np.r_[prices(x), np.delete(room - rows @ response(x) - push @ x, held)]

        found = minimize(
            lambda x: -leader(x, response(x)),
            np.zeros(n),
            bounds=[(-5, 5)] * n,
            constraints={"type": "ineq", "fun": slacks},
            tol=1e-10,
        )
        values += [-found.fun] * bool(slacks(found.x).min() > -1e-7)
    return game, max(values)


def waves(rng):
    """The leader's value has many hills, and the follower's reach is a disc."""
    rate, phase, radius = rng.uniform(2, 4), rng.uniform(0, 6), rng.uniform(0.8, 1.5)

    def wish(x):
        return np.array([2 * np.sin(rate * x + phase), 0.3 * x])

    def leader(x, y):
        return y[0] + 0.2 * np.cos(x[0]) - 0.02 * (x[0] - 2) ** 2

    game = ContinuousGame(
        leader,
        lambda x, y: -((y - wish(x[0])) ** 2).sum(),
        box(-8, 8),
        box(-np.inf, np.inf, 2),
        follower_constraints=Constraint(lambda x, y: y @ y, high=radius**2),
    )
    return game, best_on_grid(
        lambda x: leader([x], wish(x) * min(1, radius / np.linalg.norm(wish(x)))), -8, 8
    )


def forbidden_zone(rng):
    """A plant may not run between two outputs, so its feasible set is in two parts."""
    least, most, cost, worth = (
        *np.sort(rng.uniform(2, 8, 2)),
        rng.uniform(0.5, 1),
        rng.uniform(6, 12),
    )
    game = ContinuousGame(
        lambda x, y: (worth - x[0]) * y[0],
        lambda x, y: x[0] * y[0] - cost * y[0] ** 2 / 2,
        box(0, 12),
        box(0, 20),
        follower_constraints=Constraint(lambda x, y: (y[0] - least) * (y[0] - most), low=0),
    )

    def value(x):
        y = min(x / cost, 20)
        return (worth - x) * (
            y if not least < y < most else least if 2 * y < least + most else most
        )

    return game, best_on_grid(value, 0, 12)


def capacity(rng, unit=1e5):
    """A capacity that depends on the price, in large units and on an open box."""
    top, growth, cost = rng.uniform(8, 12), rng.uniform(0.3, 1), rng.uniform(1, 3)
    game = ContinuousGame(
        lambda x, y: (x[0] - cost * unit) * y[0],
        lambda x, y: (top * unit - x[0]) * y[0] - 1e3 * unit * y[0] ** 2 / 2,
        box(0, np.inf),
        box(0, np.inf),
        follower_constraints=Constraint(lambda x, y: 1e3 * y[0] - growth * x[0] / unit, high=0),
    )
    return game, best_on_grid(lambda x: (x - cost) * min(top - x, growth * x) * unit / 1e3, 0, top)


def target(rng, n=3):
    """The leader pays for the absolute distance from a target, a kink of its own."""
    wanted, cap = rng.uniform(0.5, 2, n), rng.uniform(2, 5)
    game = ContinuousGame(
        lambda x, y: -np.abs(y - wanted).sum() - 0.1 * x.sum(),
        lambda x, y: x @ y - y @ y / 2,
        box(0, 5, n),
        box(0, 5, n),
        follower_constraints=Constraint(lambda x, y: y.sum(), high=cap),
    )
    reached = min(wanted.sum(), cap)
    return game, reached - wanted.sum() - 0.1 * reached


def block_tariff(rng):
    """A follower with a kink and no constraints, against a cap on what it uses."""
    first, extra, cap = rng.uniform(2, 4), rng.uniform(1, 2), rng.uniform(3, 6)
    game = ContinuousGame(
        lambda x, y: x[0] * y[0] - 0.6 * x[0] ** 2,
        lambda x, y: (10 - x[0]) * y[0] - y[0] ** 2 / 2 - extra * max(0, y[0] - first),
        box(0, 10),
        box(0, 20),
        leader_constraints=Constraint(lambda x, y: y[0], high=cap),
    )

    def value(x):
        y = max(min(10 - x, first), 10 - x - extra)
        return x * y - 0.6 * x**2 if y <= cap else -np.inf

    return game, best_on_grid(value, 0, 10)


def regularised(rng, m=6):
    """The penalty of a regression with non-negative weights, chosen on other data."""
    truth = rng.uniform(0, 1, m) * (rng.random(m) < 0.6)
    fitted, held = truth + 0.4 * rng.standard_normal(m), truth + 0.1 * rng.standard_normal(m)
    game = ContinuousGame(
        lambda x, y: -((y - held) ** 2).sum(),
        lambda x, y: -((y - fitted) ** 2).sum() / 2 - x[0] * y.sum(),
        box(0, 3),
        box(-np.inf, np.inf, m),
        follower_constraints=Constraint(lambda x, y: y, low=0),
    )
    return game, best_on_grid(lambda x: -((np.maximum(fitted - x, 0) - held) ** 2).sum(), 0, 3)


def even_load(rng, n=4):
    """A linear household, which the best prices leave indifferent between all schedules."""
    comfort, cost = rng.uniform(0, 1, n), rng.uniform(0.5, 2, n)
    game = ContinuousGame(
        lambda x, y: -cost @ y**2 - (x.mean() - 2) ** 2,
        lambda x, y: (comfort - x) @ y,
        box(0, 5, n),
        box(0, 10, n),
        follower_constraints=Constraint(lambda x, y: y.sum(), low=6, high=6),
    )
    return game, -36 / (1 / cost).sum()


FAMILIES = [
    linear, tolls, consumer, complements, entry, contract, ramsey, channels, interdiction,
    quadratic, waves, forbidden_zone, capacity, target, block_tariff, regularised, even_load,
]  # fmt: skip
