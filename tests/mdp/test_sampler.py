import numpy as np
import pytest
from mdp_instances import dense_occupancy, random_mdp

from stackelberg import MDP, InputError
from stackelberg.mdp import sampler
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.sampler import sample_episodes, sample_paths


def leaky():
    """A model with a terminal state and steps that may end, and a policy with zeros."""
    mdp, weights, _ = random_mdp(6, 0)
    ending = np.full(mdp.shape, 0.05)
    mdp = MDP(0.95 * mdp.transitions, None, 0.9, [5], ending=ending)
    policy = np.exp(weights) * (np.arange(3) != 1)
    return mdp, policy / policy.sum(axis=1, keepdims=True)


def test_episodes_follow_the_policy_and_the_model():
    mdp, policy = leaky()
    episodes = sample_episodes(mdp, policy, 40_000, np.random.default_rng(0))
    exact = dense_occupancy(mdp, policy)
    np.testing.assert_allclose(episodes.occupancy(mdp.shape, 0.9), exact, atol=0.015)
    assert episodes.returns(policy, 0.9).mean() == pytest.approx(np.vdot(exact, policy), rel=0.01)
    assert not episodes.visits(mdp.shape)[:, 1].any()
    going = episodes.next_states >= 0
    assert (episodes.next_states[going] == episodes.states[1:][going[:-1]]).all()
    pairs = episodes.states * 3 + episodes.actions
    assert (mdp.transitions[pairs[going], episodes.next_states[going]] > 0).all()
    assert episodes.terminated.all()


@pytest.mark.parametrize("discount", [0.0, 0.5, 0.95, 0.999])
def test_cutting_episodes_biases_a_value_by_at_most_a_millionth(discount):
    mdp, ones = MDP(np.ones((1, 1, 1)), discount=discount), np.ones((1, 1))
    episodes = sample_episodes(mdp, ones, 3, np.random.default_rng(0))
    counted = episodes.occupancy((1, 1), discount) + sampler.unseen_occupancy(mdp, ones, episodes)
    np.testing.assert_allclose(counted, 1 / (1 - discount), rtol=1e-6)
    assert not episodes.terminated.any()


def test_a_policy_that_never_ends_is_stopped():
    mdp, policy = MDP(np.ones((1, 1, 1)), discount=1), np.ones((1, 1))
    episodes = sample_episodes(mdp, policy, 3, np.random.default_rng(0))
    with pytest.raises(InputError, match="never end"):
        sampler.unseen_occupancy(mdp, policy, episodes)


def test_nearby_policies_share_their_random_numbers():
    mdp, policy = leaky()
    nearby = 0.999 * policy + 0.001 / 3
    one, other = (sample_paths(mdp, p, 500, 9, np.random.default_rng(1)) for p in (policy, nearby))
    assert one.shape == (500, 10)
    assert (one == other).all(axis=1).mean() > 0.97
    assert (one[:, 1:][one[:, :-1] == 5] == 5).all()


def test_taking_apart_and_joining():
    episodes = sample_episodes(*leaky(), 20, np.random.default_rng(0))
    first, rest = episodes.take(np.arange(7)), episodes.take(np.arange(20) >= 7)
    assert Episodes.join([first, rest]) == episodes != Episodes.join([rest, first])
