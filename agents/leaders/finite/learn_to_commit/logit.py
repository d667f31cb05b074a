"""A mixture of logit followers, one for each type, fitted to counts of actions."""

from typing import NamedTuple

import numpy as np

from stackelberg.agents.leaders.finite.learn_to_commit.prior import payoff_prior
from stackelberg.core.validate import Array
from stackelberg.finite.payoffs import Payoff
from stackelberg.finite.response import softmax

_LAPSE = 0.003
"""The share of actions that are taken to be random, so that a few odd ones cannot bend the fit."""
_ITERATIONS, _NARROWINGS, _PROBES = 25, 3, 8
"""The steps of a fit, the passes that narrow it, and the draws in each. More are slower."""
_CLEAR = 0.005
"""An action that trails the best by this share of the payoffs' range is no near tie."""
_SCALES = (0.5, 300.0)
"""The range of the prior's standard deviation, in temperatures. The top is as good as rational."""


class Counts(NamedTuple):
    """Rounds, pooled where they look alike."""

    cases: Array
    """What the follower responded to, as ``Payoff.cases`` gives it."""
    shares: Array
    """``[row, type]``: the prior, given what the reward showed of the type."""
    actions: Array
    """``[row, action]``: how often each was taken."""
    lean: Array | float = 0.0
    """``[row, 1, action]``: added to the logits."""


