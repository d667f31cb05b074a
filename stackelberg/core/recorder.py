"""Keeping a thinned record of a run, in memory that does not grow with its length."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stackelberg.core.agent import Agent, Leader
from stackelberg.core.env import StackelbergEnv
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.result import Result, SampledResult, referee
from stackelberg.core.run import Trace
from stackelberg.core.sampled import SampledReferee
from stackelberg.core.seats import reported
from stackelberg.core.stage import checked_action
from stackelberg.core.validate import Array

_NUMBERS_A_SEED = 4_000_000
_NUMBERS_A_BATCH = 32_000_000
_FEWEST_RECORDS = 4
_MOST_SEEDS = 1024
_SAMPLED_RECORDS = 16
"""The most records where a sampled referee must play to judge each."""


def _record_size(game: Game) -> int:
    return 2 * game.leader_space.shape[0] + math.prod(game.follower_space.shape)


def record_rounds(game: Game, rounds: int) -> list[int]:
    """The rounds that a history keeps: enough for a linear and for a logarithmic axis."""
    count = min(game.records, max(_FEWEST_RECORDS, _NUMBERS_A_SEED // _record_size(game)))
    count = count if game.exact_referee else min(count, _SAMPLED_RECORDS)
    if rounds <= count:
        return list(range(1, rounds + 1))
    spaced = [space(1, rounds, count // 2) for space in (np.linspace, np.geomspace)]
    return sorted({round(float(one)) for one in np.concatenate(spaced)})


def batch_limit(game: Game, rounds: int) -> int:
    """The most seeds to run together, so that their records stay within 256 MB."""
    numbers = len(record_rounds(game, rounds)) * _record_size(game)
    return max(1, min(_MOST_SEEDS, _NUMBERS_A_BATCH // numbers))


class Recorder:
    """Records the seeds that are still live, and fixes each one's result when it finishes."""

    def __init__(
        self,
        env: StackelbergEnv,
        leader: Leader,
        followers: Mapping[str, Agent],
        seeds: Sequence[int],
    ) -> None:
        self.env, self.leader, self.followers, self.seeds = env, leader, followers, seeds
        self.rounds = record_rounds(env.game, env.rounds)
        self.slot, self.due = 0, self.rounds[0]
        axes = (len(self.rounds), len(seeds))
        self.trace = Trace(
            round=np.zeros(axes, dtype=np.int64),
            mean_reward=np.empty(axes),
            strategy=np.empty(axes + env.game.leader_space.shape),
            announced=np.empty(axes + env.game.leader_space.shape),
            response=np.empty(axes + env.game.follower_space.shape),
        )
        self.live = np.ones(len(seeds), dtype=bool)
        self.last = np.zeros(len(seeds), dtype=np.intp)
        self.reports: list[dict[str, Any]] = [{} for _ in seeds]

    def record(self, played: int, total: Array) -> bool:
        """Take note of a round if it is due or ends a seed. Say whether any seed goes on."""
        ending = self.live & (played == self.env.rounds or np.asarray(self.leader.finished, bool))
        ends = np.count_nonzero(ending)
        if played == self.due:
            self._write(slice(None) if self.live.all() else self.live, played, total)
        elif ends:
            self._write(ending, played, total)
        if ends:
            self._close(np.flatnonzero(ending))
        if played == self.due < self.env.rounds:
            self.slot += 1
            self.due = self.rounds[self.slot]
        return not ends or bool(self.live.any())

    def _write(self, rows: Any, played: int, total: Array) -> None:
        env, trace, slot = self.env, self.trace, self.slot
        self.leader.last_announcement = env.stage.announced.copy()
        strategy = checked_action(
            "the leader's recommendation", self.leader.recommend(), env.game.leader_space, env.batch
        )
        trace.round[slot, rows] = played
        trace.mean_reward[slot, rows] = total[rows] / played
        trace.strategy[slot, rows] = env.game.project(strategy[rows])
        trace.announced[slot, rows] = env.stage.announced[rows]
        trace.response[slot, rows] = env.stage.response()[rows]

    def _close(self, rows: Any) -> None:
        self.live[rows], self.last[rows] = False, self.slot
        for name, entries in (self._followers_reports() | dict(reported(self.leader))).items():
            if not hasattr(entries, "__len__") or len(entries) != len(self.seeds):
                raise InputError(f"a batched agent's report[{name!r}] needs an entry for each seed")
            for row in rows:
                entry = copy.deepcopy(entries[row])
                if np.asarray(entry).dtype.kind == "f" and np.isnan(entry).any():
                    raise InputError(f"report[{name!r}] holds NaN")
                self.reports[row][name] = entry

    def _followers_reports(self) -> dict[str, Any]:
        """Several followers' names begin with their own, and a team's entries list its members'."""
        reports, several = {}, len(self.env.roster) > 1
        for team in self.env.teams:
            count, prefix = len(team.members), team.name if several else "follower"
            for name, entries in reported(self.followers[team.name]).items():
                if count > 1 and np.ndim(entries):
                    entries = [entries[i : i + count] for i in range(0, len(entries), count)]
                reports[f"{prefix}_{name}"] = entries
        return reports

    def traces(self) -> list[Trace]:
        """Each seed's own records."""
        return [
            Trace._make(one[: last + 1, row] for one in self.trace)
            for row, last in enumerate(self.last)
        ]

    def results(self) -> list[Result]:
        """One result for each seed, with the referee's verdict on its last record."""
        game, trace, traces = self.env.game, self.trace, self.traces()
        if not game.exact_referee:
            return [self._sampled(*traces)]
        final = (self.last, np.arange(len(self.seeds)))
        values = referee(game, traces).verdict("values", trace.strategy[final])
        realised = game.verdict("realised", trace.announced[final], trace.response[final])
        return [
            Result(value=float(values[row]), realised=float(realised[row]), **self._facts(row, own))
            for row, own in enumerate(traces)
        ]

    def _sampled(self, trace: Trace) -> Result:
        env, played = self.env, (int(trace.round[-1]), self.env.stage.steps)
        judge = SampledReferee(
            env.game, env.teams, self.followers, self.seeds[0], env.hidden, *played
        )
        estimate = judge.estimate(trace.strategy[-1])
        return SampledResult(
            value=estimate.value,
            realised=judge.realised(trace.announced[-1]),
            estimate=estimate,
            judge=judge,
            **self._facts(0, trace),
        )

    def _facts(self, row: int, trace: Trace) -> dict[str, Any]:
        """The fields of a result that need no referee."""
        return {
            "seed": self.seeds[row],
            "strategy": trace.strategy[-1].copy(),
            "mean_reward": float(trace.mean_reward[-1]),
            "rounds": int(trace.round[-1]),
            "coupled": self.env.coupled,
            "method": method if isinstance(method := self.leader.method, str) else "",
            "report": self.reports[row],
            "hidden": {name: drawn[row] for name, drawn in self.env.hidden.items()},
            "trace": trace,
            "game": self.env.game,
        }
