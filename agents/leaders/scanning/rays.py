"""The directions in which paying is likely to move a follower the leader's way."""

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population
from stackelberg.mdp.optimal import optimal_policy

_MOST_SINGLES = 8
"""More coordinates that are scanned alone leave fewer trials for each."""


def ideal_occupancies(population: Population, rewards: Array) -> list[Array]:
    """What each type would do if it wanted what the leader wants, and ended its episodes."""
    policies = [
        optimal_policy(mdp, reward - (reward.max() + 1e-6 if mdp.discount == 1 else 0.0))
        for mdp, reward in zip(population.mdps, rewards, strict=True)
    ]
    return population.occupancies(np.array(policies))


def directions(population: Population, rewards: Array, x: Array, shift: Array) -> list[Array]:
    """Rays that favour a ``shift`` of the occupancies, and one that pays where the leader gains.

    The coordinates that favour it most go alone, and then all together.
    """
    gains = np.reshape(population.shares, (-1, 1, 1)) * (rewards - np.median(rewards))
    slopes = [population.pull(x, list(table)) for table in (shift, gains)]
    singles = [np.eye(1, len(x), i)[0] for i in np.argsort(-slopes[0])[:_MOST_SINGLES]]
    return singles + [np.maximum(one, 0.0) for one in slopes if np.count_nonzero(one > 0) > 1]