class LogitFit:
    """Laplace's approximation to the posterior of the payoffs, in units of the temperature.

    The prior's scale, and with it the follower's rationality, is set by the evidence (MacKay 1992).
    """

    def __init__(self, own: Payoff, rng: np.random.Generator) -> None:
        priors = [payoff_prior(own, kind) for kind in range(own.types)]
        self.stiffness = np.linalg.inv([cov + np.outer(mean, mean) for mean, cov in priors])
        self.rng, self.shape, self.scale, self.evidence = rng, own.table.shape, 2.0, -np.inf
        # Types that start alike would stay alike.
        self.flat = np.array([mean + rng.standard_normal(len(mean)) for mean, _ in priors])

    @property
    def tables(self) -> Array:
        """The most probable payoffs, ``[type, action, case]``."""
        return self.flat.reshape(self.shape)

    def draws(self, count: int) -> Array:
        """Tables ``[draw, type, action, case]``."""
        noise = self.root @ self.rng.standard_normal((*self.flat.shape, count))
        return (self.flat + np.moveaxis(noise, -1, 0)).reshape(count, *self.shape)

    def update(self, counts: Counts, passes: int = 1) -> None:
        """Fit again, from the last fit."""
        from scipy.optimize import minimize

        def whitened(z: Array) -> tuple[float, Array]:
            loss, gradient = self._loss(self._moved(z), counts)
            return loss, (gradient[:, None] @ self.root).ravel()

        for _ in range(passes):
            self.root = _root(self._hessians(counts))
            found = minimize(
                whitened,
                np.zeros(self.flat.size),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": _ITERATIONS, "gtol": 0.02},
            )
            self.flat = self._moved(found.x)
            self.root = _root(hessians := self._hessians(counts))
            volume = np.log(np.diagonal(self.root, axis1=1, axis2=2) / self.scale).sum()
            self.evidence = float(volume - found.fun)
            free = self.flat.size - np.vdot(self.stiffness @ self.root, self.root) / self.scale**2
            length = np.vdot(self.stiffness @ self.flat[..., None], self.flat)
            scale = np.clip(np.sqrt(length / max(free, 1e-3)), self.scale / 2, 2 * self.scale)
            self.scale = float(np.clip(scale, *_SCALES))
        self._peak = hessians

    def narrow(self, counts: Counts) -> None:
        """After an update, keep the draws from contradicting responses that were all but sure."""
        walls = np.zeros(self.root.shape)
        for step in range(_NARROWINGS):
            walls += (self._walls(counts) - walls) / (1 + bool(step))
            self.root = _root(self._peak + walls)

    def contradicted(self, counts: Counts) -> float:
        """The share of rounds whose action is clearly the best for no type."""
        logits = self._logits(self.flat, counts.cases)
        behind = (logits.max(axis=2, keepdims=True) - logits).min(axis=1)
        return float(
            counts.actions[behind > _CLEAR * np.ptp(self.flat)].sum() / counts.actions.sum()
        )

    def _moved(self, z: Array) -> Array:
        return self.flat + (self.root @ z.reshape(len(self.flat), -1, 1))[..., 0]

    def _logits(self, tables: Array, cases: Array) -> Array:
        """``[row, table, action]``, for any number of flattened tables."""
        _, actions, width = self.shape
        if cases.shape[1] == 1:
            return (cases[:, 0] @ tables.reshape(-1, width).T).reshape(len(cases), -1, actions)
        by_action = tables.reshape(-1, actions, width).transpose(1, 2, 0)
        return np.ascontiguousarray((cases.swapaxes(0, 1) @ by_action).transpose(1, 2, 0))

    def _likelihood(self, flat: Array, counts: Counts) -> tuple[Array, Array, Array]:
        """Each type's chances, their mixture, and the counts that each type accounts for."""
        chances = softmax(self._logits(flat, counts.cases) + counts.lean)
        joint = (1 - _LAPSE) * counts.shares[..., None] * chances
        likelihood = joint.sum(axis=1) + _LAPSE / self.shape[1]
        return chances, likelihood, joint * (counts.actions / likelihood)[:, None]

    def _loss(self, flat: Array, counts: Counts) -> tuple[float, Array]:
        """The negative log posterior, and its gradient."""
        chances, likelihood, owed = self._likelihood(flat, counts)
        misses = owed.sum(axis=2, keepdims=True) * chances - owed
        gradient = (misses.transpose(2, 1, 0) @ counts.cases.swapaxes(0, 1)).swapaxes(0, 1)
        pull = (self.stiffness @ flat[..., None])[..., 0] / self.scale**2
        loss = np.vdot(pull, flat) / 2 - np.vdot(counts.actions, np.log(likelihood))
        return float(loss), gradient.reshape(flat.shape) + pull

    def _hessians(self, counts: Counts) -> Array:
        """Of the loss for each type, were the types of the rounds known."""
        chances, _, owed = self._likelihood(self.flat, counts)
        hessians = self.stiffness / self.scale**2
        for kind, hessian in enumerate(hessians):
            slopes, rounds = chances[:, kind, :, None] * counts.cases, owed[:, kind].sum(axis=1)
            weighted = slopes * rounds[:, None, None]
            hessian -= weighted.reshape(len(rounds), -1).T @ slopes.reshape(len(rounds), -1)
            self._add_blocks(hessian, weighted, counts.cases)
        return hessians

    def _walls(self, counts: Counts) -> Array:
        """The curvature that draws would meet, beyond that at the peak.

        A nearly rational follower's likelihood is flat up to a wall, where a response changes.
        For each gap μ ± s to the likeliest action, the mean slope of the logistic function is
        about κ·σ′(κμ), with κ = (1 + πs²/8)^−½.
        """
        (_, actions, width), rows = self.shape, np.arange(len(counts.cases))
        cases = np.broadcast_to(counts.cases, (len(rows), actions, width))
        rounds = self._likelihood(self.flat, counts)[2].sum(axis=2)
        walls = np.zeros(self.root.shape)
        for kind, wall in enumerate(walls):
            noise = self.rng.standard_normal((_PROBES, actions * width)) @ self.root[kind].T
            logits = self._logits(np.vstack([self.flat[kind], noise]), counts.cases)
            logits[:, :1] += counts.lean
            top = logits[:, 0].argmax(axis=1)
            gaps = logits[rows, :, top][..., None] - logits
            kappa = (1 + np.pi / 8 * (gaps[:, 1:] ** 2).mean(axis=1)) ** -0.5
            extra = np.maximum(kappa * _slope(kappa * gaps[:, 0]) - _slope(gaps[:, 0]), 0.0)
            extra *= rounds[:, kind, None]
            leading = (np.arange(actions) == top[:, None])[..., None] * cases
            rivals = extra[..., None] * cases
            cross = rivals.reshape(len(rows), -1).T @ leading.reshape(len(rows), -1)
            wall -= cross + cross.T
            self._add_blocks(wall, rivals + leading * extra.sum(axis=1)[:, None, None], cases)
        return walls

    def _add_blocks(self, matrix: Array, one: Array, other: Array) -> None:
        """Add each action's sum of outer products to its block on the diagonal."""
        (_, actions, width), each = self.shape, np.arange(self.shape[1])
        blocks = one.transpose(1, 2, 0) @ other.swapaxes(0, 1)
        matrix.reshape(actions, width, actions, width)[each, :, each] += blocks


def _root(precisions: Array) -> Array:
    """R with RRᵀ the covariance."""
    return np.linalg.inv(np.linalg.cholesky(precisions)).mT


def _slope(gaps: Array) -> Array:
    """Of the logistic function, for gaps that are not negative."""
    odds = np.exp(-gaps)
    return np.asarray(odds / (1 + odds) ** 2)
