"""From an announcement to the table that is added to the follower's reward."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.instruments import EVERY, Instrument
from stackelberg.mdp.model import MDP

_NONE = np.zeros(0, dtype=np.int32)


class Payments:
    """``x`` is never negative. It holds the payments, then the tolls, which lower the reward, and
    then a setting for each of the ``levers``, which pays nothing."""

    is_policy = False
    """Whether the settings make up a policy, from which none can be withdrawn by itself."""

    def __init__(
        self,
        mdp: MDP,
        paid: Instrument | None,
        tolled: Instrument | None,
        levers: Sequence[str] = (),
    ) -> None:
        self.mdp, self.levers = mdp, tuple(levers)
        first = 0 if paid is None else paid.size
        self.amounts = first + (0 if tolled is None else tolled.size)
        """The number of payments and tolls."""
        parts = ((1.0, paid, slice(0, first)), (-1.0, tolled, slice(first, self.amounts)))
        self.parts = [(sign, one, part) for sign, one, part in parts if one and one.size]
        self.size = self.amounts + len(self.levers)
        self.is_payment = np.arange(self.size) < first
        self.is_toll = ~self.is_payment & (np.arange(self.size) < self.amounts)
        self._liable: NDArray[np.bool_] | None = None

    def __call__(self, x: ArrayLike) -> Array:
        """The ``[state, action]`` table, in which a toll is negative."""
        x = np.asarray(x, dtype=np.float64)
        if x.shape != (self.size,):
            raise InputError(f"x must have shape ({self.size},), not {x.shape}")
        table = np.zeros(self.mdp.states * self.mdp.actions)
        for sign, one, part in self.parts:
            table += sign * one.table(x[part])
        return self._masked(table.reshape(self.mdp.shape))

    def pull(self, x: Array, gradient: Array) -> Array:
        """A gradient in the table, as a gradient in ``x``."""
        flat, pulled = self._masked(gradient).ravel(), np.zeros(self.size)
        for sign, one, part in self.parts:
            pulled[part] = sign * one.pull(x[part], flat)
        return pulled

    def largest(self, low: Array, high: Array) -> Array:
        """The most that each entry of the table can be, for ``x`` from ``low`` to ``high``."""
        table = np.zeros(self.mdp.states * self.mdp.actions)
        for sign, one, part in self.parts:
            table += one.largest(sign, low[part], high[part])
        return self._masked(table.reshape(self.mdp.shape))

    def exempting(self, states: NDArray[np.bool_]) -> "Payments":
        """The same, for a follower who is neither paid nor tolled in some states."""
        if not states.any():
            return self
        other = copy.copy(self)
        other._liable = ~states[:, None]
        return other

    @property
    def states(self) -> NDArray[np.int32]:
        """The state of each payment and toll, or -1 for a feature."""
        return np.concatenate([_NONE, *(one.states for _, one, _ in self.parts)])

    @property
    def actions(self) -> NDArray[np.int32]:
        """The action of each payment and toll, or -1 if it covers several."""
        return np.concatenate([_NONE, *(one.actions for _, one, _ in self.parts)])

    def labels(self, coordinates: Iterable[int] | None = None) -> tuple[list[str], list[str]]:
        """The names of the coordinates' states (or features) and of their actions."""
        states, actions = [], []
        for coordinate in range(self.amounts) if coordinates is None else coordinates:
            _, one, part = self.parts[-1 if self.is_toll[coordinate] else 0]
            k = coordinate - part.start
            if one.states[k] == EVERY:
                states.append(one.names[k] if one.names else f"feature {k}")
            else:
                states.append(self.mdp.state_label(one.states[k]))
            action = one.actions[k]
            actions.append("any" if action == EVERY else self.mdp.action_label(action))
        return states, actions

    def names(self, coordinates: Iterable[int]) -> list[str]:
        """A few words for each of some coordinates, levers included."""

        def name(i: int) -> str:
            if i >= self.amounts:
                return self.levers[i - self.amounts]
            (state,), (action,) = self.labels([i])
            return f"{'toll' if self.is_toll[i] else 'pay'} {state}" + f", {action}" * (
                action != "any"
            )

        return list(map(name, coordinates))

    def columns(self, x: Array) -> dict[str, Any]:
        """A table of the amounts in use, by state and action name. A toll is negative."""
        used = np.flatnonzero(x[: self.amounts])
        states, actions = self.labels(used)
        return {
            "state": np.array(states, dtype=str),
            "action": np.array(actions, dtype=str),
            "payment": np.where(self.is_toll, -x, x)[used],
        }

    def pulled(self, x: Array) -> NDArray[np.intp]:
        """The coordinates of the levers in use."""
        return self.amounts + np.flatnonzero(x[self.amounts :])

    def lever_columns(self, x: Array) -> dict[str, Any]:
        """A table of the levers in use, by name."""
        names = [self.levers[i - self.amounts] for i in self.pulled(x)]
        return {"lever": np.array(names, dtype=str), "setting": x[self.pulled(x)]}

    def _masked(self, table: Array) -> Array:
        return table if self._liable is None else table * self._liable
