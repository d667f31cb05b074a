"""Where a good design is likely to lie, judged from what each side would do if it had its way."""

from dataclasses import replace

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.response import Followers, Response
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.search.objective import Scales, log_uniform

_DEVOTED = 30.0
"""At this weight on the leader's reward, a follower hardly minds its own."""
_MARGIN = 3.0
"""The amount that changes behaviour, as a multiple of such a follower's mean regret."""
_WEIGHTS = 0.03, 10.0
"""The range of the weight in an initial design."""
_TOLL, _SHIFT, _NOISE = 0.1, (0.3, 10.0), (0.2, 2.0)
"""The sizes of those parts of an initial design, in the amount that changes behaviour."""
_SCATTERED, _FAR = 0.5, 0.1
"""The chances that amounts are scaled at random: each by itself, and all up to the bounds."""
_MEAN_SETTING, _SPREAD = (0.0, 1.0), (0.3, 5.0)
"""The ranges of the mean and the deviation of random settings. The larger ones land on corners."""
_GUIDED, _HEDGE = 0.2, 0.3
"""The chance that levers are pulled by what they gain, and then the size of other settings."""


class InitialDesigns:
    """The scales of a problem, and generous designs to start from.

    Both come from compromises: followers who give the leader's reward some weight beside their own.
    At weight 1 the two rewards are of the same size.
    """

    def __init__(self, followers: Followers, leader_rewards: Array, limits: Limits) -> None:
        population = followers.population
        self.followers, self.limits = followers, limits
        self._shares = np.reshape(population.shares, (-1, 1, 1))
        self._unpaid = followers.respond(limits.low)
        self._regrets = np.array(
            [np.nan_to_num(one.value[:, None] - one.q, posinf=0) for one in self._unpaid.solutions]
        )
        size, coldest = np.ptp(followers.rewards), min(population.temperatures)
        size += max(population.temperatures)
        # At discount 1 a follower who gained from a cycle would never stop.
        endless = any(mdp.discount == 1 for mdp in population.mdps)
        self._leaders = leader_rewards - (leader_rewards.max(initial=0.0) if endless else 0.0)
        self._leaders *= size / (np.ptp(leader_rewards) or 1.0)

        visits = np.array(self._compromise(_DEVOTED).occupancies)
        gain = np.vdot(self._shares * (visits - self._unpaid.occupancies), leader_rewards)
        self._regret = float(_MARGIN * np.vdot(visits, self._regrets) / visits.sum() or size)
        payments = population.payments[0]
        unit = max(np.abs(payments(kind)).max() for kind in (payments.is_toll, payments.is_payment))
        farthest = limits.amounts.farthest.max(initial=0.0)
        amount = float(min(self._regret / (unit or 1.0), farthest) or 1.0)
        reach = float(amount * unit)
        if population.worlds:
            # Levers gain also where the followers go on as before, and move them like any regret.
            self._leader_rewards, reach = leader_rewards, max(reach, self._regret)
            gain = max(abs(gain), np.abs(self._direct_gains(self._unpaid)).max())
        stake = float(abs(gain) or np.abs(leader_rewards).max() or 1.0)
        self.scales = Scales(amount, stake, max(1.0, reach / coldest))

    def draw(self, rng: np.random.Generator) -> Array:
        worlds = self.followers.population.worlds
        settings = self._settings(worlds[0].size, rng) if worlds else np.zeros(0)
        if len(settings) == len(self.limits.low):
            return settings * min(1.0, self.limits.multiple(settings))
        limits, kinds = (
            self.limits,
            (self._compensation, self._commission, self._shift, self._noise),
        )
        x = self._nearest(kinds[rng.integers(len(kinds))](log_uniform(rng, *_WEIGHTS), rng))
        if rng.random() < _SCATTERED:
            x *= rng.exponential(size=len(x))
        if rng.random() < _FAR:  # A payment that is far away has to be far above the scale.
            x *= log_uniform(rng, 1, limits.amounts.farthest.max(initial=0.0) / self.scales.amount)
        if len(settings):
            x[-len(settings) :] = settings
        return x * min(1.0, limits.multiple(x))

    def _settings(self, count: int, rng: np.random.Generator) -> Array:
        """Some levers at random, or those that serve the leader if the followers compromise."""
        settings = rng.normal(rng.uniform(*_MEAN_SETTING), log_uniform(rng, *_SPREAD), count).clip(
            0
        )
        if rng.random() < _GUIDED:
            gains = self._direct_gains(self._compromise(log_uniform(rng, *_WEIGHTS)))
            settings = np.where(gains > 0, 1 + gains / (gains.max() or 1.0), _HEDGE * settings)
        return settings

    def _direct_gains(self, response: Response) -> Array:
        """What each lever gains the leader, to first order, if the followers do not adapt."""
        population, gains = response.population, []
        for share, world, solution, reward in zip(
            population.shares,
            population.worlds,
            response.solutions,
            self._leader_rewards,
            strict=True,
        ):
            by_row = world.leader_changes + world.mixture.advantages(solution.chain.values(reward))
            gains.append(share * world.by_lever(world.at_rows(solution.chain.occupancy()) * by_row))
        total: Array = np.sum(gains, axis=0)
        return total

    def _compensation(self, weight: float, rng: np.random.Generator) -> Array:
        """What the follower gives up for a compromise's actions, and a small toll on the others."""
        policies = np.array(self._compromise(weight).policies)
        changes: Array = policies * self._regrets - (1 - policies) * _TOLL * self._regret
        return changes

    def _commission(self, weight: float, rng: np.random.Generator) -> Array:
        """A share of what the leader gains."""
        changes: Array = weight * (self._leaders - np.median(self._leaders))
        return changes

    def _shift(self, weight: float, rng: np.random.Generator) -> Array:
        """More where a compromise goes more often, and less where it goes less."""
        shift = np.array(self._compromise(weight).occupancies) - self._unpaid.occupancies
        return shift * float(self._regret * log_uniform(rng, *_SHIFT) / (np.abs(shift).max() or 1))

    def _noise(self, weight: float, rng: np.random.Generator) -> Array:
        """Anything, for a gain that the leader's reward does not show, such as revenue."""
        return rng.normal(0, self._regret * log_uniform(rng, *_NOISE), self._regrets.shape)

    def _compromise(self, weight: float) -> Response:
        rewards = self.followers.rewards + weight * self._leaders
        return replace(self.followers, rewards=rewards).respond(self.limits.low, self._unpaid, 1e-6)

    def _nearest(self, changes: Array) -> Array:
        """The design that gives each coordinate the mean of the changes that it covers."""
        low, population = self.limits.low, self.followers.population
        cover = np.abs(population.pull(low, list(self._shares * np.ones(changes.shape))))
        wanted = population.pull(low, list(self._shares * changes))
        return np.clip(wanted / np.where(cover > 0, cover, 1.0), low, self.limits.high)
