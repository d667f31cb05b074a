"""A small project for the tests of sweeps, and ways to run it as a user would."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
import uuid
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import psutil
import pytest

from stackelberg import sweep

ROOT = Path(__file__).parents[1]
RUN = str(ROOT / "run.py")
needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="Ray has no wheel for this system")

SCENARIO = '''\
"""A leader that guesses, and misbehaves for the seeds that it is told to."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from stackelberg import Follower, Leader, Pairing, QuadraticGame

from beside import SCALE


class Guesser(Leader):
    def __init__(self, offset, faults):
        self.offset, self.faults = offset, faults

    def begin(self, briefing, rng):
        from lazy.inner import shrink

        self.rng, self.shrink, seed = rng, shrink, rng.bit_generator.seed_seq.entropy
        if signals := os.environ.get("SIGNALS"):
            with open(os.path.join(signals, "begun"), "a") as log:
                print(seed, file=log)
            while seed >= 2 and os.path.exists(os.path.join(signals, "hold")):
                if os.path.exists(os.path.join(signals, f"free-{seed}")):
                    break
                time.sleep(0.02)
        match self.faults.get(seed):
            case "raise":
                raise RuntimeError("the guess went wrong")
            case "exit":
                os._exit(3)
            case "sleep":
                time.sleep(600)
            case "stick":
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
                time.sleep(600)

    def act(self, observation):
        self.offset += 0.01
        return self.shrink(self.offset + self.rng.normal(size=self.offset.shape))

    def report(self):
        return {"drift": self.offset[0], "offset": self.offset}


class Imitator(Follower):
    def act(self, observation):
        return observation["announced"]


def scenario(
    dim: int = 1, rounds: int = 5, note: str = "", faults: dict = {}, table: Path | None = None
) -> Pairing:
    shift = float((Path(__file__).parent / "data" / "shift.txt").read_text())
    shift += float(table.read_text()) if table else 0.0
    game = QuadraticGame.random(leader_dim=dim, follower_dim=dim, seed=0)
    return Pairing(game, Guesser(np.full(dim, SCALE * shift), faults), Imitator(), rounds)
'''

FILES = {
    "guess.py": SCENARIO,
    "beside.py": "SCALE = 0.5\n",
    "lazy/__init__.py": "",
    "lazy/inner.py": "import pathlib\n\nHERE = pathlib.Path(__file__).parent\n\n\n"
    "def shrink(x):\n    return x * float((HERE / 'factor.txt').read_text())\n",
    "lazy/factor.txt": "0.25",
    "data/shift.txt": "0.2",
    "unrelated.txt": "no run reads this",
    "mine.py": "from stackelberg import Leader\n\n\nclass Mine(Leader):\n"
    "    def __init__(self, at=0.3):\n        self.at = at\n\n"
    "    def begin(self, briefing, rng):\n        self.space = briefing.action_space\n\n"
    "    def act(self, observation):\n"
    "        return self.space.low + self.at * (self.space.high - self.space.low)\n",
}

GUARD = '''\
"""Notes, and refuses, every attempt by Python code to reach beyond loopback."""
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        with open(os.environ["REFUSED"], "a") as log:
            print(event, repr(host), sys.argv[:1], file=log)
        raise OSError("only loopback may be reached")

sys.addaudithook(refuse)
'''


def project(folder):
    """Write the project into the folder, and return its scenario file."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "guess.py"


def checkout(folder, links=True):
    """Copy the product into the folder. Without links, they are as Git for Windows makes them."""
    linked = ("agents", "scenarios")
    for name in ("stackelberg", *linked):
        ignored = shutil.ignore_patterns("*.nb[ic]*", *linked)
        shutil.copytree(ROOT / name, folder / name, ignore=ignored)
    for name in linked:
        link = folder / "stackelberg" / name
        (link.symlink_to if links else link.write_text)(f"../{name}")
    shutil.copy(RUN, folder)
    return folder


def quiet(scenario, out, **options):
    """A sweep in this process, with no bar and no plots."""
    return sweep(
        scenario, **{"out": out, "workers": 0, "plots": False, "progress": False} | options
    )


def table(out):
    return pd.read_csv(Path(out) / "summary.csv")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Shell:
    """Starts commands under the guard, and can find every process that descends from them."""

    def __init__(self, folder):
        self.folder, self.mark = folder, uuid.uuid4().hex
        self.signals, self.refused = folder / "signals", folder / "refused"
        self.signals.mkdir()
        (folder / "guard").mkdir()
        (folder / "guard" / "sitecustomize.py").write_text(GUARD)
        self.environment = {
            **{k: v for k, v in os.environ.items() if k != "RAY_ADDRESS"},
            "PYTHONPATH": str(folder / "guard"),
            "REFUSED": str(self.refused),
            "SIGNALS": str(self.signals),
            "SWEEP_TEST": self.mark,
            # Ray would otherwise write its processes' titles over their environment.
            "SPT_NOENV": "1",
        }

    def start(self, *words, program=(sys.executable, RUN), **environment):
        with (self.folder / "output").open("w") as output:
            return subprocess.Popen(
                [*program, *map(str, words)],
                cwd=self.folder,
                env=self.environment | environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def run(self, *words, **options):
        return self.start(*words, **options).wait(timeout=120)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def begun(self):
        """The seeds of the runs that have begun."""
        log = self.signals / "begun"
        return sorted(map(int, log.read_text().split())) if log.exists() else []

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("SWEEP_TEST") == self.mark:
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
