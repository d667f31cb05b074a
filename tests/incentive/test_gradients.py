"""Every term's gradient, against finite differences and against the paper's own recipe."""

import numpy as np
import pytest
from mdp_instances import dense_occupancy, dense_response, differences, random_mdp

from stackelberg import ExpectedSpend, FollowerType, IncentiveGame, L1Cost
from stackelberg.incentive.costs import ChargeAtEnd, Cost
from stackelberg.incentive.instruments import Features, PaymentRule
from stackelberg.incentive.robust import Robust

MDP, LEADER, FOLLOWER = random_mdp(5, 3)
MDP = MDP.replace(terminal=[4])
OTHER = FollowerType(random_mdp(5, 4, discount=0.8)[0], -FOLLOWER, temperature=0.8, exempt=[1])
FEATURES = np.random.default_rng(0).normal(size=(5, 3, 4))


class Crowding(Cost):
    def value(self, x, behaviour):
        return 0.1 * (1 + x @ x) * (behaviour.occupancy**2).sum()


COSTS = {
    "posted": (L1Cost(0.3), lambda x, visits: 0.3 * x.sum()),
    "spend": (ExpectedSpend(0.7), lambda x, visits: 0.7 * visits @ x),
    "at the end": (ChargeAtEnd(0.4), lambda x, visits: 0.4 * x.sum() * visits[12:].sum()),
    "function": (lambda x: (x**2).sum(), lambda x, visits: x @ x),
    "own": (Crowding(), lambda x, visits: 0.1 * (1 + x @ x) * visits @ visits),
    "sum": (L1Cost(0.3) + ExpectedSpend(0.7), lambda x, visits: 0.3 * x.sum() + 0.7 * visits @ x),
}


def point(game):
    return np.random.default_rng(1).uniform(0.1, 0.9, game.leader_space.shape)


@pytest.mark.parametrize("name", COSTS)
def test_proposition_2_computed_literally(name):
    """DJ = DJ₁(Q*)·DQ*·DR₂ − Dh, with one Bellman equation (10) for each paid pair."""
    cost, by_hand = COSTS[name]
    game = IncentiveGame(MDP, LEADER, FOLLOWER, 0.4, cost=cost, max_payment=1)
    x, transitions = point(game), MDP.transitions.toarray()
    values, policy = dense_response(MDP, FOLLOWER + x.reshape(5, 3), 0.4)
    q = FOLLOWER.ravel() + x + MDP.discount * transitions @ values

    def payoff(theta, x):
        weights = np.exp(theta.reshape(5, 3) / 0.4)
        visits = dense_occupancy(MDP, weights / weights.sum(axis=1, keepdims=True)).ravel()
        return visits @ LEADER.ravel() - by_hand(x, visits)

    bellman = np.eye(15) - MDP.discount * np.repeat(transitions, 3, axis=1) * policy.ravel()
    q_slopes = np.column_stack([np.linalg.solve(bellman, pair) for pair in np.eye(15)])
    literal = differences(lambda theta: payoff(theta, x), q) @ q_slopes
    literal += differences(lambda trial: payoff(q, trial), x)
    assert game.value(x) == pytest.approx(payoff(q, x), abs=1e-9)
    np.testing.assert_allclose(game.gradient(x), literal, rtol=1e-5, atol=1e-6)


TERMS = {
    "states": {"payable": "states"},
    "features": {"payable": Features(FEATURES)},
    "rule": {"payable": PaymentRule(lambda x: np.tanh(FEATURES**2 @ x), 4)},
    "rule with its jacobian": {
        "payable": PaymentRule(lambda x: FEATURES @ x**2, 4, lambda x: 2 * FEATURES * x)
    },
    "tolls": {"payable": [(0, 1), 2], "tollable": [(0, 1), 1, (3, 2)], "max_toll": 1},
    "worst temperature": {"payable": "states", "robust": Robust((0.1, 3))},
    "mean temperature": {"payable": "states", "robust": Robust((0.1, 3), criterion="mean")},
    "worst model": {"payable": "states", "robust": Robust(models=[[OTHER, OTHER]])},
}


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(
    "cost", [L1Cost(0.3), ExpectedSpend(0.7, revenue=0.5), ChargeAtEnd(0.4), Crowding()]
)
def test_a_population_against_finite_differences(terms, cost):
    game = IncentiveGame.population(
        [FollowerType(MDP, FOLLOWER), OTHER],
        shares=[0.3, 0.7],
        leader_reward=[LEADER, LEADER[::-1]],
        temperature=0.4,
        cost=cost,
        max_payment=1,
        **TERMS[terms],
    )
    x = point(game)
    np.testing.assert_allclose(game.gradient(x), differences(game.value, x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("temperature", "discount"), [(1e-6, 0.9), (10, 0.999), (1e-3, 0.999)])
def test_extremes_against_finite_differences(temperature, discount):
    """Two nearly tied actions keep the gradient alive at any temperature."""
    mdp, leader, follower = random_mdp(8, 0, discount=discount)
    transitions = mdp.transitions.toarray().reshape(8, 3, 8)
    transitions[:, 1], follower[:, 1] = transitions[:, 0], follower[:, 0]
    mdp = type(mdp)(transitions, 0, discount)
    game = IncentiveGame(mdp, leader, follower, temperature, cost=L1Cost(0.1))
    x = temperature * point(game)
    numerical = differences(game.value, x, 1e-3 * temperature)
    np.testing.assert_allclose(game.gradient(x), numerical, atol=1e-4 * np.abs(numerical).max())


def test_a_large_model_along_a_direction():
    game = IncentiveGame(*random_mdp(500, 0), 0.3, cost=ExpectedSpend(0.5))
    x, direction = point(game), np.random.default_rng(2).normal(size=1500)
    slope = differences(lambda t: game.value(x + t * direction), np.zeros(1), 1e-4)[0]
    assert game.gradient(x) @ direction == pytest.approx(slope, rel=1e-5)


def test_a_wrong_jacobian_is_refused():
    rule = PaymentRule(lambda x: np.full(MDP.shape, x[0]), 1, lambda x: np.zeros((*MDP.shape, 1)))
    with pytest.raises(ValueError, match="jacobian of payable disagrees"):
        IncentiveGame(MDP, np.ones(MDP.shape), np.ones(MDP.shape), payable=rule, max_payment=1)
