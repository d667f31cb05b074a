"""The global search for a design.

The landscapes are flat nearly everywhere, with cliffs where the follower changes its mind, so a
climb from zero finds nothing. A run climbs from single sites and from generous designs, through
stages in which paying is cheaper and the follower softer, and then varies and mixes its best.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stackelberg.core.validate import Array
from stackelberg.optimize.search.explorer import Design, Explorer
from stackelberg.optimize.search.few_sites import search_sites
from stackelberg.optimize.search.moves import melt, vary
from stackelberg.optimize.search.objective import Objective

_AGREEING_RUNS = 3


class Found(NamedTuple):
    x: Array
    value: float
    pool: list[Array]
    """The best distinct designs. Give them as ``starts`` to resume."""
    evaluations: int


def search(
    objective: Objective,
    rng: np.random.Generator,
    evaluations: int,
    starts: Iterable[Array] = (),
    progress: bool = False,
    runs: int = 1,
) -> Found:
    """The best design of independent ``runs``, each of about ``evaluations`` objective calls.

    The runs stop early once three have ended at the best design. The result is never worse than
    the least that the limits allow, or than any of ``starts``. A limit on sites takes more calls.
    ``progress`` shows a bar once the search has taken ten seconds.
    """
    from tqdm import tqdm

    limits = objective.limits
    total = int(evaluations * 1.25 * runs) if limits.max_sites is None else None
    with tqdm(
        total=total, desc="design", delay=10, mininterval=1, leave=False, disable=not progress
    ) as bar:
        explorer = Explorer(objective, rng, evaluations, bar.update)
        given = [explorer.keep(limits(start)).x for start in starts]
        if (limits.high > limits.low).any() and limits.max_sites != 0:
            _explore(explorer, given, runs, limits.max_sites)
    pool = explorer.best(math.inf if limits.max_sites is None else limits.max_sites)
    value, x = _tidied(explorer, pool[0])
    return Found(x, value, [x, *(design.x for design in pool[1:])], explorer.spent)


def _tidied(explorer: Explorer, best: Design) -> Design:
    """The design without payments that do nothing, such as those that are never collected."""
    if best.value <= explorer.nothing.value + 1e-6 * explorer.stake:
        return explorer.nothing
    low, floor = explorer.limits.low, best.value - 1e-10 * explorer.stake
    groups, until = [np.flatnonzero(best.x > low)], explorer.spent + explorer.evaluations / 20
    while groups and explorer.spent < until:
        group, trial = groups.pop(), best.x.copy()
        trial[group] = low[group]
        if (value := explorer.value(trial)) >= floor:
            best = Design(value, trial)
        elif len(group) > 1:
            groups += np.array_split(group, 2)
    return best


def _explore(explorer: Explorer, given: list[Array], runs: int, most: int | None) -> None:
    """Runs ignore the limit on sites. One is guide enough for one or two sites."""
    starts = explorer.objective.starts(explorer.rng)
    ends = [_first_run(explorer, given, starts)]
    if most is not None:
        search_sites(explorer, range(1, min(most, 2) + 1))
        if most <= 2:
            return
    while len(ends) < runs:
        earlier, explorer.parents = explorer.parents, [explorer.nothing]
        ends.append(_run(explorer, starts, explorer.evaluations))
        for parent in earlier:
            explorer.adopt(parent)
        if sum(explorer.same(end, explorer.parents[0]) for end in ends) >= _AGREEING_RUNS:
            break
        _run(explorer, iter(()), explorer.evaluations / 4)
    explorer.polish(explorer.parents[0].x, explorer.limits)
    if most is not None:
        search_sites(explorer, range(3, most + 1))


def _first_run(explorer: Explorer, given: list[Array], starts: Iterator[Array]) -> Design:
    """It also climbs from the given designs, from nothing, and from the best single sites."""
    effort, nothing = explorer.evaluations, explorer.nothing.x
    for start in [*given, nothing]:
        if explorer.spent < effort / 2:
            explorer.settle(start)
    for peak in explorer.sweep(nothing, explorer.ranked(nothing), explorer.spent + 0.15 * effort):
        if explorer.spent < 0.25 * effort:
            explorer.settle(peak.x)
    return _run(explorer, starts, effort - explorer.spent)


def _run(explorer: Explorer, starts: Iterator[Array], effort: float) -> Design:
    """Mostly fresh starts at first, then mostly changes to the parents."""
    begun, rng = explorer.spent, explorer.rng
    while (spent := explorer.spent - begun) < effort:
        start = (
            next(starts, None) if rng.random() < (0.9 if spent < 0.3 * effort else 0.15) else None
        )
        if start is None:
            vary(explorer)
        elif rng.random() < 0.8:
            melt(explorer, start)
        else:
            explorer.settle(start)
    return explorer.parents[0]
