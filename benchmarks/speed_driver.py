"""What a sweep's driver costs: 100,000 short pairings against 10,000, and the time for a batch."""

import tempfile
import time
from contextlib import contextmanager

import numpy as np
from harness import best_time, peak_megabytes, table, verdict

from stackelberg import Follower, Pairing, QuadraticGame, sweep
from stackelberg.agents import GradientFollower, HiC
from stackelberg.sweeps.running.batch import SAVE_EVERY
from stackelberg.sweeps.running.connection import connected

SETTINGS, BATCHES = 100, 2000


class Imitator(Follower):
    def act(self, observation):
        return observation["announced"]


def short(instance: int = 0, together: bool = True):
    game = QuadraticGame.random(3, 3, seed=instance)
    if together:
        return Pairing(game, HiC(), GradientFollower(step=0.1), rounds=100)
    return Pairing(game, HiC(), Imitator(), rounds=3)


@contextmanager
def timed(**options):
    with tempfile.TemporaryDirectory() as out:
        yield best_time(lambda: sweep(short, out=out, workers=2, progress=False, **options), 1)


def scaling(together):
    seconds = []
    for runs in (10_000, 100_000):
        seeds = runs // SETTINGS
        with timed(instance=range(SETTINGS), together=together, seeds=seeds) as (took, saved):
            assert saved.ok and sum(map(len, saved.rows.values())) == runs
            (last,) = saved.results(instance=SETTINGS - 1, seed=seeds - 1)
        assert np.allclose(last.strategy, short(SETTINGS - 1, together).play(seeds - 1).strategy)
        seconds.append(took)
    ratio, peak = seconds[1] / seconds[0], peak_megabytes()
    kind = "together, 100 rounds" if together else "in turn, 3 rounds"
    return [kind, *seconds, ratio, verdict(ratio <= 11), round(peak), verdict(peak < 1000)]


def batch_cost():
    """A time limit makes each seed that runs in turn a batch of its own."""
    start = time.process_time()
    with timed(together=False, seeds=BATCHES, time_limit=60, plots=False) as (took, saved):
        cpu = time.process_time() - start
        assert saved.ok and len(list(saved.path.glob("histories/*.npz"))) == BATCHES
    return [1000 * cpu / BATCHES, 1000 * took / BATCHES, int(SAVE_EVERY * BATCHES / took)]


if __name__ == "__main__":
    with connected(2, None):
        table(
            f"Short pairings in {SETTINGS} settings on two workers, with tables and plots",
            [
                "seeds run",
                "10,000: s",
                "100,000: s",
                "ratio",
                "at most 11",
                "driver MB",
                "under 1 GB",
            ],
            map(scaling, (True, False)),
        )
        table(
            "The driver's cost for a batch: sending it, saving it, and reading it back at the end",
            ["CPU ms", "ms on the clock, workers included", "workers kept busy by batches of 1 s"],
            [batch_cost()],
        )
