"""The driver: it deals tasks from the job queue, saves what comes back, and shows progress."""

import numpy as np
from tqdm import tqdm

from stackelberg.sweeps.reading.plan import Plan
from stackelberg.sweeps.running.batch import Batch, Task, packed
from stackelberg.sweeps.running.job_queue import TRIES, Job, JobQueue
from stackelberg.sweeps.storing.writer import Writer

_BAR = "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"


class Driver:
    """Queues the runs that the folder lacks. Each job taken ends in ``settle`` or ``lose``."""

    def __init__(
        self, plan: Plan, writer: Writer, seeds: list[int], time_limit: float | None, progress: bool
    ) -> None:
        self.plan, self.writer, self.time_limit = plan, writer, time_limit
        every, self._first_seed = np.array(seeds), min(seeds)
        wanted = dict(enumerate(np.setdiff1d(every, own) if own else every for own in writer.done))
        self.queue = JobQueue(wanted, plan.batch_sizes, singly=time_limit is not None)
        self.total = len(plan.settings) * len(seeds)
        self.done, self.failed = self.total - self.queue.waiting, 0
        self.bar = tqdm(
            total=self.total,
            initial=self.done,
            desc=self._counts(),
            bar_format=_BAR,
            disable=not progress,
            mininterval=0.25,
            miniters=0,
            smoothing=0,
        )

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
        self.show()

    def lose(self, job: Job, cause: str, tries: int = TRIES) -> None:
        """Try a job again that gave no result, or write a failed row once its tries are spent."""
        if not self.queue.retry(job, tries):
            self.settle(job, packed([], {int(job.seeds[0]): RuntimeError(cause)}))

    def show(self, under_way: float = 0.0, note: str = "") -> None:
        """Move the bar, counting the played share of the runs that are under way."""
        self.bar.set_description_str(self._counts() + note, refresh=False)
        self.bar.update(min(self.total, self.done + self.failed + under_way) - self.bar.n)

    def _counts(self) -> str:
        return f"{self.done:,} of {self.total:,} done, {self.failed:,} failed"
