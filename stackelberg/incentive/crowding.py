"""What a crowd does to each follower's reward."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.model import MDP

_LEAST_LOAD = 1e-12
"""The function sees no smaller load, so that it may be a logarithm."""
_STEP, _LEAST_STEP = 1e-5, 1e-9
"""Of a central difference: as a share of the load, and beside that."""
_ROUNDING = 1e-9
_PROBES, _UNDISCOUNTED = 40, 10.0
"""The loads at which a function is first checked, and the largest of them at discount 1."""


class Crowding:
    """``function(load)`` is added to every follower's reward, in each of the "states" or "pairs".

    ``load`` is the whole population's discounted occupancy, as ``[state]`` or ``[state, action]``.
    The function acts on each entry by itself, and never rises. It may differ between entries.
    """

    def __init__(
        self, function: Callable[[Any], Any], over: Literal["states", "pairs"] = "states"
    ) -> None:
        if not callable(function):
            raise InputError(f"crowding needs a function of the load, not {function!r:.80}")
        if not isinstance(over, str) or over not in ("states", "pairs"):
            raise InputError(f"over must be 'states' or 'pairs', not {over!r:.80}")
        self.function, self.over = function, over


class Congestion:
    """A ``Crowding`` in a model, as a cost of the flattened load."""

    def __init__(self, crowding: Crowding, mdp: MDP) -> None:
        self.function, self.mdp = crowding.function, mdp
        self.shape = mdp.shape if crowding.over == "pairs" else mdp.shape[:1]
        self.size = int(np.prod(self.shape))

    @classmethod
    def checked(cls, crowding: Crowding, mdps: Sequence[MDP]) -> Congestion:
        """From a user's function, which is tried over the loads that there can be."""
        if not isinstance(crowding, Crowding):
            raise InputError(f"crowding must be Crowding(function, over=...), not {crowding!r:.80}")
        made = cls(crowding, mdps[0])
        try:
            made.function(np.full(made.shape, 0.5))
        except (TypeError, ValueError):  # It may be written for one number, with max or math.log.
            made.function = np.vectorize(made.function, otypes=[float])
        discount = max(mdp.discount for mdp in mdps)
        most = 1 / (1 - discount) if discount < 1 else _UNDISCOUNTED
        below, odd = np.zeros(made.size), np.arange(made.size) % 2 == 1
        for level in np.geomspace(1e-4, min(most, _UNDISCOUNTED), _PROBES):
            above = np.full(made.size, level)
            made._rises(below, above)
            apart = np.where(odd, made(above), made(below))
            if not np.allclose(made(np.where(odd, above, below)), apart, rtol=_ROUNDING, atol=0):
                raise InputError(
                    "the crowding function must act on each entry of the load by itself"
                )
            below = above
        return made

    def __call__(self, load: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                reward = self.function(np.maximum(load, _LEAST_LOAD).reshape(self.shape))
            costs: Array = -np.asarray(reward, dtype=np.float64)
            if costs.shape != self.shape:
                costs = np.broadcast_to(costs.reshape(()), self.shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the crowding function must turn a load of shape {self.shape} into as many "
                f"numbers: {error}"
            ) from error
        costs = costs.ravel()
        if not np.isfinite(costs).all():
            i = int(np.isfinite(costs).argmin())
            raise InputError(f"the crowding function is {-costs[i]} at {self._place(i, load)}")
        return costs

    def slopes(self, load: Array) -> Array:
        step = _STEP * load + _LEAST_STEP
        below, above = np.maximum(load - step, 0.0), load + step
        return self._rises(below, above) / (above - below)

    def table(self, entries: Array) -> Array:
        """An amount for each entry of the load, as ``[state, action]``."""
        columns = entries.reshape(self.mdp.states, -1)
        return columns.repeat(self.mdp.actions // columns.shape[1], axis=1)

    def summed(self, table: Array) -> Array:
        """A ``[state, action]`` table, summed within each entry of the load."""
        sums: Array = table.reshape(self.size, -1).sum(axis=1)
        return sums

    def load(self, shares: Sequence[float], occupancies: Sequence[Array]) -> Array:
        return self.summed(np.add.reduce(list(map(np.multiply, shares, occupancies))))

    def _rises(self, below: Array, above: Array) -> Array:
        """The rise of each cost. One that falls is refused."""
        low, high = self(below), self(above)
        if (falls := low - high > _ROUNDING * (np.abs(low) + np.abs(high).max())).any():
            raise InputError(
                f"the crowding function rises at {self._place(int(falls.argmax()), below)}. It is "
                "a reward that must never rise with the load, such as lambda load: -0.5 * load"
            )
        return np.maximum(high - low, 0.0)

    def _place(self, entry: int, load: Array) -> str:
        state = len(self.shape) == 1
        where = f"state {self.mdp.state_label(entry)}" if state else self.mdp.place(entry)
        return f"load {load[entry]:.3g} in {where}"
