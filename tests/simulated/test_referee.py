"""The sampled referee agrees with exact answers, and leaves the run alone."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from simulators import PaidLake, Repeated, box, corridor

from stackelberg import (
    MDP,
    ExpectedSpend,
    Follower,
    Game,
    IncentiveGame,
    Outcome,
    Pairing,
    SimulatedGame,
    estimate_value,
)
from stackelberg.agents import FixedLeader, HiC, OptimalFollower, QLearner
from stackelberg.simulated.examples import LakeGame


def test_on_frozen_lake_it_agrees_with_an_optimal_follower():
    discount, pairs, x = 0.95, [(0, 2), (4, 0), (9, 1)], [0.0, 0.02, 0.03]
    lake, goal = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), discount)
    known = IncentiveGame(lake, goal, goal, 0.01, payable=pairs, cost=ExpectedSpend(1))
    exact = Pairing(known, FixedLeader(x), OptimalFollower(), 1).play().realised

    def make(x):
        payments = np.zeros(lake.shape)
        payments[tuple(zip(*pairs, strict=True))] = x
        return PaidLake(payments, discount)

    def profit(x, step):
        return step.infos["follower_0"]["goal"] - step.infos["follower_0"]["paid"]

    game = SimulatedGame(make, box(0.05, 3), profit)
    result = Pairing(game, FixedLeader(x), QLearner(), 100).play()
    assert abs(result.value - exact) < 3 * result.measures["value_error"] < 0.06


def coin_game(**options):
    def make(x):
        return Repeated(lambda actions, rng: [rng.normal(actions[0] * x[0])], 1, Discrete(2), 1)

    return SimulatedGame(make, box(9.0), lambda x, step: step.rewards["player_0"], **options)


def test_the_error_is_a_standard_error():
    game = coin_game(referee_rounds=160)
    estimates = [estimate_value(game, [8.0], QLearner(), seed) for seed in range(30)]
    assert 0.6 < np.std([(one.value - 8) / one.error for one in estimates]) < 1.4


class Slow(Follower):
    """Its effort rises steadily, and reaches 1 after so many ``rounds``."""

    def __init__(self, rounds):
        self.rounds, self.age = rounds, 0

    def act(self, observation):
        self.age += 1
        return [min(self.age / self.rounds, 1.0)]


def test_it_waits_for_slow_followers_and_says_when_they_never_settle():
    def make(x):
        return Repeated(lambda efforts, rng: [rng.normal(efforts[0][0], 0.05)], 1, box(1.0), 1)

    game = SimulatedGame(make, box(1.0), lambda x, s: s.rewards["player_0"], referee_rounds=200)
    soon, never = (estimate_value(game, [0.0], Slow(rounds)) for rounds in (700, 3000))
    assert soon.settled and abs(soon.value - 1) < 3 * soon.error < 0.05
    assert not never.settled and never.error > 0.2


def test_copies_adapt_to_the_recommendation_and_not_the_last_announcement():
    class Misleading(FixedLeader):
        def recommend(self):
            return np.array([[0.4]])

    game = LakeGame()
    game.referee_rounds = 160
    result = Pairing(game, Misleading([0.1]), QLearner(), 100).play()
    assert (result.value, result.realised) == pytest.approx((0.6, 0), abs=1e-9)
    assert result.measures["follower_value"] == pytest.approx(1.4 - 0.6)


def test_new_built_in_learners_give_a_games_own_value():
    case = corridor()
    case.game.referee_rounds = 200
    for x in ([1500.0], [4000.0]):
        assert case.game.value(x) == pytest.approx(case.exact(x), abs=1)


def test_it_never_disturbs_the_run():
    cheap, dear = (
        Pairing(coin_game(referee_rounds=rounds), HiC(), QLearner(), 150).play(3)
        for rounds in (16, 64)
    )
    assert all(map(np.array_equal, cheap.trace, dear.trace)) and cheap.value != dear.value
    history = dear.history
    assert history.value.iloc[-1] == dear.value and (history.value_error > 0).all()
    assert dear.judge.estimate(dear.strategy).value == dear.value
    assert pickle.loads(pickle.dumps(dear)).history.equals(history)


class Unrefereed(Game):
    """The follower is paid for being near x plus a hidden offset, and the leader earns y − x²."""

    referee_rounds = 400

    def __init__(self):
        super().__init__(box(1.0), box(3.0))

    def leader_briefing(self, coupled):
        return {}

    def follower_briefing(self):
        return {}

    def observed(self):
        return {}

    def draw_hidden(self, rng):
        return {"offset": rng.random()}

    def play(self, x, y, rng, hidden):
        earned = y[:, 0] - x[:, 0] ** 2 + hidden["offset"] + 0.1 * rng.standard_normal()
        return Outcome(earned, -((y - x)[:, 0] ** 2), {})


class Creeping(Follower):
    batched = True

    def begin(self, briefing, rng):
        self.y = np.zeros((len(rng), 1))

    def act(self, observation):
        self.y = self.y + 0.2 * (observation["announced"] - self.y)
        return self.y


def test_a_game_of_ones_own_needs_no_exact_referee():
    for result in Pairing(Unrefereed(), FixedLeader([0.5]), Creeping(), 3).play_many([0, 1]):
        exact = 0.25 + result.hidden["offset"]
        assert abs(result.value - exact) < 3 * result.measures["value_error"] < 0.05
        assert result.response == pytest.approx([0.5])
    with pytest.raises(ValueError, match="estimate_value"):
        Unrefereed().value([0.5])
