"""Choosing what to commit to: Newton's method on payoffs, in a frame that fits the objective."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from gymnasium.spaces import Box

from stackelberg.boxes import window
from stackelberg.commitments.settling import Rows
from stackelberg.continuous.box_quadratic import newton_step
from stackelberg.streams import Streams
from stackelberg.validate import Array

import os
P = dict(first=0.1, bias=1.5, reach=4.0, clarity=30.0, floor=15.0, shrink=0.35, kappa=1.0, four=4, aspect=3.0, back=0.4, tries=2, good=0.25)
P.update(eval(os.environ.get("HICP", "{}")))
_WHOLE, _BLOCK = 16, 8
_TRIAL, _CENTRE = 0, 1


def _design(size: int, crossed: bool) -> Array:
    """The probes in frame coordinates: the trial, the centre, ± each axis, then pairs of axes."""
    axes = np.eye(size)
    probes = [np.zeros(size), np.zeros(size), *axes, *-axes]
    for first, second in combinations(axes, 2) if crossed else ():
        probes.append(first + second)
        if size <= P["four"]:
            probes.append(first - second)
    return np.array(probes)


def _fitter(probes: Array) -> Array:
    """The matrix from payoffs at the probes to a gradient and a flat Hessian, by least squares."""
    squares = (probes[:, :, None] * probes[:, None, :]).reshape(len(probes), -1) / 2
    features = np.column_stack([np.ones(len(probes)), probes, squares])
    features[_TRIAL] = 0
    return np.linalg.pinv(features)[1:].T


class Stencil:
    def __init__(
        self, space: Box, project: Callable[[Array], Array], start: Array, rounds: int, rng: Streams
    ) -> None:
        seeds, dimension = start.shape
        self.low, self.high, self.project, self.rng = space.low, space.high, project, rng
        self.rounds = rounds
        self.unit = window(space)[1]
        self.movable = np.flatnonzero(self.unit > 0)
        self.whole = len(self.movable) <= _WHOLE
        self.size = size = len(self.movable) if self.whole else _BLOCK
        self.probes = _design(size, self.whole)
        self.short = 2 + 2 * size
        self.fit_all, self.fit_axes = _fitter(self.probes), _fitter(self.probes[: self.short])
        self.x, self.announcement = project(start), project(start)
        self.block = np.tile(self.movable[:size], (seeds, 1))
        self.scale = np.tile(P["first"] * self.unit, (seeds, 1))
        self.frame = np.zeros((seeds, size, size))
        self.centre = self.x.copy()
        self.payoffs = np.zeros((seeds, len(self.probes)))
        self.errors = np.zeros_like(self.payoffs)
        self.jitter = np.zeros_like(self.payoffs)
        self.index = np.zeros(seeds, dtype=np.intp)
        self.count = np.full(seeds, len(self.probes))
        self.cycles, self.tries = np.zeros_like(self.index), np.zeros_like(self.index)
        self.tolerance = np.full(seeds, np.inf)
        self.best, self.best_payoff = self.x.copy(), np.full(seeds, -np.inf)
        self.step, self.move = np.zeros((seeds, size)), np.zeros_like(start)
        self.signal = np.ones((seeds, size))
        self.noise, self.doubt = np.zeros((2, seeds))
        self.promised = np.zeros((seeds, 2))

    def tell(self, rows: Rows, payoff: Array, error: Array, noise) -> None:
        index = self.index[rows]
        self.jitter[rows, index] = noise
        trial = index == _TRIAL
        if np.count_nonzero(trial):
            self._judge(rows[trial], payoff[trial], error[trial])
            rest = ~trial
            rows, index, payoff, error = rows[rest], index[rest], payoff[rest], error[rest]
        self.payoffs[rows, index], self.errors[rows, index] = payoff, error
        first = self.cycles[rows] == 0
        if np.count_nonzero(first):
            new = rows[first]
            seen = np.arange(len(self.probes)) <= np.where(index == _CENTRE, 1 << 30, index)[first, None]
            seen[:, _CENTRE] = False
            spread = (np.abs(self.payoffs[new] - self.payoffs[new, :1]) * seen).max(axis=1)
            self.tolerance[new] = spread / (3 * P["clarity"] * self.size**0.5)
        following = index + 1
        last = following == self.count[rows]
        if np.count_nonzero(last | (index == _CENTRE)):
            again = self.errors[rows, _CENTRE] > 2 * self.tolerance[rows]
            following[last] = _CENTRE
            complete = (index == _CENTRE) | (last & ~again)
            if np.count_nonzero(complete):
                self._propose(rows[complete])
                rows, following = rows[~complete], following[~complete]
        self._announce(rows, following)

    def _announce(self, rows: Rows, index: Rows) -> None:
        self.index[rows] = index
        self.announcement[rows] = self._point(rows, self.probes[index])

    def _point(self, rows: Rows, offset: Array) -> Array:
        point = self.centre[rows]
        point[np.arange(len(rows))[:, None], self.block[rows]] += np.matvec(self.frame[rows], offset)
        return point

    def _propose(self, rows: Rows) -> None:
        size, count = self.size, self.count[rows]
        taken = np.arange(len(self.probes)) < count[:, None]
        payoffs = (self.payoffs[rows] - self.payoffs[rows, _CENTRE, None]) * taken
        model = np.where(
            (count == self.short)[:, None],
            payoffs[:, : self.short] @ self.fit_axes,
            payoffs @ self.fit_all,
        )
        noise = np.sqrt((self.errors[rows, 1:] ** 2 * taken[:, 1:]).sum(axis=1) / (count - 1))
        noise += 1e-150
        bend, turn = np.linalg.eigh(-model[:, size:].reshape(-1, size, size))
        frame = self.frame[rows] @ turn
        inverse = np.linalg.inv(frame)
        pick = (rows[:, None], self.block[rows])
        x = self.x[pick]
        below, above = self.low[pick[1]] - x, self.high[pick[1]] - x
        slope = np.vecmat(model[:, :size], turn) - bend * np.matvec(inverse, x - self.centre[pick])
        gradient = np.vecmat(slope, inverse)
        extent = np.linalg.norm(frame, axis=2)
        pressed = np.where(gradient > 0, above, -below) <= 0.5 * extent
        free_slope = np.vecmat(gradient * ~pressed, frame)
        steep = np.linalg.norm(free_slope, axis=1, keepdims=True)
        signal = np.maximum(np.abs(bend), noise[:, None])
        signal = np.maximum(signal, np.maximum(np.abs(free_slope), steep / 4) / P["reach"])
        signal = np.maximum(signal, 1e-6 * (signal.max(axis=1) + np.abs(slope).max(axis=1))[:, None])
        curvature = inverse.mT @ (signal[:, :, None] * inverse)
        move = newton_step(
            gradient * extent, curvature * extent[:, None] * extent[..., None], below / extent, above / extent
        ) * extent
        step = np.matvec(inverse, move)
        # Noise: weigh the new estimate against all the earlier ones, as a Kalman filter does.
        variance = (noise[:, None] ** 2 / 2 / signal**2).sum(axis=1)
        doubt = np.maximum(self.doubt[rows], np.vecdot(step, step) - 2 * variance)
        doubt[self.cycles[rows] == 0] = 1e6
        gain = doubt / (doubt + variance + 1e-150)
        self.doubt[rows] = gain * variance
        step, move = step * gain[:, None], move * gain[:, None]
        promised = np.vecdot(step, slope - bend * step / 2)
        offset = np.matvec(inverse, x - self.centre[pick])
        here = self.payoffs[rows, _CENTRE] + np.vecdot(offset, slope + bend * offset / 2)
        self.promised[rows] = np.column_stack([here + promised, promised])
        assured = np.where(taken, self.payoffs[rows] - 2 * self.errors[rows], -np.inf)
        assured[self.cycles[rows] == 0, _TRIAL] = -np.inf
        best = assured.argmax(axis=1)
        self.best[rows] = np.where(
            (best == _TRIAL)[:, None], self.x[rows], self.project(self._point(rows, self.probes[best]))
        )
        self.best_payoff[rows] = assured.max(axis=1)
        self.frame[rows], self.signal[rows], self.noise[rows] = frame, signal, noise
        self.step[rows], self.move[rows] = step, 0
        self.move[pick] = move
        self.cycles[rows] += 1
        self.tries[rows] = 0
        self._try(rows)

    def _try(self, rows: Rows) -> None:
        self.index[rows] = _TRIAL
        self.announcement[rows] = self.project(self.x[rows] + self.move[rows])

    def _judge(self, rows: Rows, payoff: Array, error: Array) -> None:
        margin = 2 * np.hypot(error, self.noise[rows])
        rejected = payoff < self.best_payoff[rows] - margin
        if np.count_nonzero(rejected):
            again = rows[rejected]
            self.tries[again] += 1
            self.move[again] *= P["back"]
            self.step[again] *= P["back"]
            given_up = again[(self.tries[again] > P["tries"]) | (np.linalg.norm(self.step[again], axis=1) < 0.2)]
            self.move[given_up] = self.best[given_up] - self.x[given_up]
            self.step[given_up] = self.move[given_up].any(axis=1)[:, None] * 0.7 / self.size**0.5
            self.best_payoff[given_up] = -np.inf
            self._try(again)
            rows, payoff, error, margin = (part[~rejected] for part in (rows, payoff, error, margin))
            if not len(rows):
                return
        miss = np.abs(payoff - self.promised[rows, 0])
        trusted = (self.tries[rows] == 0) & (miss <= P["good"] * self.promised[rows, 1] + margin)
        length = np.linalg.norm(self.step[rows], axis=1)
        self.x[rows] = self.announcement[rows]
        self.payoffs[rows, _TRIAL], self.errors[rows, _TRIAL] = payoff, error
        begun = self.cycles[rows] > 0
        if begun.any():
            self._reshape(rows[begun], length[begun], trusted[begun])
        self.count[rows] = np.where(begun & trusted & (self.size > 2), self.short, len(self.probes))
        self._lay_out(rows, begun)

    def _reshape(self, rows: Rows, length: Array, trusted: Array) -> None:
        signal, noise = self.signal[rows], self.noise[rows, None]
        typical = np.exp(np.log(signal).mean(axis=1, keepdims=True))
        zoom = np.where(
            trusted & (length < 0.9 * P["reach"]), P["shrink"], np.clip(P["kappa"] * length, P["shrink"], np.where(trusted, 3, 1))
        )[:, None]
        stretch = zoom * np.clip(np.sqrt(typical / signal), 1 / P["aspect"], P["aspect"])
        # A probe must stay long enough for its effect to stand out from the payoffs' errors.
        wanted = signal * stretch**2
        faintest = np.maximum(wanted.min(axis=1), wanted.max(axis=1) / 10)
        self.tolerance[rows] = faintest / (P["clarity"] * self.size**0.5)
        least = np.median(self.jitter[rows, : self.short], axis=1) / np.sqrt(self.rounds / 4 / self.count[rows])
        extent = np.abs(self.frame[rows] / self.unit[self.block[rows]][:, :, None]).max(axis=1)
        clear = np.maximum(np.cbrt(P["bias"] * least[:, None] / signal / extent), np.sqrt(P["floor"] * least[:, None] / signal))
        clear = np.maximum(clear, np.sqrt(P["floor"] * noise / 50 / signal))
        stretch = np.maximum(stretch, np.minimum(clear, 2))
        self.frame[rows] *= stretch[:, None, :]
        self.doubt[rows] /= np.exp(np.log(stretch).mean(axis=1)) ** 2

    def _lay_out(self, rows: Rows, begun: Array) -> None:
        size = self.size
        if not self.whole:
            done = rows[begun]
            self.scale[done[:, None], self.block[done]] = np.linalg.norm(self.frame[done], axis=2)
            self.block[rows] = self.movable[(self.cycles[rows, None] * size + np.arange(size)) % len(self.movable)]
        pick = (rows[:, None], self.block[rows])
        fresh = (~begun | (not self.whole))[:, None, None]
        frame = np.where(fresh, self.scale[pick][:, :, None] * np.eye(size), self.frame[rows])
        frame = frame * self.rng.signs(size, where=rows)[:, None, :]
        low, high, x = self.low[pick[1]], self.high[pick[1]], self.x[pick]
        unit = np.maximum(self.unit[pick[1]], np.abs(x) * np.isinf(high - low))[:, :, None]
        left, sizes, right = np.linalg.svd(frame / unit)
        sizes = np.maximum(sizes, np.maximum(1e-7, 1e-5 * sizes[:, :1]))
        frame = unit * ((left * sizes[:, None, :]) @ right)
        widest = (np.abs(frame) / (high - low)[:, :, None]).max(axis=1, keepdims=True)
        frame /= np.maximum(4 * widest, 1)
        taken = np.arange(len(self.probes)) < self.count[rows, None]
        offsets = (frame @ self.probes.T) * taken[:, None, :]
        centre = np.clip(x, low - offsets.min(axis=2), high - offsets.max(axis=2))
        self.frame[rows], self.centre[rows] = frame, self.x[rows]
        self.centre[pick] = centre
        self.payoffs[rows, _CENTRE] = self.payoffs[rows, _TRIAL]
        shifted = (centre != x).any(axis=1) | ~begun
        self.errors[rows, _CENTRE] = np.where(shifted, np.inf, self.errors[rows, _TRIAL])
        self._announce(rows, np.full(len(rows), 2))
