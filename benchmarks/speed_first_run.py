"""What Numba's compilation adds to the first command after an installation."""

import os
import tempfile

from harness import table
from speed_interfaces import cli, cpu

COMMANDS = [
    ["hic_quadratic"],
    ["small_mdp", "cost=0.2"],
    ["active_inference", "cost=0.1", "effort=0.02"],
]


def rows():
    for words in COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["NUMBA_CACHE_DIR"] = f"{scratch}/cache"
            seconds = []
            for out in ("first", "later"):
                took, done = cpu(lambda: cli(*words, "--workers", 0, "--out", f"{scratch}/{out}"))  # noqa: B023
                assert done.returncode == 0, done.stderr
                seconds.append(round(took, 1))
        yield f"`{' '.join(words)}`", *seconds


if __name__ == "__main__":
    table("The first run and later ones", ["command", "first, CPU s", "later, CPU s"], rows())
