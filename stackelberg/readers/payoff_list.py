"""A finite game from a table with a row for each target, or for each pair of actions."""

import math
from collections.abc import Mapping
from itertools import count, product
from typing import Any

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.readers.files import File, Source
from stackelberg.readers.header import Column, find_header
from stackelberg.readers.table import Table

_TYPES = {
    "type": Column("follower_type attacker_type types", required=False),
    "prior": Column("probability prob chance share weight", numeric=True, required=False),
}
_PAIRS = {
    "leader_action": Column("leader_strategy leader_move row"),
    "follower_action": Column("follower_strategy follower_move column"),
    "leader_payoff": Column("leader_utility leader_reward", numeric=True),
    "follower_payoff": Column("follower_utility follower_reward", numeric=True),
}
_TARGETS = {
    "target": Column("targets target_name target_id name site location"),
    "defender_covered": Column("defender_reward leader_covered def_covered", numeric=True),
    "defender_uncovered": Column("defender_penalty leader_uncovered def_uncovered", numeric=True),
    "attacker_covered": Column("attacker_penalty follower_covered att_covered", numeric=True),
    "attacker_uncovered": Column("attacker_reward follower_uncovered att_uncovered", numeric=True),
}
_ROUNDED = 0.005
"""A prior that was rounded, as thirds are to 0.33, may be off by this for each type."""
_TOTALS = {"total", "totals", "sum", "grand total", "average", "mean"}


def lists_pairs(source: Source) -> bool:
    """Whether a file has the headings of a list of pairs of actions, or half of them."""
    for half in (list(_PAIRS)[:2], list(_PAIRS)[2:]):
        try:
            find_header(source, {name: _PAIRS[name] for name in half})
        except InputError:
            continue
        return True
    return False


def read_pairs(path: File) -> dict[str, Any]:
    """The arguments of a ``MatrixGame``."""
    return _read(path, _PAIRS)


def read_targets(path: File) -> dict[str, Any]:
    """The arguments of a ``SecurityGame``, but for the guards."""
    return _read(path, _TARGETS)


def is_total(name: str) -> bool:
    """Whether a name is that of a spreadsheet's totals, and not of an action."""
    return name.casefold().rstrip(":") in _TOTALS


def _read(path: File, columns: Mapping[str, Column]) -> dict[str, Any]:
    table = Table(path, {**columns, **_TYPES})
    keys = ["type"] * ("type" in table) + [name for name in columns if not columns[name].numeric]
    names, codes = zip(*((ids, index) for ids, (index,) in map(table.labels, keys)), strict=True)
    for key, ids, index in zip(keys, names, codes, strict=True):
        for code in (code for code, name in enumerate(ids) if is_total(name)):
            problem = f"{key} {ids[code]!r} looks like a row of totals; delete it, or rename it"
            raise table.error((index == code).argmax(), problem)

    def place(indices: Any) -> str:
        return ", ".join(f"{k} {n[i]!r:.40}" for k, n, i in zip(keys, names, indices, strict=True))

    order = np.lexsort(codes[::-1])
    places, shape = np.array(codes).T[order], tuple(map(len, names))
    for at in np.flatnonzero((places[1:] == places[:-1]).all(axis=1))[:1]:
        problem = f"{place(places[at])} is in row {table.rows[order[at]]} too"
        raise table.error(
            order[at + 1], problem + "; types need a column 'type'" * ("type" not in table)
        )
    if len(table) < math.prod(shape):
        wanted = zip(count(), product(*map(range, shape)))
        missing = next(one for i, one in wanted if i == len(table) or one != tuple(places[i]))
        raise InputError(f"{table.name} has no row for {place(missing)}")
    found: dict[str, Any] = {f"{key}s": ids for key, ids in zip(keys, names, strict=True)}
    found |= {n: table.numbers(n)[order].reshape(shape) for n in columns if columns[n].numeric}
    if "type" in table and len(names[0]) > 1:
        table.refuse_unknown("prior", "all types are equally likely", _one_for_each(codes[0]))
        found["prior"] = _prior(table, codes[0]) if "prior" in table else None
    return found


def _one_for_each(kinds: Indices) -> Any:
    def could_be_prior(heading: str, cells: list[str], index: Indices) -> bool:
        numeric = all(any(map(str.isdigit, cell)) for cell in cells)
        return numeric and len(np.unique(kinds * len(cells) + index)) == kinds.max() + 1

    return could_be_prior


def _prior(table: Table, kinds: Indices) -> Array:
    stated, first = table.numbers("prior"), np.unique(kinds, return_index=True)[1]
    prior = stated[first]
    for row in np.flatnonzero(stated != prior[kinds])[:1]:
        earlier = f"{prior[kinds[row]]:g} in row {table.rows[first[kinds[row]]]}"
        raise table.error(row, f"prior is {stated[row]:g}, but this type has {earlier}")
    if prior.min() < 0 or abs(prior.sum() - 1) > _ROUNDED * len(prior):
        listed = ", ".join(f"{one:g}" for one in prior[:8])
        raise InputError(
            f"{table.name}: the types' priors ({listed}) must be chances that sum to 1"
        )
    return np.asarray(prior / prior.sum())
