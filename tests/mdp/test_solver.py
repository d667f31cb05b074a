import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mdp_instances import dense_occupancy, dense_response, paper_grid, random_grid, random_mdp
from scipy import sparse
from scipy.sparse.linalg import spsolve

from stackelberg import MDP, DivergenceError, IncentiveGame, InputError, L1Cost
from stackelberg.mdp import banded, krylov
from stackelberg.mdp.chain import Chain
from stackelberg.mdp.optimal import optimal_policy, optimal_values
from stackelberg.mdp.pattern import pattern_of
from stackelberg.mdp.soft import solve_soft

ONE_STATE = MDP(np.ones((1, 2, 1)), discount=0.9)


def bellman_residual(mdp, reward, solution):
    q = (reward + mdp.discount * mdp.expect(solution.value)) / solution.temperature
    return np.abs(solution.temperature * np.logaddexp.reduce(q, axis=1) - solution.value).max()


@pytest.mark.parametrize(
    ("reward", "temperature", "value", "policy"),
    [((1, 0), 1e-3, 10, (1, 0)), ((1, 1), 1e-3, 10.006931, 0.5), ((0, 0), 1, 6.931472, 0.5)],
)
def test_one_state(reward, temperature, value, policy):
    solution = solve_soft(ONE_STATE, np.array([reward]), temperature)
    assert solution.start_value == pytest.approx(value, abs=1e-6)
    np.testing.assert_allclose(solution.policy[0], policy, atol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(1, 30), st.integers(0, 999), st.sampled_from([0.01, 0.3, 10.0]))
def test_it_agrees_with_value_iteration_from_cold_and_warm(states, seed, temperature):
    mdp, other, reward = random_mdp(states, seed)
    available = other > -0.5
    available[:, 0] = True
    mdp = mdp.replace(available=available, terminal=[states - 1])
    values, policy = dense_response(mdp, reward, temperature)
    for warm in (None, solve_soft(mdp, other, 1.0)):
        solution = solve_soft(mdp, reward, temperature, warm)
        np.testing.assert_allclose(solution.value, values, atol=1e-9)
        np.testing.assert_allclose(solution.policy, policy, atol=1e-8)
        np.testing.assert_allclose(
            solution.chain.occupancy(), dense_occupancy(mdp, policy), atol=1e-7
        )


MODELS = {
    "small grid": paper_grid,
    "large grid": lambda: random_grid(45, 0, spread=True),
    "random": lambda: random_mdp(400, 0),
    "deterministic": lambda: random_mdp(1500, 0, successors=1),
}


@pytest.mark.parametrize("name", MODELS)
def test_extreme_temperatures_and_discounts(name):
    mdp, leader, follower = MODELS[name]()
    assert pattern_of(mdp).banded == (name == "small grid")
    for discount, temperature in itertools.product((0.0, 0.95, 0.999), (1e-6, 1e-2, 10.0)):
        model = mdp.replace(discount=discount)
        solution = solve_soft(model, follower, temperature)
        assert bellman_residual(model, follower, solution) < 1e-12 * (100 + solution.magnitude)
        assert np.isfinite(solution.pull_back(leader)).all()
        spread = sparse.kron(sparse.eye_array(mdp.states), np.ones((1, mdp.actions)))
        moves = spread.multiply(solution.policy.ravel()) @ model.transitions
        visits = solution.chain.visits()
        np.testing.assert_allclose(visits - discount * moves.T @ visits, mdp.initial, atol=1e-9)


@pytest.mark.parametrize("name", ["small grid", "large grid", "random"])
def test_derivatives_of_the_log_policy(name):
    mdp, change, reward = MODELS[name]()
    weights = np.random.default_rng(0).normal(size=mdp.shape)
    solution = solve_soft(mdp, reward, 0.5)
    up, down = (solve_soft(mdp, reward + h * change, 0.5).log_policy for h in (1e-5, -1e-5))
    np.testing.assert_allclose(solution.push_forward(change), (up - down) / 2e-5, atol=1e-3)
    pulled = np.vdot(solution.pull_back(None, weights), change)
    assert pulled == pytest.approx(np.vdot(weights, solution.push_forward(change)), rel=1e-7)


