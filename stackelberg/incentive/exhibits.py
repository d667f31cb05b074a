"""Tables and pictures of one design."""

from typing import TYPE_CHECKING

import numpy as np

from stackelberg.game import Exhibit
from stackelberg.incentive.contributions import MOST_MEASURED, contributions
from stackelberg.incentive.outlook import Outlook
from stackelberg.validate import Array

if TYPE_CHECKING:
    from stackelberg.incentive.game import IncentiveGame


def explain(game: "IncentiveGame", x: Array) -> list[Exhibit]:
    """The payments by name and, for a model with a layout, the grid before and after them."""
    columns, used = game.payment_columns(x), np.flatnonzero(x)
    if len(used) <= MOST_MEASURED:
        outlook = Outlook(game.belief, game.leader_rewards, game.cost)
        columns["contribution"] = contributions(outlook.value, x, used)
    shown = [Exhibit("payments", "table", columns)]
    mdp = game.mdp
    if mdp.layout is not None:
        data = {
            "cells": mdp.layout.cells,
            "moves": mdp.layout.moves,
            "marks": np.array(mdp.layout.marks),
            "terminal": np.any([one.terminal for one in game.followers.mdps], axis=0),
            "initial": mdp.initial,
            "payments": game.payment_map(x),
        }
        for when, design in (("before", np.zeros(len(x))), ("after", x)):
            data[f"policy_{when}"], data[f"occupancy_{when}"] = _crowd(game, design)
        shown.append(Exhibit("grid", "grid", data))
    return shown


def _crowd(game: "IncentiveGame", x: Array) -> tuple[Array, Array]:
    """The policy that an onlooker would see in each state, and the visits to it."""
    solutions = next(game.responses(x[None]))
    visits = np.array([one.chain.visits() for one in solutions]).T * game.followers.shares
    weights = visits + 1e-300
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("st,tsa->sa", weights, [one.policy for one in solutions]), visits.sum(axis=1)
