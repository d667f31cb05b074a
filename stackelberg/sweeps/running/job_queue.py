"""The runs that are still to do: who gets which next, and what becomes of those that are lost."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Indices

TRIES = 3
"""How often a seed may lose its worker, running alone, before it counts as failed."""
_PIECES = 8
"""Into which a lost job is cut. More find the deadly seed sooner, and make smaller batches."""
_DONE_PER_DEALT, _MOST_IN_TURN = 16, 4096
"""Limits on a portion of seeds that run in turn. Larger ones save files, and risk more work."""
_WORTH_A_WORKER = 64
"""Fewer seeds than this run together in about the time of one, so another worker gains little."""


class Job(NamedTuple):
    """Some seeds of one setting."""

    setting: int
    seeds: Indices
    losses: int = 0


class JobQueue:
    """Seeds that run together are dealt in full batches, as a round costs little more for many.

    Seeds that run in turn are dealt in portions that grow with the work done, so that a small
    sweep saves each run at once and a large one does not pay for a file each.
    """

    def __init__(
        self, wanted: Mapping[int, Indices], batch_sizes: Sequence[int], singly: bool = False
    ) -> None:
        """``singly`` deals seeds that run in turn one by one, so that each can be timed."""
        self._sizes, self._most = batch_sizes, 1 if singly else _MOST_IN_TURN
        self._jobs: deque[Job] = deque()
        self._finished, self._workers = 0, 1
        self.waiting = sum(map(len, wanted.values()))
        for setting, seeds in wanted.items():
            size = batch_sizes[setting]
            parts = 1 if size == 1 else math.ceil(len(seeds) / size)
            self._jobs += _cut(Job(setting, seeds), parts)

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def width(self, most: int) -> int:
        """How many workers the waiting jobs could keep usefully busy, up to ``most``."""
        useful = (
            math.ceil(len(job.seeds) / min(self._sizes[job.setting], _WORTH_A_WORKER))
            for job in islice(self._jobs, most)
        )
        return min(most, sum(useful))

    def spread(self, workers: int) -> None:
        """Cut the last batches, which would otherwise leave some of the workers idle."""
        self._workers = workers
        last = [self._jobs.pop() for _ in range(len(self._jobs) % workers)]
        for job in reversed(last):
            self._jobs += _cut(job, 1 if self._sizes[job.setting] == 1 else workers // len(last))

    def take(self) -> Job:
        """The next job."""
        job = self._jobs.popleft()
        if self._sizes[job.setting] == 1:
            share = math.ceil(self.waiting / (2 * self._workers - 1))
            size = min(1 + self._finished // _DONE_PER_DEALT, self._most, share)
            if size < len(job.seeds):
                self._jobs.appendleft(job._replace(seeds=job.seeds[size:]))
                job = job._replace(seeds=job.seeds[:size])
        self.waiting -= len(job.seeds)
        return job

    def finish(self, job: Job, count: int) -> None:
        """The first ``count`` seeds are done, and the others wait again."""
        self._finished += count
        self._put_back(job._replace(seeds=job.seeds[count:]), 1)

    def retry(self, job: Job, tries: int = TRIES) -> bool:
        """Queue a lost job again, in pieces to find the cause. False if its one seed is spent."""
        losses = job.losses + (len(job.seeds) == 1)
        if losses < tries:
            self._put_back(job._replace(losses=losses), _PIECES)
        return losses < tries

    def _put_back(self, job: Job, parts: int) -> None:
        self._jobs.extendleft(reversed(_cut(job, parts)))
        self.waiting += len(job.seeds)


def _cut(job: Job, parts: int) -> list[Job]:
    pieces = np.array_split(job.seeds, parts) if parts > 1 else [job.seeds]
    return [job._replace(seeds=seeds) for seeds in pieces if len(seeds)]
