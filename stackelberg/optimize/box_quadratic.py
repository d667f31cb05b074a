"""Concave quadratic models on a box, for a leading axis of seeds."""

import numpy as np

from stackelberg.core.validate import Array, Mask


def ascent_step(gradient: Array, hessian: Array, low: Array, high: Array) -> Array:
    """The same as ``newton_step`` for any symmetric Hessian, which it makes negative definite."""
    floor = 1e-6 * np.abs(gradient).max(axis=1) / ((high - low).max(axis=1) + 1e-9) + 1e-150
    if gradient.shape[1] == 1:
        step: Array = gradient / np.maximum(np.abs(hessian[:, 0]), floor[:, None])
        return np.minimum(np.maximum(step, low), high)
    curvature = definite(hessian, floor)
    step = np.asarray(np.linalg.solve(curvature, gradient[..., None]))[..., 0]
    if (out := ((step < low) | (step > high)).any(axis=1)).any():
        step[out] = newton_step(gradient[out], curvature[out], low[out], high[out])
    return step


def newton_step(gradient: Array, curvature: Array, low: Array, high: Array) -> Array:
    """The s that maximises g·s − ½ sᵀCs within ``low <= s <= high``, by an active-set method.

    The curvature C, ``[seed, n, n]``, is positive definite, and the bounds admit s = 0.
    """
    size = gradient.shape[1]
    steps = np.zeros_like(gradient)
    rows, step = np.arange(len(gradient)), np.zeros_like(gradient)
    held = ((low >= 0) & (gradient <= 0)) | ((high <= 0) & (gradient >= 0))
    slope = gradient
    for _ in range(4 * size + 8):
        move = solve_free(curvature, slope[..., None], ~held)[..., 0]
        wall = np.where(move > 0, high, low)
        blocked = np.abs(move) > np.abs(wall - step)
        room = np.divide(wall - step, move, out=np.ones_like(move), where=blocked)
        share = room.min(axis=1, keepdims=True)
        hit = blocked & (room <= share)
        step = np.where(hit, wall, step + share * move)
        steps[rows] = step
        held |= hit
        if not held.any():
            break
        slope = gradient - np.matvec(curvature, step)
        stopped = hit.any(axis=1)
        pull = np.abs(slope) * (held & np.where(slope > 0, step < high, step > low))
        release = ~stopped & pull.any(axis=1)
        held[release, pull[release].argmax(axis=1)] = False
        going = stopped | release
        if not going.any():
            break
        rows, step, held, slope, gradient, curvature, low, high = (
            part[going] for part in (rows, step, held, slope, gradient, curvature, low, high)
        )
    return steps


def restricted(matrix: Array, free: Mask) -> Array:
    """The matrix on the free coordinates, and the identity on the others."""
    return np.where(free[:, :, None] & free[:, None, :], matrix, np.eye(free.shape[1]))


def solve_free(matrix: Array, columns: Array, free: Mask) -> Array:
    """Solve on the free coordinates; the rows of the others are zero."""
    return np.asarray(np.linalg.solve(restricted(matrix, free), columns * free[:, :, None]))


def definite(hessian: Array, floor: Array) -> Array:
    """A positive definite curvature: the Hessian's eigenvalues by size, and at least ``floor``."""
    values, vectors = np.linalg.eigh(hessian + hessian.mT)
    values = np.abs(values) / 2
    least = np.maximum(floor, 1e-12 * values.max(axis=1))[:, None] + 1e-150
    curvature: Array = (vectors * np.maximum(values, least)[:, None, :]) @ vectors.mT
    return curvature
