"""The result of one seed, and many results as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.game import Game
from stackelberg.core.run import Trace, TracedRun
from stackelberg.core.sampled import Estimate, SampledReferee
from stackelberg.core.validate import Array

if TYPE_CHECKING:
    import pandas as pd

FIGURES = ("seed", "value", "realised", "mean_reward", "rounds", "coupled", "method")
"""The fields of a run that are columns of a summary."""
MOST_COORDINATES = 16
"""A history has a column for each coordinate of the strategy, up to this many dimensions."""


@dataclass(eq=False)
class Result(TracedRun):
    """What one seed of a pairing came to."""

    game: Game = field(repr=False)

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each recorded round. The referee works it out on first use."""
        import pandas as pd

        return pd.DataFrame(history_columns([self])).drop(columns="seed")

    @cached_property
    def response(self) -> NDArray[Any]:
        """The follower's best response to the strategy. Where none is known, its last move."""
        response: NDArray[Any] = responses([self])[0]
        return response

    @cached_property
    def follower_values(self) -> Array:
        """What each follower earns at the ``response``."""
        values: Array = referee(self.game, [self.trace]).values_by_follower(self.strategy[None])[0]
        return values

    @cached_property
    def measures(self) -> dict[str, Any]:
        """The referee's further figures for the strategy, such as ``follower_value``."""
        columns = referee(self.game, [self.trace]).checked_measures(self.strategy[None])
        return {name: column[0].item() for name, column in columns.items()}

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the referee's figures in place of the game, whose functions may not pickle."""
        figures = ("history", "measures", "response", "follower_values")
        return {**vars(self), **{name: getattr(self, name) for name in figures}, "game": None}


@dataclass(eq=False, repr=False)
class SampledResult(Result):
    """The result in a game with no exact referee, whose figures are estimates."""

    estimate: Estimate
    judge: SampledReferee

    @cached_property
    def response(self) -> NDArray[Any]:
        return self.estimate.response

    @cached_property
    def follower_values(self) -> Array:
        return self.estimate.follower_values

    @cached_property
    def measures(self) -> dict[str, Any]:
        return self.estimate.measures() | super().measures

    @cached_property
    def verdicts(self) -> dict[str, Array]:
        """For each record. ``realised`` is there the mean reward since the record before."""
        trace, known = self.trace, {self.strategy.tobytes(): (self.value, self.estimate.error)}
        for x in trace.strategy:
            if x.tobytes() not in known:
                known[x.tobytes()] = self.judge.glance(x)
        values, errors = np.array([known[x.tobytes()] for x in trace.strategy]).T
        earned = np.diff(trace.mean_reward * trace.round, prepend=0)
        realised = np.append((earned / np.diff(trace.round, prepend=0))[:-1], self.realised)
        return {"value": values, "value_error": errors, "realised": realised}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"verdicts": self.verdicts, "judge": None}


def referee(game: Game, traces: Sequence[Trace]) -> Game:
    """The game as the referee of one row for each run, having seen its follower's moves."""
    most = max(len(trace.round) for trace in traces)
    moves = [trace.response[np.arange(most) % len(trace.round)] for trace in traces]
    return game.having_seen(np.array(moves))


def responses(results: Sequence[Result]) -> NDArray[Any]:
    """The ``response`` of each result of one game."""
    if isinstance(results[0], SampledResult):
        return np.array([result.response for result in results])
    game = referee(results[0].game, [result.trace for result in results])
    best = game.best_responses(np.array([result.strategy for result in results]))
    return np.array([result.trace.response[-1] for result in results]) if best is None else best


def summary_columns(results: Sequence[Result]) -> dict[str, NDArray[Any]]:
    """A row for each result of one game."""
    columns = {name: np.array([getattr(result, name) for result in results]) for name in FIGURES}
    if isinstance(first := results[0], SampledResult):
        measures = {k: np.array([result.measures[k] for result in results]) for k in first.measures}
    else:
        game = referee(first.game, [result.trace for result in results])
        measures = game.checked_measures(np.array([result.strategy for result in results]))
    taken = (*FIGURES, "status", "error")
    return columns | {"measured_" * (name in taken) + name: one for name, one in measures.items()}


def history_columns(results: Sequence[Result]) -> dict[str, NDArray[Any]]:
    """A row for each recorded round of each result of one game."""
    traces = [result.trace for result in results]
    trace = Trace(*(np.concatenate(column) for column in zip(*traces, strict=True)))
    columns = {
        "seed": np.repeat([result.seed for result in results], [len(t.round) for t in traces]),
        "round": trace.round,
        **_verdicts(results, trace),
        "mean_reward": trace.mean_reward,
    }
    if trace.strategy.shape[1] <= MOST_COORDINATES:
        for name in ("strategy", "announced"):
            columns |= {f"{name}_{i}": one for i, one in enumerate(getattr(trace, name).T)}
    return columns


def _verdicts(results: Sequence[Result], trace: Trace) -> dict[str, Array]:
    """The referee's columns for the results' records, which ``trace`` joins."""
    if sampled := [result.verdicts for result in results if isinstance(result, SampledResult)]:
        return {name: np.concatenate([one[name] for one in sampled]) for name in sampled[0]}
    game = results[0].game
    # A leader often keeps its recommendation for many records; the referee is asked once.
    last = np.r_[(trace.strategy[1:] != trace.strategy[:-1]).any(axis=1), True]
    ends = np.cumsum([len(result.trace.round) for result in results]) - 1
    last[ends] = True
    values = np.empty(len(last))
    values[ends] = [result.value for result in results]
    if len(asked := np.setdiff1d(np.flatnonzero(last), ends)):
        judge = game.having_seen(trace.response[asked, None])
        values[asked] = judge.verdict("values", trace.strategy[asked])
    return {
        "value": values[last][np.cumsum(last) - last],
        "realised": game.verdict("realised", trace.announced, trace.response),
    }
