"""Every bundled scenario through the library, a sweep and the command line, against its arithmetic.

Times are CPU seconds on one thread, with Numba's cache filled. Name scenarios to time only those.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import table, verdict

from stackelberg.sweeps.reading.scenario import bundled

TARGET = 3
SMALL = {"active_inference": {"effort": 0.02}, "commitment": {"rounds": 10_000}}
"""Small is the first setting of the scenario's axes, with these changes."""
LARGE = {
    "hic_quadratic": {"dim": 20},
    "tournament": {"rounds": 10_000},
}
"""Large has ten times the seeds, and these further changes."""
LONGEST = 4
"""Seconds of arithmetic at which more seeds only make the ratios smaller, and are left out."""


def cpu(work):
    """The CPU seconds of ``work()`` and the programs that it runs, and its answer."""

    def clock():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = clock()
    answer = work()
    return clock() - start, answer


def command(*words):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
    return subprocess.run(
        [sys.executable, *map(str, words)], env=os.environ | threads, text=True, capture_output=True
    )


def cli(*words):
    return command(Path(__file__).parents[1] / "run.py", *words)


def in_fresh_process(name):
    """Print the times of one scenario. Its first play pays for the imports, as a script's does."""
    from stackelberg.sweeps.reading.scenario import Scenario
    from stackelberg.sweeps.reading.settings import settings

    scenario = Scenario(name)
    small = {key: next(iter(axis)) for key, axis in scenario.axes.items()} | SMALL.get(name, {})

    def play(values, seeds):
        (setting,) = settings(scenario, values)
        return [run.value for run in scenario.build(setting.values).play_many(range(seeds))]

    def measure(values, seeds):
        arithmetic, answer = cpu(lambda: play(values, seeds))
        return [seeds, arithmetic, *other_ways(name, values, seeds, answer)]

    play(small, scenario.seeds)
    script = time.process_time()
    lines = [measure(small, scenario.seeds)]
    arithmetic = lines[0][1]
    if (times := min(10, int(LONGEST / arithmetic))) > 1:
        lines.append(measure(small | LARGE.get(name, {}), times * scenario.seeds))
    print(json.dumps([script - arithmetic, lines]))


def other_ways(name, values, seeds, answer):
    import numpy as np

    import stackelberg.plots.render  # noqa: F401
    from stackelberg import sweep

    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        swept, _ = cpu(lambda: sweep(name, values, seeds=seeds, out=one, workers=0, progress=False))
        words = [f"{key}={value}" for key, value in values.items()]
        typed, done = cpu(
            lambda: cli(name, *words, "--seeds", seeds, "--out", other, "--workers", 0)
        )
        assert done.returncode == 0, done.stderr
        for out in (one, other):
            with Path(out, "summary.csv").open() as file:
                assert np.allclose([float(row["value"]) for row in csv.DictReader(file)], answer)
    return swept, typed


def rows(names):
    for name in names:
        done = command(__file__, "--child", name)
        assert done.returncode == 0, done.stderr
        start_up, lines = json.loads(done.stdout)
        for seeds, arithmetic, swept, typed in lines:
            times = [arithmetic, arithmetic + start_up, swept, typed]
            ratios = [swept / arithmetic, typed / arithmetic, typed / times[1]]
            cells = [f"{one:.2f}" for one in times] + [f"{one:.1f}" for one in ratios]
            yield [name, seeds, *cells, verdict(typed <= TARGET * arithmetic)]


def answers():
    bare, _ = cpu(lambda: command("-c", "pass"))
    for words, status in ((["--help"], 0), (["dimm=3"], 2)):
        seconds, done = cpu(lambda: cli("hic_quadratic", *words))  # noqa: B023
        assert done.returncode == status and "dim" in done.stdout + done.stderr
        yield [f"`{words[0]}`", f"{seconds:.3f}", f"{bare:.3f}", verdict(seconds < 0.5)]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        in_fresh_process(sys.argv[2])
    else:
        table("Answers at once", ["", "s", "Python alone, s", "under 0.5 s"], answers())
        header = ["scenario", "seeds", "arithmetic", "library script", "sweep", "command"]
        header += ["sweep ÷ arithmetic", "command ÷ arithmetic", "command ÷ script"]
        title = (
            "CPU seconds. The script and the command count imports; sweep and command save and plot"
        )
        table(title, [*header, f"command within {TARGET}"], rows(sys.argv[1:] or bundled()))
