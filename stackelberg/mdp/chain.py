"""The Markov chain of a policy: values, visits, and linear solves with checked residuals."""

import math
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from stackelberg.core.compiled import kernel
from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.banded import BandedSolver
from stackelberg.mdp.dynamics import frozen
from stackelberg.mdp.krylov import KrylovSolver
from stackelberg.mdp.model import MDP
from stackelberg.mdp.pattern import Pattern, pattern_of

TOLERANCE = 1e-11
"""The residual that a solve may leave, relative to its right-hand side."""
_ROUNDING = 2e-15
_RESTARTS = 100
_NEGLIGIBLE = 1e-100
"""The squares of a smaller right-hand side's residual would underflow."""


class _Solver(Protocol):
    def solve(self, right: Array, transpose: bool, tolerance: float) -> Array: ...


class Chain:
    """Solves with ``M = I − γP_π`` for a ``[state, action]`` policy π.

    ``guesses`` holds the last answer under each ``name``. Chains of nearby policies can share it.
    """

    def __init__(
        self,
        mdp: MDP,
        policy: Array,
        tolerance: float = TOLERANCE,
        guesses: dict[str, Array] | None = None,
    ) -> None:
        self.mdp, self.policy, self.tolerance = mdp, np.ascontiguousarray(policy), tolerance
        self.guesses = {} if guesses is None else guesses
        self._pattern = pattern = pattern_of(mdp)
        self._entries = np.zeros(len(pattern.columns))
        _assemble(
            pattern.pair_starts,
            pattern.slots,
            mdp.transitions.data,
            pattern.diagonal,
            self.policy,
            mdp.discount,
            self._entries,
        )
        self._solver: _Solver = (BandedSolver if pattern.banded else KrylovSolver)(
            pattern, self._entries
        )
        self._visits: Array | None = None
        self._occupancy: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Factors are worked out again, since SuperLU's cannot be pickled."""
        return Chain, (self.mdp, self.policy, self.tolerance, self.guesses)

    def values(self, reward: Array, name: str = "") -> Array:
        """The discounted return of a ``[state, action]`` reward, from each state."""
        return self.solve(np.vecdot(self.policy, reward), name=name)

    def visits(self) -> Array:
        """The discounted number of visits to each state."""
        if self._visits is None:
            self._visits = np.maximum(self.solve(self.mdp.initial, True, "visits"), 0.0)
        return self._visits

    def occupancy(self) -> Array:
        """The discounted number of times that each ``[state, action]`` is taken."""
        if self._occupancy is None:
            self._occupancy = frozen(self.visits()[:, None] * self.policy)
        return self._occupancy

    def solve(
        self, right: Array, transpose: bool = False, name: str = "", tolerance: float = 0.0
    ) -> Array:
        """``M⁻¹·right``, or ``M⁻ᵀ·right``. A residual that cannot be made small raises."""
        pattern, tolerance = self._pattern, tolerance or self.tolerance
        right = np.ascontiguousarray(right)
        if right.dot(right) < _NEGLIGIBLE**2:
            return np.zeros(len(right))
        solution = None if pattern.banded else self.guesses.get(name)
        if solution is None:
            solution = self._solver.solve(right, transpose, tolerance / 2)
        residual, best = np.empty(len(right)), math.inf
        for _ in range(_RESTARTS):
            error, scale, size = _residual(
                pattern.starts, pattern.columns, self._entries, right, solution, transpose, residual
            )
            allowed = tolerance * scale + _ROUNDING * size
            if error <= allowed and _ROUNDING * size <= scale:
                if name:
                    self.guesses[name] = solution
                return solution
            if not error < best / 2:
                if not isinstance(self._solver, KrylovSolver):
                    break
                self._solver = _SparseSolver(pattern, self._entries)
            if error < scale:
                best = error
                solution = solution + self._solver.solve(residual, transpose, allowed / error / 2)
            else:
                best = 2 * scale
                solution = self._solver.solve(right, transpose, tolerance / 2)
        raise DivergenceError(
            f"the values of a policy could not be solved for: the residual is {error:.3g}. "
            f"At discount {self.mdp.discount:g}, the policy may never end an episode"
        )


class _SparseSolver:
    """Sparse LU, for the rare chain on which iteration stalls."""

    def __init__(self, pattern: Pattern, entries: Array) -> None:
        from scipy.sparse.linalg import splu

        # Unlikely actions cause most of the fill. The caller's restarts make up for dropping them.
        kept = np.where(np.abs(entries) > 1e-12, entries, 0.0)
        flipped = sparse.csc_array((kept, pattern.columns, pattern.starts), copy=True)
        flipped.eliminate_zeros()
        try:
            self.factors: Any = splu(flipped)
        except RuntimeError:
            raise DivergenceError("the policy never ends an episode, at discount 1") from None

    def solve(self, right: Array, transpose: bool, tolerance: float) -> Array:
        solution: Array = self.factors.solve(right, "N" if transpose else "T")
        return solution


@kernel(writes="entries")
def _assemble(
    pair_starts: Indices,
    slots: Indices,
    chances: Array,
    diagonal: Indices,
    policy: Array,
    discount: float,
    entries: Array,
) -> None:
    states, actions = policy.shape
    for state in range(states):
        entries[diagonal[state]] = 1.0
        for action in range(actions):
            weight, pair = discount * policy[state, action], state * actions + action
            if weight > 1e-30:
                for k in range(pair_starts[pair], pair_starts[pair + 1]):
                    entries[slots[k]] -= weight * chances[k]


@kernel(writes="residual")
def _residual(
    starts: Indices,
    columns: Indices,
    entries: Array,
    right: Array,
    solution: Array,
    transpose: bool,
    residual: Array,
) -> tuple[float, float, float]:
    """Fill in the residual. Return its length, the right-hand side's and the solution's."""
    for i in range(len(right)):
        residual[i] = right[i]
    for i in range(len(right)):
        if transpose:
            for k in range(starts[i], starts[i + 1]):
                residual[columns[k]] -= entries[k] * solution[i]
        else:
            total = 0.0
            for k in range(starts[i], starts[i + 1]):
                total += entries[k] * solution[columns[k]]
            residual[i] -= total
    error = scale = size = 0.0
    for i in range(len(right)):
        error += residual[i] ** 2
        scale += right[i] ** 2
        size += solution[i] ** 2
    return math.sqrt(error), math.sqrt(scale), math.sqrt(size)
