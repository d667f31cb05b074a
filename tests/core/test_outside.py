"""One side played from outside: a live session, and the Gymnasium view."""

import numpy as np
import pytest
from every_game import KINDS, small_game
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env

from stackelberg import (
    Follower,
    IncentiveGame,
    Leader,
    LiveSession,
    Pairing,
    SingleAgentEnv,
    check_agent,
)
from stackelberg.agents import (
    BestResponse,
    FixedLeader,
    HiC,
    NaiveGradient,
    ResponseModel,
    RewardLearningDesign,
)
from stackelberg.continuous.published import GAMES
from stackelberg.incentive.published import small_game as small_game_of_the_paper
from stackelberg.mdp.sampler import sample_episodes

BOX = Box(0.0, 50.0, (1,), dtype=np.float64)


def profit(x, y):
    return x[0] * (49 - x[0] - y[0])


def play(session, rounds):
    for _ in range(rounds):
        x = session.announce()
        y = np.maximum(49 - x, 0) / 2
        session.observe(profit(x, y), y)


def cournot(leader):
    return LiveSession(leader, BOX, 200, response_space=BOX, utility=profit, seed=2)


@pytest.mark.parametrize("leader", [HiC(), ResponseModel(), NaiveGradient()])
def test_a_session_saved_halfway_ends_as_the_simulator_does(leader, tmp_path):
    session = cournot(leader)
    play(session, 37)
    pending = session.announce()
    session.save(tmp_path / "day")
    later = LiveSession.load(tmp_path / "day")
    assert later.announce() == pending
    play(later, 163)
    simulated = Pairing(GAMES["cournot"](), leader, BestResponse(), 200).play(seed=2)
    assert later.finished
    assert later.recommend() == pytest.approx(simulated.strategy, abs=1e-3)
    assert LiveSession.read_log(tmp_path / "day") == later.log[:37]


def test_rewards_alone_are_enough_for_hic():
    session = LiveSession(HiC(), BOX, 100)
    while not session.finished:
        x = session.announce()[0]
        session.observe(x * (49 - x) / 2)
    assert session.recommend() == pytest.approx([24.5], abs=0.01)


def test_a_refused_round_can_be_given_again():
    session = cournot(HiC())
    with pytest.raises(ValueError, match="announce"):
        session.observe(1.0, [1.0])
    x = session.announce()
    for reward, response, cause in [(np.nan, 1, "reward"), (1, [1, 2], "shape"), (1, 99, "bounds")]:
        with pytest.raises(ValueError, match=cause):
            session.observe(reward, response)
    session.observe(1, 2)
    assert session.log == [{"announced": x.tolist(), "response": 2, "reward": 1.0}]


def test_a_save_never_replaces_what_it_does_not_hold(tmp_path):
    path, notes = tmp_path / "day", tmp_path / "notes"
    notes.write_text("mine")
    session = cournot(HiC())
    session.save(path)
    stale = LiveSession.load(path)
    play(session, 3)
    session.save(path)
    for one, target in [(stale, path), (cournot(HiC()), path), (session, notes)]:
        with pytest.raises(ValueError, match=target.name):
            one.save(target)
    assert len(LiveSession.read_log(path)) == 3 and notes.read_text() == "mine"


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice to scale actions to [-1, 1]
@pytest.mark.parametrize("kind", KINDS)
def test_gymnasium_accepts_either_side(kind):
    game, follower = small_game(kind)
    for fixed in (follower, HiC()):
        check_env(SingleAgentEnv(game, fixed, rounds=5), skip_render_check=True)


def test_the_view_pays_what_the_game_pays():
    leading = SingleAgentEnv(GAMES["cournot"](), BestResponse(), rounds=1)
    leading.reset(seed=0)
    seen, reward, terminated, truncated, _ = leading.step([24.5])
    assert (seen["response"][0], reward) == pytest.approx((12.25, 300.125))
    assert truncated and not terminated
    following = SingleAgentEnv(GAMES["cournot"](), FixedLeader([20]), rounds=2)
    assert following.reset(seed=0)[0]["announced"] == [20]
    assert following.step([10])[1:4] == (190, False, False)


def test_a_session_learns_payments_from_recorded_episodes():
    truth, rng = small_game_of_the_paper(cost=0.2), np.random.default_rng(0)
    blind = IncentiveGame(
        truth.mdp,
        truth.leader_rewards[0],
        np.zeros(truth.mdp.shape),
        truth.temperature,
        payable=[(11, "a")],
        cost=truth.cost,
    )
    session = LiveSession(RewardLearningDesign(), blind, rounds=16)
    while not session.finished:
        seen = sample_episodes(truth.mdp, truth.response(session.announce()), 50, rng)
        steps = np.split(np.column_stack([seen.states, seen.actions]), seen.offsets[1:-1])
        session.observe(0.0, [episode.tolist() for episode in steps])
    assert truth.value(session.recommend()) > 0.99 * 0.381933


class Doubtful(Leader, Follower):
    def act(self, observation):
        return [10.0]

    def end(self):
        raise RuntimeError("it never settled")


def test_every_way_to_play_lets_an_agent_refuse_its_result(tmp_path):
    with pytest.raises(ValueError, match="never settled"):
        check_agent(Doubtful(), GAMES["cournot"]())
    env = SingleAgentEnv(GAMES["cournot"](), Doubtful(), rounds=2)
    env.reset(seed=0)
    env.step([1.0])
    with pytest.raises(RuntimeError, match="never settled"):
        env.step([1.0])
    session = cournot(Doubtful())
    with pytest.raises(RuntimeError, match="never settled"):
        play(session, 200)
    session.save(tmp_path / "day")
    for one in (session, LiveSession.load(tmp_path / "day", leader=Doubtful())):
        assert len(one.log) == 200
        with pytest.raises(ValueError, match="never settled"):
            one.recommend()


def test_a_reading_must_be_whole():
    session = LiveSession(FixedLeader([0, 0, 0]), small_game("inference")[0], 1)
    session.announce()
    readings = np.ones((50, 4))
    readings[2, 1] = 1.7
    with pytest.raises(ValueError, match=r"response\[2, 1\] is 1.7"):
        session.observe(0, readings)
    assert not session.log
