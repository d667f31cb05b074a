"""Any simulator passes through the one environment, and its faults are named."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten
from gymnasium.utils.env_checker import check_env
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.test.example_envs import generated_agents_parallel_v0
from pettingzoo.utils import parallel_to_aec
from simulators import Repeated, Textbook, box

from stackelberg import (
    ContractError,
    Follower,
    InputError,
    LiveSession,
    Pairing,
    SimulatedGame,
    SingleAgentEnv,
    StackelbergEnv,
    check_agent,
)
from stackelberg.agents import ActorCritic, BestResponse, FixedLeader, HiC, QLearner
from stackelberg.checks.stand_ins import Echo
from stackelberg.simulated import episode
from stackelberg.simulated.examples import Fishery, LakeGame

HALF = FixedLeader([0.5])


class Relay(ParallelEnv):
    """``early`` acts in steps 0 and 1, and ``late`` in 2 and 3. Action a pays a, unless masked."""

    def __init__(self, masks_in="infos"):
        self.possible_agents, self.masks_in = ["early", "late"], masks_in

    def action_space(self, agent):
        return Discrete(3, start=1)

    def observation_space(self, agent):
        inside = Dict(observation=Discrete(5), action_mask=MultiBinary(3))
        return Discrete(5) if self.masks_in == "infos" else inside

    def shown(self, agents):
        mask = {"action_mask": np.array([1, 1, self.time % 2], np.int8)}
        if self.masks_in == "infos":
            return dict.fromkeys(agents, self.time), dict.fromkeys(agents, mask)
        seen = {"observation": np.int64(self.time), **mask}
        return dict.fromkeys(agents, seen), {agent: {} for agent in agents}

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["early"]
        return self.shown(self.agents)

    def step(self, actions):
        ((agent, action),) = actions.items()
        assert [agent] == self.agents
        reward = -100 if action == 3 and self.time % 2 == 0 else action
        self.time += 1
        self.agents = [["early"], ["late"], []][self.time // 2]
        seen, infos = self.shown({agent, *self.agents})
        return seen, {agent: reward}, {agent: self.time == 2}, {agent: self.time == 4}, infos


def total(x, step):
    return sum(step.rewards.values())


def game_of(make, reward=total, **options):
    return SimulatedGame(make, box(1.0), reward, referee_rounds=80, **options)


GAMES = {
    "relay": lambda: game_of(lambda x: Relay()),
    "masked": lambda: game_of(lambda x: Relay("observations")),
    "fishery": lambda: game_of(lambda x: Fishery(x[0])),
    "lake": LakeGame,
    "pendulum": lambda: game_of(lambda x: gymnasium.make("Pendulum-v1", g=9 + x[0]), horizon=3),
}


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoo_accepts_the_whole(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(StackelbergEnv(GAMES[name](), rounds=3), num_cycles=500)
        parallel_seed_test(lambda: StackelbergEnv(GAMES[name](), rounds=3))
        warnings.simplefilter("ignore")  # its advice on Dict spaces
        api_test(parallel_to_aec(StackelbergEnv(GAMES[name](), rounds=3)), num_cycles=30)


def test_a_round_is_an_announcement_and_an_episode():
    env = StackelbergEnv(GAMES["relay"](), rounds=1)
    env.reset(seed=0)
    log = []
    while env.agents:
        seen, paid, _, _, infos = env.step({"leader_0": [0.5], "follower_0": 1, "follower_1": 2})
        flags = [
            "".join(flag[:2] for flag in ("acting", "terminated", "truncated") if seen[one][flag])
            for one in ("follower_0", "follower_1")
        ]
        log.append((*flags, *paid.values(), infos["leader_0"]["active_agent"][0]))
    assert log == [
        ("ac", "", 0, 0, 0, "f"),
        ("ac", "", 0, 1, 0, "f"),
        ("te", "ac", 0, 1, 0, "f"),
        ("te", "ac", 0, 0, 2, "f"),
        ("te", "tr", 6, 0, 2, "l"),
    ]


@pytest.mark.parametrize("learner", [QLearner(), ActorCritic()])
@pytest.mark.parametrize("name", ["relay", "masked"])
def test_learners_join_leave_and_keep_to_their_masks(name, learner):
    result = Pairing(GAMES[name](), HALF, learner, 200).play()
    assert result.mean_reward > 4
    assert (result.value, *result.follower_values) == (10, 5, 5)
    assert result.response == pytest.approx([0, 0.5, 0.5] * 2)


@pytest.mark.parametrize(
    ("space", "learners"),
    [
        (MultiDiscrete([2, 3], start=[1, -1]), [QLearner, ActorCritic]),
        (MultiBinary(2), [QLearner, ActorCritic]),
        (Tuple([Discrete(2), Dict(a=Discrete(3, start=2))]), [QLearner, ActorCritic]),
        (Box(0, 2, (2,), dtype=np.int32), [QLearner, ActorCritic]),
        (Dict(turn=Discrete(2), push=Box(-3e4, 1e4, (1, 2))), [ActorCritic]),
    ],
    ids=str,
)
def test_learners_find_the_best_action_of_any_space(space, learners):
    space.seed(1)
    wanted = flatten(space, space.sample()).astype(float)
    sizes = 1 + 2e4 * (np.abs(wanted) > 10)

    def pay(actions, rng):
        assert space.contains(actions[0])
        return [-float((((flatten(space, actions[0]) - wanted) / sizes) ** 2).sum())]

    for learner in learners:
        game = game_of(lambda x: Repeated(pay, 1, space, 4))
        assert Pairing(game, HALF, learner(), 150).play().value > -0.1


@pytest.mark.parametrize("joined", [False, True])
def test_a_mask_of_several_choices_may_be_joined(joined):
    class Masked(gymnasium.Env):
        observation_space, action_space = Discrete(1), MultiDiscrete([2, 3])

        def reset(self, seed=None, options=None):
            masks = np.array([True, False]), np.array([True, True, False])
            return 0, {"action_mask": np.concatenate(masks) if joined else masks}

        def step(self, action):
            return 0, action.sum(), True, False, {}

    assert Pairing(game_of(lambda x: Masked()), HALF, QLearner(), 20).play().value == 1


def test_x_builds_an_environment_or_changes_a_running_one():
    made, closed = [], []

    class Counted(Fishery):
        def __init__(self, tax=0.0):
            super().__init__(tax)
            made.append(tax)

        def close(self):
            closed.append(self)

    def taxes(game):
        made.clear(), closed.clear()
        env, paid = StackelbergEnv(game, 3), []
        env.reset(seed=0)
        for x in (0.25, 0.25, 0.75):
            env.step({"leader_0": [x]})
            paid.append(env.step(dict.fromkeys(env.agents, 1))[1]["leader_0"])
        env.close()
        assert len(closed) == len(made)
        return paid

    def tax(x, step):
        return step.infos["boat_0"]["catch"] - step.rewards["boat_0"]

    built = taxes(game_of(lambda x: Counted(x[0]), tax, horizon=1))
    assert made == [0.25, 0.75]
    set_tax = lambda env, x: setattr(env, "tax", x[0])  # noqa: E731
    assert taxes(game_of(Counted, tax, horizon=1, configure=set_tax)) == built
    assert len(made) == 1 and built == pytest.approx([0.25, 0.25, 0.75])


class Faulty(gymnasium.Env):
    """It goes wrong in the third step of its second episode."""

    observation_space, action_space = Box(0.0, 9.0, (1,)), Discrete(2)

    def __init__(self, fault):
        self.fault, self.episodes = fault, 0

    def reset(self, seed=None, options=None):
        self.time, self.episodes = 0, self.episodes + 1
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        fault = self.fault if (self.episodes, self.time) == (2, 3) else None
        if fault == "raises":
            raise RuntimeError("the engine stalled")
        seen = np.full(1, np.nan if fault == "observation" else 0, np.float32)
        ends = self.time == 4 and (self.fault != "endless" or self.episodes == 1)
        step = seen, {"reward": np.nan, "word": None}.get(fault, 1.0), ends, False
        return step if fault == "old" else (*step, {"own": np.inf if fault == "leader" else 1})


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raises", "the engine stalled.*round 2, step 3"),
        ("reward", "reward of follower_0.*nan.*round 2, step 3"),
        ("word", "reward of follower_0.*None.*round 2, step 3"),
        ("observation", "observation of follower_0 holds NaN.*round 2, step 3"),
        ("leader", "leader_reward.*inf.*round 2, step 3"),
        ("old", r"step\(\) must return.*truncations.*round 2, step 3"),
        ("endless", "not ended after 50 steps.*horizon.*round 2, step 50"),
    ],
)
def test_a_fault_is_named_with_its_round_and_step(fault, cause, monkeypatch):
    monkeypatch.setattr(episode, "MOST_STEPS", 50)
    game = game_of(lambda x: Faulty(fault), lambda x, step: step.infos["follower_0"]["own"])
    with pytest.raises(RuntimeError if fault == "raises" else ValueError, match=cause):
        Pairing(game, HALF, QLearner(), 5).play()


class Wild(Follower):
    def act(self, observation):
        return 7


@pytest.mark.parametrize(
    ("play", "cause"),
    [
        (lambda: game_of(Relay()), "make_env must be a function of x"),
        (lambda: game_of(lambda: Relay()), "make_env must be a function of x"),
        (lambda: game_of(lambda x: None), "must return a PettingZoo"),
        (lambda: game_of(lambda x: AECEnv()), "turn-based"),
        (lambda: game_of(lambda x: Relay(), lambda step: 0), "function of x and step"),
        (lambda: game_of(lambda x: Relay(), horizon=0), "horizon"),
        (lambda: Pairing(LakeGame(), HALF, BestResponse(), 1), "needs 'best_response'"),
        (lambda: Pairing(LakeGame(), HALF, Echo(), 1), "one seed at a time"),
        (lambda: Pairing(LakeGame(), HALF, Wild(), 1).play(), "Discrete.*7.*round 1, step 1"),
        (lambda: Pairing(GAMES["pendulum"](), HALF, QLearner(), 1).play(), "Use ActorCritic"),
        (
            lambda: Pairing(
                game_of(lambda x: gymnasium.make("CartPole-v1")), HALF, QLearner(), 1
            ).play(),
            "discrete observations.*ActorCritic",
        ),
        (
            lambda: Pairing(
                game_of(lambda x: Repeated(None, 1, Discrete(2 + int(x[0])), 1)),
                FixedLeader([1]),
                QLearner(),
                1,
            ).play(),
            "Keep one space",
        ),
    ],
)
def test_a_mistake_is_named(play, cause):
    with pytest.raises(ValueError, match=cause):
        play()


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice on spaces and rendering
def test_gymnasium_accepts_either_side():
    game = GAMES["fishery"]()
    check_env(SingleAgentEnv(game, QLearner(), 3))
    check_env(SingleAgentEnv(game, HALF, 3, others=QLearner(), follower=1))


def test_a_caller_who_follows_takes_only_its_own_steps():
    env = SingleAgentEnv(GAMES["relay"](), HALF, 2, others=QLearner(), follower=1)
    times, over, done = [env.reset(seed=0)[0]["observation"]], [], False
    while not done:
        seen, reward, _, done, info = env.step(2)
        times.append(seen["observation"]), over.append(info["episode_over"])
        assert reward == 2
    assert (times, over) == ([2, 3, 2, 3, 4], [False, True, False, True])


def test_a_caller_who_leads_earns_the_sum():
    env = SingleAgentEnv(game_of(lambda x: Relay(), lambda x, step: x[0]), QLearner(), 2)
    env.reset(seed=0)
    assert env.step(np.array([0.25]))[1:4] == (1.0, False, False)


def test_check_agent_knows_simulators():
    class Unseeded(Textbook):
        def begin(self, briefing, rng):
            super().begin(briefing, np.random.default_rng())

    check_agent(Textbook())
    check_agent(HiC(), GAMES["relay"]())
    check_agent(ActorCritic(), GAMES["masked"](), follower=1)
    with pytest.raises(ContractError, match="two different runs"):
        check_agent(Unseeded())


def test_a_live_session_leads_with_the_same_method():
    session = LiveSession(HiC(), LakeGame(), rounds=400)
    while not session.finished:
        (x,) = session.announce()
        session.observe((1 - x) * (x > 0.3))
    assert 0.3 < session.recommend()[0] < 0.335


def test_agents_that_are_made_up_in_reset_are_refused():
    game = game_of(lambda x: generated_agents_parallel_v0.parallel_env())
    with pytest.raises(InputError, match="possible_agents"):
        Pairing(game, HALF, ActorCritic(), 2).play()


class Altered(Repeated):
    """Two players who earn 1 in each of three steps. One part of a step's return is replaced."""

    def __init__(self, part=None, value=None, seen=None):
        super().__init__(lambda actions, rng: [1.0, 1.0], 2, Discrete(2), 3)
        self.part, self.value, self.seen = part, value, seen or Discrete(1)

    def observation_space(self, agent):
        return self.seen

    def reset(self, seed=None, options=None):
        infos = super().reset(seed)[1]
        return {agent: self.seen.sample() for agent in self.agents}, infos

    def step(self, actions):
        return [self.value if i == self.part else v for i, v in enumerate(super().step(actions))]


def test_agents_may_be_listed_in_an_array():
    env = Altered()
    env.possible_agents = np.arange(2)
    assert Pairing(game_of(lambda x: env), HALF, QLearner(), 2).play().value == 6


@pytest.mark.parametrize(("part", "value"), [(0, [0, 0]), (1, 1.0), (2, False), (4, None)])
def test_a_step_must_return_dicts(part, value):
    with pytest.raises(InputError, match=r"dict by agent.*round 1, step 1"):
        Pairing(game_of(lambda x: Altered(part, value)), HALF, QLearner(), 2).play()


@pytest.mark.parametrize("seen", [np.zeros(3), 0, {"position": np.zeros(2)}])
def test_an_observation_must_fit_its_box(seen):
    game = game_of(lambda x: Altered(0, {"player_0": seen, "player_1": seen}, box(1.0, 2)))
    with pytest.raises(InputError, match="player_0 does not fit its observation_space"):
        Pairing(game, HALF, ActorCritic(), 2).play()
