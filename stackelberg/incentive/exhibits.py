"""Tables and pictures of one design."""

from typing import TYPE_CHECKING

import numpy as np

from stackelberg.core.game import Exhibit
from stackelberg.core.validate import Array
from stackelberg.incentive.contributions import MOST_MEASURED, contributions
from stackelberg.incentive.objective import Outlook
from stackelberg.mdp.model import Layout

if TYPE_CHECKING:
    from stackelberg.incentive.game import IncentiveGame


def explain(game: "IncentiveGame", x: Array, plain: Array | None) -> list[Exhibit]:
    """The payments by name; the grid, given a layout; and a robust design beside a plain one."""
    columns, used = game.payment_columns(x), np.flatnonzero(x)
    if len(used) <= MOST_MEASURED:
        outlook = Outlook(game.belief, game.leader_rewards, game.cost)
        columns["contribution"] = contributions(outlook.value, x, used)
    shown = [Exhibit("payments", "table", columns)]
    if game.mdp.layout is not None:
        shown.append(_grid(game, game.mdp.layout, x))
    if game.belief.temperatures is not None:
        temperatures = np.geomspace(*game.belief.temperatures, 60)
        designs = {"least": game.limits.low, "plain": plain, "robust": x}
        curves = {
            name: [game.value_at(design, temperature) for temperature in temperatures]
            for name, design in designs.items()
            if design is not None
        }
        axis = {"temperature": temperatures, "believed": np.array(game.temperature)}
        shown.append(Exhibit("robustness", "robustness", {**axis, **curves}))
    return shown


def _grid(game: "IncentiveGame", layout: Layout, x: Array) -> Exhibit:
    data = {
        "cells": layout.cells,
        "moves": layout.moves,
        "marks": np.array(layout.marks),
        "terminal": np.any([mdp.terminal for mdp in game.followers.mdps], axis=0),
        "initial": game.mdp.initial,
        "payments": game.payment_map(x),
    }
    for when, design in (("before", np.zeros(len(x))), ("after", x)):
        data[f"policy_{when}"], data[f"occupancy_{when}"] = _crowd(game, design)
    return Exhibit("grid", "grid", data)


def _crowd(game: "IncentiveGame", x: Array) -> tuple[Array, Array]:
    """The policy that an onlooker would see in each state, and the visits to it."""
    solutions = next(game.responses(x[None]))
    visits = np.array([one.chain.visits() for one in solutions]).T * game.followers.shares
    weights = visits + 1e-300
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("st,tsa->sa", weights, [one.policy for one in solutions]), visits.sum(axis=1)
