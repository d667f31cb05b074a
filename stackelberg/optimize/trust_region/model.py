"""The model around a trust region's centre: a quadratic, and the edge of any cliff."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize import differences
from stackelberg.optimize.problem import Rows, clip
from stackelberg.optimize.trust_region import cliff
from stackelberg.optimize.trust_region.regression import regress
from stackelberg.optimize.trust_region.state import Domain, History, State
from stackelberg.optimize.trust_region.subproblem import Walls

Known = Callable[[Rows, Array, Array], Array]
"""The value at points ``[row, point, coordinate]``, were the other outputs as given."""

SETBACKS = 3
"""After so many failed steps, as at a kink, the whole value is learnt, even if part is known."""
_MISS = 1 / 12
"""The share of the signal that a quadratic is taken to miss at the region's edge."""
_STENCIL = 0.2
"""The step for differences of a known function, as a share of the region."""
_INDEX = 300.0
"""How much likelier an output is to curve along its slope than in another way, as a variance."""
_KEPT = 0.5
"""What a known part leaves to learn changes as that is refitted, so it is partly forgotten."""
_FEW = 12
"""With more coordinates, a known function's Hessian is too dear to renew for every model."""


class Model(NamedTuple):
    """In the frame's coordinates."""

    slope: Array
    hessian: Array
    covariance: Array
    """Of the slope, in units of the signal."""
    lean: Array
    """The side of the centre on which most of the points lie."""
    edge: Walls


