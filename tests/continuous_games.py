"""Families of random games with one optimum that is known by construction."""

import numpy as np
from gymnasium.spaces import Box

from stackelberg import ContinuousGame

KINDS = ("smooth", "bound", "kink", "ridge", "clipped", "unbounded", "valley")


def unseen_game(kind, dim, seed, noise=0.0):
    """A game and its follower's step. Utilities and strategies come in random units.

    The leader earns shape(u) + pull·(v − BR(u)), in coordinates u and v of order one, so its
    objective is shape(u) while its own gradient misleads it. In the "clipped" kind a bound of the
    follower puts the kink there instead.
    """
    rng = np.random.default_rng([seed, dim, KINDS.index(kind)])
    level, unit = 10 ** rng.uniform(-3, 3), 10 ** rng.uniform(-2, 2, dim)
    y_unit = 10 ** rng.uniform(-2, 2)
    shift = unit * rng.uniform(-3, 3, dim)
    best = rng.uniform(-0.7, 0.7, dim)
    turn = np.linalg.qr(rng.standard_normal((dim, dim))).Q
    mix, pull = rng.standard_normal((dim, dim)) / dim**0.5, rng.standard_normal(dim)
    weights, stiffness = rng.uniform(1, 5, dim), rng.uniform(1, 4, dim)
    slope = np.zeros(dim)
    if kind == "bound":
        held = np.arange(dim) < (dim + 1) // 2
        best[held] = np.sign(best[held])
        slope[held] = best[held] * rng.uniform(0.3, 2, held.sum())
    if kind == "unbounded":
        unit, shift, best = np.full(dim, 10 ** rng.uniform(-1, 2)), np.zeros(dim), 3 * best

    def offset(x):
        return (x.T - shift) / unit - best

    def response(u):
        return u @ mix + 0.3 * np.sin(2 * u)

    def shape(u):
        z = u @ turn
        if kind == "valley":
            z = z + 0.5 * np.roll(z, 1, axis=-1) ** 2 * (np.arange(dim) > 0)
            return -(z**2 * np.geomspace(1, 20, dim)).sum(axis=-1)
        if kind == "unbounded":
            return -(weights * np.sqrt(1 + z**2)).sum(axis=-1)
        bowl = u @ slope - (weights * (np.exp(z) - z)).sum(axis=-1)
        if kind == "kink":
            return bowl - (np.abs(u) + 0.5 * u).sum(axis=-1)
        return bowl - (kind == "ridge") * 2 * (np.abs(z[..., 0]) + 0.4 * z[..., 0])

    def leader(x, y):
        u, v = offset(x), y.T / y_unit
        if kind == "clipped":
            return level * (shape(u) + response(u)[..., 0] - 2.5 * v[..., 0])
        return level * (shape(u) + (v - response(u)) @ pull)

    def follower(x, y):
        return -((y.T / y_unit - response(offset(x))) ** 2 * stiffness).sum(axis=-1) * y_unit**2 / 2

    reach = np.inf if kind == "unbounded" else 1
    y_high = np.full(dim, 10 * reach * y_unit)
    y_low = np.where((np.arange(dim) == 0) & (kind == "clipped"), 0, -y_high)
    game = ContinuousGame(
        leader,
        follower,
        Box(shift - reach * unit, shift + reach * unit, dtype=np.float64),
        Box(y_low, y_high, dtype=np.float64),
        noise * level,
        vectorized=True,
        solution=shift + unit * best,
    )
    game.width = 2 * unit
    return game


def errors(game, results):
    """Each result's distance from the solution, in widths of the box."""
    width = getattr(game, "width", game.leader_space.high - game.leader_space.low)
    return np.array([np.abs((one.strategy - game.solution) / width).max() for one in results])
