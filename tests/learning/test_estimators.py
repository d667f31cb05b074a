import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unseen_games import random_mdp

from stackelberg import ExpectedSpend, FollowerType, IncentiveGame, L1Cost
from stackelberg.agents.leaders.algorithm_2 import two_sample_gradient
from stackelberg.core.env import briefings
from stackelberg.core.roster import LEADER_ID
from stackelberg.incentive.published import small_game
from stackelberg.learning.estimators import Estimator
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.sampler import sample_episodes


def estimator(game):
    return Estimator(briefings(game, 1, coupled=False)[LEADER_ID], np.random.default_rng(0))


def literally(mdp, reward, temperature, episodes):
    """Equation 13, times a matrix DQ* from first-visit Monte Carlo."""
    steps = zip(episodes.states, episodes.actions, strict=True)
    paths = [[next(steps) for _ in range(length)] for length in episodes.lengths]
    first, second = paths[: len(paths) // 2], paths[len(paths) // 2 :]
    counts, in_q = np.zeros((2, *mdp.shape))
    for step in sum(first, []):  # noqa: RUF017
        counts[step] += 1
    for path in first:
        earned = sum(mdp.discount**t * reward[step] for t, step in enumerate(path))
        for state, action in path:
            score = np.eye(mdp.actions)[action] - counts[state] / counts[state].sum()
            in_q[state] += earned * score / temperature / len(first)
    total = np.zeros(mdp.shape)
    for pair in np.ndindex(mdp.shape):
        tails = [path[path.index(pair) :] for path in second if pair in path] or [[pair]]
        for tail in tails:
            for t, step in enumerate(tail):
                total[step] += in_q[pair] * mdp.discount**t / len(tails)
    return total


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6))
def test_one_pass_equals_the_product_of_algorithm_2(seed):
    rng = np.random.default_rng(seed)
    mdp = random_mdp(rng, 5, 3, terminal=[4])
    episodes = sample_episodes(mdp, rng.dirichlet(np.ones(3), 5), 8, rng, horizon=12)
    reward = rng.normal(size=mdp.shape)
    np.testing.assert_allclose(
        two_sample_gradient(mdp, reward, 0.3, episodes),
        literally(mdp, reward, 0.3, episodes),
        atol=1e-10,
    )


def test_the_bias_of_algorithm_2_shrinks_as_the_samples_grow():
    game, x, rng = small_game(), np.array([1.27]), np.random.default_rng(0)
    policy, estimate, errors = game.response(x), estimator(game).sampled, []
    for size, count in ((2, 2000), (1000, 150)):
        samples = (sample_episodes(game.mdp, policy, 2 * size, rng) for _ in range(count))
        mean = np.mean([estimate(x, sample, two_sample_gradient)[1] for sample in samples])
        errors.append(abs(mean / game.gradient(x)[0] - 1))
    assert errors[0] > 0.2
    assert errors[1] < 0.04


@pytest.mark.parametrize("cost", [L1Cost(0.1), ExpectedSpend(0.5, revenue=0.3)])
@pytest.mark.parametrize("method", ["published", "plug_in"])
def test_estimates_approach_the_exact_gradient_of_a_population(cost, method):
    rng = np.random.default_rng(3)
    mdps = [random_mdp(rng, 6, 2, 0.7, successors=2, terminal=[5]) for _ in range(2)]
    game = IncentiveGame.population(
        [FollowerType(mdp, rng.normal(size=(6, 2))) for mdp in mdps],
        shares=[0.25, 0.75],
        leader_reward=rng.normal(size=(6, 2)),
        temperature=1.0,
        payable=[(0, 0), (2, 1)],
        tollable=[1],
        max_toll=2.0,
        cost=cost,
    )
    x = np.array([0.5, 1.0, 0.3])
    parts = [
        sample_episodes(mdps[kind], game.response(x, kind), count, rng)
        for kind, count in enumerate((8_000, 24_000))
    ]
    episodes = Episodes.join(parts).take(rng.permutation(32_000))
    if method == "published":
        value, gradient = estimator(game).sampled(x, episodes, two_sample_gradient)
    else:
        value, _, _, gradient, _ = estimator(game).plug_in(x, episodes)
    assert value == pytest.approx(game.value(x), abs=0.03)
    assert np.linalg.norm(gradient - game.gradient(x)) < 0.1 * np.linalg.norm(game.gradient(x))
