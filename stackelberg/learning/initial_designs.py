"""Where a good design is likely to lie, judged from what each side would do if it had its way."""

from collections.abc import Iterator

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.response import Followers, Response
from stackelberg.optimize.limits import Limits


class Hints:
    """The scales of a problem, and generous designs to start from.

    Both come from compromises: followers who care for the leader's reward as well as their own.
    """

    def __init__(self, model: Followers, leader_rewards: Array, limits: Limits) -> None:
        population, rewards = model.population, model.rewards
        self.population, self.rewards, self.limits = population, rewards, limits
        self.shares = np.array(population.shares)
        self.unpaid = model.respond(limits.low)
        # At discount 1 a follower who gained from a cycle would never stop.
        endless = any(mdp.discount == 1 for mdp in population.mdps)
        self.wishes = leader_rewards - (leader_rewards.max(initial=0.0) if endless else 0.0)
        self.regrets = np.array(
            [np.nan_to_num(one.value[:, None] - one.q, posinf=0) for one in self.unpaid.solutions]
        )
        self.before = np.array(self.unpaid.occupancies)
        size = np.ptp(rewards) + max(population.temperatures)
        self.weight = size / (np.ptp(leader_rewards) or 1.0)
        """The weight at which the leader's reward is as large as the follower's."""
        after = np.array(self._compromise(30 * self.weight).occupancies)
        gain = np.einsum("t,tsa,tsa", self.shares, after - self.before, leader_rewards)
        self.stake = float(abs(gain) or np.abs(leader_rewards).max() or 1.0)
        self.regret = 3 * float(np.vdot(after, self.regrets) / after.sum()) or float(size)
        """The size of a change of reward that changes behaviour."""
        payments = population.payments[0]
        unit = max(np.abs(payments(kind)).max() for kind in (payments.is_toll, ~payments.is_toll))
        self.scale = float(min(self.regret / (unit or 1.0), limits.farthest.max()) or 1.0)
        self.softest = max(1.0, float(self.scale * unit) / min(population.temperatures))

    def starts(self, rng: np.random.Generator) -> Iterator[Array]:
        """Generous designs, without end."""
        while True:
            x = self._fit(self._wanted(rng))
            if rng.random() < 0.5:
                x *= rng.exponential(size=len(x))
            if rng.random() < 0.1:  # A payment that is far away has to be far above the scale.
                x *= (self.limits.farthest.max() / self.scale) ** rng.random()
            yield x * min(1.0, self.limits.budget / (x.sum() or 1.0))

    def _wanted(self, rng: np.random.Generator) -> Array:
        """Changes to the rewards, as if any could be made, that favour a random compromise."""
        kind, weight = rng.integers(4), self.weight * 10 ** rng.uniform(-1.5, 1.0)
        if kind == 0:  # A share of what the leader gains.
            shared: Array = weight * (self.wishes - np.median(self.wishes))
            return shared
        if kind == 1:  # Anything, for variety.
            return rng.normal(0, self.regret * 10 ** rng.uniform(-0.7, 0.3), self.rewards.shape)
        response = self._compromise(weight)
        if kind == 2:  # What the follower gives up for the compromise's actions.
            policies = np.array(response.policies)
            wanted: Array = policies * self.regrets - (1 - policies) * 0.1 * self.regret
            return wanted
        # More where the compromise goes more often, and less where it goes less.
        shift = np.array(response.occupancies) - self.before
        return shift * float(self.regret * 10 ** rng.uniform(-0.5, 1) / (np.abs(shift).max() or 1))

    def _compromise(self, weight: float) -> Response:
        rewards = self.rewards + weight * self.wishes
        return Followers(self.population, rewards).respond(self.limits.low, self.unpaid, 1e-6)

    def _fit(self, tables: Array) -> Array:
        """The design that gives each coordinate the mean of the wanted entries that it covers."""
        low, weights = self.limits.low, self.shares[:, None, None]
        cover = np.abs(self.population.pull(low, list(weights * np.ones(tables.shape))))
        wanted = self.population.pull(low, list(weights * tables))
        return np.clip(wanted / np.where(cover > 0, cover, 1.0), low, self.limits.high)
