"""Where a trust-region ascent measures next, and how its region changes."""

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.problem import Rows, clip
from stackelberg.optimize.trust_region.model import SETBACKS, Known, Model, capacity, fit
from stackelberg.optimize.trust_region.state import Domain, History, State
from stackelberg.optimize.trust_region.subproblem import Walls, best_step

_CLARITY = 7.0
"""The ratio of signal to noise that a model needs."""
_SHORT = 0.15
"""A step of less than this share of the region is worth less than a better model."""
_NO_STEP = 1e-4
"""A shorter one is left to rounding, and would teach nothing."""
_CUT, _ZOOM, _GROW = 0.6, 0.15, 2.0
"""Factors on the region after a failed step, a short one and a good one. A deeper cut is quicker
on a smooth peak, but leaves the region too small to follow a kink."""
_RESHAPE = 0.35
"""A half would even out the curvature along the frame's axes at once, and trust it too much."""
_LARGE = 0.05
"""In a larger region, steps fail on smooth functions too, so that is no sign of a kink."""
_THINNEST = 1e8
"""The largest condition number of a frame."""
_BALANCE = 1.5
"""A region δ widths wide is taken to misplace the peak by this times δ². Noise may do as much."""


class TrustRegion:
    """Measure each seed's ``point``, and ``tell`` the result.

    Every measurement joins one model, so a step costs one measurement. The region is an ellipsoid
    that turns to lie along valleys and kinks.
    """

    def __init__(self, domain: Domain, seeds: int, outputs: int = 1, known: Known | None = None):
        self.domain, self.known, self.n = domain, known, len(domain.low)
        self.state = State.zeros(np.arange(seeds), self.n, outputs)
        ring = seeds, 2 * capacity(self.n) + 16
        points, values = np.zeros((*ring, self.n)), np.zeros((*ring, outputs))
        self.history = History(points, values, np.full(ring, np.inf), np.ones(ring))

    def point(self, rows: Rows) -> Array:
        return self.domain.project(rows, self.state.queue[rows, self.state.queued[rows] - 1])

    def tolerance(self, s: State) -> Array:
        """The error that a measurement may have. Where noise is the limit, the less the better."""
        enough = s.signal / _CLARITY / self.n**0.5
        return np.where(s.limited, np.where(s.deviation > 0, 0.0, enough / 10), enough)

    def scale(self, points: Array) -> Array:
        """The box's widths, unless the points lie far out on an open side, or very near zero."""
        low, high, unit, _ = self.domain
        far, closed = np.abs((points - clip(0 * unit, low, high)) / unit), np.isfinite(high - low)
        near = clip(4 * far.max(axis=1, keepdims=True), 1e-3 if closed.all() else 1e-6, 1)
        scales: Array = np.where(closed, 1, np.maximum(far, 1)) * unit * near
        return scales

    def extent(self, s: State) -> Array:
        """The region's size on that scale."""
        extents: Array = (np.linalg.norm(s.frame, axis=2) / self.scale(s.centre)).max(axis=1)
        return extents

    def begin(self, rows: Rows, centre: Array, radius: Array | float, wary: bool = False) -> None:
        """Start afresh, with the centre and then a point or two along each axis."""
        (low, high, unit, _), axes = self.domain, np.eye(self.n)
        s = State.zeros(rows, self.n, self.state.outputs.shape[1])
        far = np.maximum(np.abs(centre) * np.isinf(high - low), unit)
        step = radius * (self.scale(centre) if wary else far)
        s.centre, s.estimate, s.frame = centre, centre, step[:, None] * axes
        step = np.where(high - centre < centre - low, -step, step)
        back = np.where((centre - step > high) | (centre - step < low), 2 * step, -step)
        moves = [way[:, None] * axes for way in ([step] if self.known else [back, step])]
        points = centre[:, None] + np.hstack([*moves, np.zeros((len(rows), 1, self.n))])
        s.queue[:, : points.shape[1]], s.queued[:] = points, points.shape[1]
        s.signal[:] = s.cliff[:] = s.rise[:] = self.history.errors[rows] = np.inf
        s.value[:], s.wary[:], s.setbacks[:] = -np.inf, wary, wary * (SETBACKS + 1)
        s.deviation, s.jacobian = self.state.deviation[rows], self.state.jacobian[rows]
        self.state[rows] = s

    def tell(
        self, rows: Rows, outputs: Array, error: Array, samples: Array, affordable: float = 1.0
    ) -> State:
        """The first output is the value, and any others are what ``known`` takes.

        Under noise, set ``state.deviation`` first. This measurement had so many ``samples``, and
        the next may have the ``affordable`` number.
        """
        s, past, point = self.state[rows], self.history, self.point(rows)
        self._review(s, point, outputs, error, s.deviation / affordable**0.5)
        past[rows, s.age % past.errors.shape[1]] = History(point, outputs, error, samples)
        s.age, s.queued = s.age + 1, s.queued - 1
        # Seeds are fitted together only where that cannot change their rounding.
        sizes = np.minimum(-(-s.age // 16) * 16, past.errors.shape[1]) * (s.queued == 0)
        for size in set(sizes.tolist()) - {0}:
            some = s[chosen := sizes == size]
            seen = past[some.row, :size]
            self._plan(some, fit(some, seen, self.domain, self.known))
            s[chosen], past.errors[some.row, :size] = some, seen.errors
        self.state[rows] = s
        return s

    def _review(self, s: State, point: Array, outputs: Array, error: Array, floor: Array) -> None:
        """Move to the point if it is better, and judge the model by it if it was a step."""
        s.error = np.maximum(s.error, floor)
        gain, margin = outputs[:, 0] - s.value, 2 * np.hypot(error, s.error)
        again = (point == s.centre).all(axis=1)
        moves = again | (gain > np.where(s.stepped, -3 * s.error, np.minimum(margin, 3 * error)))
        if (belied := again & np.isfinite(gain) & (np.abs(gain) > 2 * margin)).any():
            # If the centre was so far out, so may be all that was measured with it.
            errors, rows = self.history.errors, s.row[belied]
            errors[rows] = np.maximum(errors[rows], np.abs(gain[belied, None]))
        s.centre[moves] = s.estimate[moves] = point[moves]
        s.outputs[moves], s.value[moves] = outputs[moves], outputs[moves, 0]
        s.error[moves], s.stays[moves] = error[moves], 0
        # An error within the tolerance could have been smaller for the asking.
        s.noise = np.maximum((2 * s.noise + error * (error > self.tolerance(s))) / 3, floor)
        if (early := np.isinf(s.rise) & np.isfinite(gain) & (gain != 0)).any():
            size, before = np.abs(gain[early]), s.signal[early]
            s.signal[early] = np.where(np.isinf(before), size, (before + size) / 2)
        if s.stepped.any():
            s.misses = np.where(s.stepped, (s.misses + 1) * (gain < 0.1 * s.promised), s.misses)
            # A fall from a cliff says where its edge is, and nothing of the model.
            excused = (-gain > s.cliff / 2) & (s.misses <= self.n)
            clear = (gain + margin < 0.1 * s.promised) & ~excused
            s.failed = s.stepped & (clear | (s.misses > 2 * self.n + 2))
            good = s.stepped & (gain - margin / 2 > 0.6 * s.promised)
            self._resize(s, np.where(good, np.maximum(1, _GROW * s.length), 1.0), s.stepped)
            s.probes[s.stepped & ~s.failed & (gain > margin)] = 0
            s.stepped[:] = False

    def _resize(self, s: State, factor: Array, where: Mask | bool = True) -> Array:
        low, high, unit, _ = self.domain
        widest = np.minimum(high - low, 8 * np.maximum(np.abs(s.centre), unit))
        share = (np.linalg.norm(s.frame, axis=2) / widest).max(axis=1)
        factor = np.where(where, np.minimum(factor, 0.7 / np.maximum(share, 1e-300)), 1.0)
        s.frame, s.signal = s.frame * factor[:, None, None], s.signal * factor**2
        return factor

    def _plan(self, s: State, model: Model) -> None:
        """Queue the model's best step. If there is none to trust, probe, or else shrink."""
        n, at_cliff, failed = self.n, np.isfinite(s.cliff), s.failed
        s.sheer |= at_cliff
        bends, axes = np.linalg.eigh(-model.hessian)
        step, free_slope = self._step(s, model, bends, axes)
        length, move = np.linalg.norm(step, axis=1), np.matvec(s.frame, step)
        promised = np.vecdot(step, model.slope + np.matvec(model.hessian, step) / 2)
        steep = np.linalg.norm([free_slope, model.slope * at_cliff[:, None]], axis=2).max(axis=0)
        effects = np.maximum(np.abs(bends), 0.3 * steep[:, None] / n**0.5) + 1e-150
        effects = np.maximum(effects, 1e-3 * effects.max(axis=1, keepdims=True))
        s.signal, s.rise = np.exp(np.log(effects).mean(axis=1)), steep + effects.max(axis=1)

        # Noise wants a wide region, and what a quadratic misses wants a narrow one.
        ratio, extent = s.noise / s.signal, self.extent(s)
        least = np.maximum(np.sqrt(ratio * _CLARITY / 2), np.cbrt(ratio / extent / _BALANCE))
        noisy, probed = (s.deviation > 0) & (least > 0.7), s.probes >= 2 * n
        stalled = failed | (length < _SHORT) | ~(promised > 0)
        stalled |= noisy & ((s.probes > 0) | (length < 0.8))
        # The tilt parts equal eigenvalues, whose vectors would be left to rounding.
        doubts, ways = np.ones((len(s), n)), np.zeros(s.frame.shape)
        tilted = model.covariance[stalled] * (1 + np.diag(np.arange(n) / n / 1e3))
        doubts[stalled], ways[stalled] = np.linalg.eigh(tilted)
        stuck = stalled & (probed | ((doubts[:, -1] < 1) & ~noisy))
        limited = noisy | (stuck & (least > 0.8))
        s.limited = np.where(stuck | noisy, limited, s.limited)
        resize = stuck & (probed | ~limited)
        # Under noise the model knows more than any one measurement.
        sure = s.limited & ~failed & ~at_cliff & (length < 0.5) & (promised < 3 * s.noise)
        s.estimate = s.centre + sure[:, None] * move

        if len(rows := np.flatnonzero(resize & (failed | limited | s.wary))):
            shape = clip((s.signal[:, None] / effects)[rows] ** _RESHAPE, 0.5, 2.0)
            frame = s.frame[rows] @ (axes[rows] * shape[:, None]) @ axes[rows].mT
            regular = np.linalg.cond(frame / self.domain.unit[:, None], "fro") < _THINNEST
            s.frame[rows[regular]] = frame[regular]
        wanted = np.where(failed | s.wary | at_cliff, _CUT, clip(2 * length, _ZOOM, _CUT))
        factor = self._resize(
            s, np.where(resize, np.maximum(wanted, np.minimum(least, _GROW)), 1.0)
        )
        s.cuts, s.probes, s.failed = s.cuts + resize, s.probes * ~resize, failed & False
        s.misses *= ~resize
        s.stays, s.setbacks = s.stays + (resize & failed), s.setbacks + (resize & failed)
        s.setbacks *= (extent < _LARGE) | (s.setbacks > SETBACKS)

        share = np.where(resize, np.minimum(1, factor / (length + 1e-300)), 1.0)
        s.promised, s.length = promised * share, length * share / factor
        s.queue[:, 0], s.queued[:] = s.centre + share[:, None] * move, 1
        s.stepped = ~stalled | (resize & (promised > 0) & (length > _NO_STEP))
        s.arrived = resize & ~failed & ~at_cliff & (length < 0.01)
        if (probe := ~s.stepped).any():
            away = model.lean + 1e3 * model.edge.normals[:, 0] + np.cos(np.arange(n)) / 1e3
            points = self._probes(s.centre[probe], s.frame[probe], ways[probe], away[probe])
            s.queue[probe, :-1], s.queued[probe] = points, np.where(noisy[probe], 2 * n, 1)
            s.probes[probe] += s.queued[probe]
        # A centre that was measured for a wider region is measured again.
        vague = s.error > 2 * np.maximum(self.tolerance(s), s.noise)
        vague |= (s.stays > 2) & (s.error > 1e-13 * np.abs(s.value))
        again = resize & ~limited & vague
        s.queue[again, s.queued[again]] = s.centre[again]
        s.queued, s.stepped = s.queued + again, s.stepped & ~again

    def _step(self, s: State, model: Model, bends: Array, axes: Array) -> tuple[Array, Array]:
        """The best step within the box and before any cliff. Projecting it may reveal a wall."""
        (low, high, _, project), centre, frame = self.domain, s.centre, s.frame
        room = np.minimum(np.hstack([high - centre, centre - low]), 1e100)
        walls = model.edge.joined(Walls(np.hstack([frame, -frame]), room))
        step, free_slope = best_step(model.slope, bends, axes, walls)
        wanted = clip(centre + np.matvec(frame, step), low, high)
        target = project(s.row, wanted)
        if (cut := (target != wanted).any(axis=1)).any():
            normal = (wanted - target)[cut]
            room = np.vecdot(normal, (target - centre)[cut]).clip(min=0)
            limit = Walls(np.vecmat(normal, frame[cut])[:, None], room[:, None])
            walls = Walls(walls.normals[cut], walls.room[cut]).joined(limit)
            step[cut], free_slope[cut] = best_step(model.slope[cut], bends[cut], axes[cut], walls)
            target = project(s.row, centre + np.matvec(frame, step))
        return np.matvec(np.linalg.inv(frame), target - centre), free_slope

    def _probes(self, centre: Array, frame: Array, ways: Array, away: Array) -> Array:
        """A pair of points along each way. The first is where the slope is least known."""
        (low, high, unit, _), centre, ways = self.domain, centre[:, None], ways.mT[:, ::-1]
        moves = ways * np.where(np.matvec(ways, away) > 0, -1.0, 1.0)[..., None] @ frame.mT
        pairs = np.stack([clip(centre + sign * moves, low, high) for sign in (1, -1)], axis=2)
        reach = np.linalg.norm((pairs - centre[:, None]) / unit, axis=3, keepdims=True)
        pairs = np.where(reach[:, :, :1] < 0.7 * reach[:, :, 1:], pairs[:, :, ::-1], pairs)
        return pairs.reshape(len(pairs), -1, self.n)
