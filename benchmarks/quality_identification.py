"""How many episodes it takes to identify one follower in the sensor world, and how often rightly.

Usage: python benchmarks/quality_identification.py [seeds]
"""

import sys

import numpy as np
from harness import table, verdict

from stackelberg import Pairing
from stackelberg.agents import Identification, SoftmaxFollower
from stackelberg.inference.example import sensor_world

SEEDS = int(sys.argv[1]) if len(sys.argv) > 1 else 400
game = sensor_world(fixed_type=True)
game.samples = 200  # The referee's value of the last design plays no part here.
leaders = {
    "no payments": Identification(redesign=False, start=np.zeros(game.leader_space.shape)),
    "one fixed design": Identification(redesign=False),
    "redesigned": Identification(),
}
means = {}


def rows():
    for name, leader in leaders.items():
        results = Pairing(game, leader, SoftmaxFollower(), rounds=5000).play_many(range(SEEDS))
        assert all(result.report["confident"] for result in results)
        episodes = np.array([result.report["episodes"] for result in results])
        right = sum(result.report["type"] == result.hidden["type"] for result in results)
        means[name] = episodes.mean()
        yield (
            name,
            f"{episodes.mean():.2f} ± {episodes.std() / SEEDS**0.5:.2f}",
            np.median(episodes),
            np.mean([result.report["spent"] for result in results]),
            f"{right} of {SEEDS}",
            # Runs that are each right with 99% stay above this 39 times in 40.
            verdict(right / SEEDS >= 0.99 - 2 * (0.99 * 0.01 / SEEDS) ** 0.5),
        )


header = ("payments", "mean episodes", "median", "cost in all", "right", "about 99% right")
table("Identification at 99% confidence", header, rows())
ratio = means["redesigned"] / means["no payments"]
print(f"\nEpisodes against no payments: {ratio:.3f} (at most 0.5: {verdict(ratio <= 0.5)}).")
print(f"Episodes against one fixed design: {means['redesigned'] / means['one fixed design']:.3f}.")
