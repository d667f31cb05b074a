"""Running a sweep on Ray actors: one job for each, and a new actor for each that is lost."""

import math
import time
from typing import Any, NamedTuple

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

from stackelberg.core.version import VERSION
from stackelberg.sweeps.messages import RayFailure, one_line, some_of
from stackelberg.sweeps.running.connection import check_alive
from stackelberg.sweeps.running.driver import Driver
from stackelberg.sweeps.running.job_queue import TRIES, Job
from stackelberg.sweeps.running.worker import Snapshot, Worker, pickled

_POLL, _RECOUNT, _GRACE = 0.25, 5.0, 5.0
"""Seconds between looks at the actors and at the cluster's size, and for an actor to stop."""
_LEAST_ASKED, _MOST_ASKED = 32, 1024
"""Workers asked for beyond a cluster's CPUs: more make it grow sooner, and load Ray's scheduler."""


class _Call(NamedTuple):
    """What an actor is busy with: a job, or else getting ready."""

    actor: Any
    job: Job | None = None
    deadline: float = math.inf


class Pool:
    """Actors on the Ray that this process is connected to.

    Ray's own pool strands the queued jobs of an actor that dies, so jobs wait in our queue and
    an actor gets one only when it is ready and idle.
    """

    def __init__(
        self, driver: Driver, snapshot: Snapshot, workers: int | None, may_grow: bool
    ) -> None:
        """Without a number of ``workers``, there is one for each CPU, also as a cluster grows."""
        self.driver, self.queue = driver, driver.queue
        self.workers, self._may_grow = workers, may_grow
        self._snapshot = ray.put(snapshot)
        self._class: Any = ray.remote(num_cpus=1)(Worker)
        self._calls: dict[Any, _Call] = {}
        self._idle: list[Any] = []
        self._size, self._wanted, self._recount, self._false_starts = 0, 0, 0.0, 0

    def run(self) -> None:
        """Work through the queue."""
        try:
            while self.queue or self._busy():
                self._staff()
                ready, _ = ray.wait(list(self._calls), timeout=_POLL)
                check_alive()
                for reference in ready:
                    self._collect(reference)
                if not ready:
                    self.driver.show(note="" if self._busy() else " (waiting for workers)")
                self._stop_overdue()
        finally:
            for call in self._calls.values():
                if call.job is not None:
                    self.queue.finish(call.job, 0)
            self._dismiss(self._idle, list(self._calls))

    def _busy(self) -> int:
        return sum(call.job is not None for call in self._calls.values())

    def _staff(self) -> None:
        """Give out jobs, and keep as many actors as there is work for.

        An autoscaler adds nodes for actors that wait for a CPU, and takes away nodes that hold
        none. Unlike ``request_resources``, such demand ends with the driver, however that ends.
        """
        if due := time.monotonic() > self._recount:
            self._count()
        self._deal()
        wanted = min(self._wanted, self._busy() + self.queue.waiting)
        missing = wanted - len(self._calls) - len(self._idle)
        for _ in range(missing):
            actor = self._class.remote()
            self._calls[actor.prepare.remote(self._snapshot, VERSION)] = _Call(actor)
        # Only now and then, as a job that comes back may leave work for them.
        if due and missing < 0:
            starting = [one for one, call in self._calls.items() if call.job is None]
            self._dismiss(self._idle, starting[::-1][:-missing])

    def _count(self) -> None:
        self._recount = time.monotonic() + _RECOUNT
        size = self.workers or max(1, int(ray.cluster_resources().get("CPU", 0)))
        if size > self._size:
            self.queue.spread(size)
        self._wanted = self._size = size
        if self._may_grow and not self.workers:
            most = size + min(max(size, _LEAST_ASKED), _MOST_ASKED)
            self._wanted = max(size, min(most, self._busy() + self.queue.width(most)))

    def _dismiss(self, idle: list[Any], calls: list[Any]) -> None:
        if closing := [actor.close.remote() for actor in idle]:
            ray.wait(closing, num_returns=len(closing), timeout=_GRACE)
        for actor in (*idle, *(self._calls.pop(reference).actor for reference in calls)):
            ray.kill(actor)
        idle.clear()

    def _deal(self) -> None:
        while self._idle and self.queue:
            actor, job = self._idle.pop(), self.queue.take()
            # A worker stops itself at the limit, unless it is stuck in compiled code.
            limit = 2 * (self.driver.time_limit or math.inf) + _GRACE + self.driver.plan.build_time
            reference = actor.play.remote(pickled(self.driver.plan, self.driver.task(job)))
            self._calls[reference] = _Call(actor, job, time.monotonic() + limit)

    def _collect(self, reference: Any) -> None:
        actor, job, _ = self._calls.pop(reference)
        try:
            answer = ray.get(reference)
        except RayError as error:
            ray.kill(actor)
            if job is not None:
                self.driver.lose(job, _cause(error))
                return
            # A node that goes while its actors start takes them all at once.
            self._false_starts += 1
            if self._false_starts >= TRIES * self._size:
                raise RayFailure(f"no worker could load the scenario: {_cause(error)}") from None
            return
        self._idle.append(actor)
        if job is not None:
            self.driver.settle(job, answer)
            return
        node, software = answer
        if other := software.differences(self.driver.plan.inputs.software):
            raise RayFailure(
                f"the worker on {node} has {some_of(other)}. Every node needs the driver's code "
                "and libraries, as they were when the sweep began"
            )
        # It may be the first of a new node, for which the jobs are cut anew.
        self._false_starts, self._recount = 0, 0.0

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        for reference in [one for one, call in self._calls.items() if call.deadline < now]:
            if not ray.wait([reference], timeout=0)[0]:
                actor, job, _ = self._calls.pop(reference)
                assert job is not None
                ray.kill(actor)
                self.driver.settle(job, None)


def _cause(error: RayError) -> str:
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {one_line(error.cause)}"
    if isinstance(error, OutOfMemoryError):
        return "Ray killed the worker because its machine ran out of memory; try fewer workers"
    return f"the worker died in each of {TRIES} tries ({type(error).__name__})"
