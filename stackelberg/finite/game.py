"""What matrix and security games share: a round, and the referee."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit, Game, Outcome
from stackelberg.core.run import TracedRun
from stackelberg.core.streams import Streams
from stackelberg.core.text import counted
from stackelberg.core.validate import Array, Indices
from stackelberg.finite.briefing import FiniteBriefing, PayoffBriefing
from stackelberg.finite.payoffs import Payoff
from stackelberg.finite.response import Players
from stackelberg.finite.strategies import CappedSimplex

Names = Sequence[str] | None

MAX_PAYOFF = 1e30
_TYPED = 1e-6
"""Chances that a user gives may miss their sum by this share of it."""
_MOST_SHOWN = 1_000
"""An exhibit lists at most this many actions, the likeliest first."""
_CHANCES = CappedSimplex(1, exact=True)


class FiniteGame(Game):
    """The follower has a type, drawn anew in each round, and one of finitely many actions.

    Its ``y`` holds the chances of the actions for every type. The leader sees one action.
    """

    briefings = (FiniteBriefing, PayoffBriefing)
    solver = "OptimalCommitment"
    headings: ClassVar[tuple[str, str, str]]
    """What exhibits call a coordinate of ``x``, its size, and an action of the follower."""

    def __init__(
        self,
        leader: Payoff,
        follower: Payoff,
        strategies: CappedSimplex,
        prior: ArrayLike | None,
        temperature: float,
        types: Names,
        labels: tuple[Names, Names],
    ) -> None:
        self.prior = _prior(prior, leader.types)
        self.temperature = validate.number("temperature", temperature, low=0)
        self.types = names("types", types, leader.types)
        self.players = Players(leader, follower, self.prior, self.temperature)
        self.strategies, self._labels = strategies, labels
        super().__init__(
            Box(0.0, 1.0, (leader.size,), dtype=np.float64),
            Box(0.0, 1.0, (leader.types, leader.actions), dtype=np.float64),
        )
        self.project = strategies

    def leader_briefing(self, coupled: bool) -> dict[str, Any]:
        own, other = map(copy.copy, self.players[:2])
        secret = {"follower_payoff": other, "temperature": self.temperature}
        return {"payoff": own, "prior": self.prior} | (secret if coupled else {})

    def follower_briefing(self) -> dict[str, Any]:
        own = copy.copy(self.players.follower)
        return {"payoff": own, "prior": self.prior, "best_response": self.players.respond}

    def observed(self) -> dict[str, Box]:
        return {"action": Box(0, self.players.leader.actions - 1, (1,), dtype=np.int64)}

    def observation_of(self, response: Any) -> dict[str, Any]:
        """``response`` is the follower's action, by name or by index."""
        known = self._labels[1] or ()
        if isinstance(response, str):
            if response not in known:
                listed = ", ".join(known[:8]) + ", ..." * (len(known) > 8) or "none are named"
                raise InputError(f"response {response!r:.60} is no action's name ({listed})")
            response = known.index(response)
        return super().observation_of(response)

    def admit(self, y: Array) -> Array:
        return _CHANCES(y)

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        luck, rows = rng.random(2), np.arange(len(x))
        kind = _drawn(self.prior[None], luck[:, 0])
        action = _drawn(y[rows, kind], luck[:, 1])
        leader, follower = (payoff(x)[rows, kind, action] for payoff in self.players[:2])
        return Outcome(leader, follower, {"action": action[:, None].astype(np.int64)})

    def values(self, x: Array) -> Array:
        return self.players.values(x)

    def follower_values(self, x: Array) -> Array:
        return self.players.mean(self.players.follower, x, self.players.respond(x))

    def realised(self, x: Array, y: Array) -> Array:
        return self.players.mean(self.players.leader, x, y)

    def checked(self, x: ArrayLike) -> Array:
        point, (total, exact) = super().checked(x), (self.strategies.total, self.strategies.exact)
        if self.strategies.excess(point) > _TYPED * max(total, 1):
            limit = "1" if exact else f"at most the {total:,} guards"
            raise InputError(f"x must sum to {limit}, not {point.sum():.10g}")
        return self.strategies(point)

    def outline(self) -> str:
        payoff = self.players.leader
        return f"{payoff.size:,} by {payoff.actions:,} actions, {counted(payoff.types, 'type')}"

    def x_names(self, coordinates: Indices) -> list[str]:
        return _named(self._labels[0], coordinates)

    def y_names(self, coordinates: Indices) -> list[str]:
        kinds, actions = np.unravel_index(coordinates, self.follower_space.shape)
        named = zip(_named(self.types, kinds), _named(self._labels[1], actions), strict=True)
        return [f"{kind}: " * (len(self.prior) > 1) + action for kind, action in named]

    def design_table(self, x: Array) -> dict[str, Any]:
        return {self.headings[0]: self.x_names(np.arange(len(x))), self.headings[1]: x}

    def doing_nothing(self) -> tuple[str, Array]:
        x = self.strategies(np.zeros(self.leader_space.shape))
        return "an even mix of actions" if x.any() else "no guards", x

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        """The strategy and each type's response, by name."""
        x, (coordinate, size, action) = result.strategy, self.headings
        shown = np.sort(np.argsort(-x, kind="stable")[:_MOST_SHOWN])
        own = _named(self._labels[0], shown)
        y = self.players.respond(x[None])[0]
        taken = np.argsort(-y, axis=None, kind="stable")[: min(np.count_nonzero(y), _MOST_SHOWN)]
        kinds, actions = np.unravel_index(np.sort(taken), y.shape)
        answers = {
            "type": _named(self.types, kinds),
            action: _named(self._labels[1], actions),
            "chance": y[kinds, actions],
            "leader_payoff": self.players.leader(x[None])[0, kinds, actions],
            "follower_payoff": self.players.follower(x[None])[0, kinds, actions],
        }
        if len(y) == 1:
            del answers["type"]
        bars: dict[str, Any] = {"name": own, "share": x[shown], "label": f"the leader's {size}"}
        bars |= {"response": _named(self._labels[1], answered := np.unique(actions))}
        bars |= {"response_share": (self.prior @ y)[answered]}
        return [
            Exhibit("strategy", "table", {coordinate: own, size: x[shown]}),
            Exhibit("response", "table", answers),
            Exhibit("commitment", "commitment", bars),
        ]


