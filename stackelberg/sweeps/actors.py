"""Running a sweep on Ray actors: one job for each, and a new actor for each that is lost."""

import math
import time
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from stackelberg.sweeps.backlog import TRIES, Job
from stackelberg.sweeps.ledger import Ledger
from stackelberg.sweeps.shipping import Parcel, pickled
from stackelberg.sweeps.worker import Worker
from stackelberg.version import VERSION

_POLL = 0.25
_RECOUNT = 5.0
_GRACE = 5.0


class _Call(NamedTuple):
    """What an actor is busy with: a job, or else getting ready."""

    actor: Any
    job: Job | None = None
    deadline: float = math.inf


class Pool:
    """Actors on the Ray that this process is connected to.

    Ray's own pool strands the queued jobs of an actor that dies, so jobs wait in the backlog and
    an actor gets one only when it is ready and idle.
    """

    def __init__(self, ledger: Ledger, parcel: Parcel, workers: int | None) -> None:
        """Without a number of ``workers``, there is one for each CPU, also as a cluster grows."""
        self.ledger, self.backlog, self.workers = ledger, ledger.backlog, workers
        self._parcel = ray.put(parcel)
        self._class: Any = ray.remote(num_cpus=1)(Worker)
        self._calls: dict[Any, _Call] = {}
        self._idle: list[Any] = []
        self._size, self._recount, self._false_starts = 0, 0.0, 0

    def run(self) -> None:
        """Work through the backlog."""
        try:
            while self.backlog or self._busy():
                self._staff()
                self._deal()
                ready, _ = ray.wait(list(self._calls), timeout=_POLL)
                for reference in ready:
                    self._collect(reference)
                if not ready:
                    self.ledger.show(note="" if self._busy() else " (waiting for workers)")
                self._stop_overdue()
        finally:
            if closing := [actor.close.remote() for actor in self._idle]:
                ray.wait(closing, num_returns=len(closing), timeout=_GRACE)
            for actor in (*self._idle, *(call.actor for call in self._calls.values())):
                ray.kill(actor)

    def _busy(self) -> bool:
        return any(call.job is not None for call in self._calls.values())

    def _staff(self) -> None:
        if time.monotonic() > self._recount:
            self._recount = time.monotonic() + _RECOUNT
            size = self.workers or max(1, int(ray.cluster_resources().get("CPU", 0)))
            if size > self._size:
                self.backlog.spread(size)
            self._size = size
        if missing := max(0, self._size - len(self._calls) - len(self._idle)):
            starting = sum(call.job is None for call in self._calls.values())
            for _ in range(min(missing, self.backlog.waiting - starting - len(self._idle))):
                actor = self._class.remote()
                self._calls[actor.prepare.remote(self._parcel, VERSION)] = _Call(actor)

    def _deal(self) -> None:
        while self._idle and self.backlog:
            actor, job = self._idle.pop(), self.backlog.take()
            # A worker stops itself at the limit, unless it is stuck in compiled code.
            limit = 2 * (self.ledger.time_limit or math.inf) + _GRACE + self.ledger.plan.build_time
            reference = actor.play.remote(pickled(self.ledger.plan, self.ledger.task(job)))
            self._calls[reference] = _Call(actor, job, time.monotonic() + limit)

    def _collect(self, reference: Any) -> None:
        actor, job, _ = self._calls.pop(reference)
        try:
            batch = ray.get(reference)
        except RayError as error:
            ray.kill(actor)
            if job is not None:
                self.ledger.lose(job, _cause(error))
                return
            # A node that goes while its actors start takes them all at once.
            self._false_starts += 1
            if self._false_starts >= TRIES * self._size:
                raise RuntimeError("the workers could not load the scenario") from error
            return
        self._idle.append(actor)
        if job is None:
            self._false_starts = 0
        else:
            self.ledger.settle(job, batch)

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        for reference in [one for one, call in self._calls.items() if call.deadline < now]:
            if not ray.wait([reference], timeout=0)[0]:
                actor, job, _ = self._calls.pop(reference)
                assert job is not None
                ray.kill(actor)
                self.ledger.settle(job, None)


def _cause(error: RayError) -> str:
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {error.cause}"
    return f"the worker died in each of {TRIES} tries at this run ({type(error).__name__})"
