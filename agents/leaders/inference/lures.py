"""Starts for the search: designs that tear a follower between several places.

Types are told apart when they go different ways. If payments make a few places equally attractive
to one type, the others, who differ from it a little, each prefer one of them.
"""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.response import Followers, Response
from stackelberg.inference.problem import InferenceProblem
from stackelberg.optimize.limits import Limits

_NEWTON_STEPS, _TOLERANCE = 8, 1e-3


class Lures:
    """Draws such designs at random."""

    def __init__(self, problem: InferenceProblem, limits: Limits) -> None:
        self.problem, self.limits, followers = problem, limits, problem.followers.population
        wandering = [mdp.available / mdp.available.sum(1, keepdims=True) for mdp in followers.mdps]
        met = np.abs(followers.pull(limits.low, followers.occupancies(np.array(wandering))))
        self.nearness = (met**0.25 + 1e-12) * (limits.high > limits.low)
        """Favours the coordinates that a follower comes by, without ruling out distant ones."""

    def draw(self, base: Array, count: int, rng: np.random.Generator) -> Array:
        """``base`` with ``count`` more payments, each of which gains one type the same amount."""
        kind = int(rng.choice(len(self.problem.prior), p=self.problem.prior))
        alone = self.problem.followers.only(kind)
        before = alone.respond(base, tolerance=_TOLERANCE)
        gain = alone.population.temperatures[0] * rng.exponential()
        if np.array_equal(base, self.limits.low):
            gain += float(np.ptp(before.solutions[0].value)) * 10 ** rng.uniform(-2.5, -0.3)
        count = min(count, int(np.count_nonzero(self.nearness)))
        x = base.copy()
        for k in rng.choice(len(x), count, replace=False, p=self.nearness / self.nearness.sum()):
            x[k] = self._amount(alone, base, k, before, gain, rng)
        return x

    def typical_amount(self, rng: np.random.Generator) -> float:
        """The size of a payment that changes behaviour."""
        low = self.limits.low
        return float(np.median([(self.draw(low, 1, rng) - low).max() for _ in range(9)])) or 1.0

    def _amount(
        self,
        alone: Followers,
        base: Array,
        k: int,
        before: Response,
        gain: float,
        rng: np.random.Generator,
    ) -> float:
        """Newton's method from above, which is safe as the value is convex in a payment."""
        payments, x, response = alone.population.payments[0], base.copy(), before
        # Twice the spread of the values outweighs any detour.
        x[k] = min(self.limits.high[k], x[k] + 2 * (np.ptp(before.solutions[0].value) + gain))
        if payments.is_toll[k]:
            return float(base[k] + (x[k] - base[k]) * 10 ** rng.uniform(-2, 0))
        for _ in range(_NEWTON_STEPS):
            response = alone.respond(x, response, _TOLERANCE)
            excess = response.value - before.value - gain
            slope = payments.pull(x, response.occupancies[0])[k]
            if excess < 0.2 * alone.population.temperatures[0] or slope <= 0:
                break
            x[k] = max(base[k], x[k] - excess / slope)
        return float(x[k])
