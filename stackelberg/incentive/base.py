"""What the games share in which the leader announces payments and the follower plays policies."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Unpack

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.validate import Array
from stackelberg.incentive.follower_type import FollowerType, checked_types
from stackelberg.incentive.population import Population
from stackelberg.incentive.terms import Span, TermOptions, build_terms
from stackelberg.mdp.finite import check_finite
from stackelberg.mdp.model import frozen
from stackelberg.mdp.optimal import largest_regret
from stackelberg.mdp.reach import endless_pairs
from stackelberg.mdp.soft import SoftSolution

_USUAL_TEMPERATURE = 0.1


class PolicyGame(Game):
    """Types of follower, the terms of payment, and the followers' side of the referee.

    ``span`` works out the leader's best value less its worst.
    """

    def __init__(
        self,
        types: Iterable[FollowerType],
        shares: ArrayLike | None,
        temperature: float | None,
        span: Callable[[], Span],
        **terms: Unpack[TermOptions],
    ) -> None:
        self.types = checked_types("types", types)
        self.temperature = validate.positive(
            "temperature", _USUAL_TEMPERATURE if temperature is None else temperature
        )
        self.mdp = self.types[0].mdp
        self.terms = build_terms([one.mdp for one in self.types], span, terms)
        self.payment_map, self.cost, self.limits, self._stated = self.terms
        self.followers = Population.of(self.types, shares, self.temperature, self.payment_map)
        self.follower_rewards = frozen(np.array([one.reward for one in self.types]))
        self.check_finite(self.followers, self.follower_rewards)
        if temperature is None:
            self._check_usual_temperature()
        self._available = np.array([one.mdp.available for one in self.types])
        policies = Box(0.0, 1.0, self._available.shape, dtype=np.float64)
        super().__init__(self.limits.space, policies, self.limits)

    def _check_usual_temperature(self) -> None:
        """It suits rewards of about 1. Zero rewards stand for unknown ones, and pass."""
        regrets = [largest_regret(t.mdp, t.reward) for t in self.types if t.temperature is None]
        if 0 < (regret := max(regrets, default=0.0)) < _USUAL_TEMPERATURE:
            raise InputError(
                f"give a temperature: no action loses the follower more than {regret:.3g}, so the "
                f"default of {_USUAL_TEMPERATURE} would make it random. At {regret / 10:.1g} it "
                "mostly follows its rewards"
            )

    def check_finite(self, followers: Population, rewards: Array) -> None:
        """Refuse followers who could earn for ever, at discount 1, under some allowed payments."""
        low, high = self.limits.low, self.limits.farthest
        room = self.limits.budget - low.sum()
        for i, mdp in enumerate(followers.mdps):
            if mdp.discount < 1:
                continue
            payments, temperature = followers.payments[i], followers.temperatures[i]
            unbounded = 1.0 * np.isinf(self.limits.high)
            if (
                unbounded.any()
                and (payments.largest(0 * low, unbounded) > 0)[endless_pairs(mdp)].any()
            ):
                raise InputError(
                    "give max_payment or a budget: at discount 1, a large payment on a cycle would "
                    "let the follower earn for ever"
                )
            try:
                check_finite(mdp, rewards[i] + payments.largest(low, high), temperature)
            except InputError:
                # A budget may not stretch to all bounds at once. Earnings are convex in x, so if
                # any one payment can take all of it, those are the designs to check.
                paid = np.flatnonzero(~payments.is_toll)
                if not len(paid) or (high - low)[paid].min() < room * (1 - 1e-12):
                    raise
                for coordinate in paid:
                    corner = np.where(np.arange(len(low)) == coordinate, high, low)
                    check_finite(mdp, rewards[i] + payments.largest(low, corner), temperature)

    def checked(self, x: ArrayLike) -> Array:
        """The referee also judges payments beyond a default bound, a budget or a site limit."""
        point = validate.array("x", x, self.leader_space.shape)
        low = self.limits.low
        high = self.limits.high if self.mdp.discount == 1 else self._stated
        for i in ((point < low - 1e-12) | (point > high * (1 + 1e-9) + 1e-12)).nonzero()[0][:1]:
            raise InputError(
                f"x[{i}] is {point[i]:g}, outside its bounds [{low[i]:g}, {high[i]:g}]"
            )
        return point

    def payments(self, x: ArrayLike, type: int | None = None) -> Array:
        """``x`` as a ``[state, action]`` table, as announced or as one type meets it."""
        table = self.payment_map if type is None else self.followers.payments[self._type(type)]
        return table(self.checked(x))

    def response(self, x: ArrayLike, type: int = 0) -> Array:
        """One type's best policy, as ``[state, action]``."""
        index = self._type(type)
        return self.followers.respond(self.checked(x), self.follower_rewards)[index].policy

    def responses(self, x: Array) -> Iterator[list[SoftSolution]]:
        """Every type's best response to each row of ``x``."""
        solutions = None
        for row in x:
            solutions = self.followers.respond(row, self.follower_rewards, solutions)
            yield solutions

    def follower_values(self, x: Array) -> Array:
        values = [[one.start_value for one in solutions] for solutions in self.responses(x)]
        means: Array = np.array(values) @ self.followers.shares
        return means

    def type_payoff(self, i: int, x: Array, policy: Array, occupancy: Array) -> float:
        """What type ``i`` earns by a policy with this occupancy, entropy bonus included."""
        bonus = -self.followers.temperatures[i] * np.log(np.where(policy > 0, policy, 1.0))
        reward = self.follower_rewards[i] + self.followers.payments[i](x) + bonus
        return float(np.vdot(occupancy, reward))

    def admit(self, y: Array) -> Array:
        weights = np.maximum(y, 0.0) * self._available
        totals = weights.sum(axis=-1, keepdims=True)
        if not totals.all():
            weights = np.where(totals > 0, weights, self._available)
            totals = weights.sum(axis=-1, keepdims=True)
        policies: Array = weights / totals
        return policies

    def follower_briefing(self) -> dict[str, Any]:
        return self._common(reward=compact(self.follower_rewards))

    def terms_briefing(self) -> dict[str, Any]:
        """The fields of a leader's briefing that say nothing of what anyone wants."""
        return self._common(cost=self.cost, limits=self.limits)

    def payment_columns(self, x: Array) -> dict[str, Any]:
        """A table of the coordinates in use, by state and action name. A toll is negative."""
        used = np.flatnonzero(x)
        states, actions = self.payment_map.labels(used)
        return {
            "state": np.array(states, dtype=str),
            "action": np.array(actions, dtype=str),
            "payment": np.where(self.payment_map.is_toll, -x, x)[used],
        }

    def _common(self, **more: Any) -> dict[str, Any]:
        fields = {"mdp": self.mdp, "temperature": self.followers.temperatures[0]}
        return copy.deepcopy(
            fields | {"payments": self.payment_map, "population": self.followers} | more
        )

    def _type(self, index: int) -> int:
        return validate.whole("type", index, low=0, high=len(self.types) - 1)


def compact(tables: Array) -> Array:
    """A copy of ``[type, state, action]`` tables; of just the table, if there is one type."""
    return np.array(tables[0] if len(tables) == 1 else tables)
