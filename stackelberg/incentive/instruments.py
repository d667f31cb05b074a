"""What can be paid or tolled: pairs, states, features, or any differentiable rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.slopes import numerical_gradient
from stackelberg.mdp.model import MDP

EVERY = -1
"""In place of a coordinate's state or action: it is not tied to a single one."""


class Instrument(ABC):
    """Turns ``size`` amounts into a flat table, with entry ``state * actions + action``."""

    def __init__(self, size: int, names: Iterable[object] | None) -> None:
        if names is not None and (isinstance(names, str) or not isinstance(names, Iterable)):
            raise InputError(f"names must be a list of {size} names, not {names!r:.80}")
        self.size = size
        self.names = None if names is None else tuple(map(str, names))
        if self.names is not None and len(self.names) != size:
            raise InputError(f"names must have {size} entries, not {len(self.names)}")
        self.states = self.actions = np.full(size, EVERY, dtype=np.int32)

    @abstractmethod
    def table(self, amounts: Array) -> Array: ...

    @abstractmethod
    def pull(self, amounts: Array, gradient: Array) -> Array:
        """A gradient in the flat table, as a gradient in the amounts."""

    @abstractmethod
    def check(self, name: str, mdp: MDP) -> None:
        """Raise unless it fits the model."""

    def listed(self) -> list[int | tuple[int, int]]:
        """Its pairs and states, if that is all that it is."""
        places = zip(self.states.tolist(), self.actions.tolist(), strict=True)
        return [s if a == EVERY else (s, a) for s, a in places if s != EVERY]

    def largest(self, sign: float, low: Array, high: Array) -> Array:
        """The most that ``sign * table`` reaches, for amounts from ``low`` to ``high``."""
        return np.maximum(sign * self.table(low), sign * self.table(high))


class Features(Instrument):
    """Coordinate k adds ``x[k] * features[state, action, k]`` to the follower's reward.

    ``features`` may also be a SciPy sparse array with row ``state * actions + action``.
    """

    def __init__(self, features: Any, names: Iterable[object] | None = None) -> None:
        self._shape = None
        if not sparse.issparse(features):
            dense = validate.array("features", features, (None, None, None))
            self._shape, features = dense.shape[:2], dense.reshape(-1, dense.shape[2])
        self.matrix: sparse.csc_array = sparse.csc_array(features, dtype=np.float64, copy=True)
        validate.array("features", self.matrix.data)
        self._transposed: Any = self.matrix.T
        super().__init__(self.matrix.shape[1], names)

    def recipe(self) -> tuple[str, dict[str, Any]]:
        return "Features", {"features": self.matrix, "names": self.names}

    def table(self, amounts: Array) -> Array:
        table: Array = self.matrix @ amounts
        return table

    def pull(self, amounts: Array, gradient: Array) -> Array:
        pulled: Array = self._transposed @ gradient
        return pulled

    def check(self, name: str, mdp: MDP) -> None:
        if self.matrix.shape[0] != mdp.states * mdp.actions or self._shape not in (None, mdp.shape):
            raise InputError(
                f"{name} must have features for (states, actions) = {mdp.shape}, "
                f"not {self._shape or self.matrix.shape[0]}"
            )

    def largest(self, sign: float, low: Array, high: Array) -> Array:
        most: Array = (sign * self.table(high + low) + abs(self.matrix) @ (high - low)) / 2
        return most


