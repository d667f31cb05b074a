"""Grid worlds from a text map."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.dynamics import Layout
from stackelberg.mdp.model import MDP

ACTIONS = ("right", "left", "up", "down")
MOVES = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])
"""What each action adds to (row, column)."""
WALL = "#"
MAX_CELLS = 25_000_000
_MOST_NAMES = 250_000
"""Beyond this, naming each state by its cell would take longer than building the model."""

Where: TypeAlias = str | tuple[int, int] | Sequence[tuple[int, int]]
"""Cells: all that show one of some symbols, one (row, column), or a list of those."""


class Grid:
    """A map with one character for each cell. ``#`` is a wall, and every other cell is a state.

    States are numbered row by row. Indentation and blank lines around the map are ignored.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise InputError(f"the map must be text, not {text!r:.80}")
        validate.whole("the length of the map", len(text), low=0, high=MAX_CELLS)
        trimmed = "\n".join(row.rstrip() for row in text.splitlines())
        rows = textwrap.dedent(trimmed).strip("\n").splitlines()
        for number, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise InputError(
                    f"row {number} of the map has {len(row)} cells, but row 0 has {len(rows[0])}"
                )
        if not "".join(rows).strip(WALL):
            raise InputError("the map has no cell that is not a wall")
        self.shape = (len(rows), len(rows[0]))
        drawn = np.array(rows).view("U1").reshape(self.shape)
        floor = drawn != WALL
        self.cells = np.argwhere(floor)
        self.symbols = drawn[floor]
        self.states = len(self.cells)
        self._numbers = np.full(self.shape, -1, dtype=np.int32)
        self._numbers[floor] = np.arange(self.states)

    def find(self, where: Where) -> NDArray[np.intp]:
        """The states of some cells."""
        if isinstance(where, str):
            for symbol in where:
                if symbol not in self.symbols:
                    raise InputError(f"no floor cell of the map shows {symbol!r}")
            return np.flatnonzero(np.isin(self.symbols, list(where)))
        cells = np.atleast_2d(validate.array("a cell", where))
        if cells.size == 0:
            return np.zeros(0, dtype=np.intp)
        if cells.shape[1:] != (2,) or (cells % 1).any():
            raise InputError(f"a cell must be a (row, column) of whole numbers, not {where!r:.80}")
        inside = np.asarray(((cells >= 0) & (cells < self.shape)).all(axis=1))
        states = np.full(len(cells), -1, dtype=np.intp)
        states[inside] = self._numbers[tuple(cells[inside].astype(int).T)]
        if (states < 0).any():
            bad = states.argmin()
            why = "is a wall" if inside[bad] else f"is outside a map of shape {self.shape}"
            raise InputError(f"cell ({cells[bad, 0]:g}, {cells[bad, 1]:g}) {why}")
        return states

    def pairs(self, where: Where) -> list[tuple[int, int]]:
        """Every (state, action) of some cells."""
        return [(s, a) for s in self.find(where).tolist() for a in range(len(ACTIONS))]

    def reward(self, amounts: Mapping[Any, float], default: float = 0.0) -> Array:
        """A ``[state, action]`` table of what acting in a cell earns, from ``{where: amount}``."""
        if not isinstance(amounts, Mapping):
            raise InputError(f"amounts must be a dict such as {{'G': 1}}, not {amounts!r:.80}")
        table = np.full((self.states, len(ACTIONS)), validate.number("default", default))
        for where, amount in amounts.items():
            table[self.find(where)] = validate.number(f"the reward of {where!r}", amount)
        return table

    def mdp(
        self,
        discount: float = 0.95,
        start: Where | None = "S",
        terminal: Where = "",
        sideways: float = 0.0,
        backward: float = 0.0,
    ) -> MDP:
        """The model. It starts in any cell of ``start`` alike, or anywhere if that is None."""
        initial = np.zeros(self.states)
        initial[slice(None) if start is None else self.find(start)] = 1
        if not initial.any():
            raise InputError(f"start must name at least one cell, not {start!r}")
        ends = np.zeros(self.states, dtype=bool)
        ends[self.find(terminal)] = True
        named = self.states <= _MOST_NAMES
        return MDP(
            self.transitions(sideways, backward),
            initial / initial.sum(),
            discount,
            ends,
            state_names=[f"({r}, {c})" for r, c in self.cells.tolist()] if named else None,
            action_names=ACTIONS,
            layout=Layout(self.cells, MOVES, self.symbols.tolist()),
        )

    def transitions(self, sideways: float = 0.0, backward: float = 0.0) -> sparse.csr_array:
        """Rows ``state * 4 + action``. A move into a wall or off the map stays where it is.

        A move slips to each side with probability ``sideways``, and back with ``backward``.
        """
        sideways = validate.number("sideways", sideways, 0, 0.5)
        backward = validate.number("backward", backward, 0, 1)
        meant = 1 - 2 * sideways - backward
        if meant < -1e-12:
            raise InputError(f"2 * sideways + backward must be at most 1, not {1 - meant:g}")
        chances = np.choose(MOVES @ MOVES.T + 1, [backward, sideways, max(meant, 0.0)])
        padded = np.pad(self._numbers, 1, constant_values=-1)
        rows, columns = self.cells.T + 1
        reached = np.stack([padded[rows + down, columns + right] for down, right in MOVES], axis=1)
        reached = np.where(reached < 0, np.arange(self.states, dtype=np.int32)[:, None], reached)
        actions, moves = np.nonzero(chances)
        width, pairs = len(moves) // len(ACTIONS), self.states * len(ACTIONS)
        table = sparse.csr_array(
            (
                np.tile(chances[actions, moves], self.states),
                reached[:, moves].ravel(),
                np.arange(0, pairs * width + 1, width, dtype=np.int32),
            ),
            shape=(pairs, self.states),
        )
        table.sum_duplicates()
        return table
