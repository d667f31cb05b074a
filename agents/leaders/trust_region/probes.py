"""A pattern of perturbations, and the quadratic model that their payoffs give."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array, Mask
from stackelberg.optimize.box_quadratic import newton_step

TRIAL, CENTRE, FIRST_AXIS = 0, 1, 2
"""Places in a cycle: the new strategy itself, the centre of the pattern, then its other points."""

REACH = 2.5
"""How far a model is trusted, in lengths of a perturbation."""

_BOTH_DIAGONALS = 4


class Model(NamedTuple):
    """Payoff ≈ level + slope·u − ½ Σ bend·u², with u counted along the columns of ``frame``."""

    frame: Array
    level: Array
    slope: Array
    bend: Array


class Probes:
    """Points in frame coordinates: ± each axis and, if ``crossed``, each pair of axes together.

    The first ``short`` points are enough when the frame's axes are known to be conjugate.
    """

    def __init__(self, size: int, crossed: bool) -> None:
        axes = np.eye(size)
        points = [np.zeros(size), np.zeros(size), *axes, *-axes]
        self.size, self.short = size, len(points)
        for first, second in combinations(axes, 2) if crossed else ():
            points.append(first + second)
            # One diagonal can miss a kink that runs between two axes. Both are cheap in few.
            if size <= _BOTH_DIAGONALS:
                points.append(first - second)
        self.points = np.array(points)
        self._whole, self._short = _fitter(self.points), _fitter(self.points[: self.short])

    def __len__(self) -> int:
        return len(self.points)

    def fit(self, payoffs: Array, short: Mask, frame: Array, offset: Array) -> Model:
        """The model about the point ``offset`` from the centre, on the axes of its Hessian."""
        size, level = self.size, payoffs[:, CENTRE]
        gains = payoffs - level[:, None]
        terms = np.vecmat(gains, self._whole)
        terms[short] = np.vecmat(gains[short, : self.short], self._short)
        curvature = -terms[:, size:].reshape(-1, size, size)
        # A well-fitted frame has equal curvatures, whose axes would be left to rounding.
        ties = 1e-5 * np.abs(curvature).max(axis=(1, 2), keepdims=True) * np.diag(np.arange(size))
        bend, turn = np.linalg.eigh(curvature + ties)
        turn *= np.copysign(1, np.vecmat(np.sqrt(np.arange(2, size + 2)), turn))[:, None, :]
        frame, slope = frame @ turn, np.vecmat(terms[:, :size], turn)
        u = np.linalg.solve(frame, offset[..., None])[..., 0]
        return Model(frame, level + np.vecdot(u, slope - bend * u / 2), slope - bend * u, bend)


def _fitter(points: Array) -> Array:
    """The least-squares map from payoffs at the points to a gradient and a flattened Hessian."""
    squares = (points[:, :, None] * points[:, None, :]).reshape(len(points), -1) / 2
    features = np.column_stack([np.ones(len(points)), points, squares])
    features[TRIAL] = 0
    return np.linalg.pinv(features)[1:].T


def ascent(model: Model, noise: Array, below: Array, above: Array) -> tuple[Array, Array]:
    """Newton's step in frame coordinates, moving x by ``below`` to ``above``, and its curvatures.

    A curvature that is negative, lost in the noise or too slight to keep the step within reach is
    raised. It is then the size of the effect that one perturbation has along that axis.
    """
    frame, inverse = model.frame, np.linalg.inv(model.frame)
    gradient, extent = np.vecmat(model.slope, inverse), np.linalg.norm(frame, axis=2)
    free = np.where(gradient > 0, above, -below) > extent / 2
    slope = np.abs(np.vecmat(gradient * free, frame))
    slope = np.maximum(slope, np.linalg.norm(slope, axis=1, keepdims=True) / 4)
    # Where the payoff curves upwards, the top is far, and the step may go the whole reach.
    bend = np.maximum(model.bend, -model.bend / 4)
    signal = np.maximum(np.maximum(bend, noise[:, None]), slope / REACH)
    signal = np.maximum(signal, 1e-6 * (signal + np.abs(model.slope)).max(axis=1, keepdims=True))
    inverse *= extent[:, None, :]
    curvature = inverse.mT @ (signal[:, :, None] * inverse)
    move = newton_step(gradient * extent, curvature, below / extent, above / extent)
    return np.matvec(inverse, move), signal
