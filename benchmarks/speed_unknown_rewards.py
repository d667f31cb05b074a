"""An iteration of Algorithm 2 against plain sampling, and reward learning on 1,024 states."""

import numpy as np
from harness import best_time, peak_megabytes, table, verdict

from stackelberg import IncentiveGame, L1Cost, Pairing
from stackelberg.agents import AdaptiveDesign, GradientDesign, RewardLearningDesign, SoftmaxFollower
from stackelberg.incentive.published import grid_game
from stackelberg.mdp.grid import Grid

ROUNDS, TRAJECTORIES, PAYMENT = 300, 400, 2.87


def sample_step_by_step(game, policy, rng):
    """The mean return of trajectories that are drawn with ``Generator.choice``."""
    mdp, total = game.mdp, 0.0
    transitions = mdp.transitions.toarray().reshape(*mdp.shape, -1)
    for _ in range(TRAJECTORIES):
        state, weight = rng.choice(mdp.states, p=mdp.initial), 1.0
        while True:
            action = rng.choice(mdp.actions, p=policy[state])
            total += weight * game.leader_rewards[0, state, action]
            if mdp.terminal[state]:
                break
            state, weight = (
                rng.choice(mdp.states, p=transitions[state, action]),
                weight * mdp.discount,
            )
    return total / TRAJECTORIES


def iteration(payable):
    """Whole rounds: the follower's solve, the sampling, both estimates and the step."""
    game = grid_game(payable=payable, trajectories=TRAJECTORIES)
    start = [PAYMENT] if payable == "north" else PAYMENT * np.eye(144)[3 * 4 + 3]
    pairing = Pairing(game, AdaptiveDesign(1e-4, start), SoftmaxFollower(), ROUNDS)
    seconds, result = best_time(pairing.play)
    assert abs(result.mean_reward - game.value(start)) < 0.1
    return seconds / ROUNDS


def iterations():
    game, rng = grid_game(), np.random.default_rng(0)
    plain, mean = best_time(lambda: sample_step_by_step(game, game.response(PAYMENT), rng))
    assert abs(mean - 0.3 * PAYMENT - game.value(PAYMENT)) < 0.6
    one, every = iteration("north"), iteration("all")
    yield "sampling alone, with Generator.choice", 1e3 * plain, 1.0, ""
    yield "AdaptiveDesign, 1 payable pair", 1e3 * one, plain / one, verdict(plain > 50 * one)
    met = plain > 50 * every and every < 1.3 * one
    yield "AdaptiveDesign, 144 payable pairs", 1e3 * every, plain / every, verdict(met)


def large():
    marks = list(("G" * 8 + "B" * 4 + "F" * 100).ljust(1024, "."))
    grid = Grid(
        "\n".join(map("".join, np.random.default_rng(0).permutation(marks).reshape(32, 32)))
    )
    game = IncentiveGame(
        grid.mdp(0.95, start=None, terminal="GB", sideways=0.1),
        leader_reward=grid.reward({"B": 10}),
        follower_reward=grid.reward({"G": 10, "B": 5, "F": -5}),
        temperature=0.05,
        payable=grid.find("B").tolist(),
        cost=L1Cost(0.03),
    )
    best = Pairing(game, GradientDesign(progress=False), SoftmaxFollower(), 1).play().value
    before = peak_megabytes()
    seconds, result = best_time(
        Pairing(game, RewardLearningDesign(), SoftmaxFollower(), 16).play, 1
    )
    grown, square = peak_megabytes() - before, 8 * (4 * game.mdp.states) ** 2 / 2**20
    unpaid = game.value(game.limits.low)
    yield (
        seconds,
        grown,
        square,
        unpaid,
        result.value,
        best,
        verdict(seconds < 600 and result.value > unpaid and grown < square),
    )


if __name__ == "__main__":
    header = ["method", "ms", "times as fast", "target"]
    table("An iteration of Algorithm 2 on the grid, with 400 trajectories", header, iterations())
    header = "s; MB added; MB of a (states × actions)² matrix; unpaid; value; reward known; target"
    table("RewardLearningDesign on 1,024 states, 16 × 50", header.split("; "), large())
