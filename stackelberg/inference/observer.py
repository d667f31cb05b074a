"""What the leader can tell about the type from its readings, for given policies."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.world import World
from stackelberg.inference import forward_backward as passes
from stackelberg.inference.forward_backward import Readings
from stackelberg.inference.hidden_model import HiddenModel
from stackelberg.mdp.dynamics import ROUNDING, frozen
from stackelberg.mdp.model import MDP

Policies: TypeAlias = Sequence[Array] | Array
"""A ``[state, action]`` policy for each type."""

MAX_HORIZON = 100_000
MAX_STATE_STEPS = 50_000_000
"""The most states times the horizon: a gradient keeps that many numbers for one sequence."""
MAX_READINGS = 50_000_000
"""The most readings that one call draws."""
_MOST_LISTED, _LISTING_WORK = 100_000, 300_000_000
_LONGEST_FAST = 1000


class Evidence(NamedTuple):
    """Sequences of readings, and how likely each type is to produce them."""

    readings: Readings
    """``[sequence, time]``, without repeats."""
    log_likelihood: Array
    """``[sequence, type]``."""
    counts: Array | None
    """How often each type drew each sequence; None if these are all the sequences there are."""

    @property
    def frequency(self) -> Array:
        """P(sequence | type), or its share of that type's draws."""
        if self.counts is None:
            return np.exp(self.log_likelihood)
        shares: Array = self.counts / np.maximum(self.counts.sum(axis=0), 1)
        return shares


