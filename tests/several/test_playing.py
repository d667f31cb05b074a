"""Several followers in the environment, in pairings and in the other ways to play."""

import gc

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec
from several_games import cournot, cournot_best, cournot_response, households

from stackelberg import (
    Follower,
    InputError,
    LiveSession,
    Pairing,
    SingleAgentEnv,
    StackelbergEnv,
    check_agent,
    sweep,
)
from stackelberg.agents import (
    LOLA,
    BestResponse,
    FixedLeader,
    GradientFollower,
    HiC,
    HierarchicalGradient,
    ResponseModel,
)

COSTS = [10.0, 20.0, 70.0, 15.0, 25.0]
MIX = [GradientFollower(), BestResponse(), GradientFollower(0.05)] * 2


class Climber(Follower):
    """As a user writes it for a game with one follower."""

    needs = ("utility",)

    def begin(self, briefing, rng):
        self.utility, self.y = briefing.utility, rng.uniform(0, 10, 1)

    def act(self, observation):
        self.y = np.clip(
            self.y + 0.1 * self.utility.gradient_y(observation["announced"], self.y), 0, 100
        )
        return self.y

    def report(self):
        return {"last": self.y[0]}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n", [1, 2, 20])
@pytest.mark.parametrize("crowd", [False, True])
def test_pettingzoo_accepts_it(n, crowd):
    game = households(n, hours=3)[0] if crowd else cournot(np.linspace(5, 50, n))
    env = StackelbergEnv(game, 4)
    assert env.possible_agents == ["leader_0", *(f"follower_{i}" for i in range(n))]
    parallel_api_test(env)
    parallel_seed_test(lambda: StackelbergEnv(game, 4), 8)
    api_test(parallel_to_aec(StackelbergEnv(game, 4)), 8)


def test_followers_move_at_once_and_see_each_others_last_moves():
    env = StackelbergEnv(cournot(COSTS[:3]), 2)
    env.reset(seed=0)
    env.step({"leader_0": [10.0]})
    seen, rewards, *_ = env.step({f"follower_{i}": [i + 1.0] for i in range(3)})
    assert [list(seen[f"follower_{i}"]["others"]) for i in range(3)] == [[2, 3], [1, 3], [1, 2]]
    assert list(rewards.values()) == [10 * 74, 74, 2 * 64, 3 * 14]


def reachable(start):
    seen, queue = {}, [start]
    while queue:
        if id(one := queue.pop()) not in seen and not isinstance(one, type):
            seen[id(one)] = one
            held = gc.get_referents(one)
            queue += [part for part in held if not (isinstance(part, dict) and "__name__" in part)]
    return seen


def test_nobody_is_handed_anothers_utility():
    game = cournot(COSTS[:3])
    game.value([1.0])
    functions = [
        game.leader_utility.function,
        *(u.function for u in game.problem.players.utilities),
    ]
    infos = StackelbergEnv(game, 2).reset(seed=0)[1]
    held = [[id(f) in reachable(info) for f in functions] for info in infos.values()]
    assert np.array_equal(held, np.eye(4))


@pytest.mark.parametrize("leader", [HiC(), ResponseModel(), HierarchicalGradient()])
def test_leaders_learn_against_a_mix_of_rules(leader):
    x, value = cournot_best(COSTS)
    result = Pairing(cournot(COSTS), leader, MIX[:5], 700).play()
    assert result.strategy == pytest.approx([x], abs=0.1)
    assert result.realised == pytest.approx(value, rel=1e-3)


def test_a_peak_seen_while_slow_followers_are_still_on_their_way_is_not_believed():
    costs, followers = [40.1, 59.5, 10.3, 32.9, 26.8], [*MIX[:2], GradientFollower(0.02), *MIX[:2]]
    results = Pairing(cournot(costs), ResponseModel(), followers, 1_000).play_many(range(4))
    assert [one.strategy[0] for one in results] == pytest.approx(
        [cournot_best(costs)[0]] * 4, abs=0.1
    )


@pytest.mark.parametrize("follower", [GradientFollower(), BestResponse(), Climber()])
def test_followers_who_move_at_once_reach_their_equilibrium(follower):
    costs = np.linspace(5, 50, 12)
    result = Pairing(cournot(costs), FixedLeader([20.0]), follower, 150).play()
    assert result.trace.response[-1] == pytest.approx(cournot_response(costs, 20), abs=1e-3)


def test_a_best_response_is_to_what_the_others_really_do():
    followers = [GradientFollower(1e-300, start=[30.0]), BestResponse(), BestResponse()]
    result = Pairing(cournot([10.0] * 3), FixedLeader([15.0]), followers, 2).play()
    assert result.trace.response[-1] == pytest.approx([30, 15, 15])


def test_each_has_its_own_stream_and_report_whatever_the_batch():
    game = cournot([10.0] * 3)
    report = Pairing(game, FixedLeader([0.0]), Climber(), 1).play().report
    assert len({report[f"follower_{i}_last"] for i in range(3)}) == 3
    pairing = Pairing(game, HiC(), [GradientFollower(noise=1.0), *MIX[1:3]], 40)
    assert pairing.play_many(range(3))[2].trace.response == pytest.approx(
        pairing.play(2).trace.response
    )


def test_a_wrong_lineup_is_refused():
    with pytest.raises(InputError, match="2 followers were given for 5 places"):
        Pairing(cournot(COSTS), HiC(), MIX[:2], 10)
    with pytest.raises(InputError, match=r"follower\[1\] must be a stackelberg Follower"):
        Pairing(cournot(COSTS[:2]), HiC(), [MIX[0], HiC()], 10)
    with pytest.raises(InputError, match="LOLA needs 'follower_utility'"):
        Pairing(cournot(COSTS), LOLA(), MIX[0], 10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_gymnasium_view_takes_any_seat():
    game = cournot([10.0] * 3)
    check_env(SingleAgentEnv(game, MIX[:3], 5), skip_render_check=True)
    env = SingleAgentEnv(game, FixedLeader([15.0]), 5, others=BestResponse(), follower=1)
    env.reset(seed=0)
    env.step([30.0])
    seen, reward, *_ = env.step([30.0])
    assert (list(seen["others"]), reward) == (pytest.approx([15, 15]), pytest.approx(450))


@pytest.mark.parametrize("agent", [Climber(), GradientFollower(), BestResponse(), HiC()])
def test_check_agent_plays_among_several(agent):
    check_agent(agent, cournot(COSTS[:3]), rounds=8, follower=2)


@pytest.mark.parametrize("crowd", [False, True])
def test_a_live_session_is_saved_and_goes_on(crowd, tmp_path):
    game = households(3, hours=2)[0] if crowd else cournot(COSTS[:2])
    session = LiveSession(ResponseModel(), game, rounds=20)
    session.announce()
    session.observe(1.0, [1.0, 2.0])
    session.save(tmp_path / "kept")
    assert np.array_equal(LiveSession.load(tmp_path / "kept").announce(), session.announce())


def test_a_sweep_has_each_followers_value(tmp_path):
    def scenario(cost: float = 10.0):
        return Pairing(cournot([cost, 10.0]), FixedLeader([15.0]), MIX[:2], 3)

    rows = sweep(scenario, {"cost": [10.0, 40.0]}, seeds=1, out=tmp_path / "out").summary
    assert list(rows["follower_0_value"]) == pytest.approx([625, 25])
