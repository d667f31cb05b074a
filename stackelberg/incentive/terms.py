"""The terms on which the leader may pay, toll and pull levers, from a user's arguments."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Cost, Prices, as_cost
from stackelberg.incentive.instruments import Payable, instrument
from stackelberg.incentive.lever import Lever
from stackelberg.incentive.lever_rows import LeverRows, checked_levers
from stackelberg.incentive.payments import Payments
from stackelberg.mdp.dynamics import Reward
from stackelberg.mdp.model import MDP
from stackelberg.mdp.optimal import bounded_values
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.mixed_limits import MixedLimits


class TermOptions(TypedDict, total=False):
    """The keyword arguments that every game of payments takes."""

    payable: Payable | None
    """What may be paid, in the order of ``x``. By default all pairs, if nothing else is."""
    tollable: Payable | None
    """What may be tolled. These coordinates follow the payments in ``x``."""
    levers: Iterable[Lever] | None
    """Changes to the follower's world. Their settings come last in ``x``."""
    cost: Cost | Callable[[Array], float] | None
    max_payment: ArrayLike | None
    """One bound, or one for each payment. By default, none that could cut off the best design."""
    max_toll: ArrayLike | None
    min_payment: ArrayLike | None
    min_toll: ArrayLike | None
    budget: float | None
    """The most that the payments, the tolls and the levers' prices may sum to."""
    max_sites: int | None
    """The most payments and tolls that may be above zero."""
    max_states: int | None
    """The most states in which anything is paid or tolled."""
    max_levers: int | None
    """The most levers whose setting may be above zero."""


class Span(NamedTuple):
    """The leader's best value less its worst."""

    from_start: float
    from_any_state: float

    @classmethod
    def of(
        cls, models: Iterable[Sequence[MDP]], rewards: Sequence[Reward], levers: LeverRows | None
    ) -> "Span":
        """The largest over some models, each of which has an MDP for each type's ``rewards``."""

        def most(mdp: MDP, reward: Reward, sign: int) -> Array:
            if levers is None:
                return bounded_values(mdp, sign * reward.table)
            world = levers.world(mdp, reward, None)
            changes = sign * world.leader_changes
            return world.mixture.best(bounded_values, sign * reward.table, changes)[1]

        pairs = [pair for mdps in models for pair in zip(mdps, rewards, strict=True)]
        spans = [(one[0].initial, np.maximum(most(*one, 1) + most(*one, -1), 0.0)) for one in pairs]
        return cls(max(start @ each for start, each in spans), max(each.max() for _, each in spans))


class Terms(NamedTuple):
    payments: Payments
    cost: Cost
    """With the levers' prices."""
    limits: Limits
    stated: Array
    """The upper bounds that the user gave; infinite where a default stands."""
    stated_cost: Cost
    levers: LeverRows | None


