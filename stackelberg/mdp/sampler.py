"""Sampling episodes from a policy."""

import math

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.compiled import kernel
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.chain import Chain
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP

BIAS = 1e-6
"""Cutting episodes short changes no value by more than this share of its range."""
MAX_STEPS = 8_000_000
"""The most steps in one sample."""
_LONG, _SHORT = 10_000, 20
"""Episodes are cut after this many steps; in a large sample sooner, but not before this many."""


def cut_off(discount: float) -> float:
    """The number of steps after which the rest of an episode weighs less than ``BIAS``."""
    return math.inf if discount == 1 else math.ceil(math.log(BIAS) / math.log(max(discount, BIAS)))


def shortest_cut(mdp: MDP, count: int) -> int:
    """The fewest steps after which an episode may be cut, in a sample of ``count``."""
    return min(_horizon(mdp), MAX_STEPS // count)


def _horizon(mdp: MDP) -> int:
    return int(min(cut_off(mdp.discount), max(_LONG, 10 * mdp.states)))


def sample_episodes(
    mdp: MDP,
    policy: Array,
    count: int,
    rng: np.random.Generator,
    horizon: int | None = None,
    room: int = MAX_STEPS,
) -> Episodes:
    """Episodes of at most ``horizon`` steps each and ``room`` in all.

    By default they are cut at ``cut_off``, or sooner where memory would follow the discount rather
    than the model. ``unseen_occupancy`` makes up for that.

    The random numbers of a step depend only on ``rng``, the episode and the time. Generators with
    equal seeds therefore give common random numbers under different policies.
    """
    horizon = _horizon(mdp) if horizon is None else horizon
    cumulative = mdp.initial.cumsum()
    firsts = cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right")
    keys = rng.bit_generator.random_raw(count)
    model = mdp.transitions.indptr, mdp.transitions.indices, mdp.transitions.data, mdp.ending
    policy = np.ascontiguousarray(policy, dtype=np.float64)
    offsets = np.zeros(count + 1, dtype=np.intp)
    steps, done = np.empty((3, min(count * min(horizon, 32), room)), dtype=np.intp), 0
    while (done := _walk(*model, policy, firsts, keys, horizon, done, steps, offsets)) < count:
        if steps.shape[1] < room:
            filled = steps[:, : offsets[done]]
            steps = np.empty((3, min(8 * steps.shape[1], count * horizon, room)), dtype=np.intp)
            steps[:, : offsets[done]] = filled
        elif room // count >= _SHORT:
            horizon, done = room // count, 0
        else:
            raise InputError(
                f"{count:,} trajectories take more than {room:,} steps in this model: "
                f"ask for at most {room // _SHORT:,}"
            )
    taken = steps[:, : offsets[-1]]
    states, actions, next_states = taken if 2 * taken.size > steps.size else taken.copy()
    return Episodes(states, actions, next_states, offsets)


def unseen_occupancy(mdp: MDP, policy: Array, episodes: Episodes) -> Array | float:
    """The expected discounted counts of what the episodes would have done after they were cut."""
    cut = ~episodes.terminated
    weights = mdp.discount ** episodes.lengths[cut] / len(episodes)
    if weights.sum() <= BIAS:
        return 0.0
    left = np.bincount(episodes.next_states[episodes.offsets[1:][cut] - 1], weights, mdp.states)
    return Chain(mdp, policy).solve(left.astype(float), transpose=True)[:, None] * policy


def sample_paths(
    mdp: MDP, policy: Array, count: int, horizon: int, rng: np.random.Generator
) -> Indices:
    """States as ``[episode, horizon + 1]``. After an episode ends, its last state repeats."""
    episodes = sample_episodes(mdp, policy, count, rng, horizon + 1, count * (horizon + 1))
    rows = episodes.offsets[:-1, None] + np.arange(horizon + 1)
    paths: Indices = episodes.states[np.minimum(rows, episodes.offsets[1:, None] - 1)]
    return paths


@kernel(writes="steps offsets")
def _walk(
    starts: NDArray[np.int32],
    successors: NDArray[np.int32],
    chances: Array,
    ending: Array,
    policy: Array,
    firsts: Indices,
    keys: NDArray[np.uint64],
    horizon: int,
    done: int,
    steps: Indices,
    offsets: Indices,
) -> int:
    """Add episodes until all are done or ``steps`` is full. Return how many are done."""
    actions = policy.shape[1]

    def uniform(counter: np.uint64) -> float:
        """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
        bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53

    stride = np.uint64(0x9E3779B97F4A7C15)
    for episode in range(done, len(firsts)):
        state, row, counter = firsts[episode], offsets[episode], keys[episode]
        while state >= 0 and row - offsets[episode] < horizon:
            if row == steps.shape[1]:
                return episode
            # Whatever rounding leaves of a draw goes to the last choice that is possible.
            draw, action = uniform(counter), 0
            for choice in range(actions):
                if draw >= 0.0 and policy[state, choice] > 0.0:
                    action = choice
                draw -= policy[state, choice]
            draw, pair = uniform(counter + stride) - ending[state, action], state * actions + action
            steps[0, row], steps[1, row], state = state, action, -1
            for k in range(starts[pair], starts[pair + 1]):
                if draw < 0.0:
                    break
                state = successors[k] if chances[k] > 0.0 else state
                draw -= chances[k]
            steps[2, row] = state
            row, counter = row + 1, counter + stride + stride
        offsets[episode + 1] = row
    return len(firsts)
