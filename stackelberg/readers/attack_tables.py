"""An attack graph from a table of exploits and a table of assets."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array, Indices
from stackelberg.readers import cells
from stackelberg.readers.files import File
from stackelberg.readers.header import Column
from stackelberg.readers.table import Table
from stackelberg.readers.typos import near_ids

_EXPLOITS = {
    "from": Column("source src from_host source_host origin"),
    "to": Column("target dst destination to_host target_host"),
    "chance": Column("probability prob p success success_rate success_chance", numeric=True),
    "cost": Column("effort attacker_cost attack_cost", numeric=True),
    "patch": Column("patch_name fix control mitigation", required=False),
    "patch_price": Column("patch_cost price fix_cost", numeric=True, required=False),
    "patched_chance": Column("patched_probability residual_chance", numeric=True, required=False),
}
_ASSETS = {
    "host": Column("asset node name host_name"),
    "value": Column("worth reward attacker_value", numeric=True),
    "loss": Column("damage impact defender_loss", numeric=True, required=False),
}


class Patch(NamedTuple):
    name: str
    exploits: list[int]
    price: float


class AttackTables(NamedTuple):
    hosts: list[str]
    tails: Indices
    heads: Indices
    chances: Array
    costs: Array
    patched_chances: Array
    """These five have an entry for each exploit."""
    patches: list[Patch]
    values: Array
    losses: Array
    """These two have one for each host."""


def read_attack(
    exploits: File, assets: File, patch_price: float, patched_chance: float
) -> AttackTables:
    """The last two stand in for columns that are missing."""
    table = Table(exploits, _EXPLOITS)
    table.refuse_unknown("patch_price", "all patches cost the same", _about("pric|cost|patch|fix"))
    table.refuse_unknown("patched_chance", "all patches work alike", _about("patch|after|resid"))
    table.refuse_unknown("patch", "each exploit has its own patch", _about("patch"))
    hosts, (tails, heads) = table.labels("from", "to")
    chances, costs = _within(table, "chance", 1.0), _within(table, "cost")
    patched = np.minimum(chances, patched_chance)
    if "patched_chance" in table:
        patched = np.where(
            np.isnan(stated := _within(table, "patched_chance", 1.0, np.nan)), patched, stated
        )
    for row in np.flatnonzero(tails == heads)[:1]:
        raise table.error(row, f"the exploit leads from {hosts[tails[row]]!r} to itself")
    values, losses, listed = _assets(Table(assets, _ASSETS), hosts)
    _refuse_mistyped_hosts(table, hosts, tails, heads, listed)
    routes = [f"{hosts[tail]} → {hosts[head]}" for tail, head in zip(tails, heads, strict=True)]
    patches = _patches(table, routes, patch_price)
    return AttackTables(hosts, tails, heads, chances, costs, patched, patches, values, losses)


def _about(pattern: str) -> Callable[..., bool]:
    return lambda heading, *_: re.search(pattern, heading) is not None


def _within(table: Table, name: str, most: float = np.inf, blank: float | None = None) -> Array:
    numbers = table.numbers(name, blank)
    for row in np.flatnonzero((numbers < 0) | (numbers > most))[:1]:
        problem = "is below 0" if numbers[row] < 0 else "is above 1; write 80% or 0.8"
        raise table.error(row, f"{name} {numbers[row]:g} {problem}")
    return numbers


def _assets(table: Table, hosts: list[str]) -> tuple[Array, Array, Indices]:
    """Each host's value to the attacker and loss to the defender, and the hosts that are listed."""
    table.refuse_unknown("loss", "the loss is the value", _about("loss|damage|impact|defen|cost"))
    listed, (values, losses) = (
        table.lookup("host", hosts, by_number=False),
        np.zeros((2, len(hosts))),
    )
    for row in np.setdiff1d(np.arange(len(table)), np.unique(listed, return_index=True)[1])[:1]:
        raise table.error(row, f"an earlier row already lists {hosts[listed[row]]!r}")
    values[listed] = _within(table, "value")
    losses[listed] = _within(table, "loss" if "loss" in table else "value")
    return values, losses, listed


def _refuse_mistyped_hosts(
    table: Table, hosts: list[str], tails: Indices, heads: Indices, assets: Indices
) -> None:
    """A slip makes a new host that is named once, and so cuts a route."""
    mentions = np.bincount(np.r_[tails, heads, assets], minlength=len(hosts))
    once = set(np.flatnonzero(mentions == 1).tolist())

    def refuse(host: int, problem: str) -> None:
        row = ((tails == host) | (heads == host)).argmax()
        raise table.error(row, f"host {hosts[host]!r} is named only here, and {problem}")

    for host in sorted(once):
        if cells.PLACEHOLDER.fullmatch(hosts[host]):
            refuse(host, "may mark a missing value")
    for typed, meant, _ in near_ids(hosts, once):
        refuse(
            typed,
            f"is nearly the same as {hosts[meant]!r}; correct it, or list it as an asset worth 0",
        )


def _patches(table: Table, routes: list[str], price: float) -> list[Patch]:
    """Rows that name one patch share it. A row with only a price has its own."""
    prices = np.full(len(table), price)
    if "patch_price" in table:
        prices = _within(table, "patch_price", blank=np.nan)
    stated = table.texts("patch") if "patch" in table else [""] * len(table)
    own = ~np.isnan(prices) & ("patch_price" in table or "patch" not in table)
    names = [
        one or route * bool(own[row])
        for row, (one, route) in enumerate(zip(stated, _numbered(routes), strict=True))
    ]
    patches: dict[str, Patch] = {}
    for row, name in enumerate(names):
        if name:
            patch = patches.setdefault(cells.folded(name), Patch(name, [], float(prices[row])))
            patch.exploits.append(row)
            if np.isnan(patch.price):
                raise table.error(row, f"patch {name!r} has no patch_price")
            if not np.isnan(prices[row]) and prices[row] != patch.price:
                raise table.error(
                    row, f"patch {name!r} costs {prices[row]:g}, but above it costs {patch.price:g}"
                )
    return list(patches.values())


def _numbered(names: list[str]) -> list[str]:
    """Repeats become ``name (2)``, and so on."""
    counts: dict[str, int] = {}
    numbered = []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        numbered.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return numbered
