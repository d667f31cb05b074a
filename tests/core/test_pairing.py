import pickle
import tracemalloc

import numpy as np
import pytest
from every_game import KINDS, small_game
from hypothesis import given, settings
from hypothesis import strategies as st

from stackelberg import Follower, Leader, Pairing, QuadraticGame, Streams
from stackelberg.agents import (
    BestResponse,
    FixedLeader,
    GradientDesign,
    GradientFollower,
    HiC,
    ResponseModel,
)

GAME = QuadraticGame.random(2, 2, seed=1, noise=0.05)


class RandomSearch(Leader):
    def begin(self, briefing, rng):
        self.space, self.rng = briefing.action_space, rng
        self.best, self.best_reward = None, -np.inf

    def act(self, observation):
        self.trial = self.rng.uniform(self.space.low, self.space.high)
        return self.trial

    def observe(self, observation, reward):
        if reward > self.best_reward:
            self.best, self.best_reward = self.trial, reward

    def recommend(self):
        return self.best


class Quitter(Leader):
    """Each seed announces the round's number over 100, and stops or fails at a random round."""

    batched = True

    def __init__(self, fails=False):
        self.fails = fails

    def begin(self, briefing, rng):
        self.last, self.round = np.ceil(rng.random() * 400), 0

    def act(self, observation):
        self.round += 1
        if self.fails and (self.last > 380).any():
            raise KeyError("unlucky")
        return np.full((len(self.last), 2), self.round / 100)

    def observe(self, observation, reward):
        self.finished = self.last == self.round

    def report(self):
        return {"last": self.last, "round": np.full(len(self.last), self.round)}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("leader", [RandomSearch(), HiC()], ids=["plain", "HiC"])
def test_any_leader_plays_any_game_within_its_limits(kind, leader):
    game, follower = small_game(kind)
    result = Pairing(game, leader, follower, rounds=40).play(seed=3)
    assert result.value == pytest.approx(game.value(result.strategy))
    assert np.allclose(game.project(result.trace.announced), result.trace.announced)
    assert len(result.history) > 1 and np.isfinite(result.history.to_numpy()).all()


@pytest.mark.parametrize("leader", [HiC(), HiC(0.001, 0.5, 3), ResponseModel(), RandomSearch()])
@pytest.mark.parametrize(
    "follower", [GradientFollower(0.1, 0.3, noise=0.01), GradientFollower(), BestResponse()]
)
def test_a_seed_is_the_same_alone_and_in_any_batch(leader, follower):
    pairing = Pairing(GAME, leader, follower, rounds=600)
    alone = pairing.play(4)
    for batch in ([4, 0, 9], [7, 1, 4]):
        together = pairing.play_many(batch)
        assert [one.seed for one in together] == batch
        assert np.allclose(together[batch.index(4)].history, alone.history, atol=1e-6)
        assert len({one.mean_reward for one in together}) == 3


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([1, 3, 700]), st.integers(0, 7)), max_size=30))
def test_a_stream_advances_only_for_the_seeds_that_draw(draws):
    together, alone = Streams([5, 6, 7], 1), Streams([6], 1)
    for size, bits in draws:
        where = np.array([bits & 1, bits & 2, bits & 4], dtype=bool)
        drawn = together.standard_normal(size, where=where)
        assert drawn.shape == (where.sum(), size)
        if where[1]:
            assert np.array_equal(drawn[int(where[0])], alone.standard_normal(size)[0])


def test_each_seed_is_fixed_when_it_finishes():
    pairing = Pairing(GAME, Quitter(), GradientFollower(0.1), rounds=1000)
    for result in pairing.play_many(range(6)):
        assert result.rounds == result.report["last"] == result.report["round"]
        assert result.strategy == pytest.approx([result.rounds / 100] * 2)
        assert result.history["round"].iloc[-1] == result.rounds
        assert np.allclose(result.history, pairing.play(result.seed).history)


def test_a_failing_seed_is_isolated_and_named():
    pairing = Pairing(GAME, Quitter(fails=True), GradientFollower(0.1), rounds=3)
    unlucky = np.flatnonzero(np.ceil(Streams(range(60), 1).random() * 400) > 380).tolist()
    attempts = pairing.attempts(range(60))
    assert [i for i, one in enumerate(attempts) if isinstance(one, KeyError)] == unlucky != []
    with pytest.raises(KeyError, match=f"seed {unlucky[0]}"):
        pairing.play_many(range(60))


def test_a_leader_that_has_played_equals_a_fresh_one():
    used = HiC()
    before = dict(vars(used))
    Pairing(QuadraticGame.random(3, 3), used, GradientFollower(0.1), 300).play()
    assert vars(used) == before
    again, fresh = (Pairing(GAME, one, GradientFollower(0.1), 300).play() for one in (used, HiC()))
    assert again.history.equals(fresh.history)


def test_arrays_changed_in_place_affect_nobody_else():
    class Counter(Leader):
        def __init__(self, vandal):
            self.vandal, self.x = vandal, np.zeros(2)

        def act(self, observation):
            self.x += 0.1
            return self.x if self.vandal else self.x.copy()

        def observe(self, observation, reward):
            for array in observation.values():
                array *= 1 - self.vandal

    class Imitator(Follower):
        def __init__(self, vandal):
            self.vandal = vandal

        def act(self, observation):
            y = observation["announced"].copy()
            observation["announced"] *= 1 - self.vandal
            return y

    careful, vandal = (Pairing(GAME, Counter(v), Imitator(v), 9).play() for v in (False, True))
    assert careful.history.equals(vandal.history)
    assert careful.history["announced_0"].tolist() == pytest.approx(np.arange(1, 10) / 10)


def test_memory_does_not_grow_with_the_rounds():
    def peak(rounds):
        tracemalloc.start()
        Pairing(GAME, HiC(explore=False), GradientFollower(0.1), rounds).play()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(300)
    assert peak(10_000) < peak(1_000) + 30_000


def test_a_result_pickles_whole_without_its_game():
    result = Pairing(GAME, HiC(), GradientFollower(0.1), 50).play()
    copy = pickle.loads(pickle.dumps(result))
    assert copy.history.equals(result.history) and copy.measures == result.measures


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"leader": HiC}, r"give HiC\(\)"),
        ({"follower": HiC()}, "must be a stackelberg Follower"),
        ({"rounds": 0}, "rounds must be at least 1"),
        ({"rounds": 2.5}, "whole number"),
        ({"rounds": 10**15}, "at most"),
        ({"leader": GradientDesign()}, "GradientDesign needs '"),
    ],
)
def test_a_bad_pairing_is_refused_before_round_one(change, cause):
    parts = {"game": GAME, "leader": HiC(), "follower": GradientFollower(), "rounds": 5}
    with pytest.raises(ValueError, match=cause):
        Pairing(**parts | change)


@pytest.mark.parametrize("seeds", [[], [-1], [0.5], 8, range(10**12)])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(ValueError, match="seed"):
        Pairing(GAME, FixedLeader([0, 0]), GradientFollower(), 5).play_many(seeds)
