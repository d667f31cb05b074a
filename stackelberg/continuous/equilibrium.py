"""The leader's total gradient, and the test for a differential Stackelberg equilibrium."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.utility import Utility
from stackelberg.core.boxes import Clip, bounds, window
from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.box_quadratic import restricted
from stackelberg.optimize.differences import SECOND, Differences

_DENSE, _SOLVED = 16, 1e-6
"""With more moves, no Hessian is formed. Its system is solved to this relative residual."""


def _widths(space: Box, point: Array) -> Array:
    """Of the box. An open coordinate is as wide as the point is far out, in whatever units."""
    far: Array = np.abs(point) * np.isinf(space.high - space.low)
    return np.maximum(window(space)[1], far)


def unblocked(space: Box, point: Array, gradient: Array, margin: float = 0.0) -> Mask:
    """The coordinates that are not pressed against a bound, or within ``margin`` widths of one."""
    near = margin * _widths(space, point)
    at_low, at_high = point <= space.low + near, point >= space.high - near
    free: Mask = ~((at_low & (at_high | (gradient < 0))) | (at_high & (gradient > 0)))
    return free


def total_gradient(
    leader: Utility, follower: Utility, x: Array, y: Array, regularizer: float = 0.0
) -> Array:
    """D₁f₁ − (D₂₁f₂)ᵀ(D₂₂f₂ − ηI)⁻¹D₂f₁ for each seed, with η the regulariser.

    Coordinates of y that a bound holds do not respond. Where the Hessian is singular, neither do
    the directions in which the follower is indifferent.
    """
    free = unblocked(follower.follower_space, y, follower.gradient_y(x, y))
    if (
        y.shape[1] > _DENSE
        and (found := _by_products(leader, follower, x, y, free, regularizer)) is not None
    ):
        return found
    hessian = follower.hessian_yy(x, y) - regularizer * np.eye(y.shape[1])
    values, vectors = np.linalg.eigh((hessian + hessian.mT) / 2 * (free[:, None] & free[..., None]))
    # Differences cannot tell a smaller eigenvalue from zero.
    regular = np.abs(values) > 1e-7 * np.abs(values).max(axis=1, keepdims=True)
    pull = np.vecmat(leader.gradient_y(x, y) * free, vectors)
    solved = np.matvec(vectors, np.divide(pull, values, out=np.zeros_like(pull), where=regular))
    gradient: Array = leader.gradient_x(x, y) - np.vecmat(solved, follower.hessian_yx(x, y))
    return gradient


def _by_products(
    leader: Utility, follower: Utility, x: Array, y: Array, free: Mask, regularizer: float
) -> Array | None:
    """The same by conjugate gradients, or None if the Hessian is not clearly negative definite."""
    low, high = bounds(space := follower.follower_space)
    reach = SECOND * np.minimum(np.maximum(np.abs(y), 0.01 * window(space)[1]), high - low)
    inner, reach = y.clip(low + reach, high - reach), reach + 1e-300

    def along(slope: Callable[[Array, Array], Array], way: Array) -> Array:
        size = np.abs(way / reach).max(axis=1, keepdims=True) + 1e-100
        ahead, behind = (slope(x, (inner + sign * way / size).clip(low, high)) for sign in (1, -1))
        return np.asarray((ahead - behind) * size / 2)

    def product(way: Array) -> Array:
        return np.asarray((regularizer * way - along(follower.gradient_y, way)) * free)

    # The row sums are the diagonal if the moves do not interact, and otherwise still a scale.
    weights = np.abs(product(reach * free)) / reach
    weights = 1 / np.maximum(weights, 1e-3 * weights.mean(axis=1, keepdims=True) + 1e-100)
    left = leader.gradient_y(x, y) * free
    solved, way = np.zeros(y.shape), weights * left
    size = first = np.vecdot(left, way)
    for _ in range(y.shape[1] // 2):
        if not (going := size > _SOLVED**2 * first).any():
            return np.asarray(leader.gradient_x(x, y) + along(follower.gradient_x, solved))
        bend = np.vecdot(way, bent := product(way))
        if (bend <= 1e-6 * np.vecdot(way, way / weights))[going].any():
            break
        step = (going * size / np.where(going, bend, 1))[:, None]
        solved, left, before = solved + step * way, left - step * bent, size
        size = np.vecdot(left, weights * left)
        way = weights * left + (going * size / np.where(going, before, 1))[:, None] * way
    return None


def are_equilibria(
    leader: Utility, follower: Utility, x: Array, y: Array, tolerance: float
) -> Mask:
    """Whether both players are at a strict local maximum, the leader's of f₁(x, BR(x))."""

    def slope(x: Array, _: Array) -> Array:
        return total_gradient(leader, follower, x, follower.best_y(x, leader.reported))

    space = leader.leader_space
    curvature = Differences(space)(slope, x, y, 1e-3)
    return _at_maximum(space, x, lambda x: slope(x, y), curvature, tolerance) & _at_maximum(
        follower.follower_space,
        y,
        lambda y: follower.gradient_y(x, y),
        follower.hessian_yy(x, y),
        tolerance,
    )


def _at_maximum(
    space: Box, point: Array, slope: Callable[[Array], Array], hessian: Array, tolerance: float
) -> Mask:
    """On the free coordinates, the Hessian is negative definite and Newton's step is short.

    Measuring the gradient by that step, in widths of the box, makes the test free of units.
    """
    width, gradient = _widths(space, point), slope(point)
    free = unblocked(space, point, gradient, tolerance)
    scaled = -(hessian + hessian.mT) / 2 * width[:, None] * width[..., None]
    size = np.abs(scaled).max(axis=(1, 2)) + 1e-150
    values, vectors = np.linalg.eigh(restricted(scaled / size[:, None, None], free))
    pull = np.vecmat(gradient * width * free / size[:, None], vectors)
    step = np.matvec(vectors, pull / np.maximum(values, 1e-9))
    verdict: Mask = (values[:, 0] > 1e-9) & (np.abs(step).max(axis=1) <= tolerance)
    # An infinite slope on a bound, as of √x, makes the step short too. But it still rises beyond.
    leaving = verdict & (free & ~unblocked(space, point, -gradient, tolerance)).any(axis=1)
    if leaving.any():
        step *= 2 * tolerance * width / (np.abs(step).max(axis=1, keepdims=True) + 1e-150)
        beyond = Clip(space)(point + step * leaving[:, None])
        verdict &= np.vecdot(slope(beyond), beyond - point) <= 0
    return verdict
