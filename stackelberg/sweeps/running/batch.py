"""Playing some seeds of one setting, and packing them as a file. Workers and driver share this."""

import signal
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.pairing import Pairing, Progress
from stackelberg.core.result import Result, history_columns, responses, summary_columns
from stackelberg.sweeps.reading.audit import Audit
from stackelberg.sweeps.reading.scenario import Scenario
from stackelberg.sweeps.reporting.drawings import saved_form
from stackelberg.sweeps.storing.archive import pack
from stackelberg.sweeps.storing.inputs import Usage

SAVE_EVERY = 1.0
"""Seconds after which seeds that run in turn are handed in, and the rest handed back."""


class Task(NamedTuple):
    """What a player is asked to do."""

    setting: int
    values: Mapping[str, Any]
    seeds: list[int]
    exhibit: int
    """The seed whose exhibits are kept, if it is among them."""
    time_limit: float | None


class Batch(NamedTuple):
    """The outcome of the first ``ok + failed`` seeds of a task."""

    ok: int
    failed: int
    content: bytes
    usage: Usage = Usage({}, [], [])
    """The files that its player has used since its last batch."""


class Overdue(BaseException):
    """The time limit has passed. It is no ``Exception``, so that a strategy does not catch it."""


class Player:
    """Plays tasks, and keeps the last pairing for the next."""

    def __init__(self, scenario: Scenario, audit: Audit, first: Pairing | None = None) -> None:
        self.scenario, self.audit = scenario, audit
        self.built = {} if first is None else {0: first}

    def play(self, task: Task, progress: Progress | None = None) -> Batch | None:
        """Play until a save is due. None means that the time limit passed."""
        with self.audit.listening():
            batch = self._play(task, progress)
        return None if batch is None else batch._replace(usage=self.audit.take())

    def _play(self, task: Task, progress: Progress | None) -> Batch | None:
        if task.setting not in self.built:
            try:
                self.built = {task.setting: self.scenario.build(task.values)}
            except (Exception, SystemExit) as error:
                return packed([], dict.fromkeys(task.seeds, error))
        pairing = self.built[task.setting]
        in_turn, due = pairing.batch_size == 1, time.monotonic() + SAVE_EVERY
        results: list[Result] = []
        errors: dict[int, BaseException] = {}
        try:
            with _time_limit(task.time_limit):
                attempts = pairing.attempts(task.seeds, progress)
                for seed, attempt in zip(task.seeds, attempts, strict=True):
                    if isinstance(attempt, Exception):
                        traceback.clear_frames(attempt.__traceback__)
                        errors[seed] = attempt
                    else:
                        results.append(attempt)
                    if in_turn and time.monotonic() > due:
                        break
        except Overdue:
            return None
        return _refereed(results, errors, task.exhibit)


def packed(
    results: Sequence[Result], errors: Mapping[int, BaseException], exhibit: int = -1
) -> Batch:
    """Results, with the referee's figures for them, and failures as one file."""
    tables = {}
    if results:
        tables = {"summary": summary_columns(results), "history": history_columns(results)}
    first = next((one for one in results if one.seed == exhibit), None)
    shown = first.exhibits if first else []
    documents: dict[str, Any] = {
        "index": {
            "failures": [_failure(seed, error) for seed, error in errors.items()],
            "exhibit": exhibit if first else None,
            "baseline": first and first.doing_nothing,
        },
        "results": {
            "strategy": np.array([result.strategy for result in results]),
            "report": [result.report for result in results],
            "hidden": [result.hidden for result in results],
        },
        "responses": responses(results) if results else [],
        "exhibits": list(map(saved_form, shown)),
    }
    if first:
        documents["design"] = first.game.design_table(first.strategy)
    return Batch(len(results), len(errors), pack(tables, documents))


def _refereed(results: list[Result], errors: dict[int, BaseException], exhibit: int) -> Batch:
    """The referee runs the user's code too. If it raises, only the seed concerned fails."""
    try:
        return packed(results, errors, exhibit)
    except Exception:
        for result in results:
            try:
                packed([result], {}, exhibit)
            except Exception as error:
                errors[result.seed] = error
    return packed([result for result in results if result.seed not in errors], errors, exhibit)


def _failure(seed: int, error: BaseException) -> dict[str, Any]:
    ours = isinstance(error, InputError) or error.__traceback__ is None
    message = str(error) if ours else f"{type(error).__name__}: {error}"
    return {
        "seed": seed,
        "error": " ".join([message, *(f"({note})" for note in getattr(error, "__notes__", ()))]),
        "traceback": "" if ours else "".join(traceback.format_exception(error)),
    }


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return

    def ring(*_: object) -> None:
        raise Overdue

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
