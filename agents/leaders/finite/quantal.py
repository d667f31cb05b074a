"""The best commitment against quantal followers, whose value is smooth but has many peaks."""

import time
from collections.abc import Callable

import numpy as np

from stackelberg.agents.leaders.finite.exact import exact
from stackelberg.core.validate import Array
from stackelberg.finite.response import Players, softmax
from stackelberg.finite.strategies import CappedSimplex

Objective = Callable[[Array], tuple[Array, Array]]
"""Maps rows of announcements to their values and gradients."""

_STARTS, _NUMBERS = 192, 500_000
"""The starts at an effort of 1, and the most payoffs that they may have among them."""
_STEPS, _FINAL_STEPS, _FINALISTS = 40, 1_000, 8
"""Every start climbs briefly at each temperature, and the best few then to the top."""
_COOLING = 3.0
"""Each temperature on the way down to the true one is this many times the next."""
_MARGINS = (0.0, 2.0, 6.0)
"""In temperatures. A cold follower's peaks lie this far inside a rational one's ties."""
_COLD = 0.03
"""The temperature, as a share of the follower's range, below which those starts are worthwhile."""
_MOST_TYPES = 10
"""With more, the rational optimum takes far longer than all the rest of the search."""
_MOST_POLISHED = 200
"""The most coordinates for SLSQP, whose steps take their cube."""


def objective(players: Players) -> Objective:
    """The value in units of the leader's range. With p = softmax(F/τ) and V = p·L, its gradient
    is p·∇L + Σⱼ pⱼ(Lⱼ − V)∇Fⱼ/τ."""
    leader, follower, prior, temperature = players
    least = leader.table.min()

    def evaluate(x: Array) -> tuple[Array, Array]:
        paid, chances = leader(x) - least, softmax(follower(x), temperature)
        means = (chances * paid).sum(axis=-1, keepdims=True)
        weights = chances * prior[:, None] / leader.range
        gradient = follower.pull_back(weights * (paid - means)) / temperature
        return means[..., 0] @ prior / leader.range, gradient + leader.pull_back(weights)

    return evaluate


def ascend(
    evaluate: Objective, strategies: CappedSimplex, x: Array, steps: int, deadline: float = np.inf
) -> tuple[Array, Array]:
    """Projected gradient ascent from each row, with the step of Barzilai and Borwein.

    Returns the best point that each row met, and its value.
    """
    values, gradients = evaluate(x)
    best, top = x.copy(), values.copy()
    rates = 0.1 / np.maximum(np.ptp(gradients, axis=1) + np.abs(gradients.mean(axis=1)), 1e-9)
    floor = values.copy()
    for _ in range(steps):
        moves = strategies(x + rates[:, None] * gradients) - x
        if np.abs(moves).max() < 1e-12 or time.monotonic() > deadline:
            break
        reached, slopes = evaluate(x + moves)
        # A step may lose what the last few won, or a narrow ridge would be climbed too slowly.
        kept = reached >= floor
        bend = ((gradients - slopes) * moves).sum(axis=1)
        secant = (moves**2).sum(axis=1) / np.maximum(bend, 1e-200)
        rates = np.minimum(np.where(kept, np.minimum(secant, 10 * rates), rates / 4), 1e12)
        x = x + moves * kept[:, None]
        gradients[kept], values[kept] = slopes[kept], reached[kept]
        floor += 0.3 * (values - floor)
        better = values > top
        best[better], top[better] = x[better], values[better]
    return best, top


def scattered(strategies: CappedSimplex, size: int, count: int, rng: np.random.Generator) -> Array:
    """Random announcements, from nearly pure ones to nearly even ones."""
    weights = rng.gamma(10 ** rng.uniform(-1, 0.5, (count, 1)), size=(count, size)) + 1e-300
    return strategies(strategies.total * weights / weights.sum(axis=1, keepdims=True))


def search(
    players: Players,
    strategies: CappedSimplex,
    rng: np.random.Generator,
    effort: float,
    deadline: float,
) -> Array:
    """Climb from many starts, both at the true temperature and while cooling down to it."""
    follower, size = players.follower, players.leader.size
    # Any colder, the gradient could overflow; the referee ranks the finalists at the true one.
    temperature = max(players.temperature, 1e-14 * follower.range)
    count = max(1, round(effort * min(_STARTS, _NUMBERS / follower.table[..., 0].size)))
    cooled = scattered(strategies, size, count, rng)
    starts = [scattered(strategies, size, count, rng)]
    if size <= count:
        starts.append(strategies(np.eye(size)))
    warm = follower.range / 10
    while warm > temperature and time.monotonic() < deadline:
        evaluate = objective(players._replace(temperature=warm))
        cooled = ascend(evaluate, strategies, cooled, _STEPS, deadline)[0]
        # New points join at each stage, as a narrow peak shows only in the cold.
        cooled[count // 2 :] = _fresh(cooled[count // 2 :], strategies, rng, players)
        warm /= _COOLING
    cold = temperature < _COLD * follower.range and follower.types <= _MOST_TYPES
    for margin in _MARGINS if cold else ():
        rational = exact(
            players._replace(temperature=0.0), strategies, margin * temperature, deadline
        )
        starts += [] if rational.x is None else [rational.x[None]]
    evaluate = objective(players._replace(temperature=temperature))
    x, values = ascend(evaluate, strategies, np.vstack([cooled, *starts]), 3 * _STEPS, deadline)
    distinct = np.unique(-values.round(5), return_index=True)[1]
    x = ascend(evaluate, strategies, x[distinct[:_FINALISTS]], _FINAL_STEPS, deadline)[0]
    if size <= _MOST_POLISHED:
        polished = [_polish(evaluate, strategies, one) for one in x if time.monotonic() < deadline]
        x = np.vstack([x, *polished])
    return np.asarray(x[players.values(x).argmax()])


def _fresh(
    x: Array, strategies: CappedSimplex, rng: np.random.Generator, players: Players
) -> Array:
    """The better half of the points at the true temperature, and new ones for the others."""
    kept = x[np.argsort(-players.values(x))[: (len(x) + 1) // 2]]
    return np.vstack([kept, scattered(strategies, x.shape[1], len(x) - len(kept), rng)])


def _polish(evaluate: Objective, strategies: CappedSimplex, x: Array) -> Array:
    from scipy.optimize import Bounds, LinearConstraint, minimize

    def loss(point: Array) -> tuple[float, Array]:
        values, gradients = evaluate(point[None])
        return -values[0], -gradients[0]

    least = strategies.total if strategies.exact else -np.inf
    total = LinearConstraint(np.ones((1, len(x))), least, strategies.total)
    found = minimize(
        loss, x, jac=True, method="SLSQP", bounds=Bounds(0, 1), constraints=total, tol=1e-14
    )
    return strategies(found.x) if np.isfinite(found.x).all() else x
