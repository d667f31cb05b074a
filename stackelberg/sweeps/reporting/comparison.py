"""Two leaders compared seed by seed, by a paired interval."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stackelberg.core.errors import InputError
from stackelberg.core.pairing import Pairing
from stackelberg.core.run import Run
from stackelberg.core.text import printable
from stackelberg.sweeps.messages import some_of, suggest
from stackelberg.sweeps.reporting.means import mean

_FIGURES = ("value", "realised", "mean_reward", "rounds")


class Comparison(NamedTuple):
    """The mean of the first's figure less the second's, and the ends of Student's 95% interval."""

    difference: float
    low: float
    high: float
    seeds: int
    wins: int
    """The seeds on which the first's figure is the higher."""
    measure: str
    names: tuple[str, str]

    def __repr__(self) -> str:
        first, second = map(printable, self.names)
        higher = first if self.low > 0 else second if self.high < 0 else None
        verdict = f"{higher} is higher" if higher else "the seeds show no difference"
        return (
            f"{self.measure} of {first} less that of {second}: {self.difference:.4g} (paired 95% "
            f"interval {self.low:.4g} to {self.high:.4g}, {self.seeds:,} seeds); {verdict}"
        )


def compare(
    first: Pairing | Iterable[Run],
    second: Pairing | Iterable[Run],
    seeds: int | Iterable[int] = 20,
    measure: str = "value",
    names: tuple[str, str] | None = None,
) -> Comparison:
    """Compare two pairings on the same ``seeds``, or two lists of results that share theirs.

    A seed gives both sides the same noise and hidden draws, so pairing narrows the interval.
    ``measure`` is ``value``, ``realised``, ``mean_reward``, ``rounds`` or one of the game's.
    """
    played: Any = range(seeds) if isinstance(seeds, int) else seeds
    played = list(played) if isinstance(played, Iterable) else played
    sides = [_runs("first", first, played), _runs("second", second, played)]
    ours, theirs = (_by_seed(runs, measure) for runs in sides)
    if lone := sorted(ours.keys() ^ theirs.keys()):
        raise InputError(f"only one side has a result for the seeds {some_of([*map(str, lone)])}")
    if len(ours) < 2:
        raise InputError(f"an interval needs at least 2 seeds, not {len(ours)}")
    differences = [ours[seed] - theirs[seed] for seed in ours]
    middle, margin = mean([{measure: one} for one in differences], measure)
    if names is None:
        names = sides[0][0].method, sides[1][0].method
        names = names if all(names) and names[0] != names[1] else ("the first", "the second")
    wins = sum(one > 0 for one in differences)
    return Comparison(middle, middle - margin, middle + margin, len(ours), wins, measure, names)


def _runs(name: str, given: Any, seeds: Any) -> Sequence[Run]:
    if isinstance(given, Pairing):
        return given.play_many(seeds)
    runs: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(run, Run) for run in runs):
        raise InputError(f"{name} must be a Pairing or a list of results, not {given!r:.80}")
    return runs


def _by_seed(runs: Sequence[Any], measure: str) -> dict[int, float]:
    figures: dict[int, float] = {}
    for run in runs:
        if measure not in _FIGURES and measure not in run.measures:
            known = [*_FIGURES, *run.measures]
            raise InputError(f"there is no measure {measure!r}{suggest(str(measure), known)}")
        if run.seed in figures:
            raise InputError(f"one side has seed {run.seed} twice: narrow it to one setting")
        figure = getattr(run, measure) if measure in _FIGURES else run.measures[measure]
        if not math.isfinite(figure):
            raise InputError(f"seed {run.seed} of {run.method} is infeasible, so has no {measure}")
        figures[run.seed] = float(figure)
    return figures
