"""Means over seeds, with 95% intervals."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from stackelberg.sweeps.saved import Row, Sweep


class Estimate(NamedTuple):
    """A mean, and half the width of Student's 95% interval, which one seed cannot give."""

    mean: float
    margin: float | None


def estimate(rows: Sequence[Row], column: str) -> Estimate | None:
    """The mean of a column over the rows that have a finite number in it."""
    values = np.array([row[column] for row in rows if column in row], dtype=np.float64)
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Estimate(float(values[0]), None) if len(values) else None
    error = values.std(ddof=1) / math.sqrt(len(values))
    return Estimate(float(values.mean()), student(len(values) - 1) * float(error))


@cache
def student(freedom: int) -> float:
    """The 97.5th percentile of Student's t. Importing SciPy's takes as long as a small run.

    With t = √ν·tan θ, the density of θ is proportional to cos^(ν−1) θ.
    """
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 20_001)
    density = np.cos(angles) ** (freedom - 1)
    mass = np.cumsum(density) - (density + density[0]) / 2
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, angles))


def measured(sweep: Sweep) -> list[str]:
    """The columns worth a mean: the value, the realised payoff and the game's own measures."""
    dull = {*sweep.parameters, "seed", "mean_reward", "rounds_played", "coupled"}
    samples: Row = {}
    for rows in sweep.rows.values():
        samples |= next((row for row in rows if row["status"] == "ok"), {})
    return [
        name
        for name, sample in samples.items()
        if isinstance(sample, int | float)
        and name not in dull
        and not name.startswith(("strategy_", "report_"))
    ]


def by_setting(sweep: Sweep) -> dict[str, dict[str, Estimate | None]]:
    """An estimate of each measured column, for each setting."""
    columns = measured(sweep)
    return {key: {c: estimate(rows, c) for c in columns} for key, rows in sweep.rows.items()}
