"""Tables and pictures of one design."""

import numpy as np

from stackelberg.core.game import Exhibit
from stackelberg.core.validate import Array
from stackelberg.incentive.base import PolicyGame
from stackelberg.incentive.contributions import design_tables
from stackelberg.incentive.evaluator import Evaluator
from stackelberg.mdp.dynamics import Layout


def explain(game: PolicyGame, evaluator: Evaluator, x: Array, plain: Array | None) -> list[Exhibit]:
    """The design by name; the grid, given a layout; and a robust design beside a plain one."""
    shown = design_tables(evaluator.value, game.payment_map, x)
    if game.mdp.layout is not None:
        shown.append(_grid(game, game.mdp.layout, x))
    if evaluator.ambiguity.temperatures is not None:
        temperatures = np.geomspace(*evaluator.ambiguity.temperatures, 60)
        designs = {"least": game.limits.low, "plain": plain, "robust": x}
        at_each = [
            Evaluator(evaluator.ambiguity._replace(temperatures=(one, one)), evaluator.payoff)
            for one in temperatures
        ]
        curves = {
            name: [one.value(design) for one in at_each]
            for name, design in designs.items()
            if design is not None
        }
        axis = {"temperature": temperatures, "believed": np.array(game.temperature)}
        shown.append(Exhibit("robustness", "robustness", {**axis, **curves}))
    return shown


def _grid(game: PolicyGame, layout: Layout, x: Array) -> Exhibit:
    data = {
        "cells": layout.cells,
        "moves": layout.moves,
        "marks": np.array(layout.marks),
        "terminal": np.any([mdp.terminal for mdp in game.followers.population.mdps], axis=0),
        "initial": game.mdp.initial,
        "payments": game.payment_map(x),
    }
    for when, design in (("before", np.zeros(len(x))), ("after", x)):
        data[f"policy_{when}"], data[f"occupancy_{when}"] = _crowd(game, design)
    return Exhibit("grid", "grid", data)


def _crowd(game: PolicyGame, x: Array) -> tuple[Array, Array]:
    """The policy that an onlooker would see in each state, and the visits to it."""
    response = game.followers.respond(x)
    visits = np.sum(response.occupancies, axis=2).T * response.population.shares
    weights = visits + 1e-300
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("st,tsa->sa", weights, response.policies), visits.sum(axis=1)