def build_terms(
    mdps: Sequence[MDP], span_of: Callable[[LeverRows | None], Span], options: TermOptions
) -> Terms:
    """``span_of`` is called only if a bound is left out."""
    for name in options.keys() - TermOptions.__annotations__.keys():
        known = ", ".join(TermOptions.__annotations__)
        raise InputError(f"there is no argument {name!r}; the terms of payment are {known}")
    payable, tollable = options.get("payable"), options.get("tollable")
    listed = checked_levers(options.get("levers"))
    levers = LeverRows(listed, mdps) if listed else None
    span = cache(lambda: span_of(levers))
    if payable is None and tollable is None and options.get("levers") is None:
        payable = "pairs"
    available = np.logical_or.reduce([mdp.available for mdp in mdps])
    paid, tolled = (
        None if given is None else instrument(name, given, mdps[0], available)
        for name, given in (("payable", payable), ("tollable", tollable))
    )
    payments = Payments(mdps[0], paid, tolled, levers.names if levers else ())
    cost, amounts = as_cost(options.get("cost")), slice(payments.amounts)
    if not payments.size:
        raise InputError("payable, tollable and levers are empty: there is nothing to design")
    given = options.get("budget")
    budget = math.inf if given is None else validate.number("budget", given, low=0)

    low, high, stated, usual = np.full((4, payments.size), math.inf)
    kinds = (
        ("payment", payments.is_payment, cost.price),
        ("toll", payments.is_toll, cost.toll_price),
    )
    low[payments.amounts :], stated[payments.amounts :] = 0.0, 1.0
    for kind, part, price in kinds:
        low[part] = least = _bound(f"min_{kind}", options, int(part.sum()), 0.0)
        stated[part] = most = _bound(f"max_{kind}", options, int(part.sum()), math.inf)
        for i in np.flatnonzero(least > most)[:1]:
            raise InputError(f"min_{kind}[{i}] is {least[i]:g}, above max_{kind}, {most[i]:g}")
        if np.isinf(most).any() and price > 0 and cost.posted:
            most = least + span().from_start / price
        elif np.isinf(most).any() and price > 0:
            # What is seldom collected is seldom paid for, so no amount is too large to pay off.
            unit = np.abs(payments(1.0 * part)).max() or 1.0
            usual[part] = least + (span().from_any_state or 1.0) / (price * unit)
        elif np.isinf(most).any() and given is None:
            raise InputError(
                f"give max_{kind} or a budget: the cost sets no price on a {kind}, "
                "so nothing bounds it"
            )
        high[part] = most
    if low.sum() > budget * (1 + 1e-12):
        raise InputError(
            f"the budget of {budget:g} cannot be met: "
            f"min_payment and min_toll already sum to {low.sum():g}"
        )
    sites = _sites(options, payments, low[amounts])
    limits = Limits(low[amounts], high[amounts], budget, *sites, usual[amounts])
    most_levers = options.get("max_levers")
    if levers is None:
        if most_levers is not None:
            raise InputError("max_levers is given, but there are no levers")
        return Terms(payments, cost, limits, stated, cost, None)
    count = len(levers) if most_levers is None else validate.whole("max_levers", most_levers, low=0)
    limits = MixedLimits.after(
        limits, levers.prices, levers.whole, levers.shared(), count if count < len(levers) else None
    )
    prices = Prices(np.r_[np.zeros(payments.amounts), levers.prices])
    total = prices if options.get("cost") is None else cost.of_amounts(payments.amounts) + prices
    return Terms(payments, total, limits, stated, cost, levers)


def restated(terms: Terms) -> dict[str, Any]:
    """The options that give these very terms, whatever the defaults have become."""
    limits, options = terms.limits.amounts, dict[str, Any](cost=terms.stated_cost)
    if isinstance(terms.limits, MixedLimits) and terms.levers:
        options |= {"levers": terms.levers.levers, "max_levers": terms.limits.max_settings}
    for sign, one, part in terms.payments.parts:
        able, kind = ("payable", "payment") if sign > 0 else ("tollable", "toll")
        most = limits.bound[part]
        options[able], options[f"min_{kind}"] = one.listed() or one, limits.low[part]
        options[f"max_{kind}"] = most if np.isfinite(most).all() else None
    by_state = not np.array_equal(limits.groups, np.arange(len(limits.low)))
    options["max_states" if by_state else "max_sites"] = limits.max_sites
    return options | {"budget": limits.budget if limits.budget < math.inf else None}


def _bound(name: str, options: TermOptions, count: int, default: float) -> Array:
    given = options.get(name)
    if given is None:
        return np.full(count, default)
    if not count:
        missing = "tollable" if name.endswith("toll") else "payable"
        raise InputError(f"{name} is given, but nothing is {missing}")
    bound = validate.array(name, given)
    bound = validate.array(name, bound, (count,)) if bound.ndim else np.full(count, bound)
    if bound.min() < 0:
        raise InputError(
            f"{name} must be at least 0, not {bound.min():g}; for tolls, give tollable"
        )
    return bound


def _sites(
    options: TermOptions, payments: Payments, low: Array
) -> tuple[int | None, NDArray[np.intp] | None]:
    """The most sites, if that restricts anything, and the site of each coordinate."""
    given = [name for name in ("max_sites", "max_states") if options.get(name) is not None]
    if not given:
        return None, None
    if len(given) > 1:
        raise InputError("give max_sites or max_states, not both")
    most = validate.whole(given[0], options.get(given[0]), low=0)
    if not payments.amounts:
        raise InputError(f"{given[0]} counts payments and tolls; for levers, give max_levers")
    sites = np.arange(payments.amounts)
    if given == ["max_states"]:
        if payments.states.min() < 0:
            raise InputError("max_states cannot count features, which span states: give max_sites")
        sites = np.unique(payments.states, return_inverse=True)[1]
    if (forced := len(np.unique(sites[low > 0]))) > most:
        raise InputError(
            f"{given[0]} = {most} cannot be met: min_payment and min_toll already use {forced}"
        )
    return (most if most <= sites.max() else None), sites
