"""Newton's method for a mixed complementarity problem, such as several players' KKT conditions.

It seeks ``w`` in a box at which each entry of a field F is zero, or is positive on a lower bound,
or negative on an upper one. The equation is Robinson's normal map, F(p(v)) + v − p(v) = 0, with p
the projection onto the box, so F is never evaluated outside it. Where guessing the active set
fails, p is smoothed as by Chen and Mangasarian, and the smoothing is taken away step by step.
"""

from typing import NamedTuple, Protocol

import numpy as np

from stackelberg.core.validate import Array, Mask

_EXACT, _ROUGH = 1e-10, 1e-6
"""Residuals: one that ends the search, and one that will do where rounding allows no better."""
_GUESSES, _SETBACKS, _SMOOTHED_STEPS = 16, 3, 80
_NEAR = 0.2
"""The largest scaled gap at which the smoothing is lessened."""
_STALE = 0.05
"""A Jacobian is kept while it misses less than this share of a change in the field."""
_RIDGE = 1e-9
_FLOOR = 0.01
"""A coordinate near zero counts as this share of the largest, or of its unit if all are zero."""


class Jacobian(NamedTuple):
    """For block b, dF = ``own``·dw + ``crossed``·d(total of the moves) + ``pushed``·dx."""

    own: Array
    crossed: Array | None
    pushed: Array


class System(Protocol):
    """Arrays are ``[block, entry]``. A block has some moves, and then their multipliers."""

    low: Array
    high: Array
    unit: Array
    """Of the moves alone."""
    weights: Array
    """How many times each block counts in the total."""

    def field(self, x: Array, w: Array) -> Array: ...

    def linearised(self, x: Array, w: Array) -> Jacobian: ...


