"""What an announcement costs the leader."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.payments import Payments
from stackelberg.incentive.slopes import numerical_gradient
from stackelberg.incentive.world import World
from stackelberg.mdp.model import MDP


class Behaviour(NamedTuple):
    """What one type of follower does under an announcement."""

    occupancy: Array
    """The discounted number of times that it takes each ``[state, action]``."""
    mdp: MDP
    payments: Payments


Slopes: TypeAlias = tuple[Array, Array | None]


class Cost(ABC):
    """Only ``value`` must be written. In a population, the cost is the mean over the types.

    It is given all of ``x``, with the settings of any levers, whose prices are charged beside it.
    """

    behavioural: bool = True
    """Whether it reads the behaviour. If not, it is given None."""
    price: float = 0.0
    """What a unit of payment costs, each time that it is charged. It lets ``max_payment`` go."""
    toll_price: float = 0.0
    """The same for a toll."""
    posted: bool = False
    """Whether these prices are the whole cost, charged once. Only then do they bound a design."""

    @abstractmethod
    def value(self, x: Array, behaviour: Behaviour) -> float: ...

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        """The gradients in ``x`` and in the occupancy, or None for that. Numerical by default."""
        in_x = numerical_gradient(lambda trial: self.value(trial, behaviour), x)
        if not self.behavioural:
            return in_x, None
        return in_x, numerical_gradient(
            lambda trial: self.value(x, behaviour._replace(occupancy=trial)), behaviour.occupancy
        )

    def by_model(self, x: Array, behaviour: Behaviour, world: World) -> Array | float:
        """The gradient in the levers' settings, as far as they act through ``behaviour.mdp``."""
        if not self.behavioural:
            return 0.0
        return numerical_gradient(
            lambda trial: self.value(x, behaviour._replace(mdp=world.model(trial))),
            x[-world.size :],
        )

    def of_amounts(self, count: int) -> Cost:
        """The cost in a game whose ``x`` goes on with settings after so many amounts."""
        return self

    def slopes(self, x: Array, behaviour: Behaviour) -> Slopes:
        """The gradients, checked."""
        in_x, charges = self.gradient(x, behaviour)
        if np.shape(in_x) != x.shape or not math.isfinite(np.vdot(in_x, in_x)):
            validate.array("the cost's gradient in x", in_x, x.shape)
        if charges is not None and not math.isfinite(np.vdot(charges, charges)):
            validate.array("the cost's gradient in the occupancy", charges)
        return in_x, charges

    def __call__(self, x: Array, behaviour: Any = None) -> float:
        """The value, checked."""
        if self.behavioural and behaviour is None:
            raise InputError(f"{type(self).__name__} depends on the follower's behaviour: give it")
        return validate.number("the cost", self.value(np.asarray(x), behaviour))

    def __add__(self, other: Cost | Callable[[Array], float]) -> Cost:
        return _Sum(self, as_cost(other))


class L1Cost(Cost):
    """``c·‖x‖₁``: a posted price, charged once however often the follower collects."""

    behavioural, posted = False, True

    def __init__(self, c: float) -> None:
        self.c = self.price = self.toll_price = validate.number("L1Cost's c", c, low=0)

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return self.c * float(np.abs(x).sum())

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        return np.full(len(x), self.c), None

    def of_amounts(self, count: int) -> Cost:
        return _OfAmounts(self, count)

    def __repr__(self) -> str:
        return f"L1Cost({self.c:g})"


class ExpectedSpend(Cost):
    """``c`` times the discounted payments collected, less ``revenue`` times the tolls paid."""

    def __init__(self, c: float = 1.0, revenue: float = 0.0) -> None:
        self.c = self.price = validate.number("ExpectedSpend's c", c, low=0)
        self.revenue = validate.number("revenue", revenue, low=0)
        self.toll_price = -math.inf if self.revenue else 0.0

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return float(np.vdot(behaviour.occupancy, self._charges(x, behaviour.payments)))

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        occupancy, _, payments = behaviour
        rates = np.where(payments.is_toll, self.revenue, self.c)
        return rates * payments.pull(x, occupancy), self._charges(x, payments)

    def by_model(self, x: Array, behaviour: Behaviour, world: World) -> float:
        return 0.0

    def _charges(self, x: Array, payments: Payments) -> Array:
        if not payments.is_toll[payments.amounts - 1]:
            return self.c * payments(x)
        tolls = x * payments.is_toll
        return self.c * payments(x - tolls) + self.revenue * payments(tolls)

    def __repr__(self) -> str:
        return f"ExpectedSpend({self.c:g}, revenue={self.revenue:g})"


