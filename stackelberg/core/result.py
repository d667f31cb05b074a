"""The result of one seed, and many results as columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.game import Exhibit, Game
from stackelberg.core.moves import moves_by_round
from stackelberg.core.run import Baseline, Trace, TracedRun
from stackelberg.core.sampled import Estimate, SampledReferee
from stackelberg.core.summary import Summary, convergence, facts
from stackelberg.core.text import cell, counted, printable
from stackelberg.core.validate import Array

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FIGURES = ("seed", "value", "realised", "mean_reward", "rounds", "coupled", "method")
"""The fields of a run that are columns of a summary."""
MOST_COORDINATES = 16
"""A history has a column for each coordinate of the strategy, up to this many dimensions."""
MOST_MOVES = 32
"""The same for the followers' moves. More would make a sweep's files much larger."""


@dataclass(eq=False, repr=False)
class Result(TracedRun):
    """What one seed of a pairing came to. Print it for a summary."""

    game: Game = field(repr=False)

    @cached_property
    def history(self) -> pd.DataFrame:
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

    @property
    def design(self) -> pd.DataFrame:
        """The strategy as a table, with the game's names for its states, targets or links."""
        import pandas as pd

        return pd.DataFrame(self._design)

    @property
    def baseline(self) -> float | None:
        """What doing nothing would earn. None if the game has no value there."""
        return None if self.doing_nothing is None else self.doing_nothing.value

    @cached_property
    def doing_nothing(self) -> Baseline | None:
        """The ``baseline``, with what the game means by doing nothing."""
        if (idle := self.game.doing_nothing()) is None:
            return None
        try:
            with np.errstate(all="ignore"):
                return Baseline(idle[0], *self._worth(idle[1]))
        except Exception:  # A user's functions need not be defined where no leader went.
            return None

    @property
    def converged(self) -> bool | None:
        """Whether the leader has settled, if only on a local peak. None if nothing shows it."""
        return convergence(self).reached

    @cached_property
    def exhibits(self) -> list[Exhibit]:
        """The game's tables and pictures, and both players' moves if they changed."""
        shown, trace = list(self.game.exhibits(self)), self.trace
        moved = np.ptp(trace.announced, axis=0).any() or np.ptp(trace.response, axis=0).any()
        shown = [one for one in shown if one.kind != "moves" or moved]
        if moved and all(one.name != "moves" for one in shown):
            shown.append(self._moves)
        return shown

    def plot(self, name: str | None = None) -> Figure:
        """One of the ``figures``: by default the first, which is the game's own if it has one."""
        figure: Figure = _plots().one(self._pictures(), name, self.method)
        return figure

    def figures(self) -> dict[str, Figure]:
        """Every picture by name: the game's own, ``moves``, ``convergence`` and ``design``."""
        return {one.name: _plots().one([one], None, self.method) for one in self._pictures()}

    def __repr__(self) -> str:
        return f"<Result: value {cell(self.value)}, by {self._played()}>"

    def __str__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython shows a result in full, unless it is one of a list."""
        printer.text(repr(self) if printer.indentation else str(self))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the referee's figures in place of the game, whose functions may not pickle."""
        figures = ("history", "measures", "response", "follower_values", "doing_nothing")
        kept = {name: getattr(self, name) for name in (*figures, "_design", "_game", "_moves")}
        # The game's pictures are too slow to work out for every pickle.
        drawn = [one for one in vars(self).get("exhibits", []) if isinstance(one.kind, str)]
        return vars(self) | kept | {"exhibits": drawn, "game": None}

    @cached_property
    def _design(self) -> dict[str, NDArray[Any]]:
        return {k: np.array(v) for k, v in self.game.design_table(self.strategy).items()}

    @cached_property
    def _game(self) -> str:
        return printable(f"{type(self.game).__name__} ({self.game.outline()})")

    @cached_property
    def _moves(self) -> Exhibit:
        return moves_by_round(self.game, self.trace)

    def _worth(self, x: Array) -> tuple[float, float]:
        return float(referee(self.game, [self.trace]).verdict("values", x[None])[0]), 0.0

    def _played(self) -> str:
        method = printable(self.method or "the leader")
        return f"{method} in {counted(self.rounds, 'round')}, seed {self.seed}"

    def _summary(self) -> Summary:
        lines = facts(self, self.measures, self.doing_nothing, convergence(self))
        return Summary(f"{self._game}: {self._played()}", lines, self._design)

    def _pictures(self) -> list[Exhibit]:
        shown = list(self.exhibits)
        if len(self.trace.round) > 1 and all(one.name != "moves" for one in shown):
            shown.append(self._moves)
        pictures: list[Exhibit] = _plots().pictures(self, shown, self._design, self.doing_nothing)
        return pictures


def _plots() -> Any:
    """Loaded by name, as the core does not depend on the pictures or on Matplotlib."""
    return import_module("stackelberg.plots.one_run")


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

    def _worth(self, x: Array) -> tuple[float, float]:
        found = self.estimate if np.array_equal(x, self.strategy) else self.judge.estimate(x)
        return found.value, found.error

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
    if (moves := trace.response.reshape(len(trace.round), -1)).shape[1] <= MOST_MOVES:
        columns |= {f"response_{i}": one for i, one in enumerate(moves.T)}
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
