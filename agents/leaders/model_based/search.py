"""Which point each seed measures next: climb, survey the box, refine the best, and keep watch."""

from enum import IntEnum

import numpy as np

from stackelberg.agents.leaders.model_based.survey import Survey
from stackelberg.commitments.commitment import Settled
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.problem import Rows
from stackelberg.optimize.trust_region.model import SETBACKS
from stackelberg.optimize.trust_region.region import TrustRegion
from stackelberg.optimize.trust_region.state import History, State

_LOCATED, _EXACT, _SMOOTH = 1e-3, 1e-6, 1e-4
"""Sizes of the trust region at which a peak counts as found, as known exactly, and as known exactly
if it is smooth. In smaller regions rounding would decide the steps."""
_STEPS = 30
"""Commitments for each coordinate, after which a climb makes way for the survey."""
_STALE = 60
"""And after which a climb along a cliff starts again, as its frame may have turned askew."""
_WIDE, _NARROW = 0.2, 0.02
"""The first radius around a random start, and around a given one."""
_LEAST, _MOST = 5, 44
"""A survey takes between these times the root of the rounds, so its price grows as that root."""
_PROMPT, _BELIED = 2, 1e-3
"""A follower that takes more rounds is slow. A peak that then proves lower by this share of the
first rise was an illusion."""
_CHECKED = 20
"""Up to so many coordinates, a climb that may have stalled on a kink is checked by another."""


class Phase(IntEnum):
    FIRST = 0
    RIVAL = 1
    """A climb from one of the survey's samples."""
    REFINE = 2
    SAMPLE = 3
    WATCH = 4
    CONFIRM = 5
    """The best peak is held for a while, as a slow follower may still have been on its way."""


