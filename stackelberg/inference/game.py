"""Active inference through incentive design (Wei et al., 2026)."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.game import Exhibit, Outcome
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.incentive.base import PolicyGame
from stackelberg.incentive.briefing import PolicyBriefing
from stackelberg.incentive.contributions import design_tables
from stackelberg.incentive.follower_type import FollowerType, checked_types
from stackelberg.incentive.payoff import Payoff, Play
from stackelberg.incentive.response import Response
from stackelberg.incentive.terms import Span, TermOptions, restated
from stackelberg.inference.briefing import InferenceBriefing
from stackelberg.inference.confusion import Confusion, confusion
from stackelberg.inference.entropy import Estimate, bits, conditional_entropy, posterior
from stackelberg.inference.observer import Evidence, Observer
from stackelberg.inference.problem import InferenceProblem
from stackelberg.mdp.dynamics import distribution, frozen

MAX_OBSERVED = 2_000_000
"""The most readings in one round."""
_REFEREE = 1000
"""The referee's key among random streams. No agent has it, so none is fitted on its samples."""


class InferenceGame(PolicyGame):
    """The leader pays so that noisy readings of the follower's states give away its type.

    ``emission`` is ``[state, reading]``, or one such table for each type. An episode yields
    ``horizon + 1`` readings, and a round has ``trajectories`` episodes, 50 by default. Each one's
    type is drawn from ``prior``. With ``fixed_type``, it is drawn once for the whole run, and a
    round is one episode by default. The other keywords are those of ``TermOptions``.

    Entropies are in bits. The referee goes through all sequences if they are few, and otherwise
    through ``game.samples`` sampled ones. Methods that take ``samples`` draw about that many, and
    are exact if no more than that can occur. The same arguments always give the same figure.
    """

    records, briefings = 24, (InferenceBriefing, PolicyBriefing)
    solver = "GlobalInferenceDesign"

    def __init__(
        self,
        types: Iterable[FollowerType],
        emission: ArrayLike,
        horizon: int = 20,
        temperature: float | None = None,
        prior: ArrayLike | None = None,
        *,
        trajectories: int | None = None,
        fixed_type: bool = False,
        **terms: Unpack[TermOptions],
    ) -> None:
        types = checked_types("types", types)
        even = np.full(len(types), 1 / len(types))
        self.prior = frozen(distribution("prior", even if prior is None else prior, len(types)))
        entropy = float(bits(self.prior))
        super().__init__(types, self.prior, temperature, lambda _: Span(entropy, entropy), **terms)
        population = self.followers.population
        self.observer = Observer(population.mdps, emission, horizon, population.worlds)
        self.emission, self.horizon = self.observer.emission, self.observer.horizon
        self.fixed_type = validate.flag("fixed_type", fixed_type)
        most = MAX_OBSERVED // (self.horizon + 1)
        count = (1 if fixed_type else min(50, most)) if trajectories is None else trajectories
        self.trajectories = validate.whole("trajectories", count, high=most)
        wanted = int(np.clip(1e9 // self.observer.work, 200, 20_000))
        self.samples = min(wanted, self.observer.most_samples)
        self._payoff = Payoff(None, self.cost)
        self.problem = InferenceProblem(self.followers, self.observer, self.cost)

    def entropy(self, x: ArrayLike, samples: int | None = None, seed: int = 0) -> Estimate:
        """H(type | readings) and its standard error."""
        return conditional_entropy(self._judge(self.checked(x), samples, seed)[1], self.prior)

    def gradient(self, x: ArrayLike, samples: int | None = None, seed: int = 0) -> Array:
        """The gradient of ``value``."""
        return self.problem.gradient(*self._judge(self.checked(x), samples, seed))

    def confusion(self, x: ArrayLike, samples: int | None = None, seed: int = 0) -> Confusion:
        """How often each type is taken for each other one. All types are sampled alike."""
        even = np.full(len(self.types), 1 / len(self.types))
        response = self.followers.respond(self.checked(x))
        return confusion(
            self._evidence(response, response.policies, even, samples, seed), self.prior
        )

    def log_likelihood(self, x: ArrayLike, readings: Any) -> Array:
        """ln P(readings | type) as ``[sequence, type]``. Sequences may have any lengths."""
        return self.problem.recorded(self.followers.respond(self.checked(x)), readings)

    def posterior(self, x: ArrayLike, readings: Any) -> Array:
        """P(type | readings) as ``[sequence, type]``, for each sequence by itself."""
        response = self.followers.respond(self.checked(x))
        return posterior(self.problem.recorded(response, readings, each=False), self.prior)

    def recipe(self) -> tuple[str, dict[str, Any]]:
        """The public call that builds this game, for a saved session."""
        names = "types", "emission", "horizon", "temperature", "prior", "trajectories", "fixed_type"
        return "InferenceGame", {name: getattr(self, name) for name in names} | restated(self.terms)

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        names = ("types", "prior", "emission", "horizon", "observer", "trajectories", "fixed_type")
        known = {name: getattr(self, name) for name in (*names, "followers")}
        return self.terms_briefing() | copy.deepcopy(known)

    def observed(self) -> dict[str, Box]:
        shape = (self.trajectories, self.horizon + 1)
        return {"readings": Box(0, self.observer.symbols - 1, shape, dtype=np.int64)}

    def draw_hidden(self, rng: Streams) -> dict[str, Any]:
        if not self.fixed_type:
            return {}
        return {"type": [int(one.choice(len(self.prior), p=self.prior)) for one in rng.generators]}

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        shares = [self.prior] * len(x)
        if self.fixed_type:
            shares = list(np.eye(len(self.prior))[hidden["type"]])
        earned, paid, readings = zip(*map(self._round, x, y, shares, rng.generators), strict=True)
        return Outcome(np.array(earned), np.array(paid), {"readings": np.array(readings)})

    def _round(
        self, x: Array, policies: Array, shares: Array, rng: np.random.Generator
    ) -> tuple[float, float, Any]:
        """The two players' rewards, and the readings in an order that hides their types."""
        counts = rng.multinomial(self.trajectories, shares)
        play, paid = self.play_of(x, policies), 0.0
        observer = self.observer.under(play.population.mdps)
        readings = rng.permutation(observer.sample(policies, counts, rng)).astype(np.int64)
        belief = posterior(observer.log_likelihoods(policies, readings), self.prior)
        for i in np.flatnonzero(shares).tolist():
            paid += shares[i] * self.type_payoff(i, x, policies[i], play.occupancies[i])
        return self._payoff.value(play) - bits(belief).mean(), paid, readings

    def values(self, x: Array) -> Array:
        return np.array([self.problem.value(*self._judge(row)) for row in x])

    def realised(self, x: Array, y: Array) -> Array:
        """As ``values``, for a leader who knows the policies that were played."""
        payoffs, settings = np.empty(len(x)), x[:, self.payment_map.amounts :]
        for i, (row, policies) in enumerate(zip(x, y, strict=True)):
            if i == 0 or (policies != y[i - 1]).any() or (settings[i] != settings[i - 1]).any():
                play = self.play_of(row, policies)
                entropy = conditional_entropy(
                    self._evidence(play, policies, self.prior), self.prior
                )
            payoffs[i] = self._payoff.value(play._replace(x=row)) - entropy.value
        return payoffs

    def measures(self, x: Array) -> dict[str, Any]:
        rows = []
        for row in x:
            response, evidence = self._judge(row)
            accuracy = confusion(evidence, self.prior).accuracy.value
            cost = self._payoff.spent(response)
            paid = row[: self.payment_map.amounts].sum()
            rows.append((*conditional_entropy(evidence, self.prior), accuracy, cost, paid))
        names = ("entropy", "entropy_error", "accuracy", "cost_paid", "total_payment")
        return dict(zip(names, np.array(rows).T, strict=True)) | super().measures(x)

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        x = result.strategy
        tables = self.confusion(np.zeros(len(x))), self.confusion(x)
        data = {
            name: np.array([getattr(one, name) for one in tables]) for name in Confusion._fields
        }
        data["types"] = np.array([one.name or str(i) for i, one in enumerate(self.types)])
        # Each contribution takes a large sample, which only the few levers of a design are worth.
        listed = design_tables(self.value if self.payment_map.levers else None, self.payment_map, x)
        return [*listed, Exhibit("confusion", "confusion", data)]

    def _judge(
        self, x: Array, samples: int | None = None, seed: int = 0
    ) -> tuple[Response, Evidence]:
        response = self.followers.respond(x)
        return response, self._evidence(response, response.policies, self.prior, samples, seed)

    def _evidence(
        self,
        play: Play | Response,
        policies: Any,
        shares: Array,
        samples: int | None = None,
        seed: int = 0,
    ) -> Evidence:
        if samples is None and self.observer.every_sequence is None:
            samples = self.samples
        stream = Streams([validate.whole("seed", seed, low=0)], _REFEREE)
        observer = self.observer.under(play.population.mdps)
        return observer.evidence(policies, shares, samples, stream.generators[0])
