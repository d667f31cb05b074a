import gc
import types
import warnings

import numpy as np
import pytest
from every_game import KINDS, small_game
from gymnasium.spaces import Box
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from stackelberg import Constraint, ContinuousGame, Game, StackelbergEnv

BOX = Box(0.0, 1.0, (1,), dtype=np.float64)


def reachable(root):
    """Every object that can be reached from this one, short of modules and classes."""
    found, waiting = {}, [root]
    while waiting:
        one = waiting.pop()
        if id(one) in found or isinstance(one, type | types.ModuleType):
            continue
        found[id(one)] = one
        if isinstance(one, types.FunctionType):
            waiting += [one.__closure__, one.__defaults__]
        else:
            waiting += [*gc.get_referents(one), getattr(one, "base", None)]
    return list(found.values())


def handed_to_the_leader(game, coupled):
    env = StackelbergEnv(game, 2, coupled=coupled)
    handed = [part["leader_0"] for part in env.reset(seed=0)]
    while env.agents:
        actions = {agent: env.action_space(agent).sample() for agent in env.agents}
        handed += [part["leader_0"] for part in env.step(actions)]
    return reachable(handed)


@pytest.mark.parametrize("kind", KINDS)
def test_pettingzoo_accepts_the_environment_without_a_warning(kind):
    game = small_game(kind)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(StackelbergEnv(game, rounds=5), num_cycles=20)
        parallel_seed_test(lambda: StackelbergEnv(game, rounds=5))


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice on Dict spaces and zero arrays
@pytest.mark.parametrize("kind", KINDS)
def test_observations_lie_in_their_spaces(kind):
    api_test(parallel_to_aec(StackelbergEnv(small_game(kind)[0], rounds=5)), num_cycles=10)


@pytest.mark.parametrize("coupled", [False, True])
def test_only_a_coupled_leader_can_reach_the_followers_constraints(coupled):
    def secret(x, y):
        return y[0] - x[0]

    space, own = Box(0.0, 1.0, (1,), np.float64), Constraint(lambda x, y: y[0], high=0.9)
    game = ContinuousGame(
        np.dot,
        np.vdot,
        space,
        space,
        limits=Constraint(np.sum, high=0.9),
        follower_constraints=Constraint(secret, high=0),
        leader_constraints=own,
    )
    assert any(one is secret for one in handed_to_the_leader(game, coupled)) == coupled


@pytest.mark.parametrize("coupled", [False, True])
def test_only_a_coupled_leader_can_reach_the_followers_function(coupled):
    def secret(x, y):
        return -((y[0] - x[0]) ** 2)

    game = ContinuousGame(lambda x, y: x[0] * y[0], secret, BOX, BOX)
    handed = handed_to_the_leader(game, coupled)
    assert not any(isinstance(one, Game | StackelbergEnv) for one in handed)
    assert any(one is secret for one in handed) == coupled


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("kind", ["continuous", "incentive", "population"])
def test_only_a_coupled_leader_can_reach_the_followers_numbers(kind, coupled):
    game = small_game(kind)[0]
    secret = game.follower_utility.yx if kind == "continuous" else game.follower_rewards
    handed = handed_to_the_leader(game, coupled)
    assert not any(isinstance(one, Game | StackelbergEnv) for one in handed)
    arrays = [one for one in handed if isinstance(one, np.ndarray)]
    assert any(np.isin(secret, one).any() for one in arrays) == coupled


def test_a_round_is_an_unpaid_announcement_and_a_response():
    env = StackelbergEnv(ContinuousGame(lambda x, y: x[0] + y[0], lambda x, y: y[0], BOX, BOX), 1)
    assert env.reset(seed=0)[1]["follower_0"]["active_agent"] == "leader_0"
    seen, rewards, _, truncated, infos = env.step({"leader_0": [7], "follower_0": "ignored"})
    assert seen["follower_0"]["announced"] == seen["leader_0"]["announced"] == [1.0]
    assert rewards == {"leader_0": 0, "follower_0": 0}
    assert not truncated["leader_0"] and infos["leader_0"]["active_agent"] == "follower_0"
    seen, rewards, terminated, truncated, _ = env.step({"follower_0": [0.25]})
    assert rewards == {"leader_0": 1.25, "follower_0": 0.25}
    assert seen["leader_0"]["response"] == [0.25]
    assert all(truncated.values()) and not any(terminated.values()) and env.agents == []


@pytest.mark.parametrize("kind", KINDS)
def test_no_two_observations_share_memory(kind):
    env = StackelbergEnv(small_game(kind)[0], 2)
    steps = [env.reset(seed=0)[0]]
    while env.agents:
        steps.append(env.step({one: env.action_space(one).sample() for one in env.agents})[0])
    arrays = [array for step in steps for seen in step.values() for array in seen.values()]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


@pytest.mark.parametrize(
    ("action", "cause"),
    [([np.nan], "nan at index"), ([np.inf], "inf at index"), ([1, 2], "shape"), (None, "None")],
)
def test_a_bad_action_is_refused_with_its_player_and_round(action, cause):
    env = StackelbergEnv(ContinuousGame(lambda x, y: 0, lambda x, y: 0, BOX, BOX), 3)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=f"leader's action.*{cause}.*round 1"):
        env.step({"leader_0": action})
