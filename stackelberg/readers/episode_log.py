"""A log of episodes, and the payments that were in force, from CSV files."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stackelberg import validate
from stackelberg.errors import InputError
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP
from stackelberg.readers import cells
from stackelberg.readers.model_csv import ACTION, NEXT_STATE, STATE, TERMINATED
from stackelberg.readers.table import Column, File, Indices, Table
from stackelberg.validate import Array

MAX_ENTRIES = 20_000_000
"""The most rounds times state-action pairs."""
_ROUND = Column("round_id period offer announcement", required=False)
_LOG = {
    "episode": Column("episode_id trajectory trajectory_id"),
    "state": STATE,
    "action": ACTION,
    "round": _ROUND,
    "step": Column("t timestep step_id", numeric=True, required=False),
    "next_state": NEXT_STATE._replace(required=False),
    "terminated": TERMINATED,
}
_PAYMENTS = {
    "state": STATE,
    "payment": Column("amount", numeric=True),
    "action": ACTION._replace(required=False),
    "round": _ROUND,
}


def read_log(
    path: File, payments: Any, mdp: MDP, table_of: Callable[[Array], Array]
) -> list[tuple[Array, Episodes]]:
    """Each distinct ``[state, action]`` table of payments, with the episodes under it.

    ``payments`` is a CSV file, ``{round: x}``, one ``x`` for the whole log, or None if nothing was
    paid. ``table_of`` turns an ``x`` into a table, and a table may stand for an ``x``.
    """
    log = Table(path, _LOG)
    rounds, (in_round,) = log.labels("round") if "round" in log else ([], [np.zeros(len(log), int)])
    entries = len(rounds) * mdp.states * mdp.actions
    validate.whole("the log's rounds times the state-action pairs", entries, 0, MAX_ENTRIES)
    episodes, first_rows = _episodes(log, in_round, mdp)
    if isinstance(payments, str | os.PathLike):
        tables = _payments_in_file(Table(payments, _PAYMENTS), rounds, mdp)
    else:
        tables = _payments_given(payments, rounds, mdp, table_of)
    # A round that is not listed paid nothing, so a garbled id must not pass for such a round.
    words = [i for i, name in enumerate(rounds) if not cells.WHOLE.fullmatch(name)]
    for i in words if len(words) < len(rounds) else ():
        if np.isnan(tables[i]).all():
            problem = f"round {rounds[i]!r} is not a number like others, and has no payments listed"
            raise log.error(
                (in_round == i).argmax(), f"{problem}; correct it, or list a payment of 0"
            )
    tables = np.nan_to_num(tables)
    distinct, which = np.unique(tables, axis=0, return_inverse=True)
    under = which[in_round[first_rows]]
    order = np.argsort(under, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(under[order])) + 1)
    return [(distinct[under[group[0]]], episodes.take(group)) for group in groups]


def _names(mdp: MDP) -> tuple[list[str], list[str]]:
    states = [mdp.state_label(state) for state in range(mdp.states)]
    return states, [mdp.action_label(action) for action in range(mdp.actions)]


def _episodes(log: Table, in_round: Indices, mdp: MDP) -> tuple[Episodes, Indices]:
    """The episodes, checked against the model, and the first row of each."""
    state_names, action_names = _names(mdp)
    (episode,) = log.labels("episode")[1]
    times = log.numbers("step") if "step" in log else np.arange(len(log))
    rows = np.lexsort((times, episode, in_round))
    states = log.lookup("state", state_names)[rows]
    actions = log.lookup("action", action_names, blank="")[rows]
    goes_on = np.append((np.diff(episode[rows]) == 0) & (np.diff(in_round[rows]) == 0), False)

    def refuse(wrong: Any, problem: Callable[[int], str]) -> None:
        for i in np.flatnonzero(wrong)[np.argsort(rows[wrong])[:1]]:
            raise log.error(rows[i], problem(i))

    def step(i: int) -> str:
        return mdp.place(states[i] * mdp.actions + actions[i])

    twice = np.roll(goes_on, 1) & (times[rows] == np.roll(times[rows], 1))
    refuse(twice, lambda i: f"this episode already has a step {times[rows[i]]:g}")
    refuse(goes_on & (actions < 0), lambda i: "action is empty, but the episode goes on")
    acted = actions >= 0
    if not acted.any():
        raise InputError(f"{log.path} has no row with an action")
    refuse(acted & ~mdp.available[states, actions], lambda i: f"{step(i)} is not available")

    successors = np.where(goes_on, np.roll(states, -1), -1)
    if "next_state" in log:
        stated = log.lookup("next_state", state_names, blank="")[rows]
        refuse(
            goes_on & (stated >= 0) & (stated != successors),
            lambda i: (
                f"next_state is {state_names[stated[i]]}, but row {log.rows[rows[i + 1]]} "
                f"goes on from {state_names[successors[i]]}"
            ),
        )
        successors = np.where(goes_on, successors, stated)
    last = acted & ~(goes_on & np.roll(acted, -1))
    # A log may name the state that a final transition entered, which the model leaves out.
    may_end = last & (mdp.ending[states, actions] > 0)
    chances = mdp.transitions[states * mdp.actions + np.maximum(actions, 0), successors]
    refuse(
        acted & (successors >= 0) & (chances == 0) & ~may_end,
        lambda i: (
            f"the model makes this step impossible: {step(i)} never leads to state "
            f"{state_names[successors[i]]} (row {log.rows[rows[i + goes_on[i]]]})"
        ),
    )
    if "terminated" in log:
        flagged = log.flags("terminated")[rows] & acted & ~mdp.terminal[successors]
        refuse(flagged & ~last, lambda i: "the episode is marked terminated, but goes on")

    successors[chances == 0] = -1
    offsets = np.append(0, np.flatnonzero(last[acted]) + 1)
    episodes = Episodes(states[acted], actions[acted], successors[acted], offsets)
    return episodes, rows[acted][offsets[:-1]]


def _payments_in_file(file: Table, rounds: list[str], mdp: MDP) -> Array:
    """``[round, state, action]``, which is NaN for a round that is not listed."""
    state_names, action_names = _names(mdp)
    amounts, states = file.numbers("payment"), file.lookup("state", state_names)
    every = np.full(len(file), -1)
    actions = file.lookup("action", action_names, blank="any") if "action" in file else every
    if "round" in file and not rounds:
        raise InputError(f"{file.path} has a column for round, so the log needs one too")
    if "round" not in file and len(rounds) > 1:
        raise InputError(f"{file.path} has no column for round, but the log has several rounds")
    in_round = file.lookup("round", rounds, by_number=False) if "round" in file else 0 * every
    keys = np.column_stack((in_round, states, actions))
    repeated = np.ones(len(file), dtype=bool)
    repeated[np.unique(keys, axis=0, return_index=True)[1]] = False
    for row in np.flatnonzero(repeated)[:1]:
        raise file.error(row, "an earlier row already sets this payment")
    tables = np.zeros((max(len(rounds), 1), mdp.states, mdp.actions + 1))
    tables[np.setdiff1d(np.arange(len(tables)), in_round)] = np.nan
    tables[in_round, states, actions] = amounts
    return tables[..., :-1] + tables[..., -1:]


def _payments_given(
    payments: Any, rounds: list[str], mdp: MDP, table_of: Callable[[Array], Array]
) -> Array:
    def table(name: str, given: Any) -> Array:
        values = validate.array(name, given)
        if values.ndim == 2:
            return mdp.table(name, values)
        try:
            return table_of(np.atleast_1d(values))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    if not isinstance(payments, Mapping):
        same = np.zeros(mdp.shape) if payments is None else table("payments", payments)
        return np.broadcast_to(same, (max(len(rounds), 1), *mdp.shape))
    if not rounds:
        raise InputError("payments are given by round, so the log needs a column for round")
    tables, find = np.full((len(rounds), *mdp.shape), np.nan), cells.finder(rounds)
    for name, given in payments.items():
        try:
            index = find(str(name))
        except ValueError as error:
            raise InputError(f"payments: round {name!r} {error}") from None
        tables[index] = table(f"payments[{name!r}]", given)
    return tables
