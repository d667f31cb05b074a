"""The entropy-regularised optimum of an MDP, and derivatives through it."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from stackelberg.core.compiled import kernel
from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array, Indices
from stackelberg.mdp.chain import TOLERANCE, Chain
from stackelberg.mdp.model import MDP
from stackelberg.mdp.pattern import pattern_of
from stackelberg.mdp.reach import quickest_end

_ROUNDING = 4e-15
_WANDERING = 0.01
"""The share of random actions that makes a policy from another model end its episodes too."""


class SoftSolution:
    """``Q* = r + γ·P·V*``, ``V* = τ·log Σ exp(Q*/τ)`` and the policy ``exp((Q* − V*)/τ)``."""

    def __init__(
        self,
        mdp: MDP,
        reward: Array,
        temperature: float,
        guess: Array,
        tolerance: float,
        guesses: dict[str, Array],
    ) -> None:
        """One Bellman backup of ``guess``. It is the solution once ``residual`` is small."""
        self.mdp, self.temperature, self.guess = mdp, temperature, guess
        self._tolerance, self._guesses = tolerance, guesses
        self.q, self.policy = np.empty(mdp.shape), np.empty(mdp.shape)
        self.value = np.empty(mdp.states)
        pattern = pattern_of(mdp)
        self._rows = pattern.pair_starts, pattern.successors, mdp.transitions.data, mdp.discount
        self.residual, self.magnitude = _backup(
            *self._rows, mdp.available, reward, temperature, guess, self.q, self.policy, self.value
        )

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.mdp, self.policy, self._tolerance, self._guesses)

    @cached_property
    def log_policy(self) -> Array:
        """Exact where the policy underflows, and ``-inf`` for an unavailable action."""
        return (self.q - self.value[:, None]) / self.temperature

    @property
    def start_value(self) -> float:
        """The follower's value, entropy bonus included."""
        return float(self.mdp.initial @ self.value)

    def pull_back(self, by_occupancy: Array | None, by_log_policy: Array | None = None) -> Array:
        """Gradients in the occupancy and in ``log π``, as a gradient in the reward.

        They are first made one gradient G in Q*, which then gives ``G + π·M⁻ᵀ(γPᵀG)``. That is
        Proposition 2 of Ma et al. for all pairs at once, at the price of one linear solve.
        """
        in_q, coldness, chain = np.zeros(self.mdp.shape), 1 / self.temperature, self.chain
        if by_occupancy is not None:
            values = chain.values(by_occupancy, "return")
            in_q += chain.occupancy() * self._advantage(by_occupancy, values, coldness)
        if by_log_policy is not None:
            in_q += (by_log_policy - self.policy * by_log_policy.sum(axis=1)[:, None]) * coldness
        inflow = np.zeros(self.mdp.states)
        _scatter(*self._rows, in_q, inflow)
        return in_q + self.policy * chain.solve(inflow, True, "adjoint")[:, None]

    def push_forward(self, change: Array) -> Array:
        """The change of ``log π`` for a small change of the reward."""
        return self._advantage(change, self.chain.values(change), 1 / self.temperature)

    def _advantage(self, reward: Array, values: Array, factor: float) -> Array:
        advantage = np.empty(self.mdp.shape)
        reward = np.ascontiguousarray(reward)
        _centre(*self._rows, self.policy, reward, values, factor, advantage)
        return advantage


