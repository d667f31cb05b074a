"""A design from a log of past episodes, with no simulation."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.incentive.contributions import contributions
from stackelberg.incentive.follower_type import checked_mdp
from stackelberg.incentive.lever_rows import LeverRows
from stackelberg.incentive.payoff import Payoff
from stackelberg.incentive.population import Population, rewards_for, stacked
from stackelberg.incentive.terms import Span, TermOptions, build_terms
from stackelberg.learning.fitted_problem import FittedProblem
from stackelberg.learning.interval import allowance, value_range
from stackelberg.learning.posterior import Posterior
from stackelberg.learning.temperature_profile import other_temperatures, profile
from stackelberg.mdp.model import MDP
from stackelberg.readers.episode_log import LoggedLevers, read_log
from stackelberg.readers.files import File

_PRIOR_WIDTH = 0.5
"""Wider than a leader's, who can put a wrong guess to the test."""
_OPTIMISM = np.linspace(-1.5, 1.5, 8)
"""How far each of the other fits leans towards the leader's reward."""
_EFFORT = 0.3
"""The share of a full search for one that starts from good designs."""
_WIDE, _NEGLIGIBLE = 0.2, 0.03
"""A doubt is reported beyond these shares of what paying may gain, and of all that is at stake."""


@dataclass(frozen=True, eq=False)
class LogDesign:
    """What a log says. Print it for a report."""

    design: Array
    """The ``x`` that is best on average, over the fitted reward and others that the log allows."""
    value: float
    """Its value under the fitted reward."""
    interval: tuple[float, float]
    """For its true value."""
    level: float
    unpaid: float
    """The value of paying nothing, under the fitted reward."""
    warnings: tuple[str, ...]
    """Why the log cannot be relied on, if it cannot."""
    episodes: int
    temperature: float
    reward: Array = field(repr=False)
    """The follower's fitted ``[state, action]`` reward, up to shaping."""
    payments: dict[str, Any] = field(repr=False)
    """The design as columns: state, action and payment."""
    levers: dict[str, Any] = field(repr=False)
    """Its levers as columns: lever, setting and contribution."""

    @property
    def conclusive(self) -> bool:
        return not self.warnings

    def __str__(self) -> str:
        low, high = self.interval
        rows = zip(*self.payments.values(), strict=True)
        paid = [f"  state {state}, action {action}: {amount:.5g}" for state, action, amount in rows]
        for lever, setting, worth in zip(*self.levers.values(), strict=True):
            paid.append(f"  lever {lever}: {setting:.5g}, which contributes {worth:.4g}")
        return "\n".join(
            [
                f"From {self.episodes:,} episodes, the best design is",
                *(paid or ["  to pay nothing"]),
                f"Its value is {self.value:.4g}, with a {100 * self.level:g}% interval from "
                f"{low:.4g} to {high:.4g}. Paying nothing is worth {self.unpaid:.4g}.",
                *self.warnings,
            ]
        )


def design_from_log(
    log: File,
    payments: Any,
    mdp: MDP,
    leader_reward: ArrayLike,
    temperature: float,
    *,
    settings: File | None = None,
    fit_temperature: bool = True,
    level: float = 0.95,
    seed: int = 0,
    **terms: Unpack[TermOptions],
) -> LogDesign:
    """Fit the follower's reward to a CSV of episodes, and design against it.

    ``payments`` says what was in force: a CSV file, ``{round: x}``, one ``x`` for the whole log, or
    None for nothing. The other keywords, such as ``payable`` and ``cost``, are ``IncentiveGame``'s.

    With ``levers``, each ``x`` ends with their settings, or a CSV file of ``settings`` lists them.
    """
    level = validate.number("level", level, 0.5, 0.9999)
    fit_temperature = validate.flag("fit_temperature", fit_temperature)
    rng = np.random.default_rng(validate.whole("seed", seed, low=0))
    mdp, temperature = checked_mdp(mdp), validate.positive("temperature", temperature)
    leader = rewards_for([mdp], "leader_reward", leader_reward)
    rewards = stacked(leader)
    table_of, cost, limits, *_, levers = build_terms(
        [mdp], partial(Span.of, [[mdp]], leader), terms
    )
    worlds = (levers.world(mdp, leader[0], None),) if levers else ()
    population = Population((mdp,), (1.0,), (temperature,), (table_of,), worlds)
    logged = read_log(log, payments, mdp, table_of, _logged_levers(levers, population, settings))
    payoff = Payoff(rewards, cost)
    posterior = Posterior(population, limits, _PRIOR_WIDTH, fit_temperature)
    problem = FittedProblem(posterior, payoff, limits, rng)
    for table, episodes, pulled in logged:
        posterior.add(episodes, table[None], pulled)
    problem.fit = posterior.refit(
        posterior.maximise(posterior.first(rng), steps=200, tolerance=1e-3)
    )
    objective = problem.objective(problem.fit)
    others = [problem.perturbed_fit(optimism, 1.0) for optimism in _OPTIMISM]
    likely = other_temperatures(posterior, problem.fit, allowance(1, level))
    # The best design under the one fit would stake all on whatever the log leaves open.
    starts = [design.x for design in objective.designs(rng)[:3]]
    x = problem.objective(problem.fit, *others, *likely).designs(rng, _EFFORT, starts)[0].x
    # The guess may help to choose a design, but it is no evidence of what that is worth.
    problem.fit = posterior.forget_guess(problem.fit)
    sides = profile(posterior, problem.fit, allowance(1, level))
    low, high = value_range(problem, x, level, [*others, *likely, *chain(*sides)])
    unpaid = objective.value(limits.low)
    optimistic = [
        others[-1],
        *(problem.perturbed_fit(_OPTIMISM[-1], 1.0, side[-1]) for side in sides),
    ]
    possible = max(problem.objective(fit).designs(rng, _EFFORT, [x])[0].value for fit in optimistic)

    warnings, tolerable = [], _WIDE * (max(possible, high) - min(unpaid, low))
    if high - low > tolerable + _NEGLIGIBLE * objective.scales.stake:
        warnings.append(
            "The log cannot tell what this design is worth: the interval is wide. "
            "Log some episodes under payments near these, and fit again."
        )
    if possible - high > tolerable + _NEGLIGIBLE * objective.scales.stake:
        warnings.append(
            "The log cannot tell whether another design is better: one may be worth "
            f"{possible:.3g}. Log some episodes under other payments, and fit again."
        )
    if min(posterior.trust) < 0.5:
        warnings.append(
            "No softmax follower explains the log well, so the interval may mislead. Check the "
            "payments and the model" + (", or fit the temperature." if not fit_temperature else ".")
        )
    return LogDesign(
        design=x,
        value=objective.value(x),
        interval=(low, high),
        level=level,
        unpaid=unpaid,
        warnings=tuple(warnings),
        episodes=sum(sample.size for sample in posterior.samples),
        temperature=posterior.followers(problem.fit).population.temperatures[0],
        reward=posterior.rewards(problem.fit)[0],
        payments=table_of.columns(x),
        levers=table_of.lever_columns(x)
        | {"contribution": contributions(objective.value, x, table_of.pulled(x))},
    )


def _logged_levers(
    levers: LeverRows | None, population: Population, file: File | None
) -> LoggedLevers | None:
    if levers is None:
        if file is not None:
            raise InputError("settings are given, but there are no levers")
        return None

    def model_of(settings: Array) -> MDP:
        levers.check(settings)
        return population.under(settings).mdps[0]

    return LoggedLevers(levers.names, model_of, file)
