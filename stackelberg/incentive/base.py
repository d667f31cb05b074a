"""What the games share in which the leader announces payments and the follower plays policies."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, Unpack

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.text import counted
from stackelberg.core.validate import Array, Indices
from stackelberg.incentive.follower_type import FollowerType, checked_types
from stackelberg.incentive.lever_rows import LeverRows
from stackelberg.incentive.payoff import Play
from stackelberg.incentive.population import Population
from stackelberg.incentive.response import Followers, Response
from stackelberg.incentive.terms import Span, TermOptions, build_terms
from stackelberg.incentive.traps import check_levers
from stackelberg.mdp.dynamics import Reward, frozen
from stackelberg.mdp.finite import check_finite
from stackelberg.mdp.optimal import largest_regret
from stackelberg.mdp.reach import endless_pairs
from stackelberg.optimize.mixed_limits import MixedLimits

_USUAL_TEMPERATURE = 0.1


class PolicyGame(Game):
    """Types of follower, the terms of payment, and the followers' side of the referee.

    ``span`` works out the leader's best value less its worst, with any levers. ``leader`` is its
    reward for each type, if it has one.
    """

    def __init__(
        self,
        types: Iterable[FollowerType],
        shares: ArrayLike | None,
        temperature: float | None,
        span: Callable[[LeverRows | None], Span],
        leader: Sequence[Reward] | None = None,
        **terms: Unpack[TermOptions],
    ) -> None:
        self.types = checked_types("types", types)
        self.temperature = validate.positive(
            "temperature", _USUAL_TEMPERATURE if temperature is None else temperature
        )
        self.mdp, self._leader = self.types[0].mdp, leader
        self.terms = build_terms([one.mdp for one in self.types], span, terms)
        self.payment_map, self.cost, self.limits, self._stated = self.terms[:4]
        self.followers = self.followers_of(self.types, shares)
        self.follower_rewards = self.followers.rewards
        self.check_finite(self.followers)
        if temperature is None:
            self._check_usual_temperature()
        self._available = np.array([one.mdp.available for one in self.types])
        policies = Box(0.0, 1.0, self._available.shape, dtype=np.float64)
        super().__init__(self.limits.space, policies, self.limits)

    def followers_of(self, types: Sequence[FollowerType], shares: ArrayLike | None) -> Followers:
        """Some types under this game's payments and levers."""
        worlds, changes = [], None
        if levers := self.terms.levers:
            for i, one in enumerate(types):
                leader = self._leader[i] if self._leader else None
                worlds.append(levers.world(one.mdp, leader, one.stated_reward))
            if any(world.rewarded.any() for world in worlds):
                rows = [levers.follower_changes(one.mdp, one.stated_reward) for one in types]
                changes = frozen(np.array(rows))
        population = Population.of(types, shares, self.temperature, self.payment_map, worlds)
        return Followers(population, frozen(np.array([one.reward for one in types])), changes)

    def _check_usual_temperature(self) -> None:
        """It suits rewards of about 1. Zero rewards stand for unknown ones, and pass."""
        regrets = [largest_regret(t.mdp, t.reward) for t in self.types if t.temperature is None]
        if 0 < (regret := max(regrets, default=0.0)) < _USUAL_TEMPERATURE:
            raise InputError(
                f"give a temperature: no action loses the follower more than {regret:.3g}, so the "
                f"default of {_USUAL_TEMPERATURE} would make it random. At {regret / 10:.1g} it "
                "mostly follows its rewards"
            )

    def check_finite(self, followers: Followers) -> None:
        """Refuse followers who could earn for ever, at discount 1, under some allowed design."""
        low, high = self.limits.low, self.limits.farthest
        room = self.limits.budget - low.sum()
        population = followers.population
        followers = followers.amid(0 * followers.rewards)  # No load gives higher rewards than none.
        for i, mdp in enumerate(population.mdps):
            if mdp.discount < 1:
                continue
            payments = population.payments[i]
            endless = (
                population.worlds[i].mixture.endless
                if population.worlds
                else partial(endless_pairs, mdp)
            )
            unbounded = 1.0 * np.isinf(self.limits.high)
            if unbounded.any() and (payments.largest(0 * low, unbounded) > 0)[endless()].any():
                raise InputError(
                    "give max_payment or a budget: at discount 1, a large payment on a cycle would "
                    "let the follower earn for ever"
                )
            try:
                self._check_type(followers, i, payments.largest(low, high))
            except InputError:
                # A budget may not stretch to all bounds at once. Earnings are convex in x, so if
                # any one payment can take all of it, those are the designs to check.
                paid = np.flatnonzero(payments.is_payment)
                if not len(paid) or (high - low)[paid].min() < room * (1 - 1e-12):
                    raise
                for coordinate in paid:
                    corner = np.where(np.arange(len(low)) == coordinate, high, low)
                    self._check_type(followers, i, payments.largest(low, corner))

    def _check_type(self, followers: Followers, i: int, paid: Array) -> None:
        population, reward = followers.population, followers.rewards[i] + paid
        check_finite(population.mdps[i], reward, population.temperatures[i])
        if isinstance(self.limits, MixedLimits):
            world, added = population.worlds[i], followers.changes(i)
            names, temperature = self.payment_map.levers, population.temperatures[i]
            check_levers(world, self.limits, names, reward, added, temperature)

    def checked(self, x: ArrayLike) -> Array:
        """The referee also judges designs beyond a default bound, a budget or a limit on number,
        and a whole lever that is pulled part of the way."""
        point = validate.array("x", x, self.leader_space.shape)
        low = self.limits.low
        high = self.limits.high if self.mdp.discount == 1 else self._stated
        for i in ((point < low - 1e-12) | (point > high * (1 + 1e-9) + 1e-12)).nonzero()[0][:1]:
            raise InputError(
                f"x[{i}] is {point[i]:g}, outside its bounds [{low[i]:g}, {high[i]:g}]"
            )
        if self.terms.levers:
            self.terms.levers.check(point[self.payment_map.amounts :])
        return point

    def outline(self) -> str:
        layout = self.payment_map
        sizes = {"state": self.mdp.states, "action": self.mdp.actions, "type": len(self.types)}
        sizes |= {"payment": int(layout.is_payment.sum()), "toll": int(layout.is_toll.sum())}
        sizes |= {"lever": len(layout.levers)}
        return ", ".join(counted(size, noun) for noun, size in sizes.items() if size)

    def x_names(self, coordinates: Indices) -> list[str]:
        return self.payment_map.names(coordinates)

    def y_names(self, coordinates: Indices) -> list[str]:
        mdp, several = self.mdp, len(self.types) > 1
        return [
            f"{self.types[kind].name or kind}: " * several + mdp.place(pair)
            for kind, pair in (divmod(int(i), mdp.states * mdp.actions) for i in coordinates)
        ]

    def design_table(self, x: Array) -> dict[str, Any]:
        """The payments, tolls and levers in use. A toll is negative."""
        layout, used = self.payment_map, np.flatnonzero(x)
        if not (layout.amounts and layout.levers):
            return layout.columns(x) if layout.amounts else layout.lever_columns(x)
        return {"change": layout.names(used), "amount": np.where(layout.is_toll, -x, x)[used]}

    def doing_nothing(self) -> tuple[str, Array]:
        layout, x = self.payment_map, self.limits.low.copy()
        offered = layout.is_payment.any(), layout.is_toll.any(), layout.levers
        unused = " or ".join(compress(("payments", "tolls", "levers"), offered))
        return "the least that is allowed" if x.any() else f"no {unused}", x

    def payments(self, x: ArrayLike, type: int | None = None) -> Array:
        """``x`` as a ``[state, action]`` table, as announced or as one type meets it."""
        table = (
            self.payment_map
            if type is None
            else self.followers.population.payments[self._type(type)]
        )
        return table(self.checked(x))

    def response(self, x: ArrayLike, type: int = 0) -> Array:
        """One type's best policy, as ``[state, action]``."""
        index = self._type(type)
        return self.followers.respond(self.checked(x)).policies[index]

    def responses(self, x: Array) -> Iterator[Response]:
        """The best response to each row of ``x``."""
        response = None
        for row in x:
            yield (response := self.followers.respond(row, response))

    def play_of(self, x: Array, policies: Array) -> Play:
        population = self.followers.population.under(x)
        return Play(population, x, population.occupancies(policies))

    def follower_values(self, x: Array) -> Array:
        return np.array([response.value for response in self.responses(x)])

    def type_payoff(self, i: int, x: Array, policy: Array, occupancy: Array) -> float:
        """What type ``i`` earns by a policy with this occupancy, entropy bonus included."""
        bonus = -self.followers.population.temperatures[i] * np.log(
            np.where(policy > 0, policy, 1.0)
        )
        return float(np.vdot(occupancy, self.followers.reward(i, x) + bonus))

    def admit(self, y: Array) -> Array:
        weights = np.maximum(y, 0.0) * self._available
        totals = weights.sum(axis=-1, keepdims=True)
        if not totals.all():
            weights = np.where(totals > 0, weights, self._available)
            totals = weights.sum(axis=-1, keepdims=True)
        policies: Array = weights / totals
        return policies

    def follower_briefing(self) -> dict[str, Any]:
        fields = self._common(reward=compact(self.follower_rewards))
        followers = replace(self.followers, population=fields["population"])
        return fields | {
            "followers": followers,
            "best_response": partial(_best_policies, followers),
        }

    def best_responses(self, x: Array) -> Array:
        return _best_policies(self.followers, x)

    def terms_briefing(self) -> dict[str, Any]:
        """The fields of a leader's briefing that say nothing of what anyone wants."""
        return self._common(cost=self.cost, limits=self.limits)

    def _common(self, **more: Any) -> dict[str, Any]:
        fields = {"mdp": self.mdp, "temperature": self.followers.population.temperatures[0]}
        return copy.deepcopy(
            fields | {"payments": self.payment_map, "population": self.followers.population} | more
        )

    def _type(self, index: int) -> int:
        return validate.whole("type", index, low=0, high=len(self.types) - 1)


def _best_policies(followers: Followers, x: Array) -> Array:
    return np.array([followers.respond(row).policies for row in x])


def compact(tables: Array) -> Array:
    """A copy of ``[type, state, action]`` tables; of just the table, if there is one type."""
    return np.array(tables[0] if len(tables) == 1 else tables)