def test_a_stalled_iteration_is_noticed_and_made_good(monkeypatch):
    mdp, reward, _ = random_mdp(400, 1, actions=1)
    monkeypatch.setattr(krylov.KrylovSolver, "solve", lambda self, right, *_: 0.1 * right)
    exact = spsolve((sparse.eye_array(400) - 0.9 * mdp.transitions).tocsc(), reward)
    np.testing.assert_allclose(Chain(mdp, np.ones((400, 1))).values(reward), exact, atol=1e-9)


def test_a_wrong_solve_raises(monkeypatch):
    monkeypatch.setattr(banded.BandedSolver, "solve", lambda self, right, *_: 0.1 * right)
    with pytest.raises(DivergenceError, match="residual"):
        solve_soft(ONE_STATE, np.ones((1, 2)), 0.1)


def test_a_long_ring_takes_megabytes():
    states = 100_000
    ring = sparse.csr_array((np.ones(states), (np.arange(states), np.roll(np.arange(states), 1))))
    solve_soft(*random_mdp(99, 0)[:2], 0.1)  # Imports are not to be counted.
    tracemalloc.start()
    value = solve_soft(MDP(ring, discount=0.9), np.ones((states, 1)), 0.1).value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(value, 10)
    assert peak < 50e6


def loop(reward, **terms):
    """State 1 can go round again, for ``reward``, in two ways, or leave for the terminal state."""
    transitions = np.zeros((3, 3, 3))
    transitions[0, :, 1] = transitions[1, :2, 1] = transitions[1, 2, 2] = 1
    mdp = MDP(transitions, 0, 1.0, [2], state_names=["door", "loop", "exit"])
    follower, leader = np.zeros((2, 3, 3))
    follower[1, :2] = reward
    leader[1, :2] = -1
    settings = {"payable": [(1, 0)], "max_payment": 0.0} | terms
    return IncentiveGame(mdp, leader, follower, 1.0, **settings)


def test_discount_one_with_costly_cycles():
    game, again = loop(-1.0), 2 * np.exp(-1)
    assert game.follower_value([0]) == pytest.approx(2 * np.log(3) - np.log(1 - again))
    assert game.value([0]) == pytest.approx(-again / (1 - again))
    assert game.gradient([0])[0] == pytest.approx(-again / 2 / (1 - again) ** 2)


@pytest.mark.parametrize(
    ("reward", "terms"),
    [(0.5, {}), (-0.6, {}), (-np.log(2), {}), (-1.0, {"max_payment": 0.6})],
    ids=["reward", "entropy", "break-even", "payments"],
)
def test_discount_one_is_refused_where_the_follower_can_earn_for_ever(reward, terms):
    with pytest.raises(InputError, match="earn for ever from state loop"):
        loop(reward, **terms)


def test_discount_one_under_a_budget_that_cannot_fund_a_cycle():
    terms = {"payable": [(1, 0), (1, 1)], "max_payment": None}
    assert np.isfinite(loop(-1.0, budget=0.4, **terms).value([0.4, 0]))
    with pytest.raises(InputError, match="earn for ever"):
        loop(-1.0, budget=0.6, **terms)


def test_discount_one_is_refused_without_a_way_out():
    with pytest.raises(InputError, match="state 0, from which no episode ends"):
        IncentiveGame(ONE_STATE.replace(discount=1), [[0, 1]], [[-1, -1]], cost=L1Cost(1))


def test_discount_one_on_a_large_grid():
    mdp, _, follower = random_grid(45, 0, discount=1.0)
    assert bellman_residual(mdp, follower - 1, solve_soft(mdp, follower - 1, 0.01)) < 1e-9


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 999))
def test_optimal_play_and_its_ties_against_every_policy(seed):
    mdp, leader, follower = random_mdp(4, seed, successors=1)
    mdp, follower = mdp.replace(initial=None), np.sign(follower)
    policies = np.eye(3)[list(itertools.product(range(3), repeat=4))]
    occupancies = np.array([dense_occupancy(mdp, policy) for policy in policies])
    own, theirs = np.tensordot(occupancies, follower), np.tensordot(occupancies, leader)
    played = dense_occupancy(mdp, optimal_policy(mdp, follower, leader))
    assert optimal_values(mdp, follower).mean() == pytest.approx(own.max())
    assert np.vdot(played, follower) == pytest.approx(own.max())
    assert np.vdot(played, leader) == pytest.approx(theirs[own > own.max() - 1e-9].max())
