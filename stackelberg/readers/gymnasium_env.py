"""A model from one of Gymnasium's tabular environments."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.dynamics import Layout
from stackelberg.readers.transitions import Model, Transitions

_GRID_ACTIONS = {
    "FrozenLakeEnv": {"left": (0, -1), "down": (1, 0), "right": (0, 1), "up": (-1, 0)},
    "CliffWalkingEnv": {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)},
}


def read_environment(kind: type[Model], env: Any, discount: float) -> tuple[Model, Array]:
    """The model in ``env.unwrapped.P``, and the expected reward of each state and action.

    Termination belongs to a transition: Taxi enters the same state with and without it. Wrappers,
    a time limit included, are no part of the model.
    """
    inner = getattr(env, "unwrapped", env)
    for attribute in ("P", "initial_state_distrib"):
        if not hasattr(inner, attribute):
            raise InputError(
                f"env must be a tabular environment such as gymnasium.make('FrozenLake-v1'), "
                f"but {inner!r:.80} has no attribute {attribute}"
            )
    if getattr(inner, "fickle_passenger", False):
        raise InputError("env has fickle_passenger=True, which its table of transitions leaves out")
    try:
        listed = [
            (state, action, *outcome)
            for state, by_action in _items(inner.P)
            for action, outcomes in _items(by_action)
            for outcome in outcomes
        ]
    except TypeError:
        listed = []
    if not listed or any(len(entry) != 6 for entry in listed):
        raise InputError("env.P[state][action] must list (probability, next, reward, terminated)")
    entries = validate.array("the entries of env.P", listed)
    start = validate.array("env.initial_state_distrib", inner.initial_state_distrib, (None,))
    ids, (chances, rewards, ends) = entries[:, [0, 1, 3]], entries[:, [2, 4, 5]].T
    wrong = (ids < 0) | (ids % 1 != 0) | (ids >= [len(start), np.inf, len(start)])
    for entry in np.flatnonzero(wrong.any(axis=1) | (chances < 0))[:1]:
        state, action, *outcome = listed[entry]
        raise InputError(
            f"env.P[{state}][{action}] lists {tuple(outcome)}, "
            f"which is no transition among {len(start)} states"
        )
    states, actions, successors = ids.astype(np.intp).T
    shape = (len(start), int(actions.max()) + 1)
    transitions = Transitions(shape, states * shape[1] + actions, successors, chances, ends != 0)
    mdp = transitions.model(kind, initial=start, discount=discount, **_picture(inner))
    return mdp, transitions.expected(rewards)


def _items(table: Any) -> Any:
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def _picture(env: Any) -> dict[str, Any]:
    """Names of actions and places of states, for the environments that are plain grids."""
    moves = _GRID_ACTIONS.get(type(env).__name__)
    if moves is None or not type(env).__module__.startswith("gymnasium."):
        return {}
    drawn = env.desc.astype(str) if hasattr(env, "desc") else np.full(env.shape, "")
    cells = np.argwhere(np.ones(drawn.shape))
    marks = np.where(drawn == "F", "", drawn).ravel().tolist()
    return {"action_names": list(moves), "layout": Layout(cells, list(moves.values()), marks)}
