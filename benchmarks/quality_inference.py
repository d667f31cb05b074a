"""What InferenceDesign() reaches on the sensor world and on random ones. It takes about 8 minutes.

The baseline on random worlds is the best of several runs of the paper's descent from random starts.
"""

import time

import numpy as np
from harness import table, verdict

from stackelberg import L1Cost, Pairing
from stackelberg.agents import InferenceDesign, SoftmaxFollower
from stackelberg.inference.example import sensor_world
from stackelberg.inference.sensor_grid import SensorGrid

BEST_KNOWN = 1.192
"""The least entropy plus cost that a separate dense solver found in the sensor world."""
WORLDS = {
    "10×10, 5 types": {"seed": 11, "temperature": 0.05, "cost": L1Cost(0.1)},
    "8×8, 3 types": {"seed": 12, "size": 8, "types": 3, "temperature": 0.2, "cost": L1Cost(0.05)},
    "12×12, 8 types": {
        "seed": 13,
        "size": 12,
        "types": 8,
        "temperature": 0.02,
        "cost": L1Cost(0.2),
    },
    "6×6, all payable": {"seed": 14, "size": 6, "sites": 36, "horizon": 10, "cost": L1Cost(0.1)},
}


def designed(game, seed):
    begun = time.process_time()
    result = Pairing(game, InferenceDesign(progress=False), SoftmaxFollower(), 200).play(seed)
    return result, time.process_time() - begun


def descents(game, starts=12, steps=200):
    rng, size, ends = np.random.default_rng(0), game.leader_space.shape, []
    for start in range(starts):
        x = game.project(rng.exponential(0.5, size) * (rng.random(size) < 0.02 * start))
        for step in range(steps):
            gradient = game.gradient(x, samples=200, seed=1 + step)
            x = game.project(
                x + 0.2 * (1 - step / steps) * gradient / max(1, 3 * abs(gradient).max())
            )
        ends.append(-game.value(x))
    return min(ends)


def bundled():
    for seed in range(5):
        result, seconds = designed(sensor_world(), seed)
        figures = [result.measures[name] for name in ("entropy", "total_payment", "accuracy")]
        yield seed, -result.value, *figures, seconds, verdict(-result.value <= BEST_KNOWN + 0.03)


def unseen():
    for name, settings in WORLDS.items():
        game = SensorGrid.random(**settings)
        unpaid, baseline = -game.value(np.zeros(game.leader_space.shape)), descents(game)
        result, seconds = designed(game, 0)
        met = -result.value <= min(unpaid, baseline + 0.03)
        yield name, unpaid, baseline, -result.value, seconds, verdict(met)


header = ("seed", "entropy + cost", "entropy", "payments", "right", "CPU s", "at most 1.222")
table("The sensor world", header, bundled())
header = ("world", "unpaid", "best of 12 descents", "InferenceDesign()", "CPU s", "within 0.03")
table("Entropy + cost on random worlds", header, unseen())