class Complementarity:
    """Solves one system for one parameter ``x`` after another, each time from the last solution."""

    def __init__(self, system: System) -> None:
        self.system, self.moves = system, system.unit.shape[1]
        self.w: Array | None = None
        self._jacobian: Jacobian | None = None

    @np.errstate(all="ignore")
    def solve(self, x: Array, start: Array, pinned: Mask, thorough: bool) -> Array | None:
        """The moves of a solution, or None. ``pinned`` entries stay as they start.

        Unless it is ``thorough``, it gives up rather than smooth.
        """
        system = self.system
        w = np.zeros(system.low.shape) if self.w is None else self.w.copy()
        w[:, : self.moves] = start
        w[:, self.moves :] *= ~pinned[:, self.moves :]
        self.x, self.w, w = x, None, w.clip(system.low, system.high)
        self.low, self.high = np.where(pinned, w, system.low), np.where(pinned, w, system.high)
        if not (self._guess(w) or (thorough and self._guess(self._follow(w)))):
            self._jacobian = None
            return None
        self.w = self._w
        return self._w[:, : self.moves].copy()

    @np.errstate(all="ignore")
    def slope(self, nudge: Array, regularizer: float = 0.0) -> Array:
        """At the last solution, d(moves)/dx as ``[block, move, coordinate of x]``.

        What is on a bound stays there. ``nudge`` is a small and feasible move of ``x``.
        """
        w, jacobian = self._w, self._jacobian
        free = (self.low < w) & (w < self.high)
        turns = np.cos(np.arange(w.size)).reshape(w.shape)
        beside = (w + 1e-3 * self._lengths(w) * turns).clip(self.low, self.high)
        assert jacobian is not None
        change = self.system.field(self.x + nudge, beside) - self._field
        if self._missed(beside - w, change - jacobian.pushed @ nudge) > 1e-5:
            self._jacobian = jacobian = self.system.linearised(self.x, w)
        ridge = regularizer * (np.arange(w.shape[1]) < self.moves) * self._unit / self._rows
        moved = self._solved(
            free.astype(np.float64), -jacobian.pushed / self._rows[..., None], ridge
        )
        return (moved * (free * self._unit)[..., None])[:, : self.moves]

    def _stand(self, w: Array) -> None:
        """Begin at a point, and take the scales of the entries and of the field from there."""
        field, n = self.system.field(self.x, w), self.moves
        self._w, self._field = w, field
        self._jacobian = self._jacobian or self.system.linearised(self.x, w)
        sizes, unit = np.abs(self._jacobian.own), np.ones(w.shape)
        unit[:, :n] = np.maximum(self._lengths(w)[:, :n], np.abs(w[:, :n]).mean())
        unit[:, :n] = np.minimum(unit[:, :n], self._room)
        rows = (sizes[..., :n] * unit[:, None, :n]).max(axis=2)
        rows[:, :n] = np.fmax(rows[:, :n], 1e-3 * np.abs(field[:, :n]))
        rows = np.where(rows > 0, rows, np.where(field != 0, np.abs(field), 1.0))
        effects = (sizes[:, :n, n:] / rows[:, :n, None]).max(axis=1)
        unit[:, n:] = 1 / np.where(effects > 0, effects, 1.0)
        self._unit, self._rows = unit, rows

    @property
    def _room(self) -> Array:
        room = (self.system.high - self.system.low)[:, : self.moves]
        return np.where(room > 0, room, 1.0)

    def _lengths(self, w: Array) -> Array:
        lengths, unit = np.abs(w), self.system.unit
        moves = lengths[:, : self.moves]
        np.maximum(moves, _FLOOR * unit * ((moves / unit).max() or 1.0), out=moves)
        return np.asarray(lengths)

    def _outward(self) -> Array:
        """The ``v`` of the point: beyond each bound that the field presses it against."""
        w, step = self._w, -self._field / self._rows * self._unit
        return np.where(np.where(step < 0, w <= self.low, w >= self.high), w + step, w)

    def _guess(self, w: Array) -> bool:
        """Full steps of the primal-dual active-set method, and whether they end at a solution."""
        self._stand(w)
        v, least, setbacks = self._outward(), np.inf, 0
        for _ in range(_GUESSES):
            if not np.isfinite(residual := self._residual()):
                return False
            if residual <= _EXACT or least / 2 < residual <= _ROUGH:
                return True
            if residual < least:
                least, setbacks = residual, 0
            elif (setbacks := setbacks + 1) > _SETBACKS:
                return False
            free = (self.low < v) & (v < self.high) | (v == self._w) & (self.low < self.high)
            gap = self._field / self._rows + (v - self._w) / self._unit
            step = self._solved(free.astype(np.float64), -gap[..., None])[..., 0]
            # Where the field is level the step is vast, and its direction is all that counts.
            v = v + self._unit * step * np.minimum(1, 1e3 / np.abs(step).max(axis=1, keepdims=True))
            self._move(w := v.clip(self.low, self.high), self.system.field(self.x, w))
        return False

    def _follow(self, w: Array) -> Array:
        """Damped steps along the path of smoothed solutions, as far as they lead."""
        self._jacobian = None
        self._stand(w)
        v, fresh, steps = w, False, 0
        smoothing = max(np.abs(self._field / self._rows * (self.low < self.high)).max(), 1e-3)

        def state(v: Array) -> tuple[Array, Array, Array, Array]:
            w, slopes = _smoothed(v, self.low, self.high, smoothing * self._unit)
            field = self.system.field(self.x, w)
            return w, field, slopes, (field / self._rows + (v - w) / self._unit) * (slopes > 0)

        w, field, slopes, gap = state(v)
        for _ in range(_SMOOTHED_STEPS):
            if np.abs(gap).max() < min(smoothing, _NEAR):
                if (smoothing := smoothing / (8 if steps < 3 else 3)) < _ROUGH:
                    break
                (w, field, slopes, gap), steps = state(v), 0
            if not np.isfinite(gap).all():
                break
            self._move(w, field)
            step, steps = self._solved(slopes, -gap[..., None])[..., 0], steps + 1
            step *= self._unit / max(1, np.abs(step).max() / (30 + 30 * smoothing))
            for length in 3.0 ** -np.arange(8):
                trial = state(v + length * step)
                if np.vdot(trial[3], trial[3]) < (1 - length / 1e3) * np.vdot(gap, gap):
                    v, (w, field, slopes, gap), fresh = v + length * step, trial, False
                    break
            else:
                if fresh:
                    break
                self._jacobian, fresh = self.system.linearised(self.x, w), True
        return np.where(np.isfinite(v), v, self._w).clip(self.low, self.high)

    def _move(self, w: Array, field: Array) -> None:
        if self._missed(w - self._w, field - self._field) > _STALE:
            self._jacobian = self.system.linearised(self.x, w)
        self._w, self._field = w, field

    def _missed(self, step: Array, change: Array) -> float:
        """The share of a change in the field that the Jacobian does not foresee."""
        scales = self._rows * np.where(self.low < self.high, 1, np.inf)
        missed = np.abs((change - self._applied(step)) / scales).max()
        return float(missed / (np.abs(change / scales).max() + 1e-7))

    def _applied(self, step: Array, sign: np.ufunc = np.positive) -> Array:
        assert self._jacobian is not None
        own, crossed, _ = self._jacobian
        change: Array = np.matvec(sign(own), step)
        if crossed is None:
            return change
        return np.asarray(change + sign(crossed) @ (self.system.weights @ step[:, : self.moves]))

    def _residual(self) -> float:
        """How far the field would move any entry, as a share of that entry's size."""
        w, lengths = self._w, self._lengths(self._w)
        lengths[:, self.moves :] += _FLOOR * self._unit[:, self.moves :]
        sizes = self._applied(lengths, np.abs) + 1e-6 * self._rows
        moved = (w - self._field / sizes * lengths).clip(self.low, self.high)
        return float((np.abs(moved - w) / lengths).max())

    def _solved(self, slopes: Array, right: Array, ridge: Array | float = 0.0) -> Array:
        """The scaled steps in ``v``, where p has these ``slopes``, for each column on the right.

        The blocks meet only in the total, so the Schur complement is as small as one block.
        """
        assert self._jacobian is not None
        (own, crossed, _), n, gain = self._jacobian, self.moves, slopes * self._unit
        matrix = own * gain[:, None] / self._rows[..., None]
        matrix.reshape(len(own), -1)[:, :: own.shape[1] + 1] += 1 - slopes + _RIDGE + ridge * slopes
        try:
            if crossed is None or not crossed.any():
                return np.asarray(np.linalg.solve(matrix, right))
            both = np.linalg.solve(matrix, np.dstack([crossed / self._rows[..., None], right]))
            totals = np.einsum(
                "bm,bmk->mk", self.system.weights[:, None] * gain[:, :n], both[:, :n]
            )
            total = np.linalg.solve(np.eye(n) + totals[:, :n], totals[:, n:])
        except np.linalg.LinAlgError:
            return np.full(right.shape, np.nan)
        return np.asarray(both[..., n:] - both[..., :n] @ total)


def _smoothed(v: Array, low: Array, high: Array, width: Array) -> tuple[Array, Array]:
    """A smooth projection into the inside of the box, and its slopes."""
    w, slopes = v.clip(low, high), (low < v) * 1.0 - (high <= v)
    for bound, sign, beyond in ((low, 1, v <= low), (high, -1, v >= high)):
        root = np.hypot(v - bound, 2 * width)
        gap = 2 * width**2 / (root + np.abs(v - bound))
        w, slopes = w + sign * gap, slopes + np.where(beyond, 1, -1) * gap / root
    return w.clip(low, high), slopes * (low < high)