class PaymentRule(Instrument):
    """Any smooth ``rule(x) -> [state, action]`` of ``size`` amounts, as in Remark 1 of Ma et al.

    ``jacobian(x) -> [state, action, k]`` is taken numerically unless given. The rule should be 0 at
    ``x = 0``, and rise with each amount.
    """

    def __init__(
        self,
        rule: Callable[[Array], ArrayLike],
        size: int,
        jacobian: Callable[[Array], ArrayLike] | None = None,
        names: Iterable[object] | None = None,
    ) -> None:
        if not callable(rule):
            raise InputError(f"rule must be a function of x, not {rule!r:.80}")
        if jacobian is not None and not callable(jacobian):
            raise InputError(f"jacobian must be a function of x, not {jacobian!r:.80}")
        self.rule, self.jacobian = rule, jacobian
        super().__init__(validate.whole("size", size, high=10**7), names)

    def table(self, amounts: Array) -> Array:
        return validate.array("what the payment rule returns", self.rule(amounts.copy())).ravel()

    def pull(self, amounts: Array, gradient: Array) -> Array:
        if self.jacobian is None:
            return numerical_gradient(lambda trial: float(self.table(trial) @ gradient), amounts)
        jacobian = validate.array("what jacobian returns", self.jacobian(amounts.copy()))
        return gradient @ jacobian.reshape(-1, self.size)

    def check(self, name: str, mdp: MDP) -> None:
        zero = np.zeros(self.size)
        mdp.table(f"what the rule of {name} returns", self.rule(zero))
        if self.jacobian is not None:
            validate.array("what jacobian returns", self.jacobian(zero), (*mdp.shape, self.size))
            # Near zero, where every rule is defined, and along one random direction.
            rng = np.random.default_rng(0)
            x, weights = rng.uniform(0.01, 0.02, self.size), rng.standard_normal(mdp.shape).ravel()
            step = 1e-6 * rng.random(self.size)
            measured = (self.table(x + step) - self.table(x - step)) @ weights / 2
            if not np.isclose(self.pull(x, weights) @ step, measured, rtol=1e-3, atol=1e-14):
                raise InputError(f"the jacobian of {name} disagrees with differences of its rule")


Payable: TypeAlias = str | Instrument | Iterable[Sequence[int | str] | int | str]


def instrument(name: str, given: Payable, mdp: MDP, available: NDArray[np.bool_]) -> Instrument:
    """The instrument for a user's ``payable`` or ``tollable``."""
    if isinstance(given, Instrument):
        given.check(name, mdp)
        return given
    if isinstance(given, str) and given == "pairs":
        states, actions = np.nonzero(available)
    elif isinstance(given, str) and given == "states":
        states, actions = np.arange(mdp.states), np.full(mdp.states, EVERY)
    elif isinstance(given, np.ndarray) and given.dtype == bool:
        states, actions = np.nonzero(mdp.table(name, given) * available)
    elif isinstance(given, tuple) and len(given) == 2 and all(map(np.isscalar, given)):
        raise InputError(f"{name} is {given}: give [{given}] for a pair, {list(given)} for states")
    elif isinstance(given, Iterable) and not isinstance(given, str):
        states, actions = _places(name, given, mdp, available)
    else:
        raise InputError(
            f"{name} must be 'pairs', 'states', Features, a PaymentRule, or a list of "
            f"(state, action) pairs or of states, not {given!r:.80}"
        )
    counts = np.where(actions == EVERY, mdp.actions, 1)
    starts = np.r_[0, counts.cumsum()].astype(np.int32)
    firsts = states * mdp.actions + np.maximum(actions, 0)
    rows = (np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1])).astype(np.int32)
    shape = (available.size, len(states))
    features = Features(sparse.csc_array((np.ones(len(rows)), rows, starts), shape=shape))
    features.states, features.actions = states.astype(np.int32), actions.astype(np.int32)
    return features


def _places(
    name: str, entries: Iterable[Any], mdp: MDP, available: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """The state and the action of each entry, as two rows."""
    places: dict[tuple[int, int], int] = {}
    for i, entry in enumerate(entries):
        where = f"{name}[{i}]"
        if isinstance(entry, str) or not isinstance(entry, Iterable):
            state, action = mdp.state_index(entry, where), EVERY
        elif len(pair := tuple(entry)) == 2:
            state = mdp.state_index(pair[0], f"the state of {where}")
            action = mdp.action_index(pair[1], f"the action of {where}")
            if not available[state, action]:
                unusable = mdp.place(state * mdp.actions + action)
                raise InputError(f"{where} is {unusable}, which is not available")
        else:
            raise InputError(
                f"{where} must be a (state, action) pair or a state, not {entry!r:.80}"
            )
        if places.setdefault((state, action), i) != i:
            raise InputError(f"{where} repeats {name}[{places[state, action]}], {entry!r:.80}")
    return np.array(list(places), dtype=np.intp).reshape(-1, 2).T
