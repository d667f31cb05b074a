"""The global search for a design.

The landscapes are flat nearly everywhere, with cliffs where the follower changes its mind, so a
climb from zero finds nothing. The search climbs from single sites and from generous designs, through
stages in which paying is cheaper and the follower softer, and then varies its best designs.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stackelberg.search.explorer import Explorer
from stackelberg.search.few_sites import search_sites
from stackelberg.search.moves import easier_stage, vary
from stackelberg.search.objective import EXACT, Objective
from stackelberg.validate import Array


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
) -> Found:
    """The best design found in about ``evaluations`` calls of the objective.

    It is never worse than the least that the limits allow, or than any of ``starts``. A limit on
    sites takes more calls. ``progress`` shows a bar once the search has taken a few seconds.
    """
    from tqdm import tqdm

    limits = objective.limits
    most = math.inf if limits.max_sites is None else limits.max_sites
    with tqdm(total=evaluations, desc="design", delay=5, leave=False, disable=not progress) as bar:
        explorer = Explorer(objective, rng, evaluations, bar.update)
        given = [explorer.keep(limits(start)).x for start in starts]
        _explore(explorer, given)
        _polish(explorer, math.inf)
        if limits.max_sites is not None:
            bar.reset(total=2 * evaluations)
            search_sites(explorer, limits.max_sites)
    pool = explorer.best(most=most)
    return Found(pool[0].x, pool[0].value, [design.x for design in pool], explorer.spent)


def _explore(explorer: Explorer, given: list[Array]) -> None:
    """Search within the bounds and the budget."""
    limits, effort, nothing = explorer.limits, explorer.evaluations, explorer.nothing.x
    for start in [*given, nothing]:
        if explorer.spent < effort / 2:
            explorer.settle(start, limits)
    if not (limits.high > limits.low).any():
        return
    starts = explorer.objective.starts(explorer.rng)
    order = np.argsort(-explorer.appeal(nothing), kind="stable")
    for peak in explorer.sweep(nothing, order, explorer.spent + 0.1 * effort)[:12]:
        if explorer.spent < 0.2 * effort:
            explorer.settle(peak.x, limits)
    while explorer.spent < effort:
        fresh = explorer.rng.random() < (0.8 if explorer.spent < 0.4 * effort else 0.15)
        start = next(starts, None) if fresh else None
        if start is None:
            vary(explorer)
        else:
            explorer.settle(limits(start), limits, easier_stage(explorer))


def _polish(explorer: Explorer, most: float) -> None:
    best = explorer.best(most=most)[0].x
    explorer.keep(explorer.ascend(best, explorer.limits, EXACT, 5 * explorer.steps, 1e-12))
