"""Solving with the Gauss-Newton curvature of one type's log-posterior.

It is ``Λ + Σ JᵀWJ``, summed over announcements. Λ is the prior's precision, J takes a change of the
reward to the change of ``log π``, and W is ``diag(w) − wwᵀ/Σw`` in each state, for weights w that
are near the expected counts.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from stackelberg.core.validate import Array
from stackelberg.mdp.soft import SoftSolution

DENSE_PAIRS = 600
"""Up to this many state-action pairs a factorisation is faster than conjugate gradients."""
_CHUNK = 16


def weigh(weights: Array, change: Array) -> Array:
    """``W·change``."""
    weighed: Array = weights * (change - np.vecdot(_shares(weights), change)[..., None])
    return weighed


class Curvature:
    """``precision`` is Λ within one state, and ``weights`` is ``[announcement, state, action]``."""

    def __init__(self, solutions: Sequence[SoftSolution], weights: Array, precision: Array) -> None:
        self.solutions, self.weights, self.precision = solutions, weights, precision
        self.mdp, self._scaled = solutions[0].mdp, weights / solutions[0].temperature ** 2
        self._policies = np.array([solution.policy for solution in solutions])
        blocks = precision - np.einsum("ksa,ksb->sab", self._scaled, _shares(weights))
        actions = np.arange(self.mdp.actions)
        blocks[:, actions, actions] += self._scaled.sum(axis=0)
        self._factor = self._factorised(blocks) if weights[0].size <= DENSE_PAIRS else None
        if self._factor is None:
            self._inverse_blocks = np.linalg.inv(blocks)
            shares = weights.sum(axis=2, keepdims=True) + 1e-9
            self._typical = (shares * self._policies).sum(axis=0) / shares.sum(axis=0)

    def times(self, change: Array) -> Array:
        """The product with a ``[state, action]`` table."""
        product = change @ self.precision
        for solution, weights in zip(self.solutions, self.weights, strict=True):
            product += solution.pull_back(None, weigh(weights, solution.push_forward(change)))
        return product

    def solve(self, right: Array, tolerance: float, steps: int) -> Array:
        """The inverse, applied to a table. Iteration ends at ``tolerance`` or after ``steps``.

        An answer that is cut short still points downhill, and callers search along it.
        """
        if self._factor is not None:
            return cho_solve(self._factor, right.ravel(), check_finite=False).reshape(right.shape)
        product, guess = _operator(self.times, right), _operator(self._precondition, right)
        answer: Array = cg(product, right.ravel(), rtol=tolerance, maxiter=steps, M=guess)[0]
        return answer.reshape(right.shape)

    def _precondition(self, right: Array) -> Array:
        """In terms of Q*, under one policy for all announcements, the states decouple."""
        mdp, policy = self.mdp, self._typical
        in_q = right - mdp.discount * policy * (mdp.transitions.T @ right.ravel())[:, None]
        change: Array = np.matvec(self._inverse_blocks, in_q)
        return change - mdp.discount * mdp.expect(np.vecdot(policy, change))

    def _factorised(self, blocks: Array) -> tuple[Array, bool]:
        ahead = self.mdp.discount * self.mdp.transitions.toarray()
        half = np.zeros((len(ahead),) * 2)
        for first in range(0, len(self._policies), _CHUNK):
            part = slice(first, first + _CHUNK)
            half += _between_states(ahead, self._policies[part], self._scaled[part])
        matrix, own = half + half.T, np.arange(self.mdp.states)
        matrix.reshape(*self.mdp.shape, *self.mdp.shape)[own, :, own] += blocks
        # Rounding in the largest entries must not outweigh the prior. Near discount 1 it is larger.
        eye, ridge = np.eye(len(matrix)), 1e-13 * np.abs(matrix).max()
        while True:
            try:
                return cho_factor(matrix + ridge * eye, overwrite_a=True)
            except LinAlgError:
                ridge *= 100


def _between_states(ahead: Array, policies: Array, weights: Array) -> Array:
    """The X for which ``Σ JᵀWJ = Σ W + X + Xᵀ``, without a product of pairs cubed.

    ``δQ* = (I + GΠ)·δr`` with ``G = γP(I − γP_π)⁻¹``, so ``X = Σ (WG + ½·ΠᵀGᵀWG)·Π``.
    """
    count, states, actions = policies.shape
    chains = np.eye(states) - np.einsum("ksa,sat->kst", policies, ahead.reshape(states, -1, states))
    reach = (ahead @ np.linalg.inv(chains)).reshape(count, states, actions, states)
    reach -= _shares(weights)[:, :, None] @ reach
    weighed = weights[..., None] * reach
    inner = reach.reshape(count, -1, states).mT @ weighed.reshape(count, -1, states)
    weighed += 0.5 * policies[..., None] * inner[:, :, None]
    by_state = np.ascontiguousarray(weighed.reshape(count, -1, states).transpose(2, 0, 1))
    half: Array = np.ascontiguousarray(policies.transpose(1, 2, 0)) @ by_state
    return half.reshape(states * actions, -1)


def _shares(weights: Array) -> Array:
    shares: Array = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
    return shares


def _operator(apply: Callable[[Array], Array], like: Array) -> Any:
    """A map of tables, as SciPy wants it."""
    size = (like.size, like.size)
    return LinearOperator(size, lambda flat: apply(flat.reshape(like.shape)), dtype=np.float64)
