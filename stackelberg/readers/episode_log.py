"""A log of episodes, and the payments and levers that were in force, from tables."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP
from stackelberg.readers import cells
from stackelberg.readers.files import File
from stackelberg.readers.header import Column
from stackelberg.readers.model_csv import ACTION, NEXT_STATE, STATE, TERMINATED
from stackelberg.readers.table import Table
from stackelberg.readers.typos import near_ids

MAX_ENTRIES = 20_000_000
"""The most rounds times state-action pairs."""
_ROUND = Column("round_id period offer announcement", required=False, dates=True)
_LOG = {
    "episode": Column("episode_id trajectory trajectory_id", dates=True),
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
_SETTINGS = {
    "lever": Column("name patch"),
    "setting": Column(numeric=True, required=False),
    "round": _ROUND,
}


class LoggedLevers(NamedTuple):
    """A game's levers, for a log in which they may have been pulled."""

    names: Sequence[str]
    model_of: Callable[[Array], MDP]
    """The model under some settings. It refuses those that cannot be."""
    file: File | None = None
    """Each round's settings, unless they are the end of its ``x``."""


class Logged(NamedTuple):
    paid: Array
    episodes: Episodes
    settings: Array


def read_log(
    path: File,
    payments: Any,
    mdp: MDP,
    table_of: Callable[[Array], Array],
    levers: LoggedLevers | None = None,
) -> list[Logged]:
    """Each distinct ``[state, action]`` table of payments and settings, with its episodes.

    ``payments`` is a file, ``{round: x}``, one ``x`` for the whole log, or None if nothing was
    paid. ``table_of`` turns an ``x`` into a table, and a table may stand for an ``x``.
    """
    log = Table(path, _LOG)
    log.refuse_unknown("round", "all episodes had the same payments", _no_clock)
    rounds, (in_round,) = log.labels("round") if "round" in log else ([], [np.zeros(len(log), int)])
    entries = len(rounds) * mdp.states * mdp.actions
    validate.whole("the log's rounds times the state-action pairs", entries, 0, MAX_ENTRIES)
    levers = levers or LoggedLevers((), lambda _: mdp)
    settings = np.full((max(len(rounds), 1), len(levers.names)), np.nan)
    if isinstance(payments, str | os.PathLike):
        tables = _payments_in_file(Table(payments, _PAYMENTS), rounds, mdp)
    else:
        tables = _payments_given(payments, rounds, mdp, table_of, settings)
    unlisted = np.isnan(tables[:, 0, 0])
    if levers.file is not None:
        if np.nan_to_num(settings).any():
            raise InputError("both payments and settings say which levers were pulled: keep one")
        settings = _settings_in_file(Table(levers.file, _SETTINGS), rounds, levers.names)
        unlisted = (unlisted | (payments is None)) & np.isnan(settings[:, 0])
    settings = np.nan_to_num(settings) + 0.0
    episodes, first_rows = _episodes(log, in_round, mdp, _models(levers, rounds, settings))
    _refuse_mistyped_rounds(log, rounds, in_round, unlisted)
    # As bytes, since np.unique by rows takes far more time and memory on a large model.
    keys = [
        (np.nan_to_num(table) + 0.0).astype(">f8").tobytes() + pulled.tobytes()
        for table, pulled in zip(tables, settings, strict=True)
    ]
    rank = {key: i for i, key in enumerate(sorted(set(keys)))}
    played = in_round[first_rows]
    under = np.array([rank[key] for key in keys])[played]
    order = np.argsort(under, kind="stable")
    ordered, groups = episodes.take(order), []
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(under[order])) + 1, len(order)]):
        offsets = ordered.offsets[start : stop + 1]
        rows = slice(offsets[0], offsets[-1])
        steps = ordered.states[rows], ordered.actions[rows], ordered.next_states[rows]
        first, part = played[order[start]], Episodes(*steps, offsets - offsets[0])
        groups.append(Logged(np.nan_to_num(tables[first]), part, settings[first]))
    return groups


