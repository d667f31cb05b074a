"""The forward-backward pass of one type's hidden Markov model, over many sequences at once.

The likelihood of readings o₀ … o_T is the product of observable operators 1ᵀA(o_T)…A(o₀)μ, with
A(o) = Pᵀdiag(E(o|·)). The passes here give that number and its derivative from the sparse P alone.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices, Mask

Readings: TypeAlias = NDArray[np.integer]
"""Unsigned, so that the kernels need not allow for negative indices."""

TRUSTED = -150.0
"""Above this log likelihood, what ``log_likelihoods`` drops cannot show in a float64."""

# Dropping these keeps every product clear of subnormal numbers, which are a hundred times slower.
_LEAST_CHANCE, _LEAST_MASS = 1e-100, 1e-150
_VECTOR, _FEWEST_LANES, _MOST_LANES = 16, 64, 256
_CACHED_NUMBERS = 100_000
"""Wide blocks spread the cost of visiting a state, for as long as one step stays in the cache."""
_MOST_NUMBERS = 48_000_000


class Chain(NamedTuple):
    """A hidden Markov model. Edges ``into[s]`` to ``into[s + 1]`` lead into state ``s``."""

    into: Indices
    source: Indices
    chance: Array
    """The probability of each edge."""
    start: Array
    sensor: Indices
    """Each state's row of ``emission``: most states share theirs with many others."""
    emission: Array
    exits: tuple[Indices, Indices, Indices]
    """``out_of``, ``leaving`` and ``target``: the edges ``leaving[out_of[s] : out_of[s + 1]]`` lead
    out of state ``s``, each to its ``target``."""


def log_likelihoods(chain: Chain, readings: Readings) -> Array:
    """ln P(y) for each row y of ``[sequence, time]``; minus infinity if it is impossible."""
    logs = np.empty(len(readings))
    for rows, _, _, _, total in _passes(chain, readings, 2):
        with np.errstate(divide="ignore"):
            logs[rows] = np.log(total[:, : len(logs[rows])]).sum(axis=0)
    return logs


def edge_slopes(chain: Chain, readings: Readings, weights: Array) -> Array:
    """The derivative of Σ weight·ln P(y) by each edge's chance. An impossible y adds nothing."""
    slopes = np.zeros(len(chain.chance))
    for rows, shown, mass, live, total in _passes(chain, readings, readings.shape[1]):
        padded = np.zeros(total.shape[1])
        padded[: len(weights[rows])] = weights[rows]
        _backward(
            *chain.exits, chain.chance, chain.sensor, shown, mass, live, total, padded, slopes
        )
    return slopes


def careful_log_likelihood(chain: Chain, log_chance: Array, row: Readings) -> tuple[float, int]:
    """ln P(y) of one sequence however long or unlikely, and how many readings were possible."""
    with np.errstate(divide="ignore"):
        start, emission = np.log(chain.start), np.log(chain.emission)
    return _in_logs(chain.into, chain.source, log_chance, start, chain.sensor, emission, row)


