"""The learners find best responses without settings, and HiC() finds the best rule."""

from contextlib import closing

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from simulators import CASES, Repeated, box, forest, smooth_excise
from sweep_kit import Shell, needs_ray, quiet

from stackelberg import Pairing, SimulatedGame, estimate_value, load_sweep
from stackelberg.agents import ActorCritic, FixedLeader, HiC, QLearner
from stackelberg.commitments.noisy import NoisyCommitment
from stackelberg.simulated.examples import Fishery


def own_reward(x, step):
    return sum(step.rewards.values())


def test_the_example_of_a_fishery_runs_as_written():
    game = SimulatedGame(
        make_env=lambda x: Fishery(tax=x[0]),
        leader_space=Box(0.0, 10.0, (1,), dtype=np.float64),
        leader_reward=lambda x, step: step.infos["boat_0"]["stock"],
    )
    game.referee_rounds = 100
    result = Pairing(game, HiC(), QLearner(), rounds=300).play()
    assert result.method == "zooming search" and result.strategy[0] > 9.5


@pytest.mark.parametrize(("name", "rounds"), [("fishery", 600), ("lake", 2500), ("two_jobs", 3000)])
def test_hic_finds_the_best_rule_and_the_referee_its_value(name, rounds):
    case = CASES[name]()
    case.game.referee_rounds = 300
    result = Pairing(case.game, HiC(), case.follower, rounds).play()
    assert case.gain()(result.strategy) >= 0.95
    error = 3 * result.measures["value_error"] + 1e-9
    assert result.value == pytest.approx(case.exact(result.strategy), abs=error)


class Indifferent(gymnasium.Env):
    observation_space, action_space = Discrete(1), Discrete(1)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


@pytest.mark.parametrize(
    ("high", "payoff", "low", "top"),
    [
        (1e4, lambda x: 1e-6 * (900 - x) * (x > 300), 300, 330),  # a box that is far too wide
        (np.inf, lambda x: (90 - x) * (x > 30), 30, 33),
        (10.0, lambda x: x * (x < 2) * 2 + x * (2 <= x < 7) * 0.7, 6.65, 7),  # the higher tooth
    ],
)
def test_hic_keeps_to_the_safe_side_of_the_highest_cliff(high, payoff, low, top):
    game = SimulatedGame(
        lambda x: Indifferent(), box(high), lambda x, step: payoff(x[0]), referee_rounds=16
    )
    assert low < Pairing(game, HiC(), QLearner(), 1500).play().strategy[0] < top


def test_a_commitment_outlasts_a_trend():
    def measured(payoff):
        commitment = NoisyCommitment(0.0)
        commitment.planned = commitment._due = 40
        noise = np.random.default_rng(0).normal(0, 0.1, 200)
        return next(filter(None, (commitment.add(payoff(t) + e) for t, e in enumerate(noise))))

    assert measured(lambda t: 5).rounds == 40
    late = measured(lambda t: min(t / 10, 5))
    assert late.rounds > 80 and late.payoff == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_q_learner_plans_up_to_the_time_limit_in_any_units(unit):
    case, x = forest(unit), [1.2 * unit]
    case.game.referee_rounds = 400
    found = estimate_value(case.game, x, QLearner())
    assert abs(found.value - case.exact(x)) < 3 * found.error < 2 * unit


def test_q_learner_gives_a_rare_prize_its_due():
    def pay(actions, rng):
        return [20.0 * (rng.random() < 0.15) if actions[0] else 1.0]

    game = SimulatedGame(
        lambda x: Repeated(pay, 1, Discrete(2), 5), box(1.0), own_reward, referee_rounds=1200
    )
    assert estimate_value(game, [0], QLearner()).response[1] > 0.95


def test_q_learner_ends_an_episode_that_has_no_time_limit():
    game = SimulatedGame(
        lambda x: gymnasium.make("CliffWalking-v1"), box(1.0), own_reward, referee_rounds=60
    )
    assert game.value([0]) == -13


@pytest.mark.parametrize("learner", [QLearner(), ActorCritic()])
def test_a_learner_changes_its_mind_with_x(learner):
    class Turning(FixedLeader):
        rounds = 0

        def act(self, observation):
            self.rounds += 1
            return self.announcement * (self.rounds > 300)

    def make(x):
        return Repeated(lambda actions, rng: [actions[0] * (x[0] - 0.5)], 1, Discrete(2), 3)

    game = SimulatedGame(make, box(1.0), lambda x, s: s.actions["player_0"], referee_rounds=80)
    trace = Pairing(game, Turning([0.6]), learner, 450).play().trace
    assert trace.mean_reward[trace.round < 300][-1] < 0.5 < trace.mean_reward[-1]


def test_actor_critics_reach_their_nash_equilibrium():
    case = smooth_excise()
    case.game.referee_rounds = 160
    assert case.game.value([5.0]) == pytest.approx(case.exact([5.0]), rel=0.05)


SCENARIO = """
import gymnasium, numpy as np
from stackelberg import Pairing, SimulatedGame
from stackelberg.agents import ActorCritic, HiC, QLearner

def scenario(task: str = "FrozenLake-v1") -> Pairing:
    def make(x):
        env = gymnasium.make("FrozenLake-v1" if task == "broken" else task)
        tax = np.nan if task == "broken" else x[0]
        return gymnasium.wrappers.TransformReward(env, lambda reward: reward - tax)

    taxes = gymnasium.spaces.Box(0.0, 0.1, (1,), dtype=np.float64)
    game = SimulatedGame(make, taxes, lambda x, step: x[0], horizon=15, referee_rounds=16)
    return Pairing(game, HiC(), ActorCritic() if "Pole" in task else QLearner(), 40)
"""


@needs_ray
def test_two_workers_give_the_same_rows_and_a_fault_fails_only_its_own(tmp_path):
    (file := tmp_path / "tasks.py").write_text(SCENARIO)
    tasks = ["FrozenLake-v1", "broken", "CartPole-v1"]
    quiet(file, tmp_path / "here", task=tasks, seeds=1)
    here = quiet(file, tmp_path / "here", task=tasks, seeds=2, plots=True)
    with closing(Shell(tmp_path)) as shell:
        words = f"task={','.join(tasks)}", "--seeds", 2, "--workers", 2, "--no-plots"
        shell.run(file, *words, "--out", tmp_path / "there")
    assert not shell.refused.exists()
    there = load_sweep(tmp_path / "there")
    pd.testing.assert_frame_equal(here.summary, there.summary)
    pd.testing.assert_frame_equal(here.history(), there.history())
    failed = here.summary[here.summary.status != "ok"]
    assert failed.task.tolist() == ["broken"] * 2
    assert failed.error.str.contains("round 1, step 1").all()
    assert (tmp_path / "here" / "convergence.png").exists()
