"""An augmented Lagrangian, through which a search of values alone keeps to constraints."""

import numpy as np

from stackelberg.agents.leaders.model_based.search import Phase, Search
from stackelberg.continuous.constraints import Constraints
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.constrained.feasible import shortest_step
from stackelberg.optimize.constrained.program import Program, excess
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.trust_region.model import capacity
from stackelberg.optimize.trust_region.regression import regress

_STIFFNESS = 10.0
"""The first climb ends about one part in so many of the box beyond a constraint. More would make
the valley along the constraint harder to follow."""
_STIFFENING, _STIFFEST = 4.0, 1e5
_MET, _EXACT = 1e-5, 1e-7
"""Breaches at which a point is safe to recommend, and at which the multipliers are final."""


class Merit:
    """The payoff less a penalty on the slacks, whose multipliers it learns (Powell, 1969).

    A measurement keeps its ``terms``: payoff, slacks, and the follower's violation. So all of them
    can be scored again when the multipliers change, and the search loses nothing. An announcement
    that leaves the follower no move scores below all others, which the search takes for a cliff.
    """

    def __init__(self, constraints: Constraints, start: Array) -> None:
        seeds, k = len(start), len(constraints)
        self.constraints, self.equal, self.columns = constraints, constraints.equal, k + 2
        self.multipliers, self.stiffness = np.zeros((2, seeds, k))
        self.floor, self.drop, self.steepness = (
            np.full(seeds, np.inf),
            np.ones(seeds),
            np.zeros(seeds),
        )
        self.measured, self.cuts = np.zeros((2, seeds), dtype=int)
        self.missed, self.stiffened = np.full((seeds, k), np.inf), np.ones(seeds)
        self.safe, self.safe_payoff = start.copy(), np.full(seeds, -np.inf)
        self.searched: Rows = np.arange(start.shape[1])
        """The coordinates that the search moves."""
        self.mended, self.trusted = start.copy(), np.zeros(seeds, dtype=bool)

    def penalty(self, rows: Rows | slice, slacks: Array) -> Array:
        """For slacks ``[row, point, slack]``."""
        prices, stiffness = self.multipliers[rows, None], self.stiffness[rows, None]
        free = prices / (stiffness + 1e-300)
        slacks = np.where(self.equal, slacks, np.minimum(slacks, free))
        return np.asarray(np.vecdot(slacks, stiffness * slacks / 2 - prices))

    def score(self, rows: Rows | slice, terms: Array) -> Array:
        """For terms ``[row, point, term]``."""
        merits, blocked = terms[..., 0] - self.penalty(rows, terms[..., 1:-1]), terms[..., -1]
        floor = np.where(np.isinf(self.floor[rows]), 0, self.floor[rows])
        return np.where(blocked > 0, floor[:, None] - self.steepness[rows, None] * blocked, merits)

    def penalty_at(self, rows: Rows | slice, x: Array, y: Array) -> Array:
        """For ``x`` and ``y`` as ``[row, coordinate]``, or with an axis of points between."""
        slacks = self.constraints.slacks(x.reshape(-1, x.shape[-1]), y.reshape(-1, y.shape[-1]))
        each = slacks.reshape(len(x), len(slacks) // len(x), len(self.equal))
        return self.penalty(rows, each).reshape(x.shape[:-1])

    def take_in(
        self, search: Search, rows: Rows, x: Array, y: Array, outputs: Array, blocked: Array
    ) -> Array:
        """What the search is to be told: the merit, any outputs after the payoff, and the terms."""
        terms = np.column_stack([outputs[:, 0], self.constraints.slacks(x, y), blocked])
        self.measured[rows] += 1
        met = (terms[:, -1] == 0) & (self.constraints.breaches(x, y) <= _MET).all(axis=1)
        better = met & (terms[:, 0] > self.safe_payoff[rows])
        self.safe[rows[better]], self.safe_payoff[rows[better]] = x[better], terms[better, 0]
        early = self.measured[rows] <= (1 if search.region.known else 2) * search.region.n + 1
        for row, point, new in zip(
            rows[early], search.point[rows[early]], terms[early], strict=True
        ):
            self._calibrate(search, row, point, new)
        first = (terms[:, -1] > 0) & (self.steepness[rows] == 0)
        self.steepness[rows[first]] = self.drop[rows[first]] / terms[first, -1] / 10
        merits = terms[:, 0] - self.penalty(rows, terms[:, None, 1:-1])[:, 0]
        low = (terms[:, -1] == 0) & (merits < self.floor[rows] + self.drop[rows] / 2)
        self.floor[rows[low]] = (merits - self.drop[rows])[low]
        self._rescore(search, rows[early | low])
        return np.hstack([self.score(rows, terms[:, None]), outputs[:, 1:], terms])

    def review(self, search: Search, rows: Rows, whole: Array) -> None:
        """After the search was told: move the multipliers if it has found the peak they make.

        ``whole`` is its best point for each of the rows, with all coordinates.
        """
        region, phase = search.region, search.phase[rows]
        own = search.leading[rows] & (phase != Phase.SAMPLE) & (phase != Phase.RIVAL)
        for row, best in zip(rows[own], whole[own], strict=True):
            s, watching = region.state[[row]], search.phase[row] == Phase.WATCH
            cut, self.cuts[row] = s.cuts[0] > self.cuts[row], s.cuts[0]
            if not np.isfinite(s.rise[0]):
                continue
            slacks, normals = self._model(search, row)
            sizes = np.abs(normals) @ np.maximum(np.abs(s.centre[0]), 1e-3 * region.domain.unit)
            missed = excess(slacks, self.equal | (self.multipliers[row] > 0))
            blocked = s.outputs[0, -1] > 0
            self._mend(search, row, best, slacks, normals, blocked)
            if watching and not blocked and (missed <= _EXACT * sizes).all():
                continue
            if cut or watching:
                reach = np.linalg.norm(normals @ s.frame[0], axis=1)
                self._update(row, slacks, (missed > reach) & (missed > self.missed[row] / 2))
                self.missed[row] = missed
                self._rescore(search, np.array([row]))
            if watching or self.stiffened[row] >= _STIFFEST:
                self._start_again(search, row, lost=blocked or self.stiffened[row] >= _STIFFEST)

    def recommend(self) -> Array:
        """The best point, moved onto the constraints. Failing that, the best that met them."""
        return np.where(
            (self.trusted | np.isinf(self.safe_payoff))[:, None], self.mended, self.safe
        )

    def _update(self, row: int, slacks: Array, stalled: Mask) -> None:
        moved = self.multipliers[row] - self.stiffness[row] * slacks
        self.multipliers[row] = np.where(self.equal, moved, np.maximum(moved, 0))
        if stalled.any() and self.stiffened[row] < _STIFFEST:
            self.stiffness[row, stalled] *= _STIFFENING
            self.stiffened[row] *= _STIFFENING

    def _calibrate(self, search: Search, row: int, point: Array, new: Array) -> None:
        """The first points, along each axis, show how fast the payoff and the slacks change."""
        past, unit = search.region.history, search.region.domain.unit
        known = np.isfinite(past.errors[row])
        terms = np.vstack([past.outputs[row, known, -self.columns :], new])
        radius = np.ptp(np.vstack([past.points[row, known], point]) / unit, axis=0).max()
        if radius > 0:
            slopes = np.linalg.norm(terms - terms[0], axis=0) / radius
            self.drop[row] = slopes[0] or abs(terms[0, 0]) or 1.0
            # A slack that is level here must change somewhere, if it is ever to be met.
            slopes = np.maximum(slopes[1:-1], np.abs(terms[0, 1:-1]) / 3)
            self.stiffness[row] = _STIFFNESS * self.drop[row] / np.where(slopes > 0, slopes, 1) ** 2
            self.steepness[row] = self.drop[row] / (terms[:, -1].max() or np.inf)

    def _rescore(self, search: Search, rows: Rows) -> None:
        past, s = search.region.history, search.region.state
        past.outputs[rows, :, 0] = self.score(rows, past.outputs[rows, :, -self.columns :])
        change = self.score(rows, s.outputs[rows, None, -self.columns :])[:, 0] - s.outputs[rows, 0]
        s.outputs[rows, 0] += change
        s.value[rows] += change
        search.value[rows] += change * search.leading[rows] * (search.phase[rows] != Phase.SAMPLE)

    def _model(self, search: Search, row: int) -> tuple[Array, Array]:
        """The slacks at the search's best point and their slopes, from the nearest measurements."""
        past, s = search.region.history[row], search.region.state[row]
        inverse, slacks = np.linalg.inv(s.frame), past.outputs[:, 1 - self.columns : -1]
        u = (past.points - search.best[row]) @ inverse.T
        usable = np.isfinite(past.errors) & (past.outputs[:, -1] == 0)
        variances = np.where(usable, np.vecdot(u, u) ** 3 / 100 + 1e-6, np.inf)
        kept = np.argsort(variances, kind="stable")[: capacity(len(inverse))]
        centre = s.outputs[1 - self.columns : -1]
        if not usable.any() or not len(centre):
            return centre, np.zeros((len(centre), len(inverse)))
        fit = regress(
            *(
                a[None, kept]
                for a in (u * usable[:, None], (slacks - centre) * usable[:, None], variances)
            )
        )
        return centre + fit.level[0] * (search.best[row] != s.centre).any(), fit.slope[
            0
        ].T @ inverse

    def _mend(
        self, search: Search, row: int, best: Array, slacks: Array, normals: Array, blocked: bool
    ) -> None:
        """One step of Newton's method, which is trusted if it is short."""
        low, high, unit, _ = search.region.domain
        step, program = 0 * unit, Program(lambda x: x, self.equal, low, high)
        if excess(slacks, self.equal).any():
            with np.errstate(all="ignore"):
                found = shortest_step(program, search.best[row], unit, slacks, normals)
            step = unit * np.inf if found is None else found
        short = bool((np.abs(step) <= 3e-3 * np.maximum(unit, np.abs(search.best[row]))).all())
        self.mended[row], self.trusted[row] = best, short and not blocked
        self.mended[row, self.searched] += step if np.isfinite(step).all() else 0

    def _start_again(self, search: Search, row: int, lost: bool) -> None:
        """Where it is ``lost`` in a hollow of the violation, from the best point that had none."""
        if lost:
            self.stiffness[row] /= self.stiffened[row] ** 0.5
            self.multipliers[row], self.stiffened[row] = 0.0, 1.0
            if np.isfinite(self.safe_payoff[row]):
                search.best[row] = self.safe[row, self.searched]
        search.restart(np.array([row]))
