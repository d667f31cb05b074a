"""One gradient of the entropy from 200 sequences: against JAX, as each size grows, and at scale."""

import time

import numpy as np
from harness import best_time, peak_megabytes, table, verdict

from stackelberg import L1Cost
from stackelberg.inference.sensor_grid import SensorGrid

SEQUENCES = 200


def world(size=10, types=5, horizon=20):
    game = SensorGrid.random(size, types, horizon=horizon, temperature=0.05, cost=L1Cost(0.1))
    return game, np.random.default_rng(0).uniform(0, 0.2, game.leader_space.shape)


def dense_peer(game):
    """Jitted JAX: value iteration, sampling, and autodiff through the dense operators.

    It returns the gradient from sampled sequences, and the same computation for given ones.
    """
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    mdps, tau, types = game.followers.mdps, game.temperature, len(game.types)
    moves = jnp.array([mdp.transitions.toarray().reshape(*mdp.shape, -1) for mdp in mdps])
    successors = jnp.argsort(-moves, axis=-1)[..., :3]  # Only the operators need to be dense.
    chances = jnp.take_along_axis(moves, successors, axis=-1)
    start, discount, emission = (
        jnp.array(mdps[0].initial),
        mdps[0].discount,
        jnp.array(game.emission),
    )
    paid = game.payment_map.states, game.payment_map.actions

    def chain(x, reward, moves, successors, chances):
        def q(value):
            return reward.at[paid].add(x) + discount * (chances * value[successors]).sum(-1)

        def backup(value, _):
            return tau * jax.nn.logsumexp(q(value) / tau, axis=1), None

        value = jax.lax.scan(backup, jnp.zeros(len(start)), length=150)[0]
        return jnp.einsum("sa,san->sn", jax.nn.softmax(q(value) / tau), moves)

    def chains(x):
        rewards = jnp.array(game.follower_rewards)
        return jax.vmap(chain, (None, 0, 0, 0, 0))(x, rewards, moves, successors, chances)

    def log_likelihoods(steps, readings):
        def apply_operator(mass, reading):
            mass = (mass * emission.T[reading]) @ steps
            total = mass.sum(-1, keepdims=True) + 1e-100
            return mass / total, jnp.log(total[..., 0])

        mass = jnp.broadcast_to(start, (types, len(readings), len(start)))
        return jax.lax.scan(apply_operator, mass, readings.T)[1].sum(0).T

    def sample(steps, key):
        kind = jnp.arange(SEQUENCES) % types

        def draw(rows, uniform):
            return (rows.cumsum(-1) > uniform[:, None]).argmax(-1)

        def step(state, uniforms):
            return draw(steps[kind, state], uniforms[0]), draw(emission[state], uniforms[1])

        uniforms = jax.random.uniform(key, (game.horizon + 1, 2, SEQUENCES))
        return jax.lax.scan(step, jnp.full(SEQUENCES, start.argmax()), uniforms)[1].T

    def surrogate(x, key):
        steps = chains(x)
        logs = log_likelihoods(steps, sample(jax.lax.stop_gradient(steps), key))
        log_belief = jax.lax.stop_gradient(jax.nn.log_softmax(logs))
        return (jnp.exp(log_belief) * log_belief * logs).sum(1).mean() / np.log(2) - 0.1 * x.sum()

    def weighted(x, readings, weights):
        return -(weights * log_likelihoods(chains(x), readings)).sum() - 0.1 * x.sum()

    sampled, key = jax.jit(jax.grad(surrogate)), jax.random.key(0)
    return lambda x: np.asarray(sampled(x, key)), jax.jit(jax.grad(weighted))


def against_jax(size, target):
    from stackelberg.inference.entropy import entropy_weights

    game, x = world(size)
    sampled, given = dense_peer(game)
    # The two sample differently, so their derivatives are compared on the same sequences.
    response = game.followers.respond(x)
    evidence = game.problem.evidence(response, SEQUENCES, np.random.default_rng(0))
    ours = game.problem.gradient(response, evidence)
    theirs = given(x, evidence.readings, entropy_weights(evidence, game.prior))
    gap = np.abs(ours - theirs).max() / np.abs(ours).max()
    assert gap < 1e-4, gap
    assert np.isfinite(sampled(x)).all()
    peer = best_time(lambda: sampled(x), 5)[0]
    own = best_time(lambda: game.gradient(x, SEQUENCES), 30)[0]
    return (
        f"{size}×{size}",
        1e3 * own,
        1e3 * peer,
        peer / own,
        gap,
        target,
        verdict(peer / own >= target),
    )


def growth():
    """The time for each unit of types × transitions × horizon × sequences."""
    base, first = {"size": 20, "types": 5, "horizon": 40, "sequences": SEQUENCES}, None
    for change in ({}, {"size": 40}, {"types": 20}, {"horizon": 160}, {"sequences": 800}):
        size, types, horizon, sequences = (base | change).values()
        game, x = world(size, types, horizon)
        seconds = best_time(lambda: game.gradient(x, sequences))[0]  # noqa: B023
        unit = 1e9 * seconds / (game.observer.work * sequences)
        first = first or unit
        yield (
            f"{size}×{size}",
            types,
            horizon,
            sequences,
            1e3 * seconds,
            unit,
            verdict(unit < 2 * first),
        )


def at_scale():
    begun = time.perf_counter()
    game, x = world(100, 20, 200)
    gradient, peak = game.gradient(x, SEQUENCES), peak_megabytes()
    assert np.isfinite(gradient).all()
    yield "100×100, 20 types, horizon 200", time.perf_counter() - begun, peak, verdict(peak < 2048)


# JAX comes last, so that its memory is not counted.
table("Memory", ("world", "seconds", "peak MB", "within 2 GB"), at_scale())
header = ("grid", "types", "horizon", "sequences", "ms", "ns a unit", "under twice the first row")
table("Time for each unit of types × transitions × horizon × sequences", header, growth())
header = ("grid", "ms", "JAX, ms", "ratio", "relative difference", "target", "verdict")
table("One gradient, five types", header, (against_jax(*case) for case in ((10, 10), (20, 20))))