class Observer:
    """The types' dynamics and sensors over one horizon. It knows nothing of rewards or payments."""

    def __init__(
        self, mdps: Sequence[MDP], emission: ArrayLike, horizon: int, worlds: Sequence[World] = ()
    ) -> None:
        self.horizon = validate.whole("horizon", horizon, low=0, high=MAX_HORIZON)
        validate.whole("states × horizon", mdps[0].states * self.horizon, 0, MAX_STATE_STEPS)
        self.most_samples = MAX_READINGS // (self.horizon + 1)
        self.emission = _checked_emission(emission, mdps)
        tables = np.broadcast_to(self.emission, (len(mdps), *self.emission.shape[-2:]))
        self.worlds = worlds
        self.models = [
            HiddenModel(mdp, tables[i], worlds[i].mixture if worlds else None)
            for i, mdp in enumerate(mdps)
        ]
        self.symbols: int = self.emission.shape[-1]
        self.work = (self.horizon + 1) * sum(model.edges for model in self.models)
        """The multiplications that the likelihoods of one sequence take."""

    def under(self, mdps: Sequence[MDP]) -> Self:
        """The observer of the types' models under some settings of the levers."""
        if not self.worlds:
            return self
        other = copy.copy(self)
        other.every_sequence = self.every_sequence
        other.models = [model.under(mdp) for model, mdp in zip(self.models, mdps, strict=True)]
        return other

    @cached_property
    def every_sequence(self) -> Readings | None:
        """All sequences that can occur, if there are few enough to go through."""
        most = min(_MOST_LISTED, _LISTING_WORK // max(self.work, (self.horizon + 1) ** 2))
        listed: Readings = np.zeros((0, self.horizon + 1), dtype=np.int64)
        for model in self.models:
            more = model.possible(self.horizon, most)
            if more is None or len(listed := _distinct(np.vstack([listed, more]))[0]) > most:
                return None
        return frozen(listed)

    def sample(
        self, policies: Policies, counts: Iterable[int], rng: np.random.Generator
    ) -> Readings:
        """So many sequences of each type, one type after another."""
        drawn = zip(self.models, policies, counts, strict=True)
        return np.vstack([m.sample(p, int(n), self.horizon, rng) for m, p, n in drawn if n])

    def evidence(
        self, policies: Policies, prior: Array, samples: int | None, rng: np.random.Generator
    ) -> Evidence:
        """About ``samples`` sequences, shared among the types by ``prior``.

        Where no more than that many can occur, or ``samples`` is None, it is each of them once.
        """
        if samples is not None:
            samples = validate.whole("samples", samples, high=self.most_samples)
        every = self.every_sequence
        if every is not None and (samples is None or len(every) <= samples):
            return Evidence(every, self.log_likelihoods(policies, every), None)
        assert samples is not None
        # Two draws are the fewest that give a type's part of the standard error.
        draws = np.where(prior > 0, np.maximum(2, np.rint(prior * samples)), 0).astype(int)
        readings, place = _distinct(self.sample(policies, draws, rng))
        counts = np.zeros((len(readings), len(prior)))
        np.add.at(counts, (place, np.repeat(np.arange(len(prior)), draws)), 1.0)
        return Evidence(readings, self.log_likelihoods(policies, readings), counts)

    def log_likelihoods(self, policies: Policies, readings: Readings) -> Array:
        """ln P(readings | type) as ``[sequence, type]``, for sequences of these policies."""
        pairs = zip(self.models, policies, strict=True)
        return np.column_stack([passes.log_likelihoods(m.chain(p), readings) for m, p in pairs])

    def slopes(
        self, policies: Policies, readings: Readings, weights: Array
    ) -> tuple[list[Array], Array]:
        """The derivative of Σ weights[y, i]·ln P(y | i) by each type's log policy, and with the
        policies held, by the levers' settings."""
        slopes, least = [], 1e-15 * np.abs(weights).max()
        by_setting = np.zeros(self.worlds[0].size if self.worlds else 0)
        for i, (model, policy, column) in enumerate(
            zip(self.models, policies, weights.T, strict=True)
        ):
            used = np.abs(column) > least
            by_edge = passes.edge_slopes(model.chain(policy), readings[used], column[used])
            slopes.append(model.by_log_policy(policy, by_edge))
            for world in self.worlds[i : i + 1]:
                by_setting += world.by_lever(world.mixture.pull(*model.by_model(policy, by_edge)))
        return slopes, by_setting

    def recorded(self, log_policies: Policies, readings: Any, prior: Array, each: bool) -> Array:
        """ln P(readings | type) for a user's sequences, of any lengths and however unlikely.

        One that no type with a positive ``prior`` can produce raises. Unless ``each`` is set, an
        entry that is too small to show in the posterior may be minus infinity, which is quicker.
        """
        policies = [np.exp(log_policy) for log_policy in log_policies]
        groups = _by_length(readings, self.symbols)
        logs = np.full((sum(len(rows) for rows, _ in groups), len(prior)), -np.inf)
        doubtful: dict[int, Readings] = {}
        for rows, block in groups:
            if block.shape[1] == 0:
                logs[rows] = 0.0
            elif block.shape[1] <= _LONGEST_FAST:
                distinct, place = _distinct(block)
                logs[rows] = self.log_likelihoods(policies, distinct)[place]
            decisive = logs[rows].min(axis=1) if each else logs[rows][:, prior > 0].max(axis=1)
            low = decisive < passes.TRUSTED
            doubtful.update(zip(rows[low].tolist(), block[low], strict=True))
        types = zip(self.models, policies, log_policies, strict=True) if doubtful else ()
        chains = [(model.chain(p), model.log_chances(log_p)) for model, p, log_p in types]
        for number, sequence in sorted(doubtful.items()):
            found = np.array([passes.careful_log_likelihood(*chain, sequence) for chain in chains])
            logs[number], step = found[:, 0], int(found[prior > 0, 1].max())
            if step < len(sequence):
                raise InputError(
                    f"no type can produce sequence {number} of the readings: "
                    f"reading {sequence[step]} is impossible at step {step}"
                )
        return logs


def _by_length(readings: Any, symbols: int) -> list[tuple[NDArray[np.intp], Readings]]:
    """A user's sequences, checked: the numbers of those with each length, and their readings."""
    try:
        listed = np.asarray(readings) if hasattr(readings, "__array__") else readings
        sequences = [np.asarray(sequence, dtype=np.float64) for sequence in listed]
        if any(sequence.ndim != 1 for sequence in sequences):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(
            f"readings must be [sequence, time], such as [[0, 1, 0]], not {readings!r:.80}"
        ) from None
    if not sequences:
        raise InputError("readings must hold at least one sequence")
    groups: list[tuple[NDArray[np.intp], Readings]] = []
    lengths = np.array([len(sequence) for sequence in sequences])
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        block = np.array([sequences[row] for row in rows])
        for row, step in np.argwhere(block != np.clip(np.rint(block), 0, symbols - 1))[:1]:
            raise InputError(
                f"sequence {rows[row]} of the readings has {block[row, step]:g} at step {step}, "
                f"but readings are whole numbers from 0 to {symbols - 1}"
            )
        groups.append((rows, block.astype(np.int64)))
    return groups


def _distinct(readings: Readings) -> tuple[Readings, NDArray[np.intp]]:
    """The distinct rows, and where each given row is among them."""
    rows = np.ascontiguousarray(readings).view(f"V{readings.itemsize * readings.shape[1]}")[:, 0]
    _, first, place = np.unique(rows, return_index=True, return_inverse=True)
    return readings[first], place


def _checked_emission(emission: ArrayLike, mdps: Sequence[MDP]) -> Array:
    table, states = validate.array("emission", emission), mdps[0].states
    if table.shape[:-1] not in ((states,), (len(mdps), states)) or table.size == 0:
        raise InputError(
            f"emission must be [state, reading] with {states} states, or one such table for each "
            f"of the {len(mdps)} types, but has shape {table.shape}"
        )
    for place in np.argwhere(table < 0)[:1].tolist():
        raise InputError(f"emission{place} is {table[tuple(place)]:g}, not a probability")
    sums = table.sum(axis=-1)
    for place in np.argwhere(np.abs(sums - 1) > ROUNDING)[:1].tolist():
        whose = f" for type {place[0]}" if len(place) > 1 else ""
        raise InputError(
            f"emission of state {mdps[0].state_label(place[-1])}{whose} sums to "
            f"{sums[tuple(place)]:g}, not 1"
        )
    return frozen(table / sums[..., None])
