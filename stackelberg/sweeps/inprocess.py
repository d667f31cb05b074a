"""Running a sweep in the driver's own process, for as long as that is the quicker way."""

import time

from stackelberg.sweeps.backlog import Job
from stackelberg.sweeps.ledger import Ledger

RAY_START = 7.0
"""Seconds that starting Ray, importing the package in its workers and stopping it take."""
_EVIDENCE = 1.5
"""Seconds of work from which a pace is believed."""


class _RayIsSooner(BaseException):
    """Passes through the loop, which takes any ``Exception`` for the failure of a seed."""


class Pace:
    """The seconds that a run takes, counted from the first reading on.

    What comes before it holds imports and compilation, which later runs do not pay for.
    """

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def read(self, left: float) -> float:
        """Note how many runs are left. The answer is 0 until there is evidence."""
        now = time.monotonic()
        since, left_then = self._first = self._first or (now, left)
        return (
            (now - since) / (left_then - left)
            if now - since > _EVIDENCE and left < left_then
            else 0.0
        )


def run_in_process(ledger: Ledger, cores: int = 1) -> None:
    """Work through the backlog. With several ``cores``, leave it once Ray would finish sooner."""
    backlog, player = ledger.backlog, ledger.player
    overall = Pace()
    while backlog:
        job, start, waiting = backlog.take(), time.monotonic(), backlog.waiting
        try:
            ledger.settle(job, player.play(ledger.task(job), _Watch(ledger, job, cores)))
        except SystemExit as stop:
            ledger.lose(job, f"the run called sys.exit({stop.code!r})", tries=1)
        except _RayIsSooner:
            backlog.finish(job, 0)
            return
        pace, took = overall.read(backlog.waiting), time.monotonic() - start
        # A first job this long is evidence even if some of it was compilation.
        if not pace and took > 2 * RAY_START:
            pace = took / max(1, waiting + len(job.seeds) - backlog.waiting)
        if _ray_is_sooner(pace, backlog.waiting, 0, backlog.total_width(cores)):
            return


class _Watch:
    """Shows the progress of one job, and breaks off a long one that workers would do sooner."""

    def __init__(self, ledger: Ledger, job: Job, cores: int) -> None:
        backlog = ledger.backlog
        self.ledger, self.pace, self.runs = ledger, Pace(), backlog.waiting + len(job.seeds)
        self.workers = min(cores, backlog.total_width(cores) + backlog.width(job))

    def __call__(self, played: float) -> None:
        self.ledger.show(played)
        left = self.runs - played
        if _ray_is_sooner(self.pace.read(left), left, played, self.workers):
            raise _RayIsSooner


def _ray_is_sooner(pace: float, left: float, repeated: float, workers: int) -> bool:
    return workers > 1 and RAY_START + pace * (left + repeated) / workers < pace * left
