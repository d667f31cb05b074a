"""The driver: it deals tasks from the job queue, saves what comes back, and shows progress."""

import time
from typing import Any

import numpy as np

from stackelberg.core.progress import progress_bar
from stackelberg.sweeps.reading.plan import Plan
from stackelberg.sweeps.running.batch import Batch, Task, packed
from stackelberg.sweeps.running.job_queue import TRIES, Job, JobQueue
from stackelberg.sweeps.running.time_left import TimeLeft, roughly
from stackelberg.sweeps.storing.writer import Writer

_BAR = "{percentage:3.0f}%|{bar}| {desc}"


class Driver:
    """Queues the runs that the folder lacks. Each job taken ends in ``settle`` or ``lose``."""

    def __init__(
        self, plan: Plan, writer: Writer, seeds: list[int], time_limit: float | None
    ) -> None:
        self.plan, self.writer, self.time_limit = plan, writer, time_limit
        every, self._first_seed = np.array(seeds), min(seeds)
        wanted = dict(enumerate(np.setdiff1d(every, own) if own else every for own in writer.done))
        self.queue = JobQueue(wanted, plan.batch_sizes, singly=time_limit is not None)
        self.total = len(plan.settings) * len(seeds)
        self.done, self.failed = self.total - self.queue.waiting, 0
        # The bar counts rounds, as settings may differ in length a hundredfold.
        work = len(seeds) * sum(plan.rounds)
        self._played = work - sum(len(own) * plan.rounds[i] for i, own in wanted.items())
        self._clock = TimeLeft(self._played, work)
        style: Any = {"bar_format": _BAR, "mininterval": 0.25, "miniters": 0, "leave": True}
        self.bar = progress_bar(self._counts(), work, delay=0, initial=self._played, **style)

    def task(self, job: Job) -> Task:
        values = self.plan.settings[job.setting].values
        return Task(job.setting, values, job.seeds.tolist(), self._first_seed, self.time_limit)

    def settle(self, job: Job, batch: Batch | None) -> None:
        """Save what a job came to. None stands for a job that passed the time limit."""
        if batch is None:
            self.lose(job, f"the run passed the time limit of {self.time_limit:g} s", tries=1)
            return
        self.writer.add(job.setting, batch.content, batch.usage)
        self.queue.finish(job, batch.ok + batch.failed)
        self.done += batch.ok
        self.failed += batch.failed
        self._played += (batch.ok + batch.failed) * self.plan.rounds[job.setting]
        self.show()

    def lose(self, job: Job, cause: str, tries: int = TRIES) -> None:
        """Try a job again that gave no result, or write a failed row once its tries are spent."""
        if not self.queue.retry(job, tries):
            self.settle(job, packed([], {int(job.seeds[0]): RuntimeError(cause)}))

    def show(self, under_way: float = 0.0, note: str = "") -> None:
        """Move the bar, counting the rounds played in the runs that are under way."""
        played = min(self.bar.total, self._played + under_way)
        left = self._clock.seconds(time.monotonic(), played)
        if left and not note:
            note = f", about {roughly(left)} left"
        self.bar.set_description_str(self._counts() + note, refresh=False)
        self.bar.update(played - self.bar.n)

    def _counts(self) -> str:
        return f"{self.done:,} of {self.total:,} done, {self.failed:,} failed"
