"""The time of a round through the environment, against a bare NumPy loop, and memory by rounds."""

import time
import tracemalloc
from functools import partial

import numpy as np
from harness import best_time, table, verdict

from stackelberg import Pairing, QuadraticGame
from stackelberg.agents import FixedLeader, GradientFollower, HiC
from stackelberg.commitments.schedules import logarithmic_commitment, power_law

STEP = 0.1
GAME = QuadraticGame.random(10, 10, seed=0)


def bare_loop(x, rounds):
    """Only the follower's projected step and both payoffs, from the game's matrices."""
    leader, follower = GAME.leader_utility.form, GAME.follower_utility.form
    rows, offset = follower.matrix[:, 10:].copy(), follower.vector[10:]
    low, high = GAME.follower_space.low[0], GAME.follower_space.high[0]
    z = np.hstack([x, np.zeros_like(x)])
    for _ in range(rounds):
        z[:, 10:] = np.clip(z[:, 10:] + STEP * (z @ rows + offset), low, high)
        earned = np.vecdot(z @ leader.half + leader.vector, z)
        np.vecdot(z @ follower.half + follower.vector, z)
    return earned


def scheduled():
    perturbation = power_law(1.0, 0.2)
    commitment = logarithmic_commitment(perturbation, contraction=0.81, diameter=10)
    return HiC(power_law(0.01, 0.3), perturbation, commitment, payoff_average=0.9, burn_in=20)


def rounds_timed():
    best = GAME.equilibrium()[0]
    fixed = Pairing(GAME, FixedLeader(best), GradientFollower(STEP), 1000).play()
    for seeds, rounds in ((1, 10_000), (1024, 4_000), (1024, 10_000)):
        timed = partial(best_time, repeats=7 if seeds == 1 else 1, clock=time.process_time)
        x = np.tile(best, (seeds, 1))
        bare, earned = timed(partial(bare_loop, x, rounds))
        assert np.allclose(earned, fixed.realised)
        for name, leader, limit in (("schedules", scheduled(), 3), ("HiC()", HiC(), 4)):
            pairing = Pairing(GAME, leader, GradientFollower(STEP), rounds)
            took, results = timed(partial(pairing.play_many, range(seeds)))
            first, last = (
                np.median([np.linalg.norm(one.trace.strategy[at] - best) for one in results])
                for at in (0, -1)
            )
            assert last < (first if "published" in leader.method else 0.01)
            micro = 1e6 / rounds
            ratio = took / bare
            met = verdict(ratio <= limit)
            yield seeds, f"{rounds:,}", name, bare * micro, took * micro, ratio, limit, met


def memory():
    for rounds in (10_000, 100_000):
        tracemalloc.start()
        Pairing(GAME, HiC(), GradientFollower(STEP), rounds).play()
        yield f"{rounds:,}", tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()


if __name__ == "__main__":
    header = ["seeds", "rounds", "leader", "bare, CPU µs", "ours", "ratio", "at most", "target"]
    table("A round of a 10-dimensional quadratic game", header, rounds_timed())
    table("Memory of one seed", ["rounds", "peak, MB"], memory())
