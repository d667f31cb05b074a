"""The inference game on a grid that is watched by sensors."""

from __future__ import annotations

import math
import string
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.run import TracedRun
from stackelberg.incentive.costs import L1Cost
from stackelberg.incentive.follower_type import FollowerType
from stackelberg.inference.game import InferenceGame
from stackelberg.mdp.grid import MOVES, WALL, Grid

_BLANK = "."
_SENSOR_SYMBOLS = string.digits[1:] + string.ascii_uppercase + string.ascii_lowercase


class GridType(NamedTuple):
    """A type of follower on a map."""

    rewards: Mapping[Any, float]
    """What a step earns in each kind of cell, such as ``{"G": 1, "~": -0.5}``."""
    slip: float = 0.0
    """The chance that a move goes to each side."""
    name: str | None = None


class SensorGrid(InferenceGame):
    """``terrain`` is a map as for ``Grid``, with the start at ``S``.

    ``sensors`` is a second map of the same shape, where each symbol but ``.`` and ``#`` marks the
    cells of one sensor. Sensors are numbered from 1 in the order of their symbols, and each shows
    its number unless it misses. Otherwise the reading is 0. ``sites`` is a third map, whose marked
    cells are payable; by default all are. The other keywords are those of ``InferenceGame``.
    """

    def __init__(
        self,
        terrain: str,
        types: Iterable[GridType],
        sensors: str,
        sites: str | None = None,
        *,
        miss: float = 0.05,
        discount: float = 0.9,
        terminal: str = "",
        **options: Any,
    ) -> None:
        self.grid = grid = Grid(terrain)
        symbols = self._layer("sensors", sensors)
        names = np.setdiff1d(symbols, [_BLANK])
        if not len(names):
            raise InputError("sensors marks no cell: draw each sensor's cells with its own symbol")
        self.sensor = np.where(symbols == _BLANK, 0, np.searchsorted(names, symbols) + 1)
        emission = np.zeros((grid.states, len(names) + 1))
        emission[:, 0] = miss = validate.number("miss", miss, 0, 1)
        emission[np.arange(grid.states), self.sensor] += 1 - miss
        if sites is not None:
            if "payable" in options:
                raise InputError("give sites or payable, not both")
            cells = grid.cells[self._layer("sites", sites) != _BLANK]
            options["payable"] = grid.pairs(cells.tolist())
        followers = []
        for i, one in enumerate(types if isinstance(types, Iterable) else [types]):
            if not isinstance(one, GridType):
                raise InputError(f"types[{i}] must be a GridType, not {one!r:.80}")
            slip = validate.number(f"the slip of types[{i}]", one.slip, 0, 0.5)
            mdp = grid.mdp(discount, terminal=terminal, sideways=slip)
            followers.append(FollowerType(mdp, grid.reward(one.rewards), name=one.name))
        super().__init__(followers, emission, **options)

    @classmethod
    def random(
        cls,
        size: int = 10,
        types: int = 5,
        sensors: int = 7,
        sites: int = 20,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        """A square world with two goals and rough ground, which the types value differently.

        Unless given, the cost is the paper's ``L1Cost(0.1)``.
        """
        size = validate.whole("size", size, low=3, high=1000)
        cells, rng = size**2, np.random.default_rng(validate.whole("seed", seed, low=0))
        terrain, watched, payable = np.full((3, size, size), _BLANK)
        placed = "SAB" + "~" * (cells * 15 // 100)
        terrain.flat[rng.permutation(cells)[: len(placed)]] = list(placed)
        payable.flat[rng.permutation(cells)[: validate.whole("sites", sites, high=cells)]] = "$"
        sensors = validate.whole("sensors", sensors, high=min(len(_SENSOR_SYMBOLS), cells // 2))
        reach = round(math.sqrt(0.5 * cells / sensors)) // 2
        centres = np.column_stack(np.divmod(rng.permutation(cells)[:sensors], size))
        for symbol, (row, column) in zip(_SENSOR_SYMBOLS, centres, strict=False):
            rows, columns = (slice(max(0, at - reach), at + reach + 1) for at in (row, column))
            watched[rows, columns] = symbol
        watched[tuple(centres.T)] = list(_SENSOR_SYMBOLS[:sensors])
        count = validate.whole("types", types, high=1000)
        drawn = rng.uniform((0.02, -0.6, 0.2, 0.05), (0.12, -0.1, 0.35, 0.25), (count, 4)).round(2)
        kinds = [GridType({"~": rough, "A": a, "B": b}, slip) for slip, rough, a, b in drawn]
        maps = ["\n".join(map("".join, layer)) for layer in (terrain, watched, payable)]
        options.setdefault("cost", L1Cost(0.1))
        return cls(maps[0], kinds, maps[1], maps[2], **options)

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        x = result.strategy
        data = {
            "cells": self.grid.cells,
            "moves": MOVES,
            "marks": self.grid.symbols,
            "sensor": self.sensor,
            "payable": self.payment_map(np.ones(len(x))).any(axis=1),
            "payments": self.payment_map(x),
        }
        return [*super().exhibits(result), Exhibit("map", "sensor_map", data)]

    def _layer(self, name: str, text: str) -> Any:
        """Another map's symbol for each state of the terrain."""
        if not isinstance(text, str):
            raise InputError(f"{name} must be a map as text, not {text!r:.80}")
        layer = Grid(text.replace(WALL, _BLANK))
        if layer.shape != self.grid.shape:
            raise InputError(
                f"{name} has shape {layer.shape}, but the terrain has {self.grid.shape}"
            )
        return layer.symbols.reshape(layer.shape)[tuple(self.grid.cells.T)]
