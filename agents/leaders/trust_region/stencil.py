"""Choosing what to commit to: Newton's method on payoffs alone."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.agents.leaders.trust_region import frames
from stackelberg.agents.leaders.trust_region.probes import CENTRE, FIRST_AXIS, TRIAL, Probes, ascent
from stackelberg.commitments.settling import Ended, Rows
from stackelberg.core.boxes import window
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.averaging import weigh

_WHOLE, _BLOCK = 16, 8
"""Up to 16 coordinates are perturbed together. More are taken in turn, in blocks of 8."""

_ROUNDS_A_PAIR = 15
"""A run with fewer rounds for each pair of coordinates would end within its first full cycle."""

_FIRST_SIZE = 0.15
_CLARITY = 7.0
"""How many times smaller than a perturbation's effect the error of a payoff should be."""


class Stencil:
    """Each seed's cycle: try a step, perturb around the result, fit a model, and step again.

    ``announcement`` holds what each seed should commit to, and ``tolerance`` how exactly its payoff
    is needed. Seeds are at different places in their cycles, so methods take their ``rows``.
    """

    def __init__(
        self, space: Box, project: Callable[[Array], Array], start: Array, rounds: int, rng: Streams
    ) -> None:
        seeds = len(start)
        self.low, self.high = np.array([space.low, space.high], dtype=np.float64)
        self.unit = window(space)[1]
        self.project, self.rounds, self.rng = project, rounds, rng
        self.movable = np.flatnonzero(self.unit > 0)
        self.whole = len(self.movable) <= _WHOLE
        size = len(self.movable) if self.whole else _BLOCK
        self.probes = Probes(size, crossed=self.whole and rounds >= _ROUNDS_A_PAIR * size**2)
        self.x, self.announcement, self.centre, self.best = (project(start) for _ in range(4))
        self.scale = np.tile(_FIRST_SIZE * self.unit, (seeds, 1))
        self.block = np.zeros((seeds, size), dtype=np.intp)
        self.frame = np.zeros((seeds, size, size))
        self.payoffs, self.errors, self.noises = np.zeros((3, seeds, len(self.probes)))
        self.index, self.count, self.cycles, self.rejections = np.zeros((4, seeds), dtype=np.intp)
        self.tolerance, self.to_beat = np.full(seeds, np.inf), np.full(seeds, -np.inf)
        self.signal, self.doubt = np.ones((seeds, size)), np.full(seeds, 1e6)
        self.converged = np.zeros(seeds, dtype=bool)
        self.error, self.level, self.promised, self.travelled = np.zeros((4, seeds))

    def tell(self, ended: Ended) -> None:
        """Take in the payoffs of commitments, and choose those seeds' next ones."""
        rows = ended.rows
        index = self.index[rows]
        self.payoffs[rows, index], self.errors[rows, index] = ended.payoff, ended.error
        self.noises[rows, index] = ended.noise
        trial = index == TRIAL
        if np.count_nonzero(trial):
            self._judge(rows[trial])
            rows, index = rows[~trial], index[~trial]
        first = rows[self.cycles[rows] == 0]
        if len(first):
            # Until there is a model, the spread of the payoffs so far stands in for the signal.
            seen = np.arange(len(self.probes)) <= self.index[first, None]
            spread = (np.abs(self.payoffs[first] - self.payoffs[first, :1]) * seen).max(axis=1)
            self.tolerance[first] = np.where(
                self.index[first] == CENTRE, self.tolerance[first], self._tolerance(spread / 3)
            )
        following = index + 1
        last = following == self.count[rows]
        if np.count_nonzero(last | (index == CENTRE)):
            # The trial's payoff serves for the centre, unless it is elsewhere or too rough.
            known = self.errors[rows, CENTRE] <= 2 * self.tolerance[rows]
            following[last] = CENTRE
            complete = (index == CENTRE) | (last & known)
            if np.count_nonzero(complete):
                self._propose(rows[complete])
                rows, following = rows[~complete], following[~complete]
        self.index[rows] = following
        self.announcement[rows] = self._point(rows, following)

    def _tolerance(self, signal: Array) -> Array:
        tolerance: Array = signal / (_CLARITY * self.probes.size**0.5)
        return tolerance

    def _point(self, rows: Rows, index: Rows) -> Array:
        return self._moved(self.centre, rows, self.probes.points[index])

    def _moved(self, origin: Array, rows: Rows, step: Array) -> Array:
        point, move = origin[rows], np.matvec(self.frame[rows], step)
        point[np.arange(len(rows))[:, None], self.block[rows]] += move
        return point

    def _propose(self, rows: Rows) -> None:
        """Fit the model to a complete cycle, and announce its step as the next trial."""
        count, payoffs, block = self.count[rows], self.payoffs[rows], self.block[rows]
        taken = np.arange(len(self.probes)) < count[:, None]
        errors = self.errors[rows] * taken
        error = np.sqrt((errors[:, CENTRE:] ** 2).sum(axis=1) / (count - 1)) + 1e-150
        assured = np.where(taken, payoffs - 2 * errors, -np.inf)
        assured[self.cycles[rows] == 0, TRIAL] = -np.inf
        best = assured.argmax(axis=1)
        self.best[rows] = np.where((best == TRIAL)[:, None], self.x[rows], self._point(rows, best))
        self.to_beat[rows] = assured.max(axis=1)

        x = self.x[rows[:, None], block]
        offset = x - self.centre[rows[:, None], block]
        model = self.probes.fit(payoffs, count == self.probes.short, self.frame[rows], offset)
        step, signal = ascent(model, error, self.low[block] - x, self.high[block] - x)
        variance = ((error[:, None] / signal) ** 2).sum(axis=1) / 2
        share, self.doubt[rows] = weigh(step, variance, self.doubt[rows])
        step *= share[:, None]
        self.error[rows], self.signal[rows] = error, signal
        self.frame[rows], self.level[rows] = model.frame, model.level
        self.promised[rows] = np.vecdot(step, model.slope - model.bend * step / 2)
        self.travelled[rows] = np.linalg.norm(step, axis=1)
        self.cycles[rows] += 1
        self.index[rows], self.rejections[rows] = TRIAL, 0
        self.announcement[rows] = self.project(self._moved(self.x, rows, step))

    def _judge(self, rows: Rows) -> None:
        """Move to a trial that is no worse than the best probe, and lay out the next cycle."""
        payoff = self.payoffs[rows, TRIAL]
        margin = 2 * np.hypot(self.errors[rows, TRIAL], self.error[rows])
        rejected = payoff < self.to_beat[rows] - margin
        miss = np.abs(payoff - self.level[rows] - self.promised[rows])
        trusted = (self.rejections[rows] == 0) & (miss <= self.promised[rows] / 4 + margin)
        if np.count_nonzero(rejected):
            self._retreat(rows[rejected])
            rows, trusted = rows[~rejected], trusted[~rejected]
            if not len(rows):
                return
        self.x[rows] = self.announcement[rows]
        begun = self.cycles[rows] > 0
        if begun.any():
            self._resize(rows[begun], trusted[begun])
        # A model that predicted well has left the axes conjugate, so pairs need no probes, for as
        # long as the steps shrink faster than the frame does.
        conjugate = (self.count[rows] > self.probes.short) | (self.travelled[rows] < 1.2)
        short = begun & trusted & conjugate & (self.probes.size > 2)
        self.count[rows] = np.where(short, self.probes.short, len(self.probes))
        self._lay_out(rows, begun)

    def _retreat(self, rows: Rows) -> None:
        """Try a shorter step once, and then settle for the best probe."""
        self.rejections[rows] += 1
        self.travelled[rows] *= 0.4
        shorter = self.x[rows] + 0.4 * (self.announcement[rows] - self.x[rows])
        settle = (self.rejections[rows] > 1) | (self.travelled[rows] < 0.2)
        self.announcement[rows] = self.project(np.where(settle[:, None], self.best[rows], shorter))
        rows = rows[settle]
        self.travelled[rows] = 0.7 * (self.best[rows] != self.x[rows]).any(axis=1)
        self.to_beat[rows] = -np.inf

    def _resize(self, rows: Rows, trusted: Mask) -> None:
        signal, block = self.signal[rows], self.block[rows]
        stretch = frames.stretch(signal, self.travelled[rows], trusted)
        wanted = signal * stretch**2
        faintest = np.maximum(wanted.min(axis=1), wanted.max(axis=1) / 10)
        self.tolerance[rows] = self._tolerance(faintest)
        # What is left of the noise after the longest commitments that the run can afford.
        middle = self.probes.size
        noise = (
            np.sort(self.noises[rows, : self.probes.short])[:, middle : middle + 2].sum(axis=1) / 2
        )
        noise /= np.sqrt(self.rounds / 4 / self.count[rows])
        extent = np.abs(self.frame[rows] / self._units(rows)[:, :, None]).max(axis=1)
        self.converged[rows] = self.whole & (extent.max(axis=1) < 3 * frames.SMALLEST)
        least = frames.least_stretch(signal, extent, noise)
        rounding = np.sqrt(self.error[rows, None] / signal / 5)
        stretch = np.maximum(stretch, np.maximum(least, rounding))
        # Where no perturbation shows any effect, the leader is on a plateau: it looks further.
        stretch[(signal <= self.error[rows, None]).all(axis=1)] = 2
        self.frame[rows] *= stretch[:, None, :]
        self.doubt[rows] /= np.exp(2 * np.log(stretch).mean(axis=1))
        self.scale[rows[:, None], block] = np.linalg.norm(self.frame[rows], axis=2)

    def _units(self, rows: Rows) -> Array:
        """The widths of the block's coordinates. An open one is as wide as x is far out."""
        block = self.block[rows]
        far = np.abs(self.x[rows[:, None], block]) * np.isinf(self.high[block] - self.low[block])
        units: Array = np.maximum(self.unit[block], far)
        return units

    def _lay_out(self, rows: Rows, begun: Mask) -> None:
        """Place the pattern around x, shifted where needed so that all of it is in the box."""
        size = self.probes.size
        turn = self.cycles[rows, None] * size + np.arange(size)
        self.block[rows] = block = self.movable[turn % len(self.movable)]
        pick, low, high = (rows[:, None], block), self.low[block], self.high[block]
        kept = (begun & self.whole)[:, None, None]
        frame = np.where(kept, self.frame[rows], self.scale[pick][:, :, None] * np.eye(size))
        frame *= self.rng.signs(1, size, where=rows)
        self.frame[rows] = frame = frames.fitted(frame, self._units(rows), high - low)
        taken = np.arange(len(self.probes)) < self.count[rows, None]
        offsets = (frame @ self.probes.points.T) * taken[:, None, :]
        centre = np.clip(self.x[pick], low - offsets.min(axis=2), high - offsets.max(axis=2))
        self.centre[rows] = self.x[rows]
        self.centre[pick] = centre
        reusable = begun & (centre == self.x[pick]).all(axis=1)
        self.payoffs[rows, CENTRE] = self.payoffs[rows, TRIAL]
        self.errors[rows, CENTRE] = np.where(reusable, self.errors[rows, TRIAL], np.inf)
        self.index[rows] = FIRST_AXIS
        self.announcement[rows] = self._point(rows, self.index[rows])
