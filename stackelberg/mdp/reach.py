"""Which states can end an episode and which can put that off for ever, as discount 1 needs."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.model import MDP


def quickest_end(mdp: MDP) -> Array:
    """A policy that ends every episode. A state from which none does raises."""
    from scipy.sparse.csgraph import dijkstra

    steps = mdp.transitions.tocoo()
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


def endless_pairs(mdp: MDP) -> NDArray[np.bool_]:
    """The ``[state, action]`` pairs that some policy takes again and again without ever ending."""
    from scipy.sparse.csgraph import connected_components

    steps = mdp.transitions.tocoo()
    pairs, states = steps.row, steps.row // mdp.actions
    kept: NDArray[np.bool_] = (mdp.ending == 0).ravel()
    while True:
        live = kept[pairs]
        graph = sparse.csr_array(
            (steps.data[live], (states[live], steps.col[live])), shape=(mdp.states,) * 2
        )
        component = connected_components(graph, connection="strong")[1]
        leaving = live & (component[states] != component[steps.col])
        if not leaving.any():
            return kept.reshape(mdp.shape)
        kept[pairs[leaving]] = False
