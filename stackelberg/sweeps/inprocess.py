"""Running a sweep in the driver's own process, for as long as that is the quicker way."""

import time
from contextlib import suppress
from functools import partial

from stackelberg.sweeps.backlog import Job
from stackelberg.sweeps.batch import Player
from stackelberg.sweeps.ledger import Ledger

RAY_START = 8.0
"""Seconds that starting Ray, importing the package in its workers and stopping it take."""
_EVIDENCE = 1.5


class _RayIsSooner(BaseException):
    """Passes through the loop, which takes any ``Exception`` for the failure of a seed."""


def run_in_process(ledger: Ledger, cores: int = 1) -> None:
    """Work through the backlog. With several ``cores``, leave it once Ray would finish sooner."""
    backlog, player = ledger.backlog, Player(ledger.plan.scenario, ledger.plan.first)
    marks: list[tuple[float, float]] = []

    def watch(job: Job, played: float) -> None:
        ledger.show(played)
        now, left = time.monotonic(), backlog.waiting + len(job.seeds) - played
        # The pace counts from the first round on, which leaves out imports and compilation.
        if not marks:
            marks.append((now, left))
        since, left_then = marks[0]
        if cores > 1 and now - since > _EVIDENCE and left < left_then:
            pace = (now - since) / (left_then - left)
            workers = min(cores, backlog.total_width(cores) + backlog.width(job))
            if RAY_START + pace * (left + played) / workers < pace * left:
                backlog.finish(job, 0)
                raise _RayIsSooner

    with suppress(_RayIsSooner):
        while backlog:
            job = backlog.take()
            try:
                batch = player.play(ledger.task(job), partial(watch, job))
            except SystemExit as stop:
                ledger.lose(job, f"the run called sys.exit({stop.code!r})", tries=1)
            else:
                ledger.settle(job, batch)
