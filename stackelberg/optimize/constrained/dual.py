"""Projections of many points at once, each onto a box and a few linear constraints of its own."""

import numpy as np

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Mask

_SWEEPS, _STEPS = 200, 60
_MET = 1e-14


@kernel(writes="points")
def project_rows(
    points: Array, squares: Array, low: Array, high: Array, normals: Array, at: Array, equal: Mask
) -> Mask:
    """Move each row to the nearest point with ``normals``·point ≥ ``at``, and say which got there.

    It is ascent on the dual, one multiplier at a time (Hildreth). ``squares`` are those of the
    units of length, and ``normals`` may be one matrix for all rows.
    """
    n, k = points.shape[1], len(equal)
    done, prices = np.zeros(len(points), dtype=np.bool_), np.zeros(k)
    for row in range(len(points)):
        free, own = points[row], normals[row % len(normals)]
        prices[:] = 0.0
        for _ in range(_SWEEPS):
            moved = stuck = False
            for i in range(k):
                # The slack is piecewise linear in the step: Newton's method, kept in a bracket.
                step, below, above = 0.0, -np.inf if equal[i] else -prices[i], np.inf
                for attempt in range(_STEPS):
                    slack, size, slope, most = -at[row, i], abs(at[row, i]), 0.0, 1e-300
                    for j in range(n):
                        pull = own[i, j] * squares[j]
                        wanted = free[j] + step * pull
                        kept = min(max(wanted, low[j]), high[j])
                        slack += own[i, j] * kept
                        size += abs(own[i, j]) * (abs(kept) + (wanted == kept) * abs(free[j]))
                        slope += own[i, j] * pull * (wanted == kept)
                        most += own[i, j] * pull
                    if abs(slack) <= _MET * size or (
                        slack > 0 and not equal[i] and step <= -prices[i]
                    ):
                        break
                    below, above = (below, step) if slack > 0 else (step, above)
                    step -= slack / (slope if slope > 0 else most / 2.0**attempt)
                    if not equal[i] and step <= below == -prices[i] and slack > 0:
                        step = below
                    elif not below < step < above:
                        step = (below + above) / 2
                else:
                    stuck = True
                prices[i] += step
                moved |= step != 0
                for j in range(n):
                    free[j] += step * own[i, j] * squares[j]
            if stuck or not moved or k == 1:
                done[row] = not stuck
                break
        for j in range(n):
            free[j] = min(max(free[j], low[j]), high[j])
    return done