def _models(levers: LoggedLevers, rounds: list[str], settings: Array) -> dict[MDP, list[int]]:
    """Each model that was in force, with its rounds."""
    alike: dict[bytes, list[int]] = {}
    for i, pulled in enumerate(settings):
        alike.setdefault(pulled.tobytes(), []).append(i)
    models = {}
    for listed in alike.values():
        try:
            models[levers.model_of(settings[listed[0]])] = listed
        except InputError as error:
            when = f"round {rounds[listed[0]]!r}" if rounds else "the log"
            raise InputError(f"in {when}, {error}") from None
    return models


def _no_clock(heading: str, distinct: list[str], codes: Indices) -> bool:
    """Any column could name rounds or actions, but one that gives the time of each row."""
    return not re.fullmatch("time|time ?stamp", heading)


def _refuse_mistyped_rounds(log: Table, rounds: list[str], in_round: Indices, unpaid: Mask) -> None:
    """A round that is not listed paid nothing, so a garbled id must not pass for such a round."""

    def error(i: int, problem: str) -> InputError:
        return log.error(
            (in_round == i).argmax(),
            f"round {rounds[i]!r} {problem}, and has no payments listed; "
            "correct it, or list a payment of 0",
        )

    unlisted = [i for i in range(len(rounds)) if unpaid[i]]
    rows = np.bincount(in_round)
    for typed, meant, likely in near_ids(rounds, set(unlisted)):
        if not unpaid[meant] or (likely and rows[typed] <= rows[meant]):
            raise error(typed, f"is nearly the same as {rounds[meant]!r}")
    numbered = any(map(cells.WHOLE.fullmatch, rounds))
    for i in unlisted:
        if numbered and not cells.WHOLE.fullmatch(rounds[i]):
            raise error(i, "is not a number like others")
        if cells.PLACEHOLDER.fullmatch(rounds[i]):
            raise error(i, "may mark a missing value")


def _names(mdp: MDP) -> tuple[list[str], list[str]]:
    states = [mdp.state_label(state) for state in range(mdp.states)]
    return states, [mdp.action_label(action) for action in range(mdp.actions)]


def _episode_ids(log: Table) -> Indices:
    """Each row's episode. A garbled id would cut its row out, as an episode of its own."""
    ids, (episode,) = log.labels("episode")

    def error(i: int, problem: str) -> InputError:
        return log.error((episode == i).argmax(), f"episode {ids[i]!r} {problem}")

    words = [i for i, name in enumerate(ids) if not cells.WHOLE.fullmatch(name)]
    alone = np.bincount(episode) == 1
    for i in words:
        if cells.PLACEHOLDER.fullmatch(ids[i].upper()):
            raise error(i, "marks a missing value; give the row its episode")
        if alone[i] and 2 * len(words) <= len(ids):
            raise error(i, "has one row, and is not a number like others; give it a number")
    for typed, meant, likely in near_ids(ids, {i for i in words if alone[i]}):
        if likely and not alone[meant]:
            raise error(
                typed,
                f"has one row, and is nearly the same as {ids[meant]!r}; "
                "spell them alike, or give them names that differ by more",
            )
    return episode