def solve_soft(
    mdp: MDP,
    reward: Array,
    temperature: float,
    warm: SoftSolution | None = None,
    tolerance: float = TOLERANCE,
) -> SoftSolution:
    """Soft policy iteration, which is Newton's method, from a nearby solution if one is given.

    It stops once the Bellman residual is at most ``tolerance`` times the temperature, or is down
    to rounding, and raises otherwise.
    """
    reward, temperature = np.ascontiguousarray(reward, dtype=np.float64), float(temperature)
    guesses = {} if warm is None else dict(warm._guesses)
    if mdp.discount < 1:
        guess = np.zeros(mdp.states) if warm is None else warm.guess
    else:
        guess = _proper_values(mdp, reward, warm)
    best, setbacks = math.inf, 0
    for _ in range(1000 + 2 * mdp.states):
        solution = SoftSolution(mdp, reward, temperature, guess, tolerance, guesses)
        residual = solution.residual
        allowed = tolerance * temperature + _ROUNDING * solution.magnitude * (1 + setbacks)
        if residual <= allowed:
            return solution
        if not math.isfinite(residual):
            break
        # Far from the solution a rough step does as well as an exact one, unless steps cycle.
        setbacks += residual >= best
        best = min(best, residual)
        rough = min(0.03, max(0.1 * residual / temperature, 0.3 * allowed / residual))
        accuracy = TOLERANCE if mdp.discount == 1 else max(rough * 0.7**setbacks, TOLERANCE)
        guess = guess + solution.chain.solve(solution.value - guess, tolerance=accuracy)
    raise DivergenceError(
        f"the follower's values did not converge: the Bellman residual is {residual:.3g}, "
        f"at temperature {temperature:g} and discount {mdp.discount:g}"
    )


def _proper_values(mdp: MDP, reward: Array, warm: SoftSolution | None) -> Array:
    """The values of a policy that ends its episodes. Only from such do Newton's steps keep one."""
    if warm is not None and warm.mdp is mdp:
        return warm.chain.values(reward)
    if warm is not None:
        random = mdp.available / mdp.available.sum(axis=1, keepdims=True)
        with suppress(DivergenceError):
            return Chain(mdp, warm.policy + _WANDERING * (random - warm.policy)).values(reward)
    return Chain(mdp, quickest_end(mdp)).values(reward)


@kernel(writes="q policy value")
def _backup(
    starts: Indices,
    successors: Indices,
    chances: Array,
    discount: float,
    available: Array,
    reward: Array,
    temperature: float,
    guess: Array,
    q: Array,
    policy: Array,
    value: Array,
) -> tuple[float, float]:
    """Return the largest change of a value, and the largest value."""
    states, actions = reward.shape
    residual = magnitude = checksum = 0.0
    coldness = 1.0 / temperature
    for state in range(states):
        top = -math.inf
        for action in range(actions):
            pair, ahead = state * actions + action, 0.0
            for k in range(starts[pair], starts[pair + 1]):
                ahead += chances[k] * guess[successors[k]]
            usable = available[state, action]
            q[state, action] = reward[state, action] + discount * ahead if usable else -math.inf
            top = max(top, q[state, action])
        total = 0.0
        for action in range(actions):
            exponent = (q[state, action] - top) * coldness
            policy[state, action] = math.exp(exponent) if exponent > -700.0 else 0.0
            total += policy[state, action]
        for action in range(actions):
            policy[state, action] *= 1.0 / total
        value[state] = top + temperature * math.log(total)
        residual = max(residual, abs(value[state] - guess[state]))
        magnitude = max(magnitude, abs(value[state]))
        checksum += value[state]
    return (residual if math.isfinite(checksum) else math.inf), magnitude


@kernel(writes="advantage")
def _centre(
    starts: Indices,
    successors: Indices,
    chances: Array,
    discount: float,
    policy: Array,
    reward: Array,
    values: Array,
    factor: float,
    advantage: Array,
) -> None:
    """Centring on the policy's own mean cancels the solve's error before 1/τ magnifies it."""
    states, actions = reward.shape
    for state in range(states):
        mean = 0.0
        for action in range(actions):
            pair, ahead = state * actions + action, 0.0
            for k in range(starts[pair], starts[pair + 1]):
                ahead += chances[k] * values[successors[k]]
            advantage[state, action] = reward[state, action] + discount * ahead - values[state]
            mean += policy[state, action] * advantage[state, action]
        for action in range(actions):
            advantage[state, action] = (advantage[state, action] - mean) * factor


@kernel(writes="inflow")
def _scatter(
    starts: Indices,
    successors: Indices,
    chances: Array,
    discount: float,
    flow: Array,
    inflow: Array,
) -> None:
    states, actions = flow.shape
    for state in range(states):
        for action in range(actions):
            pair, amount = state * actions + action, discount * flow[state, action]
            for k in range(starts[pair], starts[pair + 1]):
                inflow[successors[k]] += chances[k] * amount