def payoff_tables(given: Mapping[str, ArrayLike], axes: Sequence[str]) -> list[Array]:
    """Tables of one shape, with a leading axis of types. One without that axis holds for all."""
    tables = {name: validate.array(name, table) for name, table in given.items()}
    for name, table in tables.items():
        if table.ndim - len(axes) not in (0, 1) or not table.size:
            shape = ", ".join(axes)
            raise InputError(f"{name} must be [{shape}] or [type, {shape}], not {table.shape}")
        if max(table.max(), -table.min()) > MAX_PAYOFF:
            place = np.argwhere(np.abs(table) > MAX_PAYOFF)[0].tolist()
            raise InputError(f"{name}{place} is {table[tuple(place)]:g}, beyond ±{MAX_PAYOFF:g}")
    first, fullest = max(tables.items(), key=lambda entry: entry[1].ndim)
    for name, table in tables.items():
        if table.shape != fullest.shape[-table.ndim :]:
            raise InputError(f"{name} has shape {table.shape}, but {first} has {fullest.shape}")
    full = (1, *fullest.shape)[-len(axes) - 1 :]
    return [np.broadcast_to(table, full) for table in tables.values()]


def frame_names(given: Mapping[str, Any], axis: int) -> Names:
    """The labels along one axis of those tables that come from pandas. They must agree."""
    found = {
        name: list(map(str, table.axes[axis]))
        for name, table in given.items()
        if hasattr(table, "iloc") and list(table.axes[axis]) != list(range(table.shape[axis]))
    }
    first = next(iter(found), "")
    for name, labels in found.items():
        for theirs, ours in zip(labels, found[first], strict=True):
            if theirs != ours:
                raise InputError(f"{name} has {theirs!r:.60} where {first} has {ours!r:.60}")
    return found.get(first)


def names(argument: str, given: Names, count: int) -> list[str] | None:
    """As many distinct names as there are things, if any are given."""
    if given is None:
        return None
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(f"{argument} must be a list of names, not {given!r:.80}")
    listed = list(map(str, given))
    if len(listed) != count:
        raise InputError(f"{argument} must have {count:,} names, not {len(listed):,}")
    seen: dict[str, int] = {}
    for place, name in enumerate(listed):
        if seen.setdefault(name, place) != place:
            raise InputError(f"{argument} has {name!r:.60} at both {seen[name]} and {place}")
    return listed


def _prior(given: ArrayLike | None, types: int) -> Array:
    prior = np.full(types, 1 / types) if given is None else validate.array("prior", given, (None,))
    if len(prior) != types:
        raise InputError(f"prior has {len(prior)} entries, but the payoffs have {types} type(s)")
    if prior.min() < 0:
        raise InputError(f"prior[{prior.argmin()}] is {prior.min():g}, but must be at least 0")
    if abs(prior.sum() - 1) > _TYPED:
        raise InputError(f"prior must sum to 1, not {prior.sum():.10g}")
    prior /= prior.sum()
    prior.flags.writeable = False
    return np.asarray(prior)


def _drawn(chances: Array, luck: Array) -> Indices:
    """An index for each uniform number. One of chance 0 is never drawn."""
    ends = np.cumsum(chances, axis=1)
    return np.asarray((ends > luck[:, None] * ends[:, -1:]).argmax(axis=1))


def _named(labels: Names, indices: Indices) -> list[str]:
    return [labels[i] if labels else str(i) for i in indices.tolist()]
