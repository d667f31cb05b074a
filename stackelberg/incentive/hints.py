"""Where a good design is likely to lie, judged from what each side would do if it had its way."""

from collections.abc import Iterator

import numpy as np

from stackelberg.incentive.population import Population
from stackelberg.mdp.soft import SoftSolution
from stackelberg.search.limits import Limits
from stackelberg.validate import Array


class Hints:
    """The scales of a problem, and generous designs to start from.

    Both come from compromises: followers who care for the leader's reward as well as their own.
    """

    def __init__(
        self, followers: Population, rewards: Array, leader_rewards: Array, limits: Limits
    ) -> None:
        self.followers, self.rewards, self.limits = followers, rewards, limits
        self.shares = np.array(followers.shares)
        self.unpaid = followers.respond(limits.low, rewards)
        # At discount 1 a follower who gained from a cycle would never stop.
        endless = any(mdp.discount == 1 for mdp in followers.mdps)
        self.wishes = leader_rewards - (leader_rewards.max(initial=0.0) if endless else 0.0)
        self.regrets = np.array(
            [np.nan_to_num(one.value[:, None] - one.q, posinf=0) for one in self.unpaid]
        )
        self.before = _occupancies(self.unpaid)
        size = np.ptp(rewards) + max(followers.temperatures)
        self.weight = size / (np.ptp(leader_rewards) or 1.0)
        """The weight at which the leader's reward is as large as the follower's."""
        after = _occupancies(self._compromise(30 * self.weight))
        gain = np.einsum("t,tsa,tsa", self.shares, after - self.before, leader_rewards)
        self.stake = float(abs(gain) or np.abs(leader_rewards).max() or 1.0)
        regret = float(np.vdot(after, self.regrets) / after.sum())
        self.scale = float(min(3 * regret, limits.high.max()) or limits.high.max() or 1.0)
        self.softest = max(1.0, self.scale / min(followers.temperatures))

    def starts(self, rng: np.random.Generator) -> Iterator[Array]:
        """Designs that push the followers towards one compromise after another."""
        while True:
            weight = self.weight * 10 ** rng.uniform(-1.5, 1.0)
            solutions = self._compromise(weight)
            after = _occupancies(solutions)
            kind = rng.integers(4)
            if kind == 0:
                tables = weight * (self.wishes - np.median(self.wishes))
            elif kind == 1:
                policies = np.array([one.policy for one in solutions])
                tables = policies * self.regrets - (1 - policies) * 0.1 * self.scale
            elif kind == 2:
                tables = rng.normal(size=after.shape) * self.scale * 10 ** rng.uniform(-0.7, 0.3)
            else:
                shift = after - self.before
                tables = (
                    shift / (np.abs(shift).max() or 1.0) * self.scale * 10 ** rng.uniform(-0.5, 1)
                )
            x = self._fit(tables)
            if rng.random() < 0.5:
                x *= rng.exponential(size=len(x))
            yield x * min(1.0, self.limits.budget / (x.sum() or 1.0))

    def _compromise(self, weight: float) -> list[SoftSolution]:
        rewards = self.rewards + weight * self.wishes
        return self.followers.respond(self.limits.low, rewards, self.unpaid, 1e-6)

    def _fit(self, tables: Array) -> Array:
        """The design that gives each coordinate the mean of the wanted entries that it covers."""
        low, weights = self.limits.low, self.shares[:, None, None]
        cover = np.abs(self.followers.pull(low, list(weights * np.ones(tables.shape))))
        wanted = self.followers.pull(low, list(weights * tables))
        return np.clip(wanted / np.where(cover > 0, cover, 1.0), low, self.limits.high)


def _occupancies(solutions: list[SoftSolution]) -> Array:
    return np.array([solution.chain.occupancy() for solution in solutions])
