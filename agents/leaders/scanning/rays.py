"""The directions in which paying is likely to move a follower the leader's way."""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population
from stackelberg.learning.estimators import Estimator
from stackelberg.mdp.chain import Chain
from stackelberg.mdp.optimal import bounded_values, optimal_policy
from stackelberg.optimize.mixed_limits import MixedLimits

_MOST_SINGLES = 8
"""More coordinates that are scanned alone leave fewer trials for each."""


def ideal_occupancies(population: Population, rewards: Array) -> list[Array]:
    """What each type would do if it wanted what the leader wants, and ended its episodes."""
    policies = [
        optimal_policy(mdp, reward - (reward.max() + 1e-6 if mdp.discount == 1 else 0.0))
        for mdp, reward in zip(population.mdps, rewards, strict=True)
    ]
    return population.occupancies(np.array(policies))


def ideal_settings(estimator: Estimator, limits: MixedLimits) -> Array:
    """From 1/2 to 1, by their gain, for the levers that would pay against such a follower."""
    population, gains = estimator.population, -limits.prices[limits.settings]
    for share, world, reward in zip(
        population.shares, population.worlds, estimator.rewards, strict=True
    ):
        mixture, changes = world.mixture, world.leader_changes
        weights, values = mixture.best(bounded_values, reward, changes)
        # A discount below 1 keeps the occupancy finite, also where the ideal never ends an episode.
        model = mixture.model(weights).replace(discount=min(mixture.mdp.discount, 1 - 1e-6))
        policy = optimal_policy(model, reward + mixture.table(weights * changes))
        taken = weights * world.at_rows(Chain(model, policy).occupancy())
        gains = gains + share * world.by_lever(taken * (changes + mixture.advantages(values)))
    return np.where(gains > 0, (1 + gains / (gains.max() or 1.0)) / 2, 0.0)


def directions(population: Population, rewards: Array, x: Array, shift: Array) -> list[Array]:
    """Rays that favour a ``shift`` of the occupancies, and one that pays where the leader gains.

    The coordinates that favour it most go alone, and then all together.
    """
    gains = np.reshape(population.shares, (-1, 1, 1)) * (rewards - np.median(rewards))
    slopes = [population.pull(x, list(table)) for table in (shift, gains)]
    singles = [np.eye(1, len(x), i)[0] for i in np.argsort(-slopes[0])[:_MOST_SINGLES]]
    return singles + [np.maximum(one, 0.0) for one in slopes if np.count_nonzero(one > 0) > 1]
