"""Means over seeds, with 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stackelberg.sweeps.storing.folder import Row
from stackelberg.sweeps.storing.saved import SavedSweep


class Mean(NamedTuple):
    """A mean, and half the width of Student's 95% interval. What too few seeds leave is NaN."""

    value: float
    margin: float


def mean(rows: Sequence[Row], column: str) -> Mean:
    """The mean of a column over the rows that have a number in it.

    One infeasible run, whose value is minus infinity, makes the mean so too.
    """
    values = np.array([row[column] for row in rows if column in row], dtype=np.float64)
    if len(infinite := np.unique(values[np.isinf(values)])) == 1:
        return Mean(float(infinite[0]), math.nan)
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Mean(float(values[0]) if len(values) else math.nan, math.nan)
    error = values.std(ddof=1) / math.sqrt(len(values))
    return Mean(float(values.mean()), student(len(values) - 1) * float(error))


def student(freedom: int) -> float:
    """The 97.5th percentile of Student's t."""
    # Here and not from scipy.stats, which takes longer to import than a small run does.
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def by_setting(sweep: SavedSweep) -> dict[str, dict[str, Mean]]:
    """For each setting, the means of the value, the realised payoff and the game's measures."""
    dull = {*sweep.parameters, "seed", "mean_reward", "rounds_played", "coupled"}
    samples: Row = {}
    for rows in sweep.rows.values():
        samples |= next((row for row in rows if row["status"] == "ok"), {})
    numeric = (name for name, sample in samples.items() if isinstance(sample, int | float))
    columns = [n for n in numeric if n not in dull and not n.startswith(("strategy_", "report_"))]
    return {key: {c: mean(rows, c) for c in columns} for key, rows in sweep.rows.items()}
