"""A user's levers, checked against the models, as one row for each lever and pair."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.incentive.lever import Lever
from stackelberg.incentive.world import World
from stackelberg.mdp.dynamics import ROUNDING, Reward, frozen
from stackelberg.mdp.mixture import Mixture
from stackelberg.mdp.model import MDP

_END = -1


class _Row(NamedTuple):
    """What one lever says of one pair. A reward that it leaves alone is NaN."""

    owner: int
    pair: int
    successors: Indices = np.zeros(0, dtype=np.intp)
    chances: Array = np.zeros(0)
    leader_reward: float = math.nan
    follower_reward: float = math.nan


class LeverRows:
    """It holds the levers' rewards for the follower, so no leader is handed it."""

    def __init__(self, levers: tuple[Lever, ...], mdps: Sequence[MDP]) -> None:
        self.levers = levers
        self.names = tuple(lever.name for lever in self.levers)
        self.prices = np.array([lever.price for lever in self.levers])
        self.whole: Mask = np.array([lever.whole for lever in self.levers], dtype=bool)
        self._mdp, self._mixtures = mdps[0], dict[MDP, Mixture]()
        self._available = np.logical_or.reduce([mdp.available for mdp in mdps])
        self._moving = np.logical_or.reduce([_moving(mdp) for mdp in mdps])
        rows = [row for i, lever in enumerate(self.levers) for row in self._rows(i, lever)]
        owners, pairs, successors, chances, *rewards = zip(*rows, strict=True)
        self.owners, self.pairs = (frozen(np.array(one, dtype=np.intp)) for one in (owners, pairs))
        self.leader_rewards, self.follower_rewards = np.array(rewards)
        row = np.repeat(np.arange(len(rows)), [len(one) for one in chances])
        successor, chance = np.concatenate(successors), np.concatenate(chances)
        ends = successor == _END
        self._ending = np.bincount(row[ends], chance[ends], len(rows)).astype(np.float64)
        self._stated: Mask = np.bincount(row, minlength=len(rows)) > 0
        self._transitions = sparse.csr_array(
            (chance[~ends], (row[~ends], successor[~ends])), shape=(len(rows), mdps[0].states)
        )

    def __len__(self) -> int:
        return len(self.levers)

    def shared(self) -> sparse.csr_array:
        """``[group, lever]``: each distinct set of several levers that are on one pair."""
        order = np.argsort(self.pairs, kind="stable")
        on_pairs = np.split(self.owners[order], np.flatnonzero(np.diff(self.pairs[order])) + 1)
        groups = list(dict.fromkeys(tuple(one.tolist()) for one in on_pairs if len(one) > 1))
        members = np.array([lever for group in groups for lever in group], dtype=np.intp)
        starts = np.cumsum([0, *map(len, groups)])
        return sparse.csr_array(
            (np.ones(len(members)), members, starts), shape=(len(groups), len(self))
        )

    def check(self, settings: Array) -> None:
        """Raise unless they mix each pair's rows into one."""
        for i in np.flatnonzero((settings < -1e-12) | (settings > 1 + 1e-9))[:1]:
            raise InputError(
                f"the setting of {self.names[i]!r} is {settings[i]:g}, not from 0 to 1"
            )
        weights = settings[self.owners]
        sums = np.bincount(self.pairs, weights)
        for pair in np.flatnonzero(sums > 1 + 1e-9)[:1]:
            sharing = self.owners[(self.pairs == pair) & (weights > 0)][:8]
            raise InputError(
                f"the levers {', '.join(repr(self.names[i]) for i in sharing)} share "
                f"{self._mdp.place(pair)}, so they must sum to at most 1, not {sums[pair]:g}"
            )

    def world(self, mdp: MDP, leader: Reward | None, follower: Reward | None) -> World:
        """The levers in one type's model. Of its reward, only the form goes in."""
        by_next = follower is not None and follower.by_next_state is not None
        rewarded = ~np.isnan(self.follower_rewards) | (by_next & self._moves(mdp))
        if leader is None:
            for row in np.flatnonzero(~np.isnan(self.leader_rewards))[:1]:
                raise InputError(
                    f"lever {self.names[self.owners[row]]!r} has a leader_reward, "
                    "but the leader of this game earns no rewards"
                )
            leader = Reward(np.zeros(mdp.shape))
        changes = self._changes("leader_reward", mdp, leader, self.leader_rewards)
        return World(self._mixture(mdp), self.owners, frozen(changes), frozen(rewarded))

    def follower_changes(self, mdp: MDP, reward: Reward) -> Array:
        """What each row adds to a follower's reward."""
        return self._changes("follower_reward", mdp, reward, self.follower_rewards)

    def _changes(self, name: str, mdp: MDP, reward: Reward, stated: Array) -> Array:
        """A reward that depends on the next state changes with the row, unless one is stated."""
        own = reward.table.ravel()[self.pairs]
        new = np.where(np.isnan(stated), own, stated)
        if reward.by_next_state is not None:
            rows = np.flatnonzero(self._moves(mdp) & np.isnan(stated))
            steps = self.pairs[rows], self._transitions[rows], self._ending[rows]
            new[rows] = mdp.mean_reward(name, reward.by_next_state, *steps) if len(rows) else 0.0
        changes: Array = new - own
        return changes

    def _moves(self, mdp: MDP) -> Mask:
        """The rows that this model takes up. A state that is terminal for a type stays so."""
        moves: Mask = self._stated & _moving(mdp).ravel()[self.pairs]
        return moves

    def _mixture(self, mdp: MDP) -> Mixture:
        if mdp not in self._mixtures:
            moves, count = self._moves(mdp), len(self.pairs)
            both = sparse.vstack([mdp.transitions[self.pairs], self._transitions], format="csr")
            rows = sparse.csr_array(both)[np.arange(count) + count * moves]
            ending = np.where(moves, self._ending, mdp.ending.flat[self.pairs])
            self._mixtures[mdp] = Mixture(mdp, self.pairs, rows, ending)
        return self._mixtures[mdp]

    def _rows(self, owner: int, lever: Lever) -> Iterable[_Row]:
        rows: dict[int, dict[str, Any]] = {}
        for field in ("transitions", "leader_reward", "follower_reward"):
            seen = set[int]()
            for key, given in getattr(lever, field).items():
                where = f"{field}[{key!r:.80}] of lever {lever.name!r}"
                entry = (
                    self._outcomes(where, given)
                    if field == "transitions"
                    else {field: validate.number(where, given)}
                )
                for pair in self._pairs(where, key):
                    if pair in seen:
                        raise InputError(f"{where} repeats {self._mdp.place(pair)}")
                    if field == "transitions" and not self._moving.flat[pair]:
                        raise InputError(f"{where} is in a terminal state, which leads nowhere")
                    seen.add(pair)
                    rows.setdefault(pair, {}).update(entry)
        return [_Row(owner, pair, **entry) for pair, entry in rows.items()]

    def _pairs(self, where: str, key: Any) -> list[int]:
        mdp = self._mdp
        if not isinstance(key, tuple):
            state = mdp.state_index(key, f"the state of {where}")
            return [state * mdp.actions + int(a) for a in np.flatnonzero(self._available[state])]
        if len(key) != 2:
            raise InputError(f"{where} must be under a (state, action) pair or a state")
        pair = mdp.state_index(key[0], f"the state of {where}") * mdp.actions
        pair += mdp.action_index(key[1], f"the action of {where}")
        if not self._available.flat[pair]:
            raise InputError(f"{where} is {mdp.place(pair)}, which is not available")
        return [pair]

    def _outcomes(self, where: str, given: Any) -> dict[str, Any]:
        """A row's successors and their chances, rescaled to sum to 1."""
        mdp = self._mdp
        if isinstance(given, Mapping):
            name = f"a next state in {where}"
            successors = np.array(
                [_END if state is None else mdp.state_index(state, name) for state in given], int
            )
            chances = np.array([validate.number(f"a chance in {where}", p) for p in given.values()])
        elif isinstance(given, Iterable) and not isinstance(given, str):
            successors = np.arange(mdp.states)
            chances = validate.array(where, given, (mdp.states,))
        else:
            raise InputError(f"{where} must be {{next state: chance}}, not {given!r:.80}")
        if (chances < 0).any():
            raise InputError(f"{where} holds {chances.min():g}, which is not a probability")
        if abs(chances.sum() - 1) > ROUNDING:
            raise InputError(f"the chances in {where} sum to {chances.sum():g}, not 1")
        kept = chances > 0
        return {"successors": successors[kept], "chances": chances[kept] / chances.sum()}


def _moving(mdp: MDP) -> Mask:
    moving: Mask = mdp.available & ~mdp.terminal[:, None]
    return moving


def checked_levers(given: object) -> tuple[Lever, ...]:
    """A user's ``levers``, which may be None."""
    if given is None:
        return ()
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise InputError(f"levers must be a list of Lever, not {given!r:.80}")
    levers, first = tuple(given), dict[str, int]()
    for i, lever in enumerate(levers):
        if not isinstance(lever, Lever):
            raise InputError(f"levers[{i}] must be a Lever, not {lever!r:.80}")
        if first.setdefault(lever.name, i) != i:
            raise InputError(
                f"levers[{i}] is named {lever.name!r}, like levers[{first[lever.name]}]"
            )
    return levers
