"""The one loop: a batch of seeds, from the briefings to the results."""

from collections.abc import Callable, Sequence

import numpy as np

from stackelberg.core.agent import Follower, Leader
from stackelberg.core.env import FOLLOWER_ID, LEADER_ID, StackelbergEnv, add_infos
from stackelberg.core.errors import locate
from stackelberg.core.game import Game
from stackelberg.core.recorder import Recorder
from stackelberg.core.result import Result
from stackelberg.core.seats import seat
from stackelberg.core.streams import FOLLOWER, LEADER, Streams


def play_batch(
    game: Game,
    leader: Leader,
    follower: Follower,
    rounds: int,
    seeds: Sequence[int],
    progress: Callable[[float], None] | None = None,
) -> list[Result]:
    """Play the seeds together. ``progress`` is told, now and then, the share of rounds played."""
    env = StackelbergEnv(game, rounds, coupled=leader.coupled, batch=len(seeds))
    observations, infos = env.reset(seed=seeds)
    leader = seat(leader, infos[LEADER_ID]["briefing"], Streams(seeds, LEADER))
    follower = seat(follower, infos[FOLLOWER_ID]["briefing"], Streams(seeds, FOLLOWER))
    recorder = Recorder(env, leader, follower, seeds)
    total, played = np.zeros(len(seeds)), 0
    try:
        for played in range(1, env.rounds + 1):
            observations = env.step({LEADER_ID: leader.act(observations[LEADER_ID])})[0]
            response = follower.act(observations[FOLLOWER_ID])
            observations, rewards, _, _, infos = env.step({FOLLOWER_ID: response})
            if len(infos[LEADER_ID]) > 1:
                add_infos(observations, infos)
            total += rewards[LEADER_ID]
            leader.observe(observations[LEADER_ID], rewards[LEADER_ID])
            follower.observe(observations[FOLLOWER_ID], rewards[FOLLOWER_ID])
            if played == recorder.due or leader.finished is not False:
                if progress is not None:
                    progress(played / env.rounds)
                if not recorder.record(played, total):
                    break
        leader.end()
        follower.end()
    except Exception as error:
        locate(error, round=played)
        raise
    return recorder.results()
