"""A model from a table with a row for each transition."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.dynamics import ROUNDING, Dynamics
from stackelberg.readers import cells
from stackelberg.readers.files import File
from stackelberg.readers.header import Column
from stackelberg.readers.table import Table
from stackelberg.readers.transitions import Model, Transitions
from stackelberg.readers.typos import near_ids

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


def read_model(
    kind: type[Model], path: File, discount: float, initial: Any = None, reward: str = "reward"
) -> tuple[Model, Array]:
    """The model, and the expected reward of each state and action.

    ``initial`` is an id from the file, ``{id: probability}`` or a distribution over the states.
    """
    if reward not in ("reward", "leader_reward"):
        raise InputError(f"reward must be 'reward' or 'leader_reward', not {reward!r:.80}")
    mdp, rewards = _read(kind, path, discount, initial, {reward: Column(numeric=True)} | _COLUMNS)
    return mdp, rewards[reward]


def read_game(
    kind: type[Model], path: File, discount: float, initial: Any = None
) -> tuple[Model, Array, Array]:
    """The model, the leader's reward from a column ``leader_reward``, and the follower's."""
    columns = _COLUMNS | {"leader_reward": Column(numeric=True, required=False)}
    mdp, rewards = _read(kind, path, discount, initial, columns)
    if "leader_reward" not in rewards:
        raise InputError(
            f"{path} does not say what the leader wants: add a column leader_reward, "
            f"or name a state to steer to, such as goal={mdp.state_label(mdp.states - 1)}"
        )
    return mdp, rewards["leader_reward"], rewards["reward"]


def _read(
    kind: type[Model], path: File, discount: float, initial: Any, columns: Mapping[str, Column]
) -> tuple[Model, dict[str, Array]]:
    validate.number("discount", discount, 0.0, 1.0)
    table = Table(path, columns)
    table.refuse_unknown("terminated", "no transition ends the episode", _yes_and_no)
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
    start = _start(initial, states)
    try:
        mdp = listed.model(
            kind, initial=start, discount=discount, state_names=states, action_names=actions
        )
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    _refuse_mistyped_states(table, listed, mdp, initial is not None)
    _refuse_mistyped_actions(table, taken, mdp)
    return mdp, {name: listed.expected(column) for name, column in rewards.items()}


def _yes_and_no(heading: str, distinct: list[str], codes: Indices) -> bool:
    """Whether a column marks some rows and not others, or is headed like an end."""
    try:
        marks = {cell.strip().lower() == "x" or cells.flag(cell) for cell in distinct}
    except ValueError:
        return False
    return True in marks and (False in marks or bool(re.search("term|end|final|done", heading)))


def _refuse_mistyped_states(
    table: Table, listed: Transitions, mdp: Dynamics, has_start: bool
) -> None:
    """A slip makes a new state: as a successor a terminal one, and else one that nothing enters."""
    names, sources = mdp.state_names or (), listed.pairs // mdp.actions
    entries = np.bincount(listed.successors, minlength=mdp.states)
    unmarked = np.bincount(listed.successors, ~listed.ends, mdp.states) > 0
    dead_ends = np.flatnonzero(mdp.terminal & unmarked).tolist()
    unentered = (entries == 0) & (mdp.available.sum(axis=1) == 1)
    unentered &= ~(has_start & (mdp.initial > 0))

    def dead_end(state: int, problem: str) -> InputError:
        return table.error(
            ((listed.successors == state) & ~listed.ends).argmax(),
            f"next_state {names[state]!r} has no rows of its own, and {problem}; correct it or, "
            "if episodes do end there, add a column terminated with 1 in the rows that enter it",
        )

    for state in dead_ends:
        if cells.PLACEHOLDER.fullmatch(names[state]):
            raise dead_end(state, "may mark a missing value")
    for typed, meant, likely in near_ids(names, {*dead_ends, *np.flatnonzero(unentered).tolist()}):
        problem = f"is nearly the same as {names[meant]!r}"
        if not mdp.terminal[typed]:
            # A slip would have taken this state's one action away from the other.
            if not (mdp.terminal[meant] or (mdp.available[typed] & mdp.available[meant]).any()):
                raise table.error(
                    (sources == typed).argmax(),
                    f"state {names[typed]!r} is never entered, and {problem}; correct it or, "
                    "if episodes do start there, name it in initial",
                )
        elif mdp.terminal[meant]:
            if likely and entries[typed] <= entries[meant]:
                raise dead_end(typed, problem)
        elif likely or entries[typed] == 1:
            raise dead_end(typed, problem)


def _refuse_mistyped_actions(table: Table, taken: Indices, mdp: Dynamics) -> None:
    """A slip makes an action that one state has, in place of one that other states have."""
    names, offered = mdp.action_names or (), mdp.available[~mdp.terminal]
    uses = offered.sum(axis=0)
    for typed, meant, likely in near_ids(names, set(np.flatnonzero(uses == 1).tolist())):
        if likely and uses[meant] > 1 and not (offered[:, typed] & offered[:, meant]).any():
            raise table.error(
                (taken == typed).argmax(),
                f"action {names[typed]!r} is nearly the same as {names[meant]!r}, which other "
                "states have; spell them alike, or give them names that differ by more",
            )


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
