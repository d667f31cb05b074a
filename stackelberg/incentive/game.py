"""Incentive design in an MDP (Ma et al., 2025), for one follower or a population."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit, Outcome
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.incentive import exhibits
from stackelberg.incentive.base import PolicyGame, compact
from stackelberg.incentive.briefing import IncentiveBriefing, PolicyBriefing
from stackelberg.incentive.crowd import Crowd
from stackelberg.incentive.crowding import Congestion, Crowding
from stackelberg.incentive.evaluator import Evaluator
from stackelberg.incentive.follower_type import FollowerType, checked_mdp, checked_types
from stackelberg.incentive.payoff import Payoff, Play
from stackelberg.incentive.population import rewards_for, stacked
from stackelberg.incentive.response import Followers
from stackelberg.incentive.robust import AmbiguitySet, Robust, Robustness
from stackelberg.incentive.terms import Span, TermOptions, restated
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP
from stackelberg.mdp.recorded import recorded_episodes
from stackelberg.mdp.sampler import MAX_STEPS, sample_episodes, unseen_occupancy

MAX_TRAJECTORIES = 2_000_000
_GRADIENT_TOLERANCE = 1e-9


class IncentiveGame(PolicyGame):
    """The leader adds payments and tolls to the reward of a follower who plays softmax-optimally.

    Rewards are ``[state, action]`` tables. The leader sees ``trajectories`` episodes a round. With
    ``robust``, ``value`` and ``gradient`` are those of the worst case or the mean. The other
    keywords, such as ``payable``, ``levers`` and ``budget``, are those of ``TermOptions``.

    A list of types, with their ``shares``, may stand for ``mdp`` and ``follower_reward``. With
    ``crowding``, the followers are in equilibrium with each other.
    """

    briefings, extras = (IncentiveBriefing, PolicyBriefing), ("episodes",)
    solver = "GlobalDesign"

    def __init__(
        self,
        mdp: MDP | Sequence[FollowerType],
        leader_reward: ArrayLike,
        follower_reward: ArrayLike | None = None,
        temperature: float | None = None,
        *,
        shares: ArrayLike | None = None,
        trajectories: int = 50,
        robust: Robust | None = None,
        crowding: Crowding | None = None,
        **terms: Unpack[TermOptions],
    ) -> None:
        if follower_reward is not None or isinstance(mdp, MDP):
            model = checked_mdp(mdp)
            mdp = [FollowerType(model, model.reward("follower_reward", follower_reward).given)]
        types = checked_types("types", mdp)
        self.trajectories = validate.whole("trajectories", trajectories, high=MAX_TRAJECTORIES)
        leader = rewards_for([one.mdp for one in types], "leader_reward", leader_reward)
        self.leader_rewards = stacked(leader)
        if not isinstance(robust, Robust | None):
            raise InputError(f"robust must be Robust(temperatures=...), not {robust!r:.80}")
        models = robust.models if robust else ()
        for i, other in enumerate(models):
            if (shape := (len(other), *other[0].mdp.shape)) != self.leader_rewards.shape:
                raise InputError(
                    f"robust.models[{i}] has (types, states, actions) = {shape}, "
                    f"but the game has {self.leader_rewards.shape}"
                )
        mdps = [[one.mdp for one in model] for model in (types, *models)]
        self.crowding = crowding
        self._congestion = None if crowding is None else Congestion.checked(crowding, mdps[0])
        super().__init__(
            types, shares, temperature, partial(Span.of, mdps, leader), leader, **terms
        )
        self.robust, self.ambiguity = robust, self._ambiguity(robust)
        self.payoff = Payoff(self.leader_rewards, self.cost)
        self._nearby = Evaluator(self.ambiguity, self.payoff, _GRADIENT_TOLERANCE)
        size = self.leader_rewards.size * self._nearby.cases
        self.records = int(np.clip(4_000_000 // size, 10, self.records))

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
        crowding: Crowding | None = None,
        **terms: Unpack[TermOptions],
    ) -> Self:
        """Several types under one announcement, in equal shares unless these are given.

        ``leader_reward`` is one table, or one for each type.
        """
        return cls(
            checked_types("types", types),
            leader_reward,
            temperature=temperature,
            shares=shares,
            trajectories=trajectories,
            robust=robust,
            crowding=crowding,
            **terms,
        )

    def followers_of(self, types: Sequence[FollowerType], shares: ArrayLike | None) -> Followers:
        return Crowd.of(super().followers_of(types, shares), self._congestion)

    def _ambiguity(self, robust: Robust | None) -> AmbiguitySet:
        if robust is None:
            return AmbiguitySet([self.followers])
        shares = self.followers.population.shares
        models = [self.followers_of(types, shares) for types in robust.models] or [self.followers]
        for one in models:
            self.check_finite(one.at(robust.temperatures[1]) if robust.temperatures else one)
        return AmbiguitySet(models, robust.temperatures, robust.criterion)

    def recipe(self) -> tuple[str, dict[str, Any]]:
        """The public call that builds this game, for a saved session."""
        names = "types", "temperature", "trajectories", "robust", "crowding"
        given = {"shares": self.followers.population.shares, "leader_reward": self._leader_reward()}
        if self._leader and self._leader[0].by_next_state is not None:
            given["leader_reward"] = self._leader[0].given
        given |= {name: getattr(self, name) for name in names}
        return "IncentiveGame.population", given | restated(self.terms)

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        models = self.robust.models if self.robust else ()
        fields = self.terms_briefing() | {
            "reward": self._leader_reward(),
            "trajectories": self.trajectories,
            "crowded": self.crowding and self.crowding.over,
            "robustness": Robustness(
                self.ambiguity.temperatures, self.ambiguity.criterion, len(models)
            ),
        }
        if coupled:
            fields["follower_reward"] = compact(self.follower_rewards)
            fields["followers"] = copy.deepcopy(self.followers)
            fields["ambiguity"] = copy.deepcopy(self.ambiguity)
        return fields

    def follower_briefing(self) -> dict[str, Any]:
        return super().follower_briefing() | {"leader_reward": self._leader_reward()}

    def _leader_reward(self) -> Array:
        rewards = self.leader_rewards
        return compact(rewards[:1] if (rewards == rewards[0]).all() else rewards)

    def observed(self) -> dict[str, Box]:
        return {"visits": Box(0.0, np.inf, self.mdp.shape, dtype=np.float64)}

    def observation_of(self, response: Any) -> dict[str, Any]:
        return self.observation_under(self.limits.low, response)

    def observation_under(self, x: Array, response: Any) -> dict[str, Any]:
        """``response`` is a list of episodes, as ``recorded_episodes`` takes them."""
        episodes = recorded_episodes(self.followers.population.under(x).mdps, response)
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
        followers, total = self.followers.population.under(x), self.trajectories
        counts = rng.multinomial(total, followers.shares) if len(followers) > 1 else [total]
        parts, occupancies, paid = [], [np.zeros(self.mdp.shape)] * len(followers), 0.0
        for i in np.flatnonzero(counts):
            mdp, policy = followers.mdps[i], policies[i]
            room = MAX_STEPS * int(counts[i]) // total
            parts.append(sample_episodes(mdp, policy, counts[i], rng, room=room))
            seen = parts[-1].occupancy(mdp.shape, mdp.discount)
            occupancies[i] = seen + unseen_occupancy(mdp, policy, parts[-1])
            paid += counts[i] / total * self.type_payoff(int(i), x, policy, occupancies[i])
        if congestion := self._congestion:
            costs = congestion(congestion.load(followers.shares, followers.occupancies(policies)))
            paid -= float(costs @ congestion.load(np.divide(counts, total).tolist(), occupancies))
        earned = self.payoff.value(Play(followers.mixed(np.divide(counts, total)), x, occupancies))
        if len(parts) > 1:  # Their order would give away their types.
            return earned, paid, Episodes.join(parts).take(rng.permutation(total))
        return earned, paid, parts[0]

    def values(self, x: Array) -> Array:
        return np.array(list(map(Evaluator(self.ambiguity, self.payoff).value, x)))

    def gradient(self, x: ArrayLike) -> Array:
        """The exact gradient of ``value``. Its solves start from those of the last call."""
        return self._nearby.gradient(self.checked(x))[1]

    def value_at(self, x: ArrayLike, temperature: float) -> float:
        """The leader's payoff if the followers turn out to have another temperature."""
        temperature = validate.positive("temperature", temperature)
        for followers in self.ambiguity.models:
            self.check_finite(followers.at(temperature))
        at_it = self.ambiguity._replace(temperatures=(temperature, temperature))
        return Evaluator(at_it, self.payoff).value(self.checked(x))

    def occupancies(self, x: ArrayLike) -> Array:
        """The discounted number of times that each ``[type, state, action]`` is taken."""
        return np.array(self.followers.respond(self.checked(x)).occupancies)

    def realised(self, x: Array, y: Array) -> Array:
        return np.array([self.payoff.value(play) for play in map(self.play_of, x, y)])

    def measures(self, x: Array) -> dict[str, Any]:
        payoff = self.payoff
        rows = [(payoff.earned(one), one.value, payoff.spent(one)) for one in self.responses(x)]
        names = ("leader_value", "follower_value", "cost_paid")
        columns = dict(zip(names, np.array(rows).T, strict=True))
        layout = self.payment_map
        for name, part in (("total_payment", layout.is_payment), ("total_toll", layout.is_toll)):
            if part.any():
                columns[name] = x[:, part].sum(axis=1)
        if layout.amounts:
            columns["sites_used"] = np.array([len(self.limits.used(row)) for row in x])
        if layout.levers:
            columns["levers_used"] = np.count_nonzero(x[:, layout.amounts :], axis=1)
        return columns

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        evaluator, plain = Evaluator(self.ambiguity, self.payoff), result.report.get("plain")
        return exhibits.explain(self, evaluator, result.strategy, plain)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_nearby": Evaluator(self.ambiguity, self.payoff, _GRADIENT_TOLERANCE)}
