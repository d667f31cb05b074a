"""The posterior over types, its entropy in bits, and the entropy's derivative."""

import math
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.inference.observer import Evidence


class Estimate(NamedTuple):
    """A figure and its standard error, which is 0 if the figure is exact."""

    value: float
    error: float


def posterior(log_likelihood: Array, prior: Array) -> Array:
    """P(type | readings) along the last axis; all zero for readings that no type can produce."""
    with np.errstate(divide="ignore"):
        joint = log_likelihood + np.log(prior)
    weights = np.exp(joint - np.maximum(joint.max(axis=-1, keepdims=True), -1e300))
    belief: Array = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1.0)
    return belief


def bits(belief: Array) -> Array:
    """The entropy along the last axis."""
    entropy: Array = (belief * _surprise(belief)).sum(axis=-1)
    return entropy


def conditional_entropy(evidence: Evidence, prior: Array) -> Estimate:
    """H(type | readings) = Σ P(y)·H(type | y)."""
    each, frequency = bits(posterior(evidence.log_likelihood, prior)), evidence.frequency
    means = each @ frequency
    if evidence.counts is None:
        return Estimate(float(prior @ means), 0.0)
    spread = ((each[:, None] - means) ** 2 * frequency).sum(axis=0)
    variance = prior**2 @ (spread / np.maximum(evidence.counts.sum(axis=0) - 1, 1))
    return Estimate(float(prior @ means), math.sqrt(variance))


def information(evidence: Evidence, prior: Array) -> float:
    """H(type) − H(type | readings), in a form that stays precise where one type is all but sure.

    It is the mean divergence of the posterior from the prior, of which no term is negative.
    """
    belief = posterior(evidence.log_likelihood, prior)
    return float((belief @ _surprise(prior) - bits(belief)) @ (evidence.frequency @ prior))


def entropy_weights(evidence: Evidence, prior: Array) -> Array:
    """The w of ∇H = Σ w[y, i]·∇ln P(y | i), which is P(y)·P(i | y)·(−log₂P(i | y) − bᵢ).

    The baseline bᵢ, type i's mean surprise, changes no expectation and lowers the variance.
    """
    belief = posterior(evidence.log_likelihood, prior)
    surprise, chance = _surprise(belief), evidence.frequency @ prior
    joint = chance[:, None] * belief
    total = np.maximum(joint.sum(axis=0), 1e-300)
    weights: Array = joint * (surprise - (joint * surprise).sum(axis=0) / total)
    if evidence.counts is not None:
        # A baseline must not depend on the draw it is used for: this leaves that draw out of it.
        own = joint / evidence.counts.sum(axis=1, keepdims=True)
        weights /= np.maximum(1 - own / total, 0.5)
    return weights


def _surprise(belief: Array) -> Array:
    """−log₂ of each probability, and 0 where that is 0."""
    return -np.log2(np.where(belief > 0, belief, 1.0)) + 0.0
