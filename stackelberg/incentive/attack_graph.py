"""Patches and decoys on an attack graph, as an incentive game with levers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.run import TracedRun
from stackelberg.core.text import counted
from stackelberg.core.validate import Array, Indices
from stackelberg.incentive.contributions import design_tables
from stackelberg.incentive.costs import L1Cost
from stackelberg.incentive.game import IncentiveGame
from stackelberg.incentive.instruments import Features
from stackelberg.incentive.lever import Lever
from stackelberg.incentive.terms import TermOptions
from stackelberg.mdp.model import MDP
from stackelberg.readers import cells
from stackelberg.readers.attack_tables import read_attack
from stackelberg.readers.files import File
from stackelberg.readers.transitions import Transitions

_TEMPERATURE = 0.01
"""The default, as a share of the most valuable asset."""
_MOST_DRAWN = 70
"""A picture shows so many of the exploits: the patched ones, and those tried most."""

Hosts = str | Iterable[object] | None


class AttackGraph(IncentiveGame):
    """At each host the attacker tries an exploit, or stops with what that host seems to hold.

    ``exploits`` is a table of from, to, chance and cost, and ``assets`` one of host and value. An
    exploit that fails ends the attack with the chance ``detection``. Attacks begin at the ``entry``
    hosts, by default the one that no exploit leads to.

    The defender loses an asset at which the attacker stops. It can buy patches, and decoys at the
    ``decoys`` hosts: by default all that are no entry and no asset. A decoy costs ``decoy_price``
    for each unit of value that it seems to hold. ``x`` is the sum spent on each decoy and then each
    patch, 0 or 1, and the ``budget`` is for both.
    """

    def __init__(
        self,
        exploits: File,
        assets: File,
        budget: float | None = None,
        *,
        entry: Hosts = None,
        decoys: Hosts = None,
        decoy_price: float = 0.5,
        patch_price: float = 1.0,
        patched_chance: float = 0.0,
        max_patches: int | None = None,
        max_decoys: int | None = None,
        detection: float = 1.0,
        discount: float = 0.95,
        temperature: float | None = None,
        trajectories: int = 50,
    ) -> None:
        patch_price = validate.number("patch_price", patch_price, low=0)
        patched_chance = validate.number("patched_chance", patched_chance, 0, 1)
        self.tables = tables = read_attack(exploits, assets, patch_price, patched_chance)
        self.decoy_price = validate.positive("decoy_price", decoy_price)
        self.detection = validate.number("detection", detection, 0, 1)
        if not tables.values.any():
            raise InputError(f"{assets} lists no asset with a value above 0")
        order = np.argsort(tables.tails, kind="stable")
        self._actions = np.empty(len(order), dtype=np.intp)
        """The action that each exploit is, at its host. Action 0 stops."""
        self._actions[order] = (
            1 + np.arange(len(order)) - tables.tails[order].searchsorted(tables.tails[order])
        )
        self.entries = self._entries(entry)
        mdp = self._model(discount)
        defender, attacker = np.zeros((2, *mdp.shape))
        defender[:, 0], attacker[:, 0] = -tables.losses, tables.values
        attacker[tables.tails, self._actions] = -tables.costs
        self.decoys = self._decoys(decoys)
        """The host of each decoy in ``x``."""
        terms = TermOptions(levers=self._patches(), cost=L1Cost(1.0), budget=budget)
        if max_patches is not None and tables.patches:
            terms["max_levers"] = validate.whole("max_patches", max_patches, low=0)
        if len(self.decoys):
            terms["payable"] = self._bait(mdp)
            if max_decoys is not None:
                terms["max_sites"] = validate.whole("max_decoys", max_decoys, low=0)
        temperature = _TEMPERATURE * tables.values.max() if temperature is None else temperature
        super().__init__(mdp, defender, attacker, temperature, trajectories=trajectories, **terms)

    def _hosts(self, name: str, given: str | Iterable[object]) -> Indices:
        """Hosts from a list, or from a text with commas between them."""
        names = self.tables.hosts
        if isinstance(given, str):
            given = [given] if given in names else [one for one in given.split(",") if one.strip()]
        find, found = cells.finder(names), []
        for host in given if isinstance(given, Iterable) else [given]:
            try:
                found.append(find(str(host)))
            except ValueError as error:
                raise InputError(f"{name}: the host {host!r:.60} {error}") from None
        return np.unique(np.array(found, dtype=np.intp))

    def _entries(self, given: Hosts) -> Indices:
        names = self.tables.hosts
        if given is not None and len(entries := self._hosts("entry", given)):
            return entries
        outside = np.setdiff1d(np.arange(len(names)), self.tables.heads)
        if len(outside) != 1:
            found = ", ".join(repr(names[host]) for host in outside[:8])
            problem = (
                f"no exploit leads to any of {found}" if found else "exploits lead to all hosts"
            )
            raise InputError(f"give entry, the hosts where attacks begin: {problem}")
        return outside

    def _decoys(self, given: Hosts) -> Indices:
        tables = self.tables
        if given is not None:
            return self._hosts("decoys", given)
        return np.setdiff1d(np.flatnonzero(tables.values + tables.losses == 0), self.entries)

    def _model(self, discount: float) -> MDP:
        tables, hosts = self.tables, np.arange(len(self.tables.hosts))
        actions, count = int(self._actions.max()) + 1, len(tables.tails)
        failing = 1 - tables.chances
        listed = Transitions(
            (len(hosts), actions),
            np.r_[np.tile(tables.tails * actions + self._actions, 3), hosts * actions],
            np.r_[tables.heads, tables.tails, tables.tails, hosts],
            np.r_[
                tables.chances,
                failing * (1 - self.detection),
                failing * self.detection,
                np.ones(len(hosts)),
            ],
            np.arange(3 * count + len(hosts)) >= 2 * count,
        )
        return listed.model(
            MDP,
            initial=np.isin(hosts, self.entries) / len(self.entries),
            discount=discount,
            state_names=tables.hosts,
            action_names=["stop", *(f"exploit {k}" for k in range(1, actions))],
        )

    def _patches(self) -> list[Lever]:
        tables, levers = self.tables, []
        for name, exploits, price in tables.patches:
            rows = {}
            for i in exploits:
                tail, chance = int(tables.tails[i]), float(tables.patched_chances[i])
                failed = {
                    tail: (1 - chance) * (1 - self.detection),
                    None: (1 - chance) * self.detection,
                }
                rows[tail, int(self._actions[i])] = {int(tables.heads[i]): chance, **failed}
            levers.append(Lever(name, rows, price, whole=True))
        return levers

    def _bait(self, mdp: MDP) -> Features:
        count = len(self.decoys)
        entries = (
            np.full(count, 1 / self.decoy_price),
            (self.decoys * mdp.actions, np.arange(count)),
        )
        matrix = sparse.csr_array(entries, shape=(mdp.states * mdp.actions, count))
        return Features(matrix, [self.tables.hosts[host] for host in self.decoys])

    def routes(self, x: ArrayLike) -> tuple[Array, Array]:
        """The discounted tries of each exploit, in file order, and the stops at each host."""
        occupancy = self.occupancies(x)[0]
        return occupancy[self.tables.tails, self._actions], occupancy[:, 0]

    def measures(self, x: Array) -> dict[str, Any]:
        columns = super().measures(x)
        return {
            "loss": -columns["leader_value"],
            "spent": columns["cost_paid"],
            "patches_used": np.count_nonzero(x[:, len(self.decoys) :], axis=1),
            "decoys_used": np.count_nonzero(x[:, : len(self.decoys)], axis=1),
            "follower_value": columns["follower_value"],
        }

    def outline(self) -> str:
        sizes = {"host": len(self.tables.hosts), "exploit": len(self.tables.tails)}
        return ", ".join(counted(size, noun) for noun, size in sizes.items())

    def x_names(self, coordinates: Indices) -> list[str]:
        layout = self.payment_map
        return [
            f"decoy at {layout.labels([i])[0][0]}" if i < layout.amounts else name
            for i, name in zip(coordinates, super().x_names(coordinates), strict=True)
        ]

    def design_table(self, x: Array) -> dict[str, Any]:
        prices = np.r_[np.ones(len(self.decoys)), [one.price for one in self.tables.patches]]
        used = np.flatnonzero(x)
        return {"defence": self.x_names(used), "spent": (prices * x)[used]}

    def doing_nothing(self) -> tuple[str, Array]:
        return "no patches or decoys", self.limits.low.copy()

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        x, shown = result.strategy, []
        for name, _, table in design_tables(self.value, self.payment_map, x):
            worth = {key: column for key, column in table.items() if key == "contribution"}
            if name == "payments":
                spent = np.asarray(table["payment"])
                columns = {
                    "host": table["state"],
                    "spent": spent,
                    "seems_worth": spent / self.decoy_price,
                }
                shown.append(Exhibit("decoys", "table", columns | worth))
            else:
                prices = np.array([patch.price for patch in self.tables.patches])[
                    x[len(self.decoys) :] > 0
                ]
                shown.append(
                    Exhibit("patches", "table", {"patch": table["lever"], "price": prices} | worth)
                )
        return [*shown, Exhibit("routes", "attack_graph", self._drawing(x))]

    def _drawing(self, x: Array) -> dict[str, Any]:
        tables, size = self.tables, len(self.tables.hosts)
        (before, stops_before), (after, stops_after) = self.routes(0 * x), self.routes(x)
        patched, bait = np.zeros(len(before), dtype=bool), np.zeros(size)
        for k in np.flatnonzero(x[len(self.decoys) :]):
            patched[tables.patches[k].exploits] = True
        bait[self.decoys] = x[: len(self.decoys)] / self.decoy_price
        drawn = np.argsort(-(patched + np.maximum(before, after)), kind="stable")[:_MOST_DRAWN]
        hosts, ends = np.unique([tables.tails[drawn], tables.heads[drawn]], return_inverse=True)
        graph = sparse.csr_array((np.ones(len(before)), (tables.tails, tables.heads)), (size, size))
        depth = csgraph.dijkstra(graph, indices=self.entries, unweighted=True, min_only=True)
        by_host = {
            "host": np.array(tables.hosts),
            "depth": np.minimum(depth, size),
            "value": tables.values,
            "bait": bait,
            "stops_before": stops_before,
            "stops_after": stops_after,
        }
        return {name: column[hosts] for name, column in by_host.items()} | {
            "tail": ends[0],
            "head": ends[1],
            "patched": patched[drawn],
            "before": before[drawn],
            "after": after[drawn],
            "losses": np.array([stops_before, stops_after]) @ tables.losses,
            "left_out": len(before) - len(drawn),
        }
