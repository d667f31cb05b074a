"""Memory follows the model, and not the discount or the horizon."""

import tracemalloc

import numpy as np
import pytest

from stackelberg import MDP, FollowerType, IncentiveGame, InferenceGame, InputError, L1Cost, Pairing
from stackelberg.agents import AdaptiveDesign, FixedLeader, SoftmaxFollower

MOVES = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]]])
LEADER, FOLLOWER = [[0, 1], [0, 1]], np.array([[1, 0.5], [1, 0.2]])
X = [0, 0.5, 0, 0.8]


def incentive(discount, **options):
    return IncentiveGame(MDP(MOVES, 0, discount), LEADER, FOLLOWER, cost=L1Cost(0.1), **options)


def inference(horizon, **options):
    types = [FollowerType(MDP(MOVES, 0), factor * FOLLOWER) for factor in (1, 1.01)]
    return InferenceGame(types, [[0.9, 0.1], [0.2, 0.8]], horizon, cost=L1Cost(0.1), **options)


@pytest.mark.parametrize(
    ("build", "megabytes"),
    [
        (lambda: incentive(0.99999), 60),
        (lambda: incentive(0.9999999), 60),
        (lambda: incentive(0.95, trajectories=400_000), 700),
        (lambda: inference(100_000), 500),
    ],
)
def test_a_round_takes_little_memory_and_pays_the_right_mean(build, megabytes):
    Pairing(inference(2), FixedLeader(X), SoftmaxFollower(), 1).play()
    tracemalloc.start()
    try:
        result = Pairing(build(), FixedLeader(X), SoftmaxFollower(), 1).play()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < megabytes * 1e6
    assert result.mean_reward == pytest.approx(result.value, rel=0.005, abs=0.1)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: incentive(0.95, trajectories=10**6), "ask for at most 400,000"),
        (lambda: inference(100_001), "horizon"),
        (lambda: inference(100_000, trajectories=50), "trajectories must be at most 19"),
    ],
)
def test_what_is_too_large_is_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        Pairing(build(), FixedLeader(X), SoftmaxFollower(), 1).play()


def test_algorithm_2_refuses_episodes_that_are_cut_too_soon():
    with pytest.raises(InputError, match="whole returns"):
        Pairing(incentive(0.99999), AdaptiveDesign(step=0.1), SoftmaxFollower(), 2).play()
