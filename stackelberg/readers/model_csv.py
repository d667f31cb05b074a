"""A model from a CSV file with a row for each transition."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from stackelberg import validate
from stackelberg.errors import InputError
from stackelberg.mdp.model import MDP, ROUNDING
from stackelberg.readers import cells
from stackelberg.readers.table import Column, File, Table
from stackelberg.readers.transitions import Transitions
from stackelberg.validate import Array

STATE = Column("idstatefrom from from_state state_from current_state source s obs observation")
ACTION = Column("idaction a")
NEXT_STATE = Column("idstateto to to_state state_to next successor target s' next_obs")
TERMINATED = Column("terminal terminates", required=False)
_COLUMNS = {
    "state": STATE,
    "action": ACTION,
    "next_state": NEXT_STATE,
    "probability": Column("prob p chance transition_probability", numeric=True),
    "reward": Column("follower_reward r", numeric=True),
    "terminated": Column(f"{TERMINATED.aliases} done", required=False),
}


def read_model(path: File, discount: float, initial: Any = None) -> tuple[MDP, Array]:
    """The model, and the expected reward of each state and action.

    ``initial`` is an id from the file, ``{id: probability}`` or a distribution over the states.
    """
    mdp, rewards = _read(path, discount, initial, _COLUMNS)
    return mdp, rewards["reward"]


def read_game(path: File, discount: float, initial: Any = None) -> tuple[MDP, Array, Array]:
    """The model, the leader's reward from a column ``leader_reward``, and the follower's."""
    columns = _COLUMNS | {"leader_reward": Column(numeric=True, required=False)}
    mdp, rewards = _read(path, discount, initial, columns)
    if "leader_reward" not in rewards:
        raise InputError(
            f"{path} does not say what the leader wants: add a column leader_reward, "
            f"or name a state to steer to, such as goal={mdp.state_label(mdp.states - 1)}"
        )
    return mdp, rewards["leader_reward"], rewards["reward"]


def _read(
    path: File, discount: float, initial: Any, columns: Mapping[str, Column]
) -> tuple[MDP, dict[str, Array]]:
    validate.number("discount", discount, 0.0, 1.0)
    table = Table(path, columns)
    chances = table.numbers("probability")
    rewards = {name: table.numbers(name) for name in ("reward", "leader_reward") if name in table}
    states, (sources, successors) = table.labels("state", "next_state")
    actions, (taken,) = table.labels("action")
    pairs = sources * len(actions) + taken
    for row in np.flatnonzero((chances < 0) | (chances > 1 + ROUNDING))[:1]:
        raise table.error(row, f"probability {chances[row]:g} is not between 0 and 1")
    group = np.unique(pairs, return_inverse=True)[1]
    sums = np.bincount(group, chances)[group]
    for row in np.flatnonzero(np.abs(sums - 1) > ROUNDING)[:1]:
        place = f"state {states[sources[row]]}, action {actions[taken[row]]}"
        raise table.error(row, f"the probabilities of {place} sum to {sums[row]:g}, not 1")
    ends = table.flags("terminated") if "terminated" in table else np.zeros(len(table), dtype=bool)
    listed = Transitions((len(states), len(actions)), pairs, successors, chances, ends)
    mdp = listed.model(
        initial=_start(initial, states), discount=discount, state_names=states, action_names=actions
    )
    return mdp, {name: listed.expected(column) for name, column in rewards.items()}


def _start(initial: Any, states: list[str]) -> Any:
    """A start that is given by ids, as a distribution. A number is an id, never a position."""
    if isinstance(initial, str | Integral):
        initial = {initial: 1.0}
    if not isinstance(initial, Mapping):
        return initial
    find, start = cells.finder(states), np.zeros(len(states))
    for state, chance in initial.items():
        weight = validate.number(f"initial[{state!r}]", chance)
        try:
            start[find(str(state))] += weight
        except ValueError as error:
            raise InputError(f"the initial state {state!r} {error}") from None
    return start
