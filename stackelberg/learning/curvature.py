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
from stackelberg.learning.reward_basis import RewardBasis
from stackelberg.mdp.soft import SoftSolution

DENSE_PAIRS = 600
"""Up to this many state-action pairs a factorisation is faster than conjugate gradients."""
_CHUNK = 16


def weigh(weights: Array, change: Array) -> Array:
    """``W·change``."""
    weighed: Array = weights * (change - np.vecdot(_shares(weights), change)[..., None])
    return weighed


class Curvature:
    """``precision`` is Λ within one state, and ``weights`` is ``[announcement, state, action]``.

    The unknowns are those of the ``basis``, and ``mixes`` are its weights in each announcement.
    """

    def __init__(
        self,
        solutions: Sequence[SoftSolution],
        weights: Array,
        precision: Array,
        basis: RewardBasis,
        mixes: Array | None = None,
    ) -> None:
        self.basis, self._mixes = basis, mixes
        self.solutions, self.weights, self.precision = solutions, weights, precision
        self.mdp, self._scaled = solutions[0].mdp, weights / solutions[0].temperature ** 2
        self._policies = np.array([solution.policy for solution in solutions])
        scaled, shares = (basis.pull(one, mixes) for one in (self._scaled, _shares(weights)))
        blocks = precision - np.einsum("ksa,ksb->sab", scaled, shares)
        if mixes is None:
            actions = np.arange(self.mdp.actions)
            blocks[:, actions, actions] += scaled.sum(axis=0)
        else:
            alike = basis.action_of[:, :, None] == basis.action_of[:, None]
            blocks += alike * np.einsum("ksa,ksb->sab", scaled, mixes)
        self._factor = self._factorised(blocks) if scaled[0].size <= DENSE_PAIRS else None
        if self._factor is None:
            self._inverse_blocks = np.linalg.inv(blocks)
            shares = weights.sum(axis=2, keepdims=True) + 1e-9
            self._typical = (shares * self._policies).sum(axis=0) / shares.sum(axis=0)

    def times(self, change: Array) -> Array:
        """The product with a table of unknowns."""
        product = change @ self.precision
        for k, solution in enumerate(self.solutions):
            reward = self.basis.reward(change, self._mix(k))
            product += self.pull_back(k, solution.push_forward(reward))
        return product

    def pull_back(self, k: int, change: Array) -> Array:
        """``JᵀW·change`` for one announcement."""
        in_reward = self.solutions[k].pull_back(None, weigh(self.weights[k], change))
        return self.basis.pull(in_reward, self._mix(k))

    def _mix(self, part: int | slice) -> Array | None:
        return None if self._mixes is None else self._mixes[part]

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
        """In terms of Q*, under one policy and model for all, the states decouple."""
        mdp, policy, in_q = self.mdp, self._typical, right.copy()
        own = np.s_[:, : mdp.actions]
        in_q[own] -= mdp.discount * policy * (mdp.transitions.T @ right[own].ravel())[:, None]
        change: Array = np.matvec(self._inverse_blocks, in_q)
        change[own] -= mdp.discount * mdp.expect(np.vecdot(policy, change[own]))
        return change

    def _factorised(self, blocks: Array) -> tuple[Array, bool]:
        half = np.zeros((blocks[..., 0].size,) * 2)
        for first in range(0, len(self._policies), _CHUNK):
            part = slice(first, first + _CHUNK)
            mdps = [solution.mdp for solution in self.solutions[part]]
            mdps = mdps[:1] if all(mdp is mdps[0] for mdp in mdps) else mdps
            ahead = self.mdp.discount * np.array([mdp.transitions.toarray() for mdp in mdps])
            half += self._between_states(ahead, part)
        matrix, own = half + half.T, np.arange(self.mdp.states)
        matrix.reshape(blocks.shape[:2] * 2)[own, :, own] += blocks
        # Rounding in the largest entries must not outweigh the prior. Near discount 1 it is larger.
        eye, ridge = np.eye(len(matrix)), 1e-13 * np.abs(matrix).max()
        while True:
            try:
                return cho_factor(matrix + ridge * eye, overwrite_a=True)
            except LinAlgError:
                ridge *= 100

    def _between_states(self, ahead: Array, part: slice) -> Array:
        """The X for which ``Σ JᵀWJ = Σ W + X + Xᵀ``, without a product of pairs cubed.

        ``δQ* = (I + GΠ)·δr`` with ``G = γP(I − γP_π)⁻¹``, so ``X = Σ (WG + ½·ΠᵀGᵀWG)·Π``.
        ``ahead`` is γP for each announcement of the ``part``, or once for all.
        """
        policies, weights = self._policies[part], self._scaled[part]
        count, states, actions = policies.shape
        moves = ahead.reshape(-1, states, actions, states)
        chains = np.eye(states) - np.einsum("ksa,ksat->kst", policies, moves)
        reach = (ahead @ np.linalg.inv(chains)).reshape(count, states, actions, states)
        reach -= _shares(weights)[:, :, None] @ reach
        weighed = weights[..., None] * reach
        inner = reach.reshape(count, -1, states).mT @ weighed.reshape(count, -1, states)
        weighed += 0.5 * policies[..., None] * inner[:, :, None]
        mix = self._mix(part)
        by_state = self.basis.pull(weighed.transpose(3, 0, 1, 2), mix).reshape(states, count, -1)
        columns = self.basis.pull(policies, mix).transpose(1, 2, 0)
        half: Array = np.ascontiguousarray(columns) @ np.ascontiguousarray(by_state)
        return half.reshape(by_state.shape[2], -1)


def _shares(weights: Array) -> Array:
    shares: Array = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
    return shares


def _operator(apply: Callable[[Array], Array], like: Array) -> Any:
    """A map of tables, as SciPy wants it."""
    size = (like.size, like.size)
    return LinearOperator(size, lambda flat: apply(flat.reshape(like.shape)), dtype=np.float64)
