"""Tools that share one policy between agents accept the flat environment."""

import numpy as np
import pytest
import supersuit
from every_game import KINDS, small_game
from gymnasium import Env, spaces
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import wrappers

from stackelberg import FlatEnv, InputError, SimulatedGame, StackelbergEnv


@pytest.mark.parametrize("kind", KINDS)
def test_padded_agents_earn_what_they_do_unwrapped(kind):
    game, _ = small_game(kind)
    parallel_api_test(FlatEnv(StackelbergEnv(game, 2)), 4)
    plain, env = StackelbergEnv(game, 3), FlatEnv(StackelbergEnv(game, 3))
    env = supersuit.pad_action_space_v0(supersuit.pad_observations_v0(env))
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    plain.reset(seed=3), env.reset(seed=3), env.action_space.seed(0)
    for step in range(4):
        rows = np.array([env.action_space.sample() for _ in plain.agents])
        boxes = plain.action_spaces.items()
        own = {
            k: row[: v.low.size].reshape(v.shape) for (k, v), row in zip(boxes, rows, strict=True)
        }
        seen, rewards, *_ = env.step(rows)
        assert rewards == pytest.approx(list(plain.step(own)[1].values()), rel=1e-6)
        assert all(map(env.observation_space.contains, seen))
        assert seen[:, 0].tolist() == [step % 2, 1 - step % 2]


def test_pettingzoos_own_padding():
    env = FlatEnv(StackelbergEnv(small_game("incentive")[0], 2))
    env = wrappers.PadActionSpaceParallelV1(wrappers.PadObservationsParallelV1(env))
    assert env.action_space("leader_0") == env.action_space("follower_0")
    assert env.observation_space("leader_0") == env.observation_space("follower_0")
    parallel_api_test(env, 4)


class Echo(Env):
    observation_space = spaces.Discrete(3)
    action_space = spaces.Tuple((spaces.Discrete(3, start=1), spaces.MultiDiscrete([2, 2])))

    def reset(self, seed=None, options=None):
        return 2, {}

    def step(self, action):
        return 0, float(100 * action[0] + action[1] @ [10, 1]), True, False, {}


def test_discrete_actions_are_scores():
    game = SimulatedGame(lambda x: Echo(), spaces.Box(0.0, 1.0, (1,), float), lambda x, step: 0.0)
    env = FlatEnv(StackelbergEnv(game, 2))
    env.reset(seed=0)
    seen = env.step({"leader_0": [0.5]})[0]
    assert all(env.observation_space(agent).contains(one) for agent, one in seen.items())
    with pytest.raises(InputError, match="the action of follower_0"):
        env.step({"follower_0": [1.0]})
    assert env.step({"follower_0": [0.1, 0.2, 0.7, 0.4, 0.5, 0.9, 0.3]})[1]["follower_0"] == 310
