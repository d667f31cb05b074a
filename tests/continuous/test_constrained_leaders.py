"""Leaders that learn, in games with constraints."""

import dataclasses

import numpy as np
import pytest
from constrained_games import block_tariff, box, contract
from scipy.optimize import minimize

from stackelberg import Constraint, ContinuousGame, Pairing, solve
from stackelberg.agents import (
    LOLA,
    GradientFollower,
    HiC,
    HierarchicalGradient,
    NaiveGradient,
    ResponseModel,
)
from stackelberg.scenarios import balanced_budget, hourly_prices

OPTIMISERS = [HiC(), ResponseModel(), HierarchicalGradient()]


def best_tax():
    """In terms of the trips, since the household's first-order conditions give their prices."""

    def prices(y):
        shared = 12 / (1 + y[0] + 0.3 * y[1])
        return np.array([shared - 2, 3 - 0.3 * shared - 6 / (1 + y[1])])

    budget = {"type": "eq", "fun": lambda y: prices(y) @ (y * [1, -1]) - 0.5}
    found = minimize(
        lambda y: y[0] - balanced_budget.surplus(y), [3, 2], constraints=budget, tol=1e-12
    )
    return prices(found.x)


def best_prices():
    """In terms of the loads. The prices are minus the marginal discomfort, plus a common level."""
    habit, discomfort = hourly_prices.HABIT, hourly_prices.DISCOMFORT
    linear = discomfort * habit - hourly_prices.WHOLESALE - habit.sum() * -discomfort / 24
    give = 1 / (2 * (discomfort + hourly_prices.CONGESTION))
    loads = give * (linear - (give @ linear - habit.sum()) / give.sum())
    prices = discomfort * (habit - loads)
    return prices - prices.mean() + 25


def test_solve_agrees_with_the_first_order_conditions_of_both_scenarios():
    for module, best in ((balanced_budget, best_tax()), (hourly_prices, best_prices())):
        assert solve(module.scenario().game, effort=0.2).strategy == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("leader", OPTIMISERS)
def test_a_leader_balances_the_budget(leader):
    rounds = 400 if leader.coupled else 1500
    pairing = dataclasses.replace(balanced_budget.scenario(rounds=rounds), leader=leader)
    result = pairing.play(seed=1)
    assert result.strategy == pytest.approx(best_tax(), abs=1.5e-3)
    assert result.measures["violation"] < 5e-5 and result.measures["equilibrium"]


def test_the_response_model_learns_the_hourly_prices():
    result = hourly_prices.scenario().play()
    assert result.strategy == pytest.approx(best_prices(), abs=0.08)
    assert result.trace.announced.mean(axis=1).max() <= 25 + 1e-9
    assert result.trace.response.sum(axis=1) == pytest.approx(hourly_prices.HABIT.sum())


def narrow():
    """The follower plays 3 - x, which may not be below x - 1 or above 2, so x is at most 3."""
    band = Constraint(lambda x, y: [y[0] - x[0] + 1, 2 - y[0]], low=0)
    return ContinuousGame(
        lambda x, y: x[0] + y[0] / 2,
        lambda x, y: -((y[0] - 3 + x[0]) ** 2),
        box(0, 6),
        box(-5, 5),
        follower_constraints=band,
    )


@pytest.mark.parametrize("leader", OPTIMISERS)
def test_a_leader_stops_where_the_follower_still_has_a_move(leader):
    result = Pairing(narrow(), leader, GradientFollower(), 250).play()
    assert result.value == pytest.approx(4, abs=2e-3)


@pytest.mark.parametrize(
    "leader", [NaiveGradient(), LOLA(), HiC(0.01, 0.05, 8, payoff_average=0.9)]
)
@pytest.mark.parametrize("family", [block_tariff, contract])
def test_the_other_leaders_end_on_a_feasible_strategy(leader, family):
    game, best = family(np.random.default_rng(0))
    for result in Pairing(game, leader, GradientFollower(), 400).play_many(range(2)):
        assert -np.inf < result.value < best + 1e-3


def test_a_seed_does_not_depend_on_its_batch():
    pairing = balanced_budget.scenario(rounds=200)
    assert pairing.play_many(range(3))[2].strategy == pytest.approx(pairing.play(2).strategy)
