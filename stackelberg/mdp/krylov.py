"""BiCGSTAB with an incomplete LU preconditioner, for large models. Memory is linear in the entries.

With the matrix split as L + diagonal + U, the preconditioner is (D + L)·D⁻¹·(D + U), for the D that
gives it the same diagonal. By Eisenstat's trick it costs no more than a product with the matrix.
"""

import numpy as np

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.pattern import Pattern

_ITERATIONS = 150


class KrylovSolver:
    """Solves with one matrix or its transpose, as far as it gets; the caller checks how far."""

    def __init__(self, pattern: Pattern, entries: Array) -> None:
        self.pattern, self.entries = pattern, entries
        self.inverse = np.empty(len(pattern.diagonal))
        _invert_pivots(
            pattern.starts,
            pattern.columns,
            pattern.diagonal,
            pattern.mirrors,
            entries,
            self.inverse,
        )
        self._flipped: Array | None = None

    def solve(self, right: Array, transpose: bool, tolerance: float) -> Array:
        pattern, entries = self.pattern, self.entries
        starts, columns, diagonal = pattern.starts, pattern.columns, pattern.diagonal
        if transpose:
            starts, columns, diagonal, order = pattern.transposed
            if self._flipped is None:
                self._flipped = entries.take(order.view(np.int32))
            entries = self._flipped
        solution, work = np.empty(len(right)), np.empty((8, len(right)))
        _bicgstab(
            starts, columns, diagonal, entries, self.inverse, right, tolerance, work, solution
        )
        return solution


@kernel(writes="inverse")
def _invert_pivots(
    starts: Indices,
    columns: Indices,
    diagonal: Indices,
    mirrors: Indices,
    entries: Array,
    inverse: Array,
) -> None:
    for i in range(len(diagonal)):
        pivot = entries[diagonal[i]]
        for k in range(starts[i], diagonal[i]):
            if mirrors[k] < len(entries):
                pivot -= entries[k] * entries[mirrors[k]] * inverse[columns[k]]
        inverse[i] = 1.0 / pivot


@kernel(writes="work solution")
def _bicgstab(
    starts: Indices,
    columns: Indices,
    diagonal: Indices,
    entries: Array,
    inverse: Array,
    right: Array,
    tolerance: float,
    work: Array,
    solution: Array,
) -> None:
    size, one = len(right), np.uint32(1)
    residual, shadow, direction, image = work[0], work[1], work[2], work[3]
    second, upper, lower, excess = work[4], work[5], work[6], work[7]

    def apply(vector: Array, out: Array, step: float) -> tuple[float, float, float]:
        """out = (D + L)⁻¹·A·upper, where upper = (D + U)⁻¹·D·vector; and three dot products."""
        for i in range(size - 1, -1, -1):
            solution[i] += step * upper[i]
            total = 0.0
            for k in range(np.uint32(diagonal[i] + one), starts[i + 1]):
                total += entries[k] * upper[columns[k]]
            upper[i] = vector[i] - inverse[i] * total
        on_shadow = on_vector = on_itself = 0.0
        for i in range(size):
            total = 0.0
            for k in range(starts[i], diagonal[i]):
                total += entries[k] * lower[columns[k]]
            lower[i] = vector[i] + excess[i] * upper[i] - inverse[i] * total
            out[i] = value = upper[i] + lower[i]
            on_shadow += value * shadow[i]
            on_vector += value * vector[i]
            on_itself += value * value
        return on_shadow, on_vector, on_itself

    length = rho = 0.0
    for i in range(size):
        total = right[i]
        for k in range(starts[i], diagonal[i]):
            total -= entries[k] * residual[columns[k]]
        direction[i] = residual[i] = total * inverse[i]
        length += residual[i] ** 2
        excess[i] = entries[diagonal[i]] * inverse[i] - 2.0
        solution[i] = upper[i] = 0.0
    for i in range(size):
        # The usual shadow, the residual itself, breaks down when that is a single start state.
        shadow[i] = residual[i] + (i * 0.6180339887 % 1.0 - 0.3) * (length / size) ** 0.5
        rho += shadow[i] * residual[i]
    goal, omega = tolerance**2 * length, 0.0
    for _ in range(_ITERATIONS):
        on_shadow = apply(direction, image, omega)[0]
        omega = 0.0
        if on_shadow == 0.0:
            break
        alpha = rho / on_shadow
        for i in range(size):
            residual[i] -= alpha * image[i]
        _, on_vector, on_itself = apply(residual, second, alpha)
        if on_vector == 0.0:
            break
        omega = on_vector / on_itself
        previous, length, rho = rho, 0.0, 0.0
        for i in range(size):
            residual[i] -= omega * second[i]
            length += residual[i] ** 2
            rho += shadow[i] * residual[i]
        if not length > goal or rho == 0.0:
            break
        beta = rho / previous * alpha / omega
        for i in range(size):
            direction[i] = residual[i] + beta * (direction[i] - omega * image[i])
    for i in range(size):
        solution[i] += omega * upper[i]
