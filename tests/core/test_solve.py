"""``solve``, the exact follower and a result's response, in every kind of game."""

import pickle

import numpy as np
import pytest
from every_game import KINDS, small_game
from gymnasium.spaces import Box

from stackelberg import Game, InputError, Leader, Outcome, Pairing, solve, sweep
from stackelberg.agents import BestResponse, FixedLeader, GradientDesign, SoftmaxFollower


class Guess(Leader):
    coupled, needs = True, ("slope",)

    def __init__(self, effort, shift=0.0):
        self.effort, self.shift = effort, shift

    def begin(self, briefing, rng):
        self.x = [1 / briefing.slope + self.shift]

    def act(self, observation):
        return self.x

    def report(self):
        return {"bound": 0.0, "effort": self.effort}


class Doubling(Game):
    """The follower doubles x, and the leader wants it to play 1."""

    solver = Guess

    def __init__(self):
        super().__init__(Box(0.0, 4.0, (1,), np.float64), Box(0.0, 8.0, (1,), np.float64))

    def leader_briefing(self, coupled):
        return {"slope": 2.0} if coupled else {}

    def follower_briefing(self):
        return {"best_response": lambda x: 2 * x}

    def observed(self):
        return {"response": self.follower_space}

    def play(self, x, y, rng, hidden):
        return Outcome(self.realised(x, y), -np.abs(y - 2 * x)[:, 0], {"response": y})

    def realised(self, x, y):
        return -np.abs(y[:, 0] - 1)

    def values(self, x):
        return self.realised(x, 2 * x)

    def follower_values(self, x):
        return np.zeros(len(x))


def test_a_game_of_ones_own_names_its_solver_and_its_best_response():
    result = solve(Doubling())
    assert (result.strategy, result.response, result.value, result.coupled) == (0.5, 1, 0, True)
    result = solve(Doubling(), effort=3, shift=0.25)
    assert (result.response, result.report) == (1.5, {"bound": 0, "effort": 3})


def test_what_cannot_be_solved_is_refused_by_name():
    with pytest.raises(InputError, match=r"Doubling .* 'shfit'"):
        solve(Doubling(), shfit=1)
    with pytest.raises(InputError, match="effort"):
        solve(Doubling(), effort=0)
    with pytest.raises(InputError, match="game must be"):
        solve(Doubling)
    with pytest.raises(InputError, match="Unnamed cannot be solved"):
        solve(type("Unnamed", (Doubling,), {"solver": None})())


def test_without_an_exact_response_a_result_has_the_last_one_played():
    class Idle(BestResponse):
        needs = ()

        def begin(self, briefing, rng):
            pass

        def act(self, observation):
            return np.full((1, 1), 7.0)

    game = type("Untold", (Doubling,), {"follower_briefing": lambda self: {}})()
    assert Pairing(game, FixedLeader([1]), Idle(), 2).play().response == 7
    assert Pairing(Doubling(), FixedLeader([1]), Idle(), 2).play().response == 2


@pytest.mark.parametrize("kind", ["incentive", "population"])
def test_in_an_mdp_it_is_the_global_design(kind):
    game = small_game(kind)[0]
    paired = Pairing(game, GradientDesign(effort=0.02), SoftmaxFollower(), rounds=1).play(seed=3)
    result = solve(game, seed=3, effort=0.02)
    assert result.strategy == pytest.approx(paired.strategy)
    assert result.response == pytest.approx(paired.trace.response[-1], abs=1e-7)


def test_in_an_inference_game_it_reveals_more_than_paying_nothing():
    game = small_game("inference")[0]
    assert solve(game, effort=0.02).value >= game.value(np.zeros(3))


@pytest.mark.parametrize("kind", KINDS)
def test_the_exact_follower_earns_the_leader_its_value(kind, tmp_path):
    game = small_game(kind)[0]
    pairing = Pairing(game, FixedLeader([0.1] * game.leader_space.shape[0]), BestResponse(), 2)
    result = pairing.play_many(range(2))[1]
    assert result.realised == pytest.approx(result.value)
    assert result.response == pytest.approx(result.trace.response[-1])
    assert pickle.loads(pickle.dumps(result)).response == pytest.approx(result.response)


def test_a_saved_run_keeps_its_response(tmp_path):
    def scenario(x: float = 1.0):
        return Pairing(Doubling(), FixedLeader([x]), BestResponse(), 1)

    saved = sweep(scenario, x=[1.0, 3.0], seeds=2, out=tmp_path / "out", plots=False)
    assert [run.response.tolist() for run in saved.results()] == [[2], [2], [6], [6]]