class ChargeAtEnd(Cost):
    """``c·‖x‖₁``, charged on the step that ends an episode, and so discounted."""

    def __init__(self, c: float) -> None:
        self.c = validate.number("ChargeAtEnd's c", c, low=0)

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return self.c * float(x.sum() * np.vdot(behaviour.occupancy, behaviour.mdp.ending))

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        ending = behaviour.mdp.ending
        rate = self.c * np.vdot(behaviour.occupancy, ending)
        return np.full(len(x), rate), self.c * x.sum() * ending

    def by_model(self, x: Array, behaviour: Behaviour, world: World) -> Array:
        ends = world.by_lever(world.at_rows(behaviour.occupancy) * world.mixture.ending_shift)
        return self.c * float(x.sum()) * ends

    def of_amounts(self, count: int) -> Cost:
        return _OfAmounts(self, count)

    def __repr__(self) -> str:
        return f"ChargeAtEnd({self.c:g})"


class _Posted(Cost):
    """A plain function of ``x``."""

    behavioural = False

    def __init__(self, function: Callable[[Array], float]) -> None:
        self.function = function

    def recipe(self) -> tuple[str, dict[str, Any]]:
        return "Cost.__add__", {"self": L1Cost(0.0), "other": self.function}

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return float(validate.array("the cost", self.function(x.copy()), (1,))[0])


class _OfAmounts(Cost):
    """A cost of all of its ``x``, which is shown only the first coordinates."""

    def __init__(self, cost: Cost, count: int) -> None:
        self.cost, self.count = cost, count
        self.behavioural, self.posted = cost.behavioural, cost.posted
        self.price, self.toll_price = cost.price, cost.toll_price

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return self.cost.value(x[: self.count], behaviour)

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        in_x = np.zeros(len(x))
        in_x[: self.count], charges = self.cost.gradient(x[: self.count], behaviour)
        return in_x, charges

    def by_model(self, x: Array, behaviour: Behaviour, world: World) -> Array | float:
        return self.cost.by_model(x[: self.count], behaviour, world)


class Prices(Cost):
    """``prices·x``, charged once."""

    behavioural, posted = False, True

    def __init__(self, prices: Array) -> None:
        self.prices = prices

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return float(self.prices @ x)

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        return self.prices.copy(), None


class _Sum(Cost):
    def __init__(self, one: Cost, other: Cost) -> None:
        self.terms = one, other
        self.behavioural = one.behavioural or other.behavioural
        self.posted = one.posted and other.posted
        self.price, self.toll_price = one.price + other.price, one.toll_price + other.toll_price

    def recipe(self) -> tuple[str, dict[str, Any]]:
        return "Cost.__add__", dict(zip(("self", "other"), self.terms, strict=True))

    def value(self, x: Array, behaviour: Behaviour) -> float:
        return sum(term.value(x, behaviour) for term in self.terms)

    def gradient(self, x: Array, behaviour: Behaviour) -> Slopes:
        (one, first), (other, second) = (term.gradient(x, behaviour) for term in self.terms)
        if first is None or second is None:
            return one + other, second if first is None else first
        return one + other, first + second

    def by_model(self, x: Array, behaviour: Behaviour, world: World) -> Array | float:
        one, other = (term.by_model(x, behaviour, world) for term in self.terms)
        return one + other

    def of_amounts(self, count: int) -> Cost:
        return _Sum(*(term.of_amounts(count) for term in self.terms))


def as_cost(cost: object) -> Cost:
    """A user's ``cost`` argument: a Cost, a function of ``x``, or None if paying is free."""
    if cost is None:
        return L1Cost(0.0)
    if isinstance(cost, Cost):
        return cost
    if callable(cost) and not isinstance(cost, type):
        return _Posted(cost)
    raise InputError(
        f"cost must be a Cost such as L1Cost(0.3), or a function of x, not {cost!r:.80}"
    )