def capacity(n: int) -> int:
    """The points in a model: enough for a whole quadratic, until that costs too much time."""
    return min((n + 1) * (n + 2) // 2 + 2 * n + 6, 8 * n + 6 if n <= 24 else 3 * n)


def fit(s: State, past: History, domain: Domain, known: Known | None) -> Model:
    """The quadratic that fits the most telling points, and changes its curvature least.

    It updates what the state holds of the function, and the errors of points that prove wild.
    """
    inverse, deviation = np.linalg.inv(s.frame), s.deviation[:, None]
    u = (past.points - s.centre[:, None]) @ inverse.mT
    errors = np.maximum(past.errors, deviation / past.samples**0.5)
    signal = np.where(np.isfinite(s.signal), s.signal, 1.0)[:, None] + 1e-150
    variances = np.vecdot(u, u) ** 3 * _MISS**2 + np.minimum(errors / signal, 1e100) ** 2
    changes, doubt = past.outputs[..., 0] - s.value[:, None], np.hypot(errors, s.error[:, None])
    s.flat[:] = (np.abs(changes) <= 4 * doubt).all(axis=1)
    edge = _edge(s, u, changes, doubt)
    variances[np.isinf(errors) | (changes < -s.cliff[:, None] / 2)] = np.inf

    nearest = np.argsort(variances, axis=1, kind="stable")[:, : capacity(u.shape[2])]
    kept = np.arange(len(s))[:, None], nearest
    variances, changes = variances[kept], changes[kept]
    u = u[kept] * np.isfinite(variances)[..., None]
    slope, hessian = np.zeros(s.centre.shape), np.zeros(s.frame.shape)
    if known is not None:
        _fit_outputs(s, u, past.outputs[kept][..., 1:] - s.outputs[:, None, 1:], variances)
        s.hessian += s.known_hessian * (s.setbacks == SETBACKS)[:, None, None]
        s.setbacks += s.setbacks == SETBACKS
        if (split := s.setbacks < SETBACKS).any():
            s.hessian[split] *= _KEPT
            some = s[split]
            slope[split], hessian[split], explained = _known_part(some, u[split], domain, known)
            s[split] = some
            changes[split] -= explained
            variances[~np.isfinite(changes)] = np.inf
    prior = s.frame.mT @ s.hessian @ s.frame
    changes = np.where(np.isfinite(variances), changes - np.vecdot(u @ prior, u) / 2, 0)
    fitted = regress(u, changes[..., None], variances)
    learnt = prior + fitted.hessian()
    s.hessian = inverse.mT @ learnt @ inverse
    if deviation.any():
        # One measurement may be far out, and the centre's is the likeliest to be too high.
        misses = np.abs(fitted(u)[..., 0] - changes)
        wild = (deviation > 0) & (misses > 3 * np.sqrt(variances) * signal)
        past.errors[kept] = np.where(wild, misses, past.errors[kept])
        s.value += fitted.level[:, 0] * (s.limited & (s.deviation > 0))
    lean = np.vecmat(1 / (0.1 + variances) / (1 + np.vecdot(u, u)), u)
    return Model(slope + fitted.slope[..., 0], hessian + learnt, fitted.covariance, lean, edge)


def _fit_outputs(s: State, u: Array, changes: Array, variances: Array) -> None:
    """Give each further output a slope, and a curvature along that slope (a single-index model).

    That is exact for a response to one price, and takes one point to learn instead of n²/2.
    """
    index = s.frame.mT @ s.jacobian
    index /= np.linalg.norm(index, axis=1, keepdims=True) + 1e-150
    squares = (u @ index) ** 2
    fitted = regress(u, np.concatenate([changes, squares], axis=2), variances)
    (slope, lent), weights = np.split(fitted.slope, 2, axis=2), np.split(fitted.weights, 2, axis=2)
    shared, own = ((squares * part).sum(axis=1) for part in weights)
    s.bend, inverse = shared / (own + 1 / _INDEX), np.linalg.inv(s.frame)
    s.jacobian, s.index = inverse.mT @ (slope - s.bend[:, None] * lent), inverse.mT @ index


def _edge(s: State, u: Array, changes: Array, doubt: Array) -> Walls:
    """Note the height of any cliff, and give its edge. Only a failed step can reveal one."""
    edge = Walls(np.zeros((len(s), 1, u.shape[2])), np.ones((len(s), 1)))
    before, s.cliff = s.cliff, np.full(len(s), np.inf)
    if not len(rows := np.flatnonzero(s.failed | np.isfinite(before))):
        return edge
    u, changes, doubt, before, rise = (part[rows] for part in (u, changes, doubt, before, s.rise))
    heights = cliff.height(u, changes, doubt)
    heights = np.where(np.isinf(heights) & (rise < before / 2), before, heights)
    fallen = (changes < -heights[:, None] / 2) & np.isfinite(doubt)
    found = np.asarray(fallen.any(axis=1))
    if found.any():
        walls, parted = cliff.edge(u[found], fallen[found], np.isfinite(doubt[found]))
        parted |= (np.isfinite(before) & (rise < heights / 8))[found]
        found[found] = parted
        edge.normals[rows[found]], edge.room[rows[found]] = (part[parted] for part in walls)
        s.cliff[rows[found]] = heights[found]
        # What was learnt before took the cliff for curvature.
        s.hessian[rows[found & np.isinf(before)]] = 0.0
    return edge


def _known_part(s: State, u: Array, domain: Domain, known: Known) -> tuple[Array, Array, Array]:
    """Slope, Hessian and changes at ``u`` of the known function of the fitted outputs."""
    n, inverse = u.shape[2], np.linalg.inv(s.frame)
    room = 2**0.5 * _STENCIL * np.linalg.norm(s.frame, axis=2)
    middle = clip(s.centre, domain.low + room, domain.high - room)

    def rises(origin: Array, moves: Array, chosen: Rows | slice = slice(None)) -> Array:
        some = s[chosen]
        points = clip(origin[chosen, None] + moves @ some.frame.mT, domain.low, domain.high)
        moves = points - some.centre[:, None]
        others = moves @ some.jacobian + some.bend[:, None] * (moves @ some.index) ** 2
        others += some.outputs[:, None, 1:]
        return known(some.row, points, others) - some.outputs[:, :1]

    with np.errstate(invalid="ignore"):
        if len(due := np.flatnonzero((n <= _FEW) | (s.age >= s.differenced + n / 2))):
            bends = differences.quadratic(lambda moves: rises(middle, _STENCIL * moves, due), n)[1]
            bends = np.nan_to_num(bends / _STENCIL**2, posinf=0, neginf=0)
            s.known_hessian[due] = inverse[due].mT @ bends @ inverse[due]
            s.differenced[due] = s.age[due]
        along = _STENCIL / 2 * np.vstack([np.zeros(n), np.eye(n), -np.eye(n)])
        level, up, down = np.hsplit(rises(middle, along), [1, n + 1])
        slope, hessian = (up - down) / _STENCIL, s.frame.mT @ s.known_hessian @ s.frame
        # At a kink, half the step shows twice the curvature.
        bends = np.abs(hessian.diagonal(0, 1, 2)).sum(axis=1) * _STENCIL**2 / 4
        closer = np.abs(up + down - 2 * level).sum(axis=1) - 1e-12 * np.abs(s.value)
        s.setbacks += (closer > 1.5 * bends) & (s.differenced == s.age)
        slope += np.matvec(hessian, np.matvec(inverse, s.centre - middle))
    defined = np.asarray(np.isfinite(slope).all(axis=1))
    slope[~defined] = hessian[~defined] = 0.0
    return slope, hessian, np.where(defined[:, None], rises(s.centre, u), 0)
