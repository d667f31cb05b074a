"""Starts for the search: designs that tear a follower between several places.

Types are told apart when they go different ways. If payments make a few places equally attractive
to one type, the others, who differ from it a little, each prefer one of them.
"""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.response import Followers, Response
from stackelberg.inference.problem import InferenceProblem
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.objective import log_uniform

_NEWTON_STEPS, _TOLERANCE = 8, 1e-3
_INDIFFERENT = 0.2
"""Places whose worth differs by less than this many temperatures count as equally attractive."""
_MOST_PLACES, _LIKELY = 6, 0.01
"""A design has up to one place for each type whose prior is above the second figure."""
_GAINS = 0.003, 0.5
"""The range of what each place gains the follower, as a share of the spread of its values."""
_TOLLS = 0.01, 1.0
"""The range of a toll, which attracts nobody, as a share of one that outweighs any detour."""


class IndifferenceDesigns:
    """Draws such designs at random."""

    def __init__(self, problem: InferenceProblem, limits: Limits) -> None:
        self.problem, self.limits, followers = problem, limits, problem.followers.population
        wandering = [mdp.available / mdp.available.sum(1, keepdims=True) for mdp in followers.mdps]
        met = np.abs(followers.pull(limits.low, followers.occupancies(np.array(wandering))))
        self.amounts = len(limits.amounts.low)
        self.nearness = ((met**0.25 + 1e-12) * (limits.high > limits.low))[: self.amounts]
        """Favours the coordinates that a follower comes by, without ruling out distant ones."""

    def draw(self, rng: np.random.Generator, places: int | None = None) -> Array:
        """A design with several payments, each of which alone gains one type the same amount.

        Some levers are pulled at random beside them, unless the number of ``places`` is given.
        """
        prior, x = self.problem.prior, self.limits.low.copy()
        if (levers := len(x) - self.amounts) and places is None:
            x[self.amounts :] = rng.exponential(size=levers) * (rng.random(levers) < rng.random())
        if not self.nearness.any():
            return x
        alone = self.problem.followers.only(int(rng.choice(len(prior), p=prior)))
        before = alone.respond(self.limits.low, tolerance=_TOLERANCE)
        gain = alone.population.temperatures[0] * rng.exponential()
        gain += float(np.ptp(before.solutions[0].value)) * log_uniform(rng, *_GAINS)
        most = np.clip(np.count_nonzero(prior > _LIKELY), 2, _MOST_PLACES)
        count = min(places or int(rng.integers(2, most + 1)), int(np.count_nonzero(self.nearness)))
        for k in rng.choice(
            self.amounts, count, replace=False, p=self.nearness / self.nearness.sum()
        ):
            x[k] = self._amount(alone, k, before, gain, rng)
        return x

    def typical_amount(self, rng: np.random.Generator) -> float:
        """The size of a payment that changes behaviour."""
        amounts = [(self.draw(rng, 1) - self.limits.low).max() for _ in range(9)]
        return float(np.median(amounts)) or 1.0

    def _amount(
        self, alone: Followers, k: int, before: Response, gain: float, rng: np.random.Generator
    ) -> float:
        """Newton's method from above, which is safe as the value is convex in a payment."""
        base = self.limits.low
        payments, x, response = alone.population.payments[0], base.copy(), before
        # Twice the spread of the values outweighs any detour.
        x[k] = min(self.limits.high[k], x[k] + 2 * (np.ptp(before.solutions[0].value) + gain))
        if payments.is_toll[k]:
            return float(base[k] + (x[k] - base[k]) * log_uniform(rng, *_TOLLS))
        for _ in range(_NEWTON_STEPS):
            response = alone.respond(x, response, _TOLERANCE)
            excess = response.value - before.value - gain
            slope = payments.pull(x, response.occupancies[0])[k]
            if excess < _INDIFFERENT * alone.population.temperatures[0] or slope <= 0:
                break
            x[k] = max(base[k], x[k] - excess / slope)
        return float(x[k])
