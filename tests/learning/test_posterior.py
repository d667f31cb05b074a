from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from unseen_games import random_mdp

from stackelberg import FollowerType, IncentiveGame, InputError, L1Cost, Pairing
from stackelberg.agents import FixedLeader, OptimalFollower
from stackelberg.commitments.episodes import EqualCommitments
from stackelberg.incentive.population import Population
from stackelberg.learning import curvature
from stackelberg.learning.posterior import Posterior
from stackelberg.learning.reward_basis import RewardBasis
from stackelberg.learning.shaping import shape_reward
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.sampler import sample_episodes
from stackelberg.mdp.soft import solve_soft

seeded = settings(derandomize=True, deadline=None, max_examples=20)


def observed(types=1, count=40, fit_temperature=True):
    """A game, and a posterior that has seen three random announcements."""
    rng = np.random.default_rng(0)
    mdp = random_mdp(rng, 4, 2, 0.8, terminal=[3])
    game = IncentiveGame.population(
        [FollowerType(mdp, rng.normal(size=mdp.shape)) for _ in range(types)],
        leader_reward=rng.random(mdp.shape),
        temperature=0.7,
        max_payment=3.0,
    )
    posterior = Posterior(game.followers.population, game.limits, 1.0, fit_temperature)
    for x in 2 * rng.random((3, 8)):
        parts = [sample_episodes(mdp, game.response(x, i), count, rng) for i in range(types)]
        posterior.add(Episodes.join(parts), np.array([game.payments(x)] * types))
    return game, posterior, posterior.first(rng)


@pytest.mark.parametrize("types", [1, 2])
@pytest.mark.parametrize("dense_pairs", [0, 600])
def test_the_fit_is_a_minimum_for_a_derivative_free_search(types, dense_pairs, monkeypatch):
    monkeypatch.setattr(curvature, "DENSE_PAIRS", dense_pairs)
    _, posterior, start = observed(types)
    fit = posterior.maximise(start, steps=400, tolerance=1e-5)
    polished = minimize(
        lambda point: posterior.evaluate(point, fit).loss, fit.point, options={"maxiter": 10}
    )
    assert fit.loss < posterior.evaluate(start.point, start).loss - 10
    assert fit.loss - polished.fun < 0.01


@seeded
@given(st.integers(0, 10**6), st.sampled_from([0, 600]))
def test_both_solves_invert_the_curvature(seed, dense_pairs):
    rng = np.random.default_rng(seed)
    mdp = random_mdp(rng, 7, 3)
    solutions = [solve_soft(mdp, rng.normal(size=mdp.shape), 0.5) for _ in range(18)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curvature, "DENSE_PAIRS", dense_pairs)
        basis = RewardBasis(Population((mdp,), (1.0,), (0.5,), ()))
        matrix = curvature.Curvature(solutions, rng.random((18, 7, 3)), np.eye(3), basis)
    right = rng.normal(size=mdp.shape)
    np.testing.assert_allclose(matrix.times(matrix.solve(right, 1e-9, 500)), right, atol=1e-6)


def test_the_reward_is_recovered_up_to_shaping():
    game, posterior, start = observed(count=8000, fit_temperature=False)
    fitted, truth = posterior.rewards(posterior.refit(start))[0], game.follower_rewards[0]
    zero = np.zeros(game.mdp.shape)
    shapings = np.array([shape_reward(game.mdp, zero, one).ravel() for one in np.eye(4)]).T
    left = (fitted - truth).ravel()
    left -= shapings @ np.linalg.lstsq(shapings, left)[0]
    assert np.abs(left).max() < 0.06
    assert posterior.trust == [1, 1, 1]


def test_a_sample_that_no_reward_explains_loses_trust():
    game, posterior, start = observed(count=3000, fit_temperature=False)
    contrary = sample_episodes(
        game.mdp, 1 - game.response(np.zeros(8)), 300, np.random.default_rng(1)
    )
    posterior.add(contrary, np.zeros((1, 4, 2)))
    posterior.refit(start)
    assert posterior.trust[-1] < 0.2 < min(posterior.trust[:-1])


@pytest.mark.parametrize("unsettled", [0, 1, 7])
def test_the_rounds_before_a_change_of_policy_are_dropped(unsettled):
    rng = np.random.default_rng(0)
    mdp, policy = random_mdp(rng, 10, 4), rng.dirichlet(np.ones(4), 10)
    earlier = 0.5 * policy + 0.5 * rng.dirichlet(np.ones(4), 10)
    held = EqualCommitments(SimpleNamespace(mdp=mdp, rounds=20), 20, 1)
    for one in [earlier] * unsettled + [policy] * (20 - unsettled):
        kept = held.add(sample_episodes(mdp, one, 50, rng))
    assert len(kept) == 50 * (20 - unsettled)


def shaped_games(seed, rounded):
    rng = np.random.default_rng(seed)
    mdp = random_mdp(rng, 6, 3, successors=1 if rounded else 3, terminal=[5])
    leader, follower, x = rng.random((6, 3)), rng.normal(size=(6, 3)), rng.random(18)
    if rounded:  # Whole rewards and sure moves make ties common.
        follower, x = follower.round(), x.round()
    shaped = shape_reward(mdp, follower, rng.normal(size=6))
    assert np.abs(shaped - follower).max() > 0.01
    terms = {"cost": L1Cost(0.1), "max_payment": 1.0}
    return x, [IncentiveGame(mdp, leader, one, 0.2, **terms) for one in (follower, shaped)]


@seeded
@given(st.integers(0, 10**6))
def test_theorem_4_shaping_leaves_the_value_of_every_design(seed):
    x, (plain, shaped) = shaped_games(seed, rounded=False)
    assert shaped.value(x) == pytest.approx(plain.value(x), abs=1e-8)
    np.testing.assert_allclose(shaped.gradient(x), plain.gradient(x), atol=1e-5)


@seeded
@given(st.integers(0, 10**6))
def test_corollary_1_also_for_a_follower_who_breaks_ties_for_the_leader(seed):
    x, games = shaped_games(seed, rounded=True)
    plain, shaped = (Pairing(one, FixedLeader(x), OptimalFollower(), 1).play() for one in games)
    assert shaped.realised == pytest.approx(plain.realised, abs=1e-8)


def test_shaping_checks_its_arguments():
    mdp = random_mdp(np.random.default_rng(0), 3, 2)
    with pytest.raises(InputError, match=r"potential must have shape \(3,\)"):
        shape_reward(mdp, np.zeros((3, 2)), [1.0])
    with pytest.raises(InputError, match="reward must be finite"):
        shape_reward(mdp, np.full((3, 2), np.nan), np.zeros(3))
