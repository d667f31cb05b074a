"""The trust-region subproblem: a quadratic's maximum in the unit ball, behind some walls."""

from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.box_quadratic import newton_step


class Walls(NamedTuple):
    """The half-spaces ``normals·u <= room``, with leading axes of seeds and of walls."""

    normals: Array
    room: Array

    def joined(self, other: "Walls") -> "Walls":
        return Walls(*(np.concatenate(parts, axis=1) for parts in zip(self, other, strict=True)))


def best_step(slope: Array, bends: Array, axes: Array, walls: Walls) -> tuple[Array, Array]:
    """The step, and the part of the slope that no wall takes up.

    ``bends`` and ``axes`` are the eigenvalues and eigenvectors of minus the Hessian. The ball is
    kept to by adding a shift to them (Moré and Sorensen, 1983).
    """
    along, bends = np.vecmat(slope, axes), bends + 1.05 * np.maximum(-bends[:, :1], 0)
    bends += 1e-7 * (np.abs(bends) + np.abs(along)).max(axis=1, keepdims=True) + 1e-150
    shift = np.maximum((np.abs(along) - bends).max(axis=1, keepdims=True), 0)
    for _ in range(4):
        step = along / (bends + shift)
        square = np.vecdot(step, step)[:, None]
        rate = np.vecdot(step, step / (bends + shift))[:, None] + 1e-300
        shift += np.maximum(np.sqrt(square) - 1, 0) * square / rate
    step, normals = along / (bends + shift), walls.normals @ axes
    if (blocked := (np.matvec(normals, step) > walls.room).any(axis=1)).any():
        parts = along, bends, shift, normals, walls.room
        step[blocked], along[blocked] = _along_walls(*(part[blocked] for part in parts))
    step /= np.maximum(1, np.linalg.norm(step, axis=1, keepdims=True) / 1.2)
    return np.matvec(axes, step), np.matvec(axes, along)


def _along_walls(
    slope: Array, bends: Array, shift: Array, normals: Array, room: Array
) -> tuple[Array, Array]:
    """For each shift, the walls' multipliers solve a quadratic on a box."""
    for _ in range(3):
        give = 1 / (bends + shift)
        size = np.sqrt(np.vecdot(normals * give[:, None], normals)) + 1e-150
        unit = normals / size[..., None]
        overlap = unit * give[:, None] @ unit.mT + 1e-9 * np.eye(room.shape[1])
        beyond = np.matvec(unit, slope * give) - np.minimum(room / size, 1e100)
        push = newton_step(beyond, overlap, np.zeros(room.shape), np.full(room.shape, np.inf))
        free = slope - np.vecmat(push, unit)
        step = free * give
        square = np.vecdot(step, step)[:, None] + 1e-300
        bend = np.vecdot(step, bends * step)[:, None] / square
        shift = np.maximum((bend + shift) * np.maximum(np.sqrt(square), 0.03) - bend, 0)
    return step, free
