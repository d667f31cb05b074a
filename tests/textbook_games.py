"""Games as a textbook would set them, with flat ground, many peaks or a cliff, and known optima."""

import numpy as np
from gymnasium.spaces import Box
from scipy.optimize import fmin

from stackelberg import ContinuousGame, Follower


class Exact(Follower):
    """A best response in closed form, which is quicker than a search."""

    batched = True

    def __init__(self, game):
        self.respond = game.respond

    def act(self, observation):
        return self.respond(observation["announced"])


def box(low, high, n=1):
    return Box(float(low), float(high), (n,), dtype=np.float64)


def game_of(leader, follower, xs, ys, best, solution=None, noise=0.0, slope=None):
    """The functions take ``[..., coordinate]``. ``slope`` is the follower's gradient."""
    utilities = (lambda x, y, f=f: f(x.T, y.T) for f in (leader, follower))
    game = ContinuousGame(*utilities, xs, ys, noise, vectorized=True, solution=solution)
    game.best, game.slope = best, slope
    return game


def wholesale(n, rng):
    """A retailer orders nothing above a price that is a twentieth of the box, or a tenth."""
    choke, cost, slope = rng.uniform(8, 12, n), rng.uniform(1, 3, n), rng.uniform(0.8, 1.5, n)
    return game_of(
        lambda x, y: ((x - cost) * y).sum(-1),
        lambda x, y: (y * (choke - slope * y - x)).sum(-1),
        box(0, 200 if n == 1 else 100, n),
        box(0, 50, n),
        ((choke - cost) ** 2 / (8 * slope)).sum(),
    )


def niche(n, rng):
    """Only products near a buyer's taste sell, which is a twentieth of all that could be made."""
    reach = 0.05 ** (1 / n) / 2
    taste = rng.uniform(reach, 1 - reach, n)

    def liking(x):
        return 1 - (((x - taste) / reach) ** 4).sum(-1) - 0.5 * (((x - taste) / reach) ** 2).sum(-1)

    return game_of(
        lambda x, y: 30 * y[..., 0],
        lambda x, y: y[..., 0] * (2 * liking(x) - y[..., 0]),
        box(0, 1, n),
        box(0, 5),
        30.0,
    )


def towns(n, rng):
    """Where to build, among ten towns that each shop less the further they must go."""
    places, sizes = rng.uniform(0, 100, (10, n)), rng.uniform(1, 4, 10)
    reach = (2.0, 7.0, 12.0)[n - 1]

    def pull(x):
        return sizes / (1 + (((x[..., None, :] - places) / reach) ** 2).sum(-1))

    tops = [fmin(lambda x: -pull(x).sum(), place, disp=False) for place in places]
    return game_of(
        lambda x, y: y.sum(-1),
        lambda x, y: (y * (2 * pull(x) - y)).sum(-1),
        box(0, 100, n),
        box(0, 10, 10),
        max(pull(top).sum() for top in tops),
    )


def seasons(n, rng):
    """When to open each of some markets. Demand comes in waves, with up to nine peaks in all."""
    waves = np.array([(9,), (3, 3), (2, 2, 2)][n - 1])
    phase, height, drift = rng.uniform(0, 6, n), rng.uniform(2, 4, n), rng.uniform(-2, 2, n)

    def demand(x):
        return 6 + height * np.sin(2 * np.pi * waves * x / 12 + phase) + drift * x / 12

    days = np.linspace(0, 12, 20_001)[:, None]
    return game_of(
        lambda x, y: (y * y).sum(-1),
        lambda x, y: (y * (demand(x) - y)).sum(-1),
        box(0, 12, n),
        box(0, 20, n),
        (demand(days).max(axis=0) ** 2 / 4).sum(),
    )


def entry(n, rng):
    """An incumbent in some markets deters a rival, who must pay one fixed cost to enter them."""
    size = rng.uniform(70, 110, n)
    share = rng.uniform(0.3, 0.4)
    cost = ((share * size) ** 2).sum() / 4

    def profit(x, y):
        return (y * (size - x - y)).sum(-1) - cost * (y.max(-1) > 0)

    # The limit quantities lie on a sphere about ``size``, and monopoly is at half of that.
    best = (size**2 * share * (1 - share)).sum()
    game = game_of(
        lambda x, y: (x * (size - x - y)).sum(-1), profit, box(0, 120, n), box(0, 120, n), best
    )
    game.respond = lambda x: (y := (size - x).clip(0) / 2) * (profit(x, y) > 0)[..., None]
    return game


def contract(n, rng):
    """A worker takes a job only if its perks are worth their outside option."""
    worth, price, option = rng.uniform(1, 3, n), rng.uniform(0.5, 2, n), rng.uniform(3, 5) * n**0.5
    cheapest = option**2 / (worth**2 / price).sum()
    game = game_of(
        lambda x, y: y[..., 0] * (3 * cheapest - x @ price),
        lambda x, y: y[..., 0] * (np.sqrt(x) @ worth - option),
        box(0, 3 * (cheapest / price).max(), n),
        box(0, 1),
        2 * cheapest,
    )
    game.respond = lambda x: 1.0 * (np.sqrt(x) @ worth >= option)[..., None]
    return game


def substitutes(n, rng, noise=0.0):
    """A supplier prices goods that a buyer with a logarithmic utility finds partly alike."""
    best, liking = rng.uniform(2, 6, n), rng.uniform(10, 20, n)
    mix = rng.normal(size=(n, n)) / n**0.5
    crowding = 0.05 * (np.eye(n) + mix @ mix.T)
    bought, slope = liking / best - 1, -liking / best**2
    cost = best + bought / slope - crowding @ bought
    return game_of(
        lambda x, y: ((x - cost) * y - y * (y @ crowding) / 2).sum(-1),
        lambda x, y: (liking * np.log1p(y) - x * y).sum(-1),
        box(1, 8, n),
        box(0, 30, n),
        (best - cost) @ bought - bought @ crowding @ bought / 2,
        best,
        noise,
        lambda x, y: liking / (1 + y) - x,
    )


def effort(n, rng, noise=0.0):
    """A principal sets piece rates for tasks whose efforts tire an agent together."""
    best, mix = rng.uniform(1, 4, n), rng.normal(size=(n, n)) / n**0.5
    tiring = np.eye(n) + 0.6 * mix @ mix.T
    work = np.linalg.solve(tiring, best)
    output = (best + tiring @ work) / (1 - np.tanh(work / 8) ** 2)
    return game_of(
        lambda x, y: (8 * output * np.tanh(y / 8) - x * y).sum(-1),
        lambda x, y: (y * (x - y @ tiring / 2)).sum(-1),
        box(0, 5, n),
        box(-20, 20, n),
        8 * output @ np.tanh(work / 8) - best @ work,
        best,
        noise,
        lambda x, y: x - y @ tiring,
    )


FLAT, PEAKS, CLIFFS = (wholesale, niche), (towns, seasons), (entry, contract)
SMOOTH = (substitutes, effort)