class Search:
    """Measure each seed's ``point`` to within its ``tolerance``, and ``tell`` the result.

    ``best`` is its recommendation, and ``located`` whether that is known to be at a peak.
    """

    def __init__(
        self,
        region: TrustRegion,
        start: Array,
        shifts: Array,
        rounds: int,
        given: bool,
        explore: bool | None,
    ) -> None:
        seeds = len(start)
        self.region, self.shifts, self.rounds = region, shifts, rounds
        self.explores = not given if explore is None else explore
        self.may_explore = explore is not False
        region.begin(np.arange(seeds), start, _NARROW if given else _WIDE)
        self.point, self.best, self.checked = start.copy(), start.copy(), start * np.nan
        self.value, self.error = np.full(seeds, -np.inf), np.zeros(seeds)
        self.tolerance, self.relief = np.full(seeds, np.inf), np.zeros(seeds)
        self.phase, self.located = np.full(seeds, Phase.FIRST), np.zeros(seeds, dtype=bool)
        self.leading, self.slow = np.ones(seeds, dtype=bool), np.zeros(seeds, dtype=bool)
        self.surveys: dict[int, Survey] = {}
        self.parked: dict[int, tuple[State, History]] = {}

    def tell(self, ended: Settled, outputs: Array, played: int, affordable: float) -> None:
        rows, values, errors = ended.rows, outputs[:, 0], ended.error
        phase = self.phase[rows]
        self.slow[rows] |= ended.rounds > _PROMPT
        for i in np.flatnonzero(phase == Phase.CONFIRM):
            self._confirm(rows[i], values[i], errors[i], played)
        if (climbs := phase <= Phase.REFINE).any():
            told = outputs[climbs], errors[climbs], ended.rounds[climbs]
            self._climb(self.region.tell(rows[climbs], *told, affordable), played)
        if (samples := phase == Phase.SAMPLE).any():
            lists = (part[samples].tolist() for part in (rows, values, errors))
            for row, value, error in zip(*lists, strict=True):
                self._sample(row, value, error, played)
        if len(drawn := rows[self.phase[rows] == Phase.SAMPLE]):
            self.point[drawn] = self.region.domain.project(drawn, self.point[drawn])
        if (watches := phase == Phase.WATCH).any():
            # The first slope may have been far steeper than anything near the peak.
            slight = np.minimum(1e-4 * self.relief[rows], 1e-6 * np.abs(values))
            margin = 6 * np.hypot(errors, self.error[rows]) + slight + 1e-14 * self.relief[rows]
            self.restart(rows[watches & (np.abs(values - self.value[rows]) > margin)])

    def _climb(self, s: State, played: int) -> None:
        region, rows = self.region, s.row
        phase, extent = self.phase[rows], region.extent(s)
        self.point[rows], self.tolerance[rows] = region.point(rows), region.tolerance(s)
        first = (self.relief[rows] == 0) & np.isfinite(s.rise) & ~s.flat
        self.relief[rows[first]] = s.rise[first]

        # Under noise the model places the peak more closely than the region's size.
        blur = np.where(s.limited, np.minimum(1, 3 * s.noise / (s.signal + 1e-300)), 1)
        doubt = np.where(np.isfinite(s.rise) & (s.error < s.rise), extent * blur, np.inf)
        rounded = np.maximum(s.noise, s.error) <= 1e-13 * np.abs(s.value)
        exact = (doubt < _EXACT) | (rounded & (s.limited | s.flat))
        exact |= s.arrived & (doubt < _SMOOTH) & ~s.wary
        located = exact | (doubt < _LOCATED)
        self._lead(s, located & (self.relief[rows] > 0))

        slow = s.age > _STEPS * region.n
        paused = located | slow | (s.limited & (played > self.rounds / 16) & (s.cuts > 1))
        lost = s.flat & (slow | (rounded & (s.cuts <= 1))) & self.may_explore
        surveys = (phase == Phase.FIRST) & paused & (self.explores | lost)
        for i in np.flatnonzero(surveys):
            self._close(rows[i], played)
        for i in np.flatnonzero(phase == Phase.RIVAL):
            survey, near = self.surveys[rows[i]], s.cuts[i] > 0 or s.limited[i]
            hopeless = s.value[i] + 2 * s.rise[i] < self.value[rows[i]]
            ends = paused[i] or (near and (hopeless or s.rise[i] < 2e-3 * survey.relief))
            ends |= played > survey.deadline
            if ends or survey.has_peak(s.centre[i], min(extent[i], 0.03), s.value[i]):
                self._close(rows[i], played)

        exact |= s.sheer & (s.age > _STALE * region.n) & (s.deviation == 0)
        if (ended := exact & (phase != Phase.RIVAL) & ~surveys).any():
            # A climb can stall on a kink or a cliff, so it starts again until it stays put.
            moved = ~self._near(self.best[rows], self.checked[rows], _LOCATED / 10)
            doubtful = (s.setbacks >= SETBACKS) | s.sheer
            again = ended & doubtful & moved & ~s.flat & (region.n <= _CHECKED)
            self.restart(rows[again])
            done = rows[ended & ~again]
            self.phase[done], self.tolerance[done] = Phase.WATCH, np.inf
            self.point[done] = self.best[done]

    def _lead(self, s: State, located: Mask) -> None:
        """Recommend a climb's estimate, from the time that it is clearly the highest."""
        rows = s.row
        self.leading[rows] |= s.value - self.value[rows] > 3 * np.hypot(s.error, self.error[rows])
        located = located | (self.located[rows] & self._near(s.centre, self.best[rows], _LOCATED))
        rows = rows[leads := self.leading[rows]]
        self.best[rows], self.located[rows] = s.estimate[leads], located[leads]
        self.value[rows], self.error[rows] = s.value[leads], s.error[leads]

    def _near(self, points: Array, others: Array, widths: float) -> Mask:
        """In widths of the box, or as a share of the points, if they are in far smaller units."""
        return np.asarray(
            (np.abs(points - others) < widths * self.region.scale(points)).all(axis=1)
        )

    def restart(self, rows: Rows) -> None:
        """Climb afresh from the best point."""
        if len(rows):
            # An edge is traced best from afar, and a kink from near.
            radius = np.where(self.region.state.sheer[rows, None], _WIDE, _NARROW) / 4
            self.region.begin(rows, self.best[rows], radius, wary=True)
            self.point[rows] = self.checked[rows] = self.best[rows]
            self.phase[rows], self.tolerance[rows] = Phase.REFINE, self.relief[rows] * 1e-6

    def _close(self, row: int, played: int, confirmed: bool = False) -> None:
        """End a climb, once its peak is confirmed if it is the best and the follower is slow."""
        s = self.region.state
        doubtful = (
            self.slow[row] and self.leading[row] and self.relief[row] and not s.deviation[row]
        )
        if doubtful and not confirmed:
            self.phase[row], self.point[row] = Phase.CONFIRM, s.centre[row]
            self.tolerance[row] = _BELIED * self.relief[row] / 10
        elif row in self.surveys:
            self._end_climb(row, played)
        else:
            self._begin_survey(row, played)

    def _confirm(self, row: int, value: float, error: float, played: int) -> None:
        s = self.region.state
        margin = 6 * np.hypot(error, s.error[row]) + _BELIED * self.relief[row]
        if s.value[row] - value <= margin or (played > self.rounds / 2 and row not in self.surveys):
            return self._close(row, played, confirmed=True)
        self.region.begin(np.array([row]), self.point[[row]], _WIDE / 2)
        self.phase[row], self.located[row] = Phase.FIRST, False
        if row in self.surveys:
            best = self.parked[row][0]
            self.best[row], self.value[row], self.error[row] = (
                best.estimate[0],
                best.value[0],
                best.error[0],
            )
            self.phase[row], self.leading[row] = Phase.RIVAL, False

    def _begin_survey(self, row: int, played: int) -> None:
        """It leaves time to refine what it finds, which under noise is most of the run."""
        left, root = self.rounds - played, self.rounds**0.5
        noisy = self.region.state.deviation[row] > 0
        most = min(_MOST * root, max(left / 3, 0 if noisy else 0.8 * left - played / 2))
        times = played + _LEAST * root, played + most
        self.surveys[row] = Survey(self.region.domain, self.shifts[row], *times)
        self._end_climb(row, played)

    def _end_climb(self, row: int, played: int) -> None:
        region, s = self.region, self.region.state
        self.surveys[row].add(s.centre[row].copy(), s.value[row], s.error[row], not s.flat[row])
        if self.leading[row]:
            self.parked[row] = s[[row]], region.history[[row]]
        self._visit(row, played)

    def _sample(self, row: int, value: float, error: float, played: int) -> None:
        survey, point = self.surveys[row], self.point[row].copy()
        if value > survey.top and value - 3 * error > self.value[row] + 3 * self.error[row]:
            self.best[row], self.located[row] = point, False
        survey.add(point, value, error)
        self._visit(row, played)

    def _visit(self, row: int, played: int) -> None:
        """Go where the survey asks, or when it is over, back to the best climb."""
        region, survey, (state, history) = self.region, self.surveys[row], self.parked[row]
        if visit := survey.next(played):
            self.point[row], self.tolerance[row] = visit.point, survey.relief / 15 or np.inf
            self.phase[row] = Phase.RIVAL if visit.radius else Phase.SAMPLE
            if visit.radius:
                self.best[row], self.leading[row] = state.estimate[0], False
                region.begin(state.row, visit.point[None], visit.radius)
            return
        if (state.estimate == self.best[row]).all():
            region.state[state.row], region.history[state.row] = state, history
        else:
            region.begin(state.row, self.best[state.row], _NARROW)
        del self.surveys[row], self.parked[row]
        self.phase[row], self.leading[row] = Phase.REFINE, True
        self.point[state.row] = region.point(state.row)
        self.tolerance[state.row] = region.tolerance(region.state[state.row])
        self.relief[row] = self.relief[row] or survey.relief
