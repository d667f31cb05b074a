"""Games with several followers, as textbooks state them, and their answers by other means."""

import numpy as np
from gymnasium.spaces import Box
from scipy.optimize import LinearConstraint, minimize

from stackelberg import Constraint, ContinuousGame


def box(low, high, size=1):
    return Box(float(low), float(high), (size,), dtype=np.float64)


def cournot(costs, own=10.0, demand=100.0, top=100.0, **options):
    """A leader and rivals whose price is the demand less all that is sold."""
    rivals = [
        lambda x, y, i=i, c=c: y[i] * (demand - c - x[0] - y.sum()) for i, c in enumerate(costs)
    ]
    leader = lambda x, y: x[0] * (demand - own - x[0] - y.sum())  # noqa: E731
    return ContinuousGame(leader, rivals, box(0, top), [box(0, top)] * len(costs), **options)


def cournot_response(costs, x, demand=100.0):
    ordered = np.sort(costs)
    prices = (demand - x + np.r_[0, np.cumsum(ordered)]) / np.arange(1, len(costs) + 2)
    return np.maximum(prices.min() - np.asarray(costs), 0)


def cournot_best(costs, own=10.0, demand=100.0):
    """It is at the peak of a piece on which the k cheapest sell, or where one is priced out."""
    ordered, k = np.sort(costs), np.arange(len(costs) + 1)
    sums = np.r_[0, np.cumsum(ordered)]
    x = np.r_[(demand + sums - (k + 1) * own) / 2, demand + sums[1:] - (k[1:] + 1) * ordered].clip(
        0, demand
    )
    values = [one * (demand - own - one - cournot_response(costs, one, demand).sum()) for one in x]
    return x[np.argmax(values)], max(values)


def households(count, hours=24, seed=0, **options):
    """Each must use its own amount in a day, likes its habits, and bears a share of congestion."""
    rng, clock = np.random.default_rng(seed), np.arange(hours)[:, None] * 24 / hours
    habits = 0.3 + np.exp(-(((clock - rng.normal(18, 1.5, count)) / 2.5) ** 2)) * rng.uniform(
        1, 2, count
    )
    traits = np.vstack([habits.sum(axis=0), rng.uniform(0.5, 2, count), habits]).T

    def own(x, y, total, trait):
        return -(y * (x + 0.3 * total / count) + trait[1] / 2 * (y - trait[2:]) ** 2).sum(axis=0)

    game = ContinuousGame.crowd(
        lambda x, total: (x * total / count - (total / count) ** 2 - 0.5 * (x - 1) ** 2).sum(
            axis=0
        ),
        own,
        box(0, 3, hours),
        box(0, 3, hours),
        traits,
        follower_constraints=[
            Constraint(lambda x, y, total, trait: y.sum(axis=0) - trait[0], low=0, high=0)
        ],
        **options,
    )
    return game, traits


def potential_response(traits, x):
    """The households' equilibrium maximises a concave potential, here by SLSQP."""
    count, hours = len(traits), len(x)

    def loss(flat):
        y = flat.reshape(count, hours)
        total, off = y.sum(axis=0), y - traits[:, 2:]
        value = (
            x @ total
            + 0.15 / count * (total @ total + flat @ flat)
            + traits[:, 1] @ (off**2).sum(1) / 2
        )
        return value, (x + 0.3 / count * (total + y) + traits[:, 1:2] * off).ravel()

    totals = LinearConstraint(np.kron(np.eye(count), np.ones(hours)), traits[:, 0], traits[:, 0])
    start, box = traits[:, 2:].ravel(), [(0, 3)] * (count * hours)
    return minimize(loss, start, jac=True, bounds=box, constraints=totals, tol=1e-14).x.reshape(
        count, -1
    )


def each(utility, count):
    """A list of followers' utilities, from one that also takes the follower's number."""
    return [lambda x, y, i=i: utility(x, y, i) for i in range(count)]
