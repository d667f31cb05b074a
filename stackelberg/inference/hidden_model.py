"""One type as the leader sees it: a policy turns its MDP and its sensors into a hidden chain."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from stackelberg.core.validate import Array, Indices
from stackelberg.inference.forward_backward import Chain, Readings
from stackelberg.mdp.dynamics import frozen
from stackelberg.mdp.mixture import Mixture, with_entries
from stackelberg.mdp.model import MDP
from stackelberg.mdp.sampler import sample_paths

_STEPS_AT_ONCE = 1_000_000


class HiddenModel:
    """``emission`` is ``[state, reading]``. Once an episode ends, its last state keeps being read.

    A terminal state leads to itself. A state that only some steps end from has a resting twin,
    numbered after all the states, which shows the same readings and is never left.

    Given a ``mixture`` of the model, it has an edge for every step that any weights allow.
    """

    def __init__(self, mdp: MDP, emission: Array, mixture: Mixture | None = None) -> None:
        self.mdp = mdp = mdp if mixture is None else mixture.frame
        moves, ending = mdp.transitions.tocoo(), (mdp.ending * mdp.available).ravel()
        may_end = ending if mixture is None else ending + mixture.table(mixture.ending).ravel()
        self._ends = ends = np.flatnonzero(may_end * mdp.available.ravel())
        last = ends // mdp.actions
        twinned = np.unique(last[~mdp.terminal[last]])
        size = mdp.states + len(twinned)
        twins, rest = np.arange(mdp.states, size), np.arange(mdp.states)
        rest[twinned] = twins

        pairs = np.r_[moves.row, ends]
        source, target = np.r_[pairs // mdp.actions, twins], np.r_[moves.col, rest[last], twins]
        edges, edge = np.unique(target.astype(np.int64) * size + source, return_inverse=True)
        # The edges' chances are this matrix times the policy and a 1, which keeps twins at rest.
        columns = np.r_[pairs, np.full(len(twins), ending.size)]
        self._mix: Any = sparse.csr_array(
            (np.arange(len(edge)), (edge, columns)), shape=(len(edges), ending.size + 1)
        )
        self._order, self._edge, self._pairs = self._mix.data, edge[: len(pairs)], pairs
        self._adopt(mdp)
        rows, sensor = np.unique(emission, axis=0, return_inverse=True)
        leaving = np.argsort(edges % size, kind="stable")
        out_of = np.searchsorted(edges[leaving] % size, np.arange(size + 1))
        self._chain = Chain(
            into=_index(np.searchsorted(edges // size, np.arange(size + 1))),
            source=_index(edges % size),
            chance=np.empty(0),
            start=frozen(np.r_[mdp.initial, np.zeros(len(twins))]),
            sensor=_index(np.r_[sensor, sensor[twinned]]),
            emission=frozen(rows),
            exits=(_index(out_of), _index(leaving), _index(edges // size)),
        )
        self.edges = len(edges)

    def under(self, mdp: MDP) -> Self:
        """The same for one of the mixture's models."""
        other = copy.copy(self)
        other._adopt(mdp)
        return other

    def _adopt(self, mdp: MDP) -> None:
        resting = np.ones(len(self._order) - len(self._pairs))
        chances = np.concatenate((mdp.transitions.data, mdp.ending.flat[self._ends], resting))
        self.mdp, self._mix = mdp, with_entries(self._mix, chances[self._order])
        self._unmix = self._mix.T

    def chain(self, policy: Array) -> Chain:
        return self._chain._replace(chance=self._mix @ np.append(policy, 1.0))

    def log_chances(self, log_policy: Array) -> Array:
        """The logarithm of each edge's chance, also where the chance itself rounds to zero."""
        with np.errstate(divide="ignore"):
            terms = np.log(self._mix.data) + np.append(log_policy, 0.0)[self._mix.indices]
        logs: Array = np.logaddexp.reduceat(terms, self._mix.indptr[:-1])
        return logs

    def by_log_policy(self, policy: Array, edge_slopes: Array) -> Array:
        """A derivative by the edges' chances, as one by the logarithm of the policy."""
        slopes: Array = policy * (self._unmix @ edge_slopes)[:-1].reshape(policy.shape)
        return slopes

    def by_model(self, policy: Array, edge_slopes: Array) -> tuple[Array, Array]:
        """The same, as one by the entries of the transitions and one by the chances of ending."""
        slopes, entries = (
            edge_slopes[self._edge] * policy.flat[self._pairs],
            self.mdp.transitions.nnz,
        )
        by_ending = np.zeros(policy.shape)
        by_ending.flat[self._ends] = slopes[entries:]
        return slopes[:entries], by_ending

    def sample(self, policy: Array, count: int, horizon: int, rng: np.random.Generator) -> Readings:
        """``[count, horizon + 1]`` readings, in the smallest type that holds them."""
        # One search serves all rows of the table, as row k's running sums are laid on (k, k + 1].
        rows, readings = np.nonzero(self._chain.emission)
        sums = self._chain.emission.cumsum(axis=1)
        bounds = rows + (sums / sums[:, -1:])[rows, readings]
        drawn = np.empty((count, horizon + 1), np.min_scalar_type(sums.shape[1]))
        for part in np.array_split(drawn, min(count, 1 + drawn.size // _STEPS_AT_ONCE)):
            sensor = self._chain.sensor[sample_paths(self.mdp, policy, len(part), horizon, rng)]
            draws = sensor + np.maximum(rng.random(sensor.shape), 1e-9)
            part[:] = readings[np.searchsorted(bounds, draws)]
        return drawn

    def possible(self, horizon: int, most: int) -> Readings | None:
        """Every sequence that some policy can produce, or None if there are more than ``most``."""
        chain, size = self._chain, len(self._chain.start)
        step = sparse.csr_array((np.ones(self.edges), chain.source, chain.into), shape=(size, size))
        shows = sparse.csr_array(chain.emission > 0)[chain.sensor]
        sequences = np.zeros((1, 0), dtype=np.int64)
        where = chain.start[:, None] > 0
        for _ in range(horizon + 1):
            prefix, reading = (sparse.csr_array(where.T) @ shows).nonzero()
            if len(prefix) > most:
                return None
            sequences = np.column_stack([sequences[prefix], reading])
            where = step @ (where[:, prefix] & shows[:, reading].toarray()) > 0
        return sequences


def _index(numbers: ArrayLike) -> Indices:
    return frozen(np.array(numbers, dtype=np.uint32))
