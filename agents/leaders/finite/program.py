"""A linear program on HiGHS, whose bounds are proven from its dual and not taken on trust."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import highspy
import numpy as np

from stackelberg.core.validate import Array, Indices
from stackelberg.finite.payoffs import ROUNDING

_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
}
_ZOOMS = (1e4, 1e7)
"""How much the residuals are magnified in turn, which shrinks the tolerance by as much."""
_STATUS = highspy.HighsModelStatus


class Solution(NamedTuple):
    """With no ``point``, the bound is −∞ if there is provably none, and +∞ if HiGHS gave up."""

    bound: float
    point: Array | None = None
    weights: Array = np.empty(0)
    """The rows' multipliers: cost·z ≤ cost·z + weights·(rows·z − low) for every feasible z."""


class Program:
    """Maximise cost·z over a finite box, with low ≤ rows·z ≤ high. It keeps its basis."""

    def __init__(self, deadline: float = np.inf) -> None:
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self.deadline = deadline
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)

    def reset(self, cost: Array, lower: Array, upper: Array) -> None:
        """Begin a program with no rows."""
        self.lower, self.upper, self.columns = lower.copy(), upper.copy(), np.arange(len(cost))
        self.rows: Any = np.empty((0, len(cost)))
        self.low = self.high = np.empty(0)
        self.highs.clearModel()
        self.highs.addVars(len(cost), lower, upper)
        self.aim(cost)

    def aim(self, cost: Array) -> None:
        """Change the objective."""
        self.cost = cost
        self.highs.changeColsCost(len(cost), self.columns, -cost)

    def restrict(self, columns: Indices, upper: Array) -> None:
        """Change some upper bounds."""
        self.upper[columns] = upper
        self.highs.changeColsBounds(len(columns), columns, self.lower[columns], upper)

    def add(self, rows: Any, low: Array | float = 0.0, high: Array | float = np.inf) -> None:
        """Add dense rows, or all the rows at once as a CSR array."""
        count = rows.shape[0]
        low, high = np.full(count, low), np.full(count, high)
        if isinstance(rows, np.ndarray):
            row, column = np.nonzero(rows)
            entries = np.searchsorted(row, np.arange(count)), column, rows[row, column]
            self.rows = np.concatenate([self.rows, rows])
        else:
            entries, self.rows = (rows.indptr, rows.indices, rows.data), rows
        self.low, self.high = np.concatenate([self.low, low]), np.concatenate([self.high, high])
        self.highs.addRows(count, low, high, len(entries[2]), *entries)

    def solve(self) -> Solution:
        """The optimum, to the tolerances of HiGHS."""
        solution = self._run()
        if solution.bound == np.inf:  # A stale basis can be at fault.
            self.highs.clearSolver()
            solution = self._run()
        return solution

    def refinements(self, point: Array) -> Iterator[Solution]:
        """Ever more exact optima, by iterative refinement (Gleixner, Steffy and Wolter 2016)."""
        rows = np.arange(len(self.low))
        for zoom in _ZOOMS:
            self._shift(point, zoom, rows)
            solution = self.solve()
            self._shift(np.zeros(len(point)), 1.0, rows)
            if solution.point is not None:
                point = point + solution.point / zoom
                solution = solution._replace(point=point)
            yield solution

    def _shift(self, origin: Array, zoom: float, rows: Indices) -> None:
        box, sums = zoom * (np.array([self.lower, self.upper]) - origin), self.rows @ origin
        self.highs.changeColsBounds(len(origin), self.columns, *box)
        ends = zoom * (np.array([self.low, self.high]) - sums)
        self.highs.changeRowsBounds(len(rows), rows, *ends)

    def _run(self) -> Solution:
        highs = self.highs
        if self.deadline < np.inf:
            if (left := self.deadline - time.monotonic()) <= 0:
                return Solution(np.inf)
            highs.setOptionValue("time_limit", highs.getRunTime() + left)
        highs.run()
        status = highs.getModelStatus()
        if status == _STATUS.kOptimal:
            found = highs.getSolution()
            weights = self._signed(found.row_dual)
            return Solution(self._bound(self.cost, weights), np.array(found.col_value), weights)
        if status == _STATUS.kInfeasible:
            weights = self._signed(highs.getDualRay()[2])
            doubt = 4 * ROUNDING * (np.abs(weights) @ abs(self.rows))
            if self._bound(doubt, weights) < 0:
                return Solution(-np.inf, None, weights)
        return Solution(np.inf)

    def _signed(self, duals: Any) -> Array:
        return np.asarray(np.where(self.high < np.inf, duals, np.maximum(duals, 0.0)))

    def _bound(self, cost: Array, weights: Array) -> float:
        """Weak duality, which holds for any weights."""
        reduced = cost + weights @ self.rows
        best = reduced @ np.where(reduced > 0, self.upper, self.lower)
        return float(best - weights @ np.where(weights < 0, self.high, self.low))
