"""Telling a jump in a function from a slope, and locating its edge from points on both sides."""

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.trust_region.subproblem import Walls

_NEAR = 6.0
"""In units of the region. Further off, a smooth function could do anything."""
_SHEER = 3.0
"""A cliff is a gap of this factor between the drops of the points on its two sides."""


def height(points: Array, changes: Array, doubt: Array) -> Array:
    """For each seed, the least drop at a cliff near the origin, or infinity if there is none.

    ``changes`` are from the value at the origin, and ``doubt`` is their error.
    """
    squares, n = np.vecdot(points, points), points.shape[2]
    near = (squares <= _NEAR**2) & np.isfinite(doubt)
    sizes = np.where(near, np.abs(changes), np.inf)
    order = np.argsort(sizes, axis=1)
    each = np.arange(len(points))[:, None]
    sizes, reach = sizes[each, order], squares[each, order] + 1e-100
    # What a smooth function could do at each point, judging by those with smaller changes.
    level = np.where(near, np.abs(changes) + 2 * doubt, 0)[each, order]
    level, farthest = np.maximum.accumulate([level, reach], axis=2)
    nearest = np.where(near[each, order], reach, np.inf)
    nearest = np.minimum.accumulate(nearest[:, ::-1], axis=1)[:, ::-1]
    smooth = level[:, :-1] * np.maximum(1, nearest[:, 1:] / farthest[:, :-1]).clip(max=1e9)
    gap = (sizes[:, 1:] > _SHEER * smooth) & (np.arange(sizes.shape[1] - 1) > n) & (smooth > 0)
    heights: Array = np.where(gap, sizes[:, 1:], np.inf).min(axis=1)
    return heights


def edge(points: Array, fallen: Mask, known: Mask) -> tuple[Walls, Mask]:
    """The plane between the fallen points and the others, and whether it does part them.

    It is a logistic regression, in which far points may be further off, as the edge may curve.
    """
    features = np.concatenate([points, np.ones((*fallen.shape, 1))], axis=2)
    squares = np.vecdot(features, features)
    features *= (np.where(fallen, 1.0, -1.0) / np.sqrt(squares))[..., None]
    weights, ridge = known / squares**2, 1e-6 * np.eye(features.shape[2])
    plane = np.zeros((len(points), features.shape[2]))
    for _ in range(12):
        wrong = 0.5 - 0.5 * np.tanh(np.matvec(features, plane) / 2)
        curvature = features.mT * (weights * wrong * (1 - wrong))[:, None] @ features + ridge
        pull = np.vecmat(weights * wrong, features) - plane @ ridge
        plane += np.linalg.solve(curvature, pull[..., None])[..., 0]
    parted = ((np.matvec(features, plane) > 0) | ~known | (squares > 4)).all(axis=1)
    return Walls(plane[:, None, :-1], np.maximum(-plane[:, -1:], 0)), parted
