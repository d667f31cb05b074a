"""Followers in equilibrium with the crowd that they make: one more case of the response."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.incentive.crowding import Congestion
from stackelberg.incentive.response import Followers, Response, Tables
from stackelberg.mdp.chain import TOLERANCE
from stackelberg.mdp.soft import SoftSolution
from stackelberg.optimize.congestion import DENSE, Equilibrium, equilibrate

_FINEST = 1e-10
"""The least residual of the load that is asked for."""
_FINER = 0.01
"""Each type's own problem is solved so much more exactly than the equilibrium."""


@dataclass(frozen=True, eq=False)
class _Loading:
    """Independent followers' response to fixed costs of crowding, and the load that it makes."""

    response: Response
    congestion: Congestion

    @cached_property
    def load(self) -> Array:
        return self.congestion.load(self.response.population.shares, self.response.occupancies)

    @property
    def surplus(self) -> float:
        return self.response.value

    @property
    def temperature(self) -> float:
        return min(self.response.population.temperatures)

    @cached_property
    def matrix(self) -> Array | None:
        size, solutions = self.congestion.size, self.response.solutions
        if solutions[0].policy.size * size**2 > DENSE:
            return None
        rewards = np.eye(size).repeat(solutions[0].policy.size // size, axis=0)
        each = zip(self.response.population.shares, solutions, strict=True)
        return np.asarray(sum(share * _dense_derivative(one, rewards) for share, one in each))

    def derivative(self, rewards: Array) -> Array:
        if self.matrix is not None:
            return self.matrix @ rewards
        response, table = self.response, self.congestion.table(rewards)
        changes = response.in_rewards([table] * len(response.solutions))
        return self.congestion.load(response.population.shares, changes)


def _dense_derivative(solution: SoftSolution, rewards: Array) -> Array:
    """``Aᵀ·diag(d/τ)·A``, for the advantages A of each column of ``[pair, column]`` rewards."""
    mdp, policy = solution.mdp, solution.policy
    ahead = mdp.discount * mdp.transitions.toarray().reshape(*mdp.shape, -1)
    rewards = rewards.reshape(*mdp.shape, -1)
    chain = np.eye(mdp.states) - np.vecmat(policy, ahead)
    q = rewards + ahead @ np.linalg.solve(chain, np.vecmat(policy, rewards))
    advantages = q - np.vecmat(policy, q)[:, None]
    advantages *= np.sqrt(solution.chain.occupancy() / solution.temperature)[..., None]
    stacked: Array = advantages.reshape(policy.size, -1)
    return stacked.T @ stacked


@dataclass(frozen=True, eq=False)
class CrowdResponse(Response):
    """Its gradients allow for the change of the load, and so of the rewards."""

    equilibrium: Equilibrium[_Loading] = field(kw_only=True)
    tolerance: float = field(kw_only=True)

    def in_rewards(
        self, by_occupancy: Tables | None = None, by_log_policy: Tables | None = None
    ) -> list[Array]:
        return super().in_rewards(self._with_feedback(by_occupancy, by_log_policy), by_log_policy)

    def pull_back(
        self, by_occupancy: Tables | None = None, by_log_policy: Tables | None = None
    ) -> Array:
        by_occupancy = self._with_feedback(by_occupancy, by_log_policy)
        return self.equilibrium.loading.response.pull_back(by_occupancy, by_log_policy)

    def _with_feedback(self, by_occupancy: Tables | None, by_log_policy: Tables | None) -> Tables:
        loading = self.equilibrium.loading
        direct = np.add.reduce(loading.response.in_rewards(by_occupancy, by_log_policy))
        feedback = self.equilibrium.feedback(loading.congestion.summed(direct), self.tolerance)
        added = np.multiply.outer(self.population.shares, loading.congestion.table(feedback))
        return added if by_occupancy is None else added + by_occupancy


@dataclass(frozen=True, eq=False)
class Crowd(Followers):
    """Softmax followers who pay for the load that all of them make, which none of them can move."""

    congestion: Congestion = field(kw_only=True)
    crowded = True

    @classmethod
    def of(cls, followers: Followers, congestion: Congestion | None) -> Followers:
        """The same followers in a crowd, if there is one."""
        fields = followers.population, followers.rewards, followers.lever_rewards
        return followers if congestion is None else cls(*fields, congestion=congestion)

    def respond(
        self,
        x: Array,
        warm: Response | None = None,
        tolerance: float = TOLERANCE,
        paid: Tables | None = None,
    ) -> CrowdResponse:
        congestion, population = self.congestion, self.population
        tables = population.paid(x) if paid is None else np.asarray(paid)
        alone = Followers(population, self.rewards, self.lever_rewards)
        finer = max(_FINER * tolerance, TOLERANCE)

        def choose(costs: Array, nearby: _Loading | None, heat: float) -> _Loading:
            added, before = tables - congestion.table(costs), nearby.response if nearby else None
            return _Loading(alone.softened(heat).respond(x, before, finer, added), congestion)

        def hottest() -> float:
            """The heat at which the costs of a whole crowd would not make anyone switch at once."""
            full = np.ones(congestion.size)
            return float(np.max(congestion(full) - congestion(full / 100))) / min(
                population.temperatures
            )

        expected, nearby = np.full(congestion.size, 1 / congestion.size), None
        if isinstance(warm, CrowdResponse):
            expected, nearby = warm.equilibrium.expected, warm.equilibrium.loading
        tolerance = max(tolerance, _FINEST)
        found = equilibrate(choose, congestion, expected, nearby, tolerance, hottest)
        one = found.loading.response
        fields = one.population, x, one.solutions, one.lever_rewards
        return CrowdResponse(*fields, equilibrium=found, tolerance=tolerance)

    def amid(self, occupancies: Tables) -> Followers:
        load = self.congestion.load(self.population.shares, list(occupancies))
        rewards = self.rewards - self.congestion.table(self.congestion(load))
        return Followers(self.population, rewards, self.lever_rewards)

    def check_finite(self, x: Array) -> None:
        self.amid(0 * self.rewards).check_finite(x)
