"""The driver's books: it deals tasks, saves what comes back, and shows progress."""

from tqdm import tqdm

from stackelberg.sweeps.audit import Audit
from stackelberg.sweeps.backlog import TRIES, Backlog, Job
from stackelberg.sweeps.batch import Batch, Player, Task, packed
from stackelberg.sweeps.plan import Plan
from stackelberg.sweeps.writer import Writer

_BAR = "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"


class Ledger:
    """Every job that is taken from the backlog ends in ``settle`` or ``lose``."""

    def __init__(
        self,
        plan: Plan,
        backlog: Backlog,
        writer: Writer,
        seeds: list[int],
        time_limit: float | None,
        progress: bool,
    ) -> None:
        self.plan, self.backlog, self.writer = plan, backlog, writer
        self.player = Player(plan.scenario, Audit(plan.project, plan.readers), plan.first)
        self.exhibit, self.time_limit = min(seeds), time_limit
        self.total = len(plan.settings) * len(seeds)
        self.done, self.failed = self.total - backlog.waiting, 0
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
        return Task(job.setting, values, job.seeds.tolist(), self.exhibit, self.time_limit)

    def settle(self, job: Job, batch: Batch | None) -> None:
        """Save what a job came to. None stands for a job that passed the time limit."""
        if batch is None:
            self.lose(job, f"the run passed the time limit of {self.time_limit:g} s", tries=1)
            return
        self.writer.add(job.setting, batch.content, batch.usage)
        self.backlog.finish(job, batch.ok + batch.failed)
        self.done += batch.ok
        self.failed += batch.failed
        self.show()

    def lose(self, job: Job, cause: str, tries: int = TRIES) -> None:
        """Try a job again that gave no result, or write a failed row once its tries are spent."""
        if not self.backlog.retry(job, tries):
            self.settle(job, packed([], {int(job.seeds[0]): RuntimeError(cause)}))

    def show(self, under_way: float = 0.0, note: str = "") -> None:
        """Move the bar, counting the played share of the runs that are under way."""
        self.bar.set_description_str(self._counts() + note, refresh=False)
        self.bar.update(min(self.total, self.done + self.failed + under_way) - self.bar.n)

    def _counts(self) -> str:
        return f"{self.done:,} of {self.total:,} done, {self.failed:,} failed"
