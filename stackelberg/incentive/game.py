"""Incentive design in an MDP (Ma et al., 2025), for one follower or a population."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit, Outcome
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.incentive import exhibits
from stackelberg.incentive.base import PolicyGame, compact
from stackelberg.incentive.follower_type import FollowerType, checked_mdp, checked_types
from stackelberg.incentive.objective import Belief, Outlook
from stackelberg.incentive.population import Population, tables_for
from stackelberg.incentive.robust import Doubt, Robust
from stackelberg.incentive.terms import Span, TermOptions, restated
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP
from stackelberg.mdp.optimal import value_spans
from stackelberg.mdp.recorded import recorded_episodes
from stackelberg.mdp.sampler import MAX_STEPS, sample_episodes, unseen_occupancy

if TYPE_CHECKING:
    from stackelberg.core.result import Result

MAX_TRAJECTORIES = 2_000_000
_GRADIENT_TOLERANCE = 1e-9


class IncentiveGame(PolicyGame):
    """The leader adds payments and tolls to the reward of a follower who plays softmax-optimally.

    Rewards are ``[state, action]`` tables. The leader sees ``trajectories`` episodes a round. With
    ``robust``, ``value`` and ``gradient`` are those of the worst case or the mean. The other
    keywords, such as ``payable``, ``cost`` and ``budget``, are those of ``TermOptions``.
    """

    def __init__(
        self,
        mdp: MDP,
        leader_reward: ArrayLike,
        follower_reward: ArrayLike,
        temperature: float | None = None,
        *,
        trajectories: int = 50,
        robust: Robust | None = None,
        **terms: Unpack[TermOptions],
    ) -> None:
        follower = FollowerType(
            mdp, checked_mdp(mdp).reward_table("follower_reward", follower_reward)
        )
        self._set_up([follower], None, leader_reward, temperature, trajectories, robust, terms)

    @classmethod
    def population(
        cls,
        types: Iterable[FollowerType],
        shares: ArrayLike | None = None,
        *,
        leader_reward: ArrayLike,
        temperature: float | None = None,
        trajectories: int = 50,
        robust: Robust | None = None,
        **terms: Unpack[TermOptions],
    ) -> Self:
        """Several types under one announcement, in equal shares unless these are given.

        ``leader_reward`` is one table, or one for each type.
        """
        game = cls.__new__(cls)
        game._set_up(types, shares, leader_reward, temperature, trajectories, robust, terms)
        return game

    def _set_up(
        self,
        types: Iterable[FollowerType],
        shares: ArrayLike | None,
        leader_reward: ArrayLike,
        temperature: float | None,
        trajectories: int,
        robust: Robust | None,
        terms: TermOptions,
    ) -> None:
        self.trajectories = validate.whole("trajectories", trajectories, high=MAX_TRAJECTORIES)
        types = checked_types("types", types)
        mdps = [one.mdp for one in types]
        self.leader_rewards = tables_for(mdps, "leader_reward", leader_reward)
        if not isinstance(robust, Robust | None):
            raise InputError(f"robust must be Robust(temperatures=...), not {robust!r:.80}")
        models = [types, *(robust.models if robust else ())]
        for i, model in enumerate(models[1:]):
            if (shape := (len(model), *model[0].mdp.shape)) != self.leader_rewards.shape:
                raise InputError(
                    f"robust.models[{i}] has (types, states, actions) = {shape}, "
                    f"but the game has {self.leader_rewards.shape}"
                )
        span = cache(lambda: _span(models, self.leader_rewards))
        super().__init__(types, shares, temperature, span, **terms)
        self.robust, self.belief = robust, self._belief(robust)
        self._nearby = self._outlook(_GRADIENT_TOLERANCE)
        size = self.belief.models[0][1].size * self._nearby.cases
        self.records = int(np.clip(4_000_000 // size, 10, self.records))

    def _belief(self, robust: Robust | None) -> Belief:
        models = [(self.followers, self.follower_rewards)]
        if robust is None:
            return Belief(models)
        shared = self.followers.shares, self.temperature, self.payment_map
        models = [
            (Population.of(types, *shared), np.array([one.reward for one in types]))
            for types in robust.models
        ] or models
        for followers, rewards in models:
            hottest = followers.at(robust.temperatures[1]) if robust.temperatures else followers
            self.check_finite(hottest, rewards)
        return Belief(models, robust.temperatures, robust.criterion)

    def _outlook(self, *tolerance: float) -> Outlook:
        return Outlook(self.belief, self.leader_rewards, self.cost, *tolerance)

    def recipe(self) -> tuple[str, dict[str, Any]]:
        """The public call that builds this game, for a saved session."""
        names = "types", "temperature", "trajectories", "robust"
        given = {"shares": self.followers.shares, "leader_reward": self._leader_reward()}
        given |= {name: getattr(self, name) for name in names}
        return "IncentiveGame.population", given | restated(self.terms)

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        models = self.robust.models if self.robust else ()
        fields = self.terms_briefing() | {
            "reward": self._leader_reward(),
            "trajectories": self.trajectories,
            "doubt": Doubt(self.belief.temperatures, self.belief.criterion, len(models)),
        }
        if coupled:
            fields["follower_reward"] = compact(self.follower_rewards)
            fields["belief"] = copy.deepcopy(self.belief)
        return fields

    def follower_briefing(self) -> dict[str, Any]:
        return super().follower_briefing() | {"leader_reward": self._leader_reward()}

    def _leader_reward(self) -> Array:
        rewards = self.leader_rewards
        return compact(rewards[:1] if (rewards == rewards[0]).all() else rewards)

    def observed(self) -> dict[str, Box]:
        return {"visits": Box(0.0, np.inf, self.mdp.shape, dtype=np.float64)}

    def observation_of(self, response: Any) -> dict[str, Any]:
        """``response`` is a list of episodes, as ``recorded_episodes`` takes them."""
        episodes = recorded_episodes(self.followers.mdps, response)
        return {"visits": episodes.visits(self.mdp.shape), "episodes": episodes}

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        rounds = map(self._round, x, y, rng.generators)
        earned, paid, episodes = zip(*rounds, strict=True)
        visits = np.array([one.visits(self.mdp.shape) for one in episodes], dtype=np.float64)
        return Outcome(np.array(earned), np.array(paid), {"visits": visits}, {"episodes": episodes})

    def _round(
        self, x: Array, policies: Array, rng: np.random.Generator
    ) -> tuple[float, float, Episodes]:
        """The leader's and the followers' mean rewards in a sample of episodes, and the sample."""
        followers, total = self.followers, self.trajectories
        counts = rng.multinomial(total, followers.shares) if len(followers) > 1 else [total]
        parts, occupancies, paid = [], [np.zeros(self.mdp.shape)] * len(followers), 0.0
        for i in np.flatnonzero(counts):
            mdp, policy = followers.mdps[i], policies[i]
            room = MAX_STEPS * int(counts[i]) // total
            parts.append(sample_episodes(mdp, policy, counts[i], rng, room=room))
            seen = parts[-1].occupancy(mdp.shape, mdp.discount)
            occupancies[i] = seen + unseen_occupancy(mdp, policy, parts[-1])
            paid += counts[i] / total * self.type_payoff(int(i), x, policy, occupancies[i])
        drawn = replace(followers, shares=tuple(count / total for count in counts))
        earned = drawn.net_value(x, occupancies, self.cost, self.leader_rewards)
        if len(parts) > 1:  # Their order would give away their types.
            return earned, paid, Episodes.join(parts).take(rng.permutation(total))
        return earned, paid, parts[0]

    def values(self, x: Array) -> Array:
        return np.array(list(map(self._outlook().value, x)))

    def gradient(self, x: ArrayLike) -> Array:
        """The exact gradient of ``value``. Its solves start from those of the last call."""
        return self._nearby.gradient(self.checked(x))[1]

    def value_at(self, x: ArrayLike, temperature: float) -> float:
        """The leader's payoff if the followers turn out to have another temperature."""
        temperature = validate.positive("temperature", temperature)
        for followers, rewards in self.belief.models:
            self.check_finite(followers.at(temperature), rewards)
        belief = self.belief._replace(temperatures=(temperature, temperature))
        return Outlook(belief, self.leader_rewards, self.cost).value(self.checked(x))

    def occupancies(self, x: ArrayLike) -> Array:
        """The discounted number of times that each ``[type, state, action]`` is taken."""
        solutions = next(self.responses(self.checked(x)[None]))
        return np.array([solution.chain.occupancy() for solution in solutions])

    def realised(self, x: Array, y: Array) -> Array:
        followers, terms = self.followers, (self.cost, self.leader_rewards)
        occupancies = map(followers.occupancies, y)
        return np.array(
            [followers.net_value(*one, *terms) for one in zip(x, occupancies, strict=True)]
        )

    def measures(self, x: Array) -> dict[str, Any]:
        followers, rows = self.followers, []
        for row, solutions in zip(x, self.responses(x), strict=True):
            occupancies = [solution.chain.occupancy() for solution in solutions]
            gross = followers.net_value(row, occupancies, self.cost, self.leader_rewards, 0.0)
            own = np.dot(followers.shares, [solution.start_value for solution in solutions])
            rows.append((gross, own, followers.cost(self.cost, row, solutions)))
        names = ("leader_value", "follower_value", "cost_paid")
        columns = dict(zip(names, np.array(rows).T, strict=True))
        is_toll = self.payment_map.is_toll
        for name, part in (("total_payment", ~is_toll), ("total_toll", is_toll)):
            if part.any():
                columns[name] = x[:, part].sum(axis=1)
        return columns | {"sites_used": np.array([len(self.limits.used(row)) for row in x])}

    def exhibits(self, result: "Result") -> list[Exhibit]:
        return exhibits.explain(self, result.strategy, result.report.get("plain"))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_nearby": self._outlook(_GRADIENT_TOLERANCE)}


def _span(models: Iterable[Iterable[FollowerType]], leader_rewards: Array) -> Span:
    spans = [
        (one.mdp.initial, value_spans(one.mdp, reward))
        for types in models
        for one, reward in zip(types, leader_rewards, strict=True)
    ]
    return Span(max(start @ each for start, each in spans), max(each.max() for _, each in spans))
