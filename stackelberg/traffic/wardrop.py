"""Wardrop's equilibrium, in which nobody has a cheaper route than the one that they take."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.dynamics import frozen
from stackelberg.traffic import bushes
from stackelberg.traffic.assignment import CALL, Assignment, Traffic
from stackelberg.traffic.demand import UNITS

_BLOCKS, _REDUCTION = 30, 0.02
"""Between surveys come so many blocks of sweeps, or enough to leave this share of the gap."""
_SWEEPS, _BLOCK_WORK = 4, 20_000
"""A block has so many sweeps, or visits so many links if that is more, to outweigh its overhead."""
_REMEMBERED, _BACKTRACKS = 3, 12
"""The moves of so many blocks are extrapolated. More costs more, and they go out of date."""
_MARGIN = 0.2
"""The share of the wanted gap that shifts aim at, so that the next survey is mostly the last."""
_STALLED, _PATIENCE, _PROGRESS = 10, 200, 0.9
"""It has stalled, then gives up, after so many surveys that leave this share of the best gap."""
_SWEEP_WORK = 0.4
"""Of a sweep's visit to a link, beside a survey's."""
_ROUNDING = 2e-15
_RIDGE = 1e-13
"""Bounds a step along moves that undo each other. Less goes further, and is cut back more often."""


class Wardrop(Traffic):
    """Solves to a relative ``gap``, from a ``warm`` equilibrium of the same demand, or raises.

    If it stalls on the way, a gap that is ``passable`` will do.
    """

    def __init__(
        self, problem: Assignment, warm: "Wardrop | None", gap: float, passable: float = 0.0
    ) -> None:
        self.problem, demand, delays = problem, problem.demand, problem.delays
        self._work = 0.0
        self._unit, times = demand.unit * problem.share, delays.free.copy()
        if warm is None:
            self._orders = demand.orders.copy()
            self._flows = np.zeros((len(demand.kinds), len(times)), dtype=np.int64)
            self._cycles, self._members = np.zeros((0, 5), np.uint32), np.zeros(0, np.uint32)
            self._survey(times + problem.extras, empty=True)
            self._totals: Indices = self._flows.sum(axis=0)
        else:
            self._orders, self._flows = warm._orders.copy(), warm._flows.copy()
            self._cycles, self._members = warm._cycles, warm._members
            self._totals = warm._totals.copy()
        curves = np.column_stack((*delays, problem.others + 0 * times))
        enough = _MARGIN * gap * float(delays.free @ self._totals) * self._unit
        best, idle = math.inf, 0
        while idle < _PATIENCE:
            self._balance(curves, enough, times)
            self.flows = frozen(self._unit * self._totals)
            self._by_class = self.flows[None]
            if demand.classes > 1:
                self._by_class = self._unit * demand.by_class(self._flows)
            costs = times + problem.extras
            borne = float(np.vdot(self._by_class, costs))
            if not math.isfinite(borne):
                raise DivergenceError("a travel time overflows: is a capacity far too small?")
            excess = max(borne - self._unit * self._survey(costs), 0.0)
            self.gap = excess / borne if borne else 0.0
            # A large toll that nobody can avoid must not hide routes that are wrong.
            allowed = min(gap * float(times @ self.flows) + _ROUNDING * borne, gap * borne)
            if excess <= allowed * (max(passable / gap, 1) if idle >= _STALLED else 1):
                return
            enough = max(_REDUCTION * excess, _MARGIN * allowed)
            best, idle = (excess, 0) if excess < _PROGRESS * best else (best, idle + 1)
        raise DivergenceError(
            f"the drivers' equilibrium stopped at a gap of {self.gap:.3g}, short of {gap:g}: "
            "ask for a larger gap"
        )

    @property
    def work(self) -> float:
        return self._work

    @property
    def by_class(self) -> Array:
        return self._by_class

    def pull_back(self, by_flow: Array, tolerance: float) -> Array:
        """Exact while the same routes stay in use."""
        problem, pulled = self.problem, np.zeros(self.problem.extras.shape)
        slopes = problem.delays.slopes(self.flows + problem.others)
        listed = self._cycles, self._members, problem.demand.kinds
        steps = bushes.adjoint(*listed, slopes, by_flow, tolerance, pulled)
        self._work += CALL + _SWEEP_WORK * steps * (len(self._members) + len(slopes)) / 2
        return pulled

    def _balance(self, curves: Array, enough: float, times: Array) -> None:
        """Shift flow round the cycles, and bring the ``times`` up to date."""
        listed = self._cycles, self._members, self.problem.demand.kinds, self.problem.extras, curves
        moves, matrix = np.zeros((_REMEMBERED, len(self._cycles))), None
        sweeps = max(_SWEEPS, _BLOCK_WORK // (100 + len(self._members)))
        state = self._flows, self._totals, times, moves
        for block in range(_BLOCKS, -1, -1):
            made = bushes.shift(*listed, self._unit, enough, sweeps, *state)
            self._work += CALL + len(times) + _SWEEP_WORK * made * len(self._members)
            if made < sweeps or not block:
                return
            self._work += 4 * CALL + len(self._members)
            matrix = matrix or self._as_matrix()
            moves[0] += self._extrapolate(*matrix, times, moves)
            moves[1:], moves[0] = moves[:-1], 0.0

    def _as_matrix(self) -> tuple[sparse.csc_array, Array]:
        """What a move on each cycle adds to each link, and to the extras that are paid."""
        bush, start, middle, end, _ = self._cycles.astype(np.intp).T
        sides = np.column_stack((middle - start, end - middle)).ravel()
        signs = np.tile([-1.0, 1.0], len(bush)).repeat(sides)
        kinds = self.problem.demand.kinds[bush].repeat(end - start)
        extras = np.add.reduceat(signs * self.problem.extras[kinds, self._members], start)
        entries = signs, self._members, np.append(start, end[-1])
        return sparse.csc_array(entries, shape=(len(self._totals), len(bush))), extras

    def _extrapolate(
        self, matrix: sparse.csc_array, extras: Array, times: Array, moves: Array
    ) -> Any:
        """Take Newton's step on Beckmann's potential in the span of the recent moves.

        Sweeps crawl where cycles undo each other, as when two classes should swap routes.
        """
        delays, unit = self.problem.delays, self._unit
        before, moves = self._totals.copy(), moves[moves.any(axis=1)]
        if not len(moves):
            return 0.0
        loads, changes = self.problem.others + unit * before, matrix @ moves.T
        slopes, gradient = unit * delays.slopes(loads), times @ changes + moves @ extras
        ridge = np.diag(_RIDGE * slopes.max() * (moves**2).sum(axis=1) + 1e-300)
        step = np.linalg.solve((changes.T * slopes) @ changes + ridge, -gradient) @ moves
        step *= UNITS / max(UNITS, np.abs(step).max())
        listed, state = (self._cycles, self._members), (self._flows, self._totals)
        for _ in range(_BACKTRACKS):
            bushes.push(*listed, False, made := step.astype(np.int64), *state)
            change = self._totals - before
            middle, after = delays(loads + unit * change / 2), delays(loads + unit * change)
            if (times + 4 * middle + after) @ change / 6 + extras @ made < 0:  # Simpson's rule.
                return made
            bushes.push(*listed, True, made, *state)
            step /= 4
        return 0.0

    def _survey(self, costs: Array, empty: bool = False) -> float:
        """List the cycles in new arrays, as an earlier equilibrium may share the old ones."""
        demand, count, filled = self.problem.demand, len(self._cycles), len(self._members)
        known = *demand.graph, costs, demand.kinds, demand.sizes, demand.trips, empty
        if not count:  # A guess, which saves most first surveys from being made twice.
            count, filled = demand.trips.size // 8, demand.trips.size
        while True:
            cycles = np.empty((2 * count + 64, 5), np.uint32)
            members = np.empty(2 * filled + 1024, np.uint32)
            least, count, filled = bushes.survey(*known, self._orders, self._flows, cycles, members)
            self._work += CALL + self._flows.size
            if count <= len(cycles) and filled <= len(members):
                self._cycles, self._members = cycles[:count], members[:filled]
                return least
