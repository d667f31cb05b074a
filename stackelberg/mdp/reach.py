"""Which states can end an episode and which can put that off for ever, as discount 1 needs."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.mdp.model import MDP

OtherRows = tuple[Indices, sparse.csr_array, Array]
"""Some pairs, another row of chances for each, and its chance of ending."""


def quickest_end(mdp: MDP) -> Array:
    """A policy that ends every episode. A state from which none does raises."""
    from scipy.sparse.csgraph import dijkstra

    steps = _steps(mdp)
    pairs, states = steps.row, steps.row // mdp.actions
    ending = mdp.ending * mdp.available
    backwards = sparse.csr_array((steps.data, (steps.col, states)), shape=(mdp.states,) * 2)
    exits = np.flatnonzero(ending.any(axis=1))
    distance = dijkstra(backwards, indices=exits, unweighted=True, min_only=True)
    for state in np.flatnonzero(np.isinf(distance))[:1]:
        raise InputError(
            f"at discount 1 the follower can earn or lose for ever in state "
            f"{mdp.state_label(state)}, from which no episode ends. "
            "Make it terminal, or lower the discount"
        )
    nearer = steps.data * (distance[steps.col] < distance[states])
    progress = ending + np.bincount(pairs, nearer, ending.size).reshape(mdp.shape)
    policy = np.zeros(mdp.shape)
    policy[np.arange(mdp.states), progress.argmax(axis=1)] = 1.0
    return policy


def endless_pairs(mdp: MDP, others: OtherRows | None = None) -> NDArray[np.bool_]:
    """The ``[state, action]`` pairs that some policy takes again and again without ever ending.

    Each of the ``others`` counts as one more way to take its pair.
    """
    from scipy.sparse.csgraph import connected_components

    steps, pairs, kept = _steps(mdp), np.arange(mdp.ending.size), mdp.ending.ravel() == 0
    if others is not None:
        steps = sparse.coo_array(sparse.vstack([steps, others[1]]))
        pairs, kept = np.r_[pairs, others[0]], np.r_[kept, others[2] == 0]
    states = pairs[steps.row] // mdp.actions
    while True:
        live = kept[steps.row]
        graph = sparse.csr_array(
            (steps.data[live], (states[live], steps.col[live])), shape=(mdp.states,) * 2
        )
        component = connected_components(graph, connection="strong")[1]
        leaving = live & (component[states] != component[steps.col])
        if not leaving.any():
            return np.bincount(pairs, kept).reshape(mdp.shape) > 0
        kept[steps.row[leaving]] = False


def trapped_states(mdp: MDP, others: OtherRows, usable: Mask, forced: Mask) -> tuple[Mask, Mask]:
    """Where no episode ends if an adversary picks each pair's row, and the rows that it may use.

    Of the ``others``, it keeps to the ``usable`` ones, and must take those that are ``forced``.
    """
    pairs, rows, ending = others
    replaced = np.bincount(pairs[forced], minlength=mdp.ending.size) > 0
    trapped = np.ones(mdp.states, dtype=bool)
    while True:
        outside = 1.0 * ~trapped
        own = (mdp.transitions @ outside + mdp.ending.ravel() > 0) & mdp.available.ravel()
        closing = (rows @ outside + ending == 0) & (usable | forced)
        leaving = own | replaced
        leaving[pairs[closing]] = False
        freed = trapped & (leaving.reshape(mdp.shape) & mdp.available).any(axis=1)
        if not freed.any():
            return trapped, closing & own[pairs] & trapped[pairs // mdp.actions]
        trapped &= ~freed


def _steps(mdp: MDP) -> sparse.coo_array:
    """The transitions that can happen. A variant of a model also lists some that cannot."""
    steps = mdp.transitions.tocoo(copy=True)
    steps.eliminate_zeros()
    return steps
