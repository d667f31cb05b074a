"""A sweep of over a minute, in process and on one and two Ray workers. Needs two idle cores."""

import math
import os
import tempfile
import time

from harness import best_time, table, verdict
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_limits

from stackelberg import sweep
from stackelberg.sweeps.running.connection import connected

SECONDS = 62


def run(folder, name, settings, workers):
    options = {"seeds": 64, "workers": workers, "plots": False, "progress": False}
    out = os.path.join(folder, name)
    return best_time(
        lambda: sweep("hic_quadratic", dim=10, instance=range(settings), out=out, **options), 1
    )


def main(folder):
    threadpool_limits(1)
    run(folder, "warm", 1, 0)
    settings = math.ceil(SECONDS / (run(folder, "trial", 3, 0)[0] / 3))
    alone, expected = run(folder, "alone", settings, 0)
    start = time.perf_counter()
    with connected(2, None):
        one, on_one = run(folder, "one", settings, 1)
        two, on_two = run(folder, "two", settings, 2)
    ray = time.perf_counter() - start - one - two
    assert expected.ok and expected.summary.distance.median() < 0.1
    for saved in (on_one, on_two):
        assert_frame_equal(saved.summary, expected.summary, rtol=1e-6, atol=1e-6)
    whole = (one + ray) / (two + ray)
    table(
        f"Hi-C on {settings} quadratic games of 10 dimensions, 64 seeds each",
        ["where", "seconds", "ratio", "target", ""],
        [
            ["in process", alone, "", "", ""],
            ["one worker, Ray up", one, one / alone, "at most 1.15", verdict(one / alone <= 1.15)],
            ["two workers, Ray up", two, one / two, "at least 1.7", verdict(one / two >= 1.7)],
            ["starting and stopping Ray", ray, "", "", ""],
            ["two workers with that", two + ray, whole, "at least 1.7", verdict(whole >= 1.7)],
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
