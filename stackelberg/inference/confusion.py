"""How often the most probable type is the true one."""

from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.inference.entropy import Estimate, posterior
from stackelberg.inference.observer import Evidence

_Z = 1.959964


class Confusion(NamedTuple):
    """``matrix[i, j]`` is the chance that type j is the best guess when type i acts."""

    matrix: Array
    low: Array
    high: Array
    """With ``low``, Wilson's 95% interval for each entry. It has no width if the entry is exact."""
    accuracy: Estimate
    """The chance that the best guess is right, under the prior."""


def confusion(evidence: Evidence, prior: Array) -> Confusion:
    """Types that tie for the most probable share the guess equally."""
    belief = posterior(evidence.log_likelihood, prior)
    best = belief >= belief.max(axis=1, keepdims=True) * (1 - 1e-9)
    matrix = np.clip(evidence.frequency.T @ (best / best.sum(axis=1, keepdims=True)), 0, 1)
    right = matrix.diagonal()
    if evidence.counts is None:
        return Confusion(matrix, matrix.copy(), matrix.copy(), Estimate(float(prior @ right), 0.0))
    draws = np.maximum(evidence.counts.sum(axis=0), 1)
    error = np.sqrt(prior**2 @ (right * (1 - right) / draws))
    pull = _Z**2 / draws[:, None]
    centre = (matrix + pull / 2) / (1 + pull)
    half = np.sqrt(pull * matrix * (1 - matrix) + pull**2 / 4) / (1 + pull)
    low, high = np.clip(centre - half, 0, matrix), np.clip(centre + half, matrix, 1)
    return Confusion(matrix, low, high, Estimate(float(prior @ right), float(error)))
