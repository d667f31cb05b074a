"""The one loop: a batch of seeds, from the briefings to the record of their run."""

from collections.abc import Callable, Sequence

import numpy as np

from stackelberg.core.agent import Leader
from stackelberg.core.env import StackelbergEnv
from stackelberg.core.errors import locate
from stackelberg.core.game import Game
from stackelberg.core.recorder import Recorder
from stackelberg.core.roster import LEADER_ID
from stackelberg.core.rounds import follow
from stackelberg.core.seats import Followers, lineup, seat, seat_followers
from stackelberg.core.streams import LEADER, Streams


def play_batch(
    game: Game,
    leader: Leader,
    follower: Followers,
    rounds: int,
    seeds: Sequence[int],
    progress: Callable[[float], None] | None = None,
) -> Recorder:
    """Play the seeds together. ``progress`` is told, now and then, the share of rounds played."""
    placed = lineup(game, follower)
    teams = [team for team, _ in placed]
    env = StackelbergEnv(game, rounds, coupled=leader.coupled, batch=len(seeds), teams=teams)
    observations, infos = env.reset(seed=seeds)
    leader = seat(leader, infos[LEADER_ID]["briefing"], Streams(seeds, LEADER))
    followers = seat_followers(env, placed, infos, seeds)
    recorder = Recorder(env, leader, followers, seeds)
    total, played, stage = np.zeros(len(seeds)), 0, env.stage
    try:
        for played in range(1, env.rounds + 1):
            observations = env.step({LEADER_ID: leader.act(observations[LEADER_ID])})[0]
            while stage.acting:
                observations, rewards = follow(env, followers, observations)
            total += rewards[LEADER_ID]
            leader.observe(observations[LEADER_ID], rewards[LEADER_ID])
            if played == recorder.due or leader.finished is not False:
                if progress is not None:
                    progress(played / env.rounds)
                if not recorder.record(played, total):
                    break
        for agent in (leader, *followers.values()):
            agent.end()
    except Exception as error:
        locate(error, round=played)
        raise
    finally:
        env.close()
    return recorder