def _passes(
    chain: Chain, readings: Readings, kept: int
) -> Iterator[tuple[slice, Array, Array, Mask, Array]]:
    """The forward pass of each block of sequences, keeping the last ``kept`` steps.

    The sequences of a block lie side by side in memory, so one instruction serves several.
    """
    (count, steps), states = readings.shape, len(chain.start)
    fit = max(1, _MOST_NUMBERS // (kept * states + 4 * steps * (2 + len(chain.emission))))
    fit = min(fit, _MOST_LANES, max(_FEWEST_LANES, _CACHED_NUMBERS // states))
    size = fit - fit % _VECTOR or fit
    memory, live = np.empty(kept * states * size), np.empty((kept, states), dtype=np.bool_)
    for first in range(0, count, size):
        lanes = min(size, count - first)
        if lanes > _VECTOR // 4:
            lanes = min(size, lanes + -lanes % _VECTOR)
        block = readings.take(np.arange(first, first + lanes), axis=0, mode="clip")
        shown, total = chain.emission.take(block.T, axis=1), np.zeros((steps, lanes))
        mass = memory[: kept * states * lanes].reshape(kept, states, lanes)
        _forward(*chain[:5], shown, mass, live, total)
        yield slice(first, first + lanes), shown, mass, live, total


@kernel(writes="mass live total")
def _forward(
    into: Indices,
    source: Indices,
    chance: Array,
    start: Array,
    sensor: Indices,
    shown: Array,
    mass: Array,
    live: Mask,
    total: Array,
) -> None:
    """mass[t, s] = P(s at t, reading t | earlier readings), and its total over states."""
    kept, states, lanes = mass.shape
    row, scale = np.zeros(lanes), np.empty(lanes)
    origins, shares = np.zeros(states + 3, dtype=np.uint32), np.empty(states + 3)
    for t in range(len(total)):
        now, before = t % kept, (t - 1) % kept
        for b in range(lanes):
            scale[b] = 1.0 if t == 0 else 1.0 / max(total[t - 1, b], _LEAST_MASS)
        for s in range(states):
            begun, count = start[s] if t == 0 else 0.0, 0
            if t > 0:
                for edge in range(into[s], into[s + 1]):
                    if live[before, source[edge]] and chance[edge] > _LEAST_CHANCE:
                        origins[count], shares[count] = source[edge], chance[edge]
                        count += 1
            reached = begun > 0.0 or count > 0
            if begun > 0.0:
                for b in range(lanes):
                    row[b] = begun
            # Four edges at a time, padded with empty ones, so that the sums stay in registers.
            for k in range(count, count + 3):
                origins[k], shares[k] = origins[0], 0.0
            for k in range(0, count, 4):
                i, j, m, n = origins[k], origins[k + 1], origins[k + 2], origins[k + 3]
                p, q, u, v = shares[k], shares[k + 1], shares[k + 2], shares[k + 3]
                keep = 1.0 if k else 0.0
                for b in range(lanes):
                    row[b] = (
                        keep * row[b]
                        + p * mass[before, i, b]
                        + q * mass[before, j, b]
                        + u * mass[before, m, b]
                        + v * mass[before, n, b]
                    )
            live[now, s] = reached
            if reached:
                seen = sensor[s]
                for b in range(lanes):
                    here = row[b] * shown[seen, t, b] * scale[b]
                    here = here if here > _LEAST_MASS else 0.0
                    mass[now, s, b] = here
                    total[t, b] += here


@kernel(writes="slopes")
def _backward(
    out_of: Indices,
    leaving: Indices,
    target: Indices,
    chance: Array,
    sensor: Indices,
    shown: Array,
    mass: Array,
    live: Mask,
    total: Array,
    weights: Array,
    slopes: Array,
) -> None:
    """Run ``_forward`` in reverse. ``ahead`` is the derivative by the mass that arrives in a state,
    at two steps in turn, and ``row`` that by the mass once it has been read."""
    steps, states, lanes = mass.shape
    ahead, row, scale = np.empty((2, states, lanes)), np.zeros(lanes), np.empty(lanes)
    edges, shares = np.zeros(states + 3, dtype=np.uint32), np.empty(states + 3)
    for t in range(steps - 1, -1, -1):
        now, after = t % 2, (t + 1) % 2
        for b in range(lanes):
            scale[b] = 1.0 / max(total[t - 1, b], _LEAST_MASS) if t else 1.0
        for s in range(states):
            if not live[t, s]:
                continue
            count = 0
            if t == steps - 1:
                for b in range(lanes):
                    row[b] = weights[b] / max(total[t, b], _LEAST_MASS)
            else:
                for k in range(out_of[s], out_of[s + 1]):
                    if chance[leaving[k]] > _LEAST_CHANCE:
                        edges[count], shares[count] = leaving[k], chance[leaving[k]]
                        count += 1
            for k in range(count, count + 3):
                edges[k], shares[k] = edges[0], 0.0
            for k in range(0, count, 4):
                e, f, g, h = edges[k], edges[k + 1], edges[k + 2], edges[k + 3]
                i, j, m, n = target[e], target[f], target[g], target[h]
                p, q, u, v = shares[k], shares[k + 1], shares[k + 2], shares[k + 3]
                keep, by_e, by_f, by_g, by_h = 1.0 if k else 0.0, 0.0, 0.0, 0.0, 0.0
                for b in range(lanes):
                    here, one, two = mass[t, s, b], ahead[after, i, b], ahead[after, j, b]
                    three, four = ahead[after, m, b], ahead[after, n, b]
                    by_e, by_f = by_e + here * one, by_f + here * two
                    by_g, by_h = by_g + here * three, by_h + here * four
                    row[b] = keep * row[b] + p * one + q * two + u * three + v * four
                slopes[e] += by_e
                slopes[f] += by_f * (q > 0.0)
                slopes[g] += by_g * (u > 0.0)
                slopes[h] += by_h * (v > 0.0)
            seen = sensor[s]
            for b in range(lanes):
                here = row[b] * shown[seen, t, b] * scale[b]
                ahead[now, s, b] = here if mass[t, s, b] > 0.0 else 0.0


@kernel()
def _in_logs(
    into: Indices,
    source: Indices,
    chance: Array,
    start: Array,
    sensor: Indices,
    emission: Array,
    readings: Readings,
) -> tuple[float, int]:
    """The forward pass with every number a logarithm, so that no trailing state is lost."""
    before, now, total = start.copy(), start.copy(), 0.0
    for t in range(len(readings)):
        top = -np.inf
        for s in range(len(start)):
            seen, arrived = emission[sensor[s], readings[t]], start[s] if t == 0 else -np.inf
            if t > 0 and seen > -np.inf:
                for edge in range(into[s], into[s + 1]):
                    arrived = np.logaddexp(arrived, before[source[edge]] + chance[edge])
            now[s] = arrived + seen
            top = max(top, now[s])
        if top == -np.inf:
            return top, t
        total += top
        for s in range(len(start)):
            before[s] = now[s] - top
    mass = 0.0
    for s in range(len(start)):
        mass += np.exp(before[s])
    return total + np.log(mass), len(readings)
