"""A step of a simulator through the environment, against a bare loop with the same learners."""

import copy
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from harness import table, verdict

from stackelberg import SimulatedGame, Step
from stackelberg.agents import ActorCritic, FixedLeader, QLearner
from stackelberg.core.env import briefings
from stackelberg.core.loop import play_batch
from stackelberg.core.streams import ENVIRONMENT, FOLLOWER, Streams

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulators import box, fishery, road

LIMIT = 1.5


def begin(game, follower, rounds):
    """The learners, and the episodes' seeds, as in a run with seed 0."""
    _, *told = briefings(game, rounds, coupled=False).values()
    learners = [copy.deepcopy(follower) for _ in told]
    for learner, *own in zip(
        learners, told, Streams([0], FOLLOWER, range(len(told))).generators, strict=True
    ):
        learner.begin(*own)
    blocks = Streams([0], ENVIRONMENT).generators[0].integers(2**31, size=(rounds // 256 + 1, 256))
    return learners, blocks[:, ::-1].ravel()[:rounds].tolist()


def bare_gymnasium(game, follower, x, rounds):
    ((learner,), seeds), env, steps = begin(game, follower, rounds), game.rules.build(x), 0
    for seed in seeds:
        view = {"announced": x, "observation": env.reset(seed=seed)[0], "acting": True}
        while view["acting"]:
            seen, reward, ended, cut, _ = env.step(learner.act(view))
            view = {"observation": seen, "acting": not (ended or cut), "truncated": cut}
            learner.observe(view, float(reward))
            steps += 1
    return steps


def bare_parallel(game, follower, x, rounds):
    (learners, seeds), env, steps = begin(game, follower, rounds), game.rules.build(x), 0
    learners = dict(zip(env.possible_agents, learners, strict=True))
    for seed in seeds:
        views = {a: {"announced": x, "observation": o} for a, o in env.reset(seed)[0].items()}
        while env.agents:
            actions = {agent: learners[agent].act(views[agent]) for agent in env.agents}
            seen, rewards, ended, cut, infos = env.step(actions)
            game.rules.leader_reward(x, Step(seen, actions, rewards, infos, ended, cut, 0))
            for a in actions:
                views[a] = {"observation": seen[a], "acting": bool(env.agents), "truncated": cut[a]}
                learners[a].observe(views[a], rewards[a])
            steps += len(actions)
    return steps


def ours(game, follower, x, rounds):
    return play_batch(game, FixedLeader(x), follower, rounds, [0]).env.stage.steps


def task(name):
    return SimulatedGame(
        lambda x: gymnasium.make(name), box(1.0), lambda x, step: step.rewards["follower_0"]
    )


def rows():
    for name, game, follower, x, rounds, bare in (
        ("FrozenLake", task("FrozenLake-v1"), QLearner(), 0.0, 300, bare_gymnasium),
        ("CartPole", task("CartPole-v1"), ActorCritic(), 0.0, 60, bare_gymnasium),
        ("fishery: 3 boats, 5 steps", fishery().game, QLearner(), 8.0, 600, bare_parallel),
        ("road: 6 drivers, 1 step", road().game, QLearner(), 4.5, 1_200, bare_parallel),
    ):
        least, counts = {bare: np.inf, ours: np.inf}, set()
        for loop in [bare, ours] * 5:
            start = time.process_time()
            steps = loop(game, follower, np.array([x]), rounds)
            least[loop] = min(least[loop], (time.process_time() - start) / steps * 1e6)
            counts.add(steps)
        assert len(counts) == 1, "both loops must play the same episodes"
        ratio = least[ours] / least[bare]
        yield (
            name,
            round(least[bare], 1),
            round(least[ours], 1),
            round(ratio, 2),
            verdict(ratio <= LIMIT),
        )


if __name__ == "__main__":
    header = ["simulator", "bare, CPU µs", "ours", "ratio", f"at most {LIMIT}"]
    table("One follower's step", header, rows())
