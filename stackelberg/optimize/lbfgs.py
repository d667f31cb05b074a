"""The local climb: a projected limited-memory BFGS method.

SciPy's L-BFGS-B takes bounds but no budget, and SLSQP is cubic in the number of coordinates. This
one takes both, and a step costs only as much as the coordinates that are off their bounds.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array
from stackelberg.optimize.limits import Face, Limits

Evaluate: TypeAlias = Callable[[Array], tuple[float, Array]]
Point: TypeAlias = tuple[Array, float, Array]

_MEMORY = 12
_TRIALS = 25
_ROUNDING = 1e-16
"""A move below this share of the first step tells nothing of the curvature."""


def climb(
    evaluate: Evaluate, x: Array, limits: Limits, steps: int, scale: float, precision: float = 0.0
) -> Array:
    """Go uphill from ``x``, within the bounds and the budget.

    ``evaluate`` gives a value and its gradient. The first step has length ``scale``. The climb ends
    after ``steps`` steps, at a stationary point, or after two gains in a row below ``precision``.
    """
    x = limits(x)
    value, gradient = evaluate(x)
    moves, turns = np.empty((2, _MEMORY, len(x)))
    known = idle = 0
    for _ in range(steps):
        direction = _on_face(moves, turns, known, gradient, limits.face(x, gradient), float(scale))
        found = None
        if direction is not None:
            found = _line_search(evaluate, (x, value, gradient), direction, limits, precision)
        if found is None:
            if not known:
                break
            known = 0
            continue
        moves[known % _MEMORY], turns[known % _MEMORY] = found[0] - x, gradient - found[2]
        known += 1
        idle = idle + 1 if found[1] - value <= precision else 0
        x, value, gradient = found
        if idle == 2:
            break
    return x


def _on_face(
    moves: Array, turns: Array, known: int, gradient: Array, face: Face, scale: float
) -> Array | None:
    """The quasi-Newton direction within a face, if there is one."""
    direction = np.zeros(len(gradient))
    if face.flatten:
        count = min(known, _MEMORY)
        face.flatten(flat := np.concatenate((moves[:count], turns[:count], gradient[None])))
        moves, turns, gradient = flat[:count], flat[count:-1], flat[-1]
        moves = moves if count else flat  # The kernel counts its slots, though it reads none.
    if not _direction(moves, turns, known, gradient, face.free, face.on_budget, scale, direction):
        return None
    if face.flatten:
        face.flatten(direction[None])
    return direction


def _line_search(
    evaluate: Evaluate, start: Point, direction: Array, limits: Limits, precision: float
) -> Point | None:
    """A better point on the projected path where the slope has flattened (weak Wolfe conditions).

    Bracketing suits these landscapes, where a long, even slope ends at a cliff.
    """
    x, value, gradient = start
    best: Point | None = None
    short, long, length = 0.0, math.inf, 1.0
    for _ in range(_TRIALS):
        trial = limits(x + length * direction)
        move = trial - x
        promised = gradient @ move
        if best is not None and (trial == best[0]).all():
            break
        reached, slope = evaluate(trial) if promised > 0 else (-math.inf, gradient)
        if reached > (value + 1e-4 * promised if best is None else best[1]):
            best, short = (trial, reached, slope), length
            if slope @ move < 0.9 * promised:
                break
        else:
            long = length
            if promised > 0 and promised * (1 - short / long) <= 0.1 * precision + 1e-15 * abs(
                value
            ):
                break
        if long == math.inf:
            length *= 4
        else:
            length = (short + long) / 2 if short else long / 4
    return best


@kernel(writes="direction")
def _direction(
    moves: Array,
    turns: Array,
    known: int,
    gradient: Array,
    free: NDArray[np.intp],
    on_budget: bool,
    scale: float,
    direction: Array,
) -> bool:
    """The two-loop recursion on the free coordinates. Say whether it gives a direction.

    On a plateau, moves and slopes can be so small that their squares underflow. It then gives none.
    """
    count, size = min(known, len(moves)), len(free)
    # Row 0 becomes the direction; then come the moves and the turns, newest first.
    rows, weights = np.empty((1 + 2 * count, size)), np.zeros((2, count))

    def dot(one: int, other: int) -> float:
        total = 0.0
        for i in range(size):
            total += rows[one, i] * rows[other, i]
        return total

    for row in range(len(rows)):
        slot, mean = (known - 1 - (row - 1) // 2) % len(moves), 0.0
        source = gradient if row == 0 else moves[slot] if row % 2 else turns[slot]
        for i in range(size):
            rows[row, i] = source[free[i]]
            mean += rows[row, i] / size
        for i in range(size if on_budget else 0):
            rows[row, i] -= mean
    length = math.sqrt(dot(0, 0))
    if length == 0.0:
        return False
    newest = 0
    for age in range(count):
        move, turn = 1 + 2 * age, 2 + 2 * age
        curvature, bend = dot(move, turn), dot(turn, turn)
        stride = dot(move, move)
        measurable = stride > (_ROUNDING * scale) ** 2 and bend > 1e-20 * length**2
        if measurable and curvature > 1e-8 * math.sqrt(bend * stride):
            newest = newest or move
            weights[0, age], weights[1, age] = 1 / curvature, dot(move, 0) / curvature
            for i in range(size):
                rows[0, i] -= weights[1, age] * rows[turn, i]
    # Curvatures differ widely. A coordinate that has moved far and turned little is given longer
    # steps, which about halves the number of them.
    spread, sums = np.zeros((2, size)), np.zeros(2)
    for row in range(2 * count):
        for i in range(size):
            spread[row % 2, i] += rows[1 + row, i] ** 2
            sums[row % 2] += rows[1 + row, i] ** 2
    bend = total = pushed = 0.0
    for i in range(size):
        reach = 1.0
        if newest:
            moved, turned = size * spread[0, i] / sums[0], size * spread[1, i] / sums[1]
            reach = math.sqrt((moved + 0.1) / (turned + 0.1))
            bend += reach * rows[newest + 1, i] ** 2
        spread[0, i] = reach
        total, pushed = total + reach, pushed + reach * rows[0, i]
    stretch = dot(newest, newest + 1) / bend if newest else scale / length
    for i in range(size):
        rows[0, i] = stretch * spread[0, i] * (rows[0, i] - on_budget * pushed / total)
    for age in range(count - 1, -1, -1):
        weight = weights[1, age] - weights[0, age] * dot(2 + 2 * age, 0)
        for i in range(size):
            rows[0, i] += weight * rows[1 + 2 * age, i]
    for i in range(size):
        direction[free[i]] = rows[0, i]
    return math.isfinite(dot(0, 0))