def _episodes(
    log: Table, in_round: Indices, mdp: MDP, models: Mapping[MDP, list[int]]
) -> tuple[Episodes, Indices]:
    """The episodes, checked against their rounds' models, and the first row of each."""
    state_names, action_names = _names(mdp)
    episode = _episode_ids(log)
    times = log.numbers("step") if "step" in log else np.arange(len(log))
    rows = np.lexsort((times, episode, in_round))
    states = log.lookup("state", state_names)[rows]
    actions = log.lookup("action", action_names, blank="")[rows]
    goes_on = np.append((np.diff(episode[rows]) == 0) & (np.diff(in_round[rows]) == 0), False)

    def reorders(heading: str, distinct: list[str], codes: Indices) -> bool:
        """Whether a column counts each episode's steps, in another order than the rows'."""
        if len(codes) < len(log) or not all(cells.WHOLE.fullmatch(one.strip()) for one in distinct):
            return False
        counts = np.array([int(one) for one in distinct])[codes]
        by_count = np.lexsort((counts, episode, in_round))
        return bool((np.diff(counts[by_count])[goes_on[:-1]] == 1).all() & (by_count != rows).any())

    log.refuse_unknown("step", "the rows are taken to be in order", reorders)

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
        raise InputError(f"{log.name} has no row with an action")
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
    pairs, (ending, chances) = (
        states * mdp.actions + np.maximum(actions, 0),
        np.zeros((2, len(rows))),
    )
    for model, listed in models.items():
        own = np.isin(in_round[rows], listed)
        ending[own] = model.ending.flat[pairs[own]]
        chances[own] = model.transitions[pairs[own], successors[own]]
    # A log may name the state that a final transition entered, which the model leaves out.
    may_end = last & (ending > 0)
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
    file.refuse_unknown("action", "every action is paid", _no_clock)
    file.refuse_unknown("round", "every episode had these payments", _no_clock)
    amounts, states = file.numbers("payment"), file.lookup("state", state_names)
    every = np.full(len(file), -1)
    actions = file.lookup("action", action_names, blank="any") if "action" in file else every
    in_round = _rounds_of(file, rounds, "payment", states, actions)
    tables = np.zeros((max(len(rounds), 1), mdp.states, mdp.actions + 1))
    tables[np.setdiff1d(np.arange(len(tables)), in_round)] = np.nan
    tables[in_round, states, actions] = amounts
    return tables[..., :-1] + tables[..., -1:]


def _settings_in_file(file: Table, rounds: list[str], names: Sequence[str]) -> Array:
    """``[round, lever]``, which is NaN for a round that is not listed."""
    file.refuse_unknown("setting", "every lever was pulled all the way", _no_clock)
    file.refuse_unknown("round", "every episode had these settings", _no_clock)
    levers = file.lookup("lever", names, by_number=False)
    in_round = _rounds_of(file, rounds, "lever", levers)
    settings = np.full((max(len(rounds), 1), len(names)), np.nan)
    settings[in_round] = 0.0
    settings[in_round, levers] = file.numbers("setting") if "setting" in file else 1.0
    return settings


def _rounds_of(file: Table, rounds: list[str], what: str, *keys: Indices) -> Indices:
    """The round of each row. No two rows of a round may have the same ``keys``."""
    if "round" in file and not rounds:
        raise InputError(f"{file.name} has a column for round, so the log needs one too")
    if "round" not in file and len(rounds) > 1:
        raise InputError(f"{file.name} has no column for round, but the log has several rounds")
    in_round = file.lookup("round", rounds, by_number=False) if "round" in file else 0 * keys[0]
    repeated = np.ones(len(file), dtype=bool)
    repeated[np.unique(np.column_stack((in_round, *keys)), axis=0, return_index=True)[1]] = False
    for row in np.flatnonzero(repeated)[:1]:
        raise file.error(row, f"an earlier row already sets this {what}")
    return in_round


def _payments_given(
    payments: Any, rounds: list[str], mdp: MDP, table_of: Callable[[Array], Array], settings: Array
) -> Array:
    """As from a file. It also fills in the ``settings`` with which an ``x`` ends."""

    def table(name: str, given: Any, when: int | slice) -> Array:
        values = validate.array(name, given)
        if values.ndim == 2:
            return mdp.table(name, values)
        try:
            paid = table_of(x := np.atleast_1d(values))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        settings[when] = x[len(x) - settings.shape[1] :]
        return paid

    if not isinstance(payments, Mapping):
        same = np.zeros(mdp.shape) if payments is None else table("payments", payments, np.s_[:])
        return np.broadcast_to(same, (max(len(rounds), 1), *mdp.shape))
    if not rounds:
        raise InputError("payments are given by round, so the log needs a column for round")
    tables, find = np.full((len(rounds), *mdp.shape), np.nan), cells.finder(rounds)
    for name, given in payments.items():
        try:
            index = find(str(name))
        except ValueError as error:
            raise InputError(f"payments: round {name!r} {error}") from None
        tables[index] = table(f"payments[{name!r}]", given, index)
    return tables
