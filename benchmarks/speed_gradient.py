"""One gradient for all pairs, beside jitted JAX that differentiates by fixed-point iteration.

Both start each of their solves from its last solution, and follow the same short walk of payments.
JAX runs at the loosest tolerance that keeps its relative error within 1e-6.
"""

import sys
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from harness import table, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mdp_instances import paper_grid, random_grid, random_mdp

from stackelberg import IncentiveGame, L1Cost

jax.config.update("jax_enable_x64", True)
TEMPERATURE, COST, ERROR = 0.1, 0.3, 1e-6


def padded(mdp):
    """Successors and their chances as [state, action, k], the form that JAX gathers fastest."""
    rows = mdp.transitions
    lengths = np.diff(rows.indptr)
    filled = np.arange(lengths.max()) < lengths[:, None]
    successors, chances = np.zeros(filled.shape, np.int32), np.zeros(filled.shape)
    successors[filled], chances[filled] = rows.indices, rows.data
    return successors.reshape(*mdp.shape, -1), chances.reshape(*mdp.shape, -1)


def fixed_point(update, start, tolerance):
    def unsettled(pair):
        return jnp.abs(pair[0] - pair[1]).max() > tolerance * jnp.abs(pair[0]).max()

    return jax.lax.while_loop(unsettled, lambda p: (update(p[0]), p[0]), (update(start), start))[0]


@jax.jit
def jax_gradient(model, x, warm, tolerance):
    successors, chances, initial, discount, leader, follower = model
    solve = partial(fixed_point, tolerance=tolerance)

    def ahead(values):
        return discount * (chances * values[successors]).sum(-1)

    def backup(values, x):
        return TEMPERATURE * jax.nn.logsumexp((follower + x + ahead(values)) / TEMPERATURE, axis=1)

    def evaluate(gains, values, x):
        policy = jax.nn.softmax((follower + x + ahead(values)) / TEMPERATURE, axis=1)
        return (policy * (leader + ahead(gains))).sum(1)

    values = solve(lambda v: backup(v, x), warm[0])
    policy = jax.nn.softmax((follower + x + ahead(values)) / TEMPERATURE, axis=1)

    def step(v):
        return (policy * ahead(v)).sum(1)

    # Both adjoint equations have this one linear map, so no softmax is redone inside a loop.
    back = jax.linear_transpose(step, values)
    earned = (policy * leader).sum(1)
    gains = solve(lambda v: earned + step(v), warm[1])
    visits = solve(lambda d: initial + back(d)[0], warm[2])
    in_values, in_x = jax.vjp(partial(evaluate, gains), values, x)[1](visits)
    adjoint = solve(lambda w: in_values + back(w)[0], warm[3])
    return in_x + policy * adjoint[:, None], (values, gains, visits, adjoint)


def walk(gradient, points):
    """The gradients after the first, and the mean time of one."""
    gradient(points[0])
    start = time.perf_counter()
    found = [gradient(x) for x in points[1:]]
    return np.array(found), (time.perf_counter() - start) / len(found)


def compare(name, instance, target):
    mdp, leader, follower = instance
    model = jax.device_put((*padded(mdp), mdp.initial, mdp.discount, leader, follower))
    steps = int(np.clip(20_000 // mdp.states, 1, 100))
    moves = np.random.default_rng(0).uniform(0, 0.01, (steps + 1, leader.size))
    points, warm = moves.cumsum(axis=0), [jnp.zeros(mdp.states)] * 4

    def peer(x, tolerance):
        gradient, warm[:] = jax_gradient(model, x.reshape(mdp.shape), tuple(warm), tolerance)
        return np.asarray(gradient).ravel()

    def error(found):
        return (np.linalg.norm(found - exact, axis=1) / np.linalg.norm(exact, axis=1)).max()

    exact = np.array([peer(x, 1e-12) for x in points[1:]])
    game = IncentiveGame(mdp, leader, follower, TEMPERATURE, cost=L1Cost(COST))
    ours, our_time = walk(lambda x: game.gradient(x) + COST, points)
    for tolerance in (1e-8, 1e-9, 1e-10, 1e-11):
        theirs, their_time = walk(partial(peer, tolerance=tolerance), points)
        if error(theirs) <= ERROR:
            break
    ratio = their_time / our_time
    met = verdict(ratio >= target and error(ours) <= ERROR)
    return name, 1e3 * our_time, error(ours), 1e3 * their_time, error(theirs), ratio, target, met


def rows():
    yield compare("the paper's grid, 36 states", paper_grid(), 2)
    for states in (300, 10_000):
        yield compare(f"random, {states:,} states", random_mdp(states, 0, 4, 5, 0.95), 2)
    for side in (100, 316):
        for discount in (0.95, 0.99):
            name = f"grid, {side * side:,} states, discount {discount}"
            yield compare(name, random_grid(side, 0, discount, spread=True), 5)


if __name__ == "__main__":
    header = ["model", "ours, ms", "error", "JAX, ms", "error", "ratio", "target", ""]
    table("One gradient for all pairs", header, rows())
