"""Where to toll: a memetic search whose moves add, drop and exchange sites.

One solve gives the slope of every link, tolled or not. So most moves allow too many sites for a
while, and then thin them out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.agents.leaders.tolls.objective import TollObjective
from stackelberg.core.validate import Array, Indices
from stackelberg.optimize.lbfgs import Evaluate, climb
from stackelberg.optimize.search.continuation import FAIR, FINAL, ROUGH, LocalSearch
from stackelberg.optimize.search.memetic import Pool
from stackelberg.optimize.search.objective import Design, log_uniform

_CLIMBS = 1800
"""The size of search whose climbs these are."""
_RUN, _OPENING = 80, 0.15
"""A run lasts as long as so many of its first design, and spends this share on such designs."""
_MIXING, _KEPT = 0.3, 3
"""The last share of the work goes to mixing so many designs from each run."""
_NEAR = 0.003
"""A rough climb is refined if it ends within this share of the gain below where its move began."""
_SCATTER, _NEW_TOLL = 0.7, (0.05, 0.7)
"""The noise in the logarithm of a new site's promise, and the range of its toll, in charges."""
_FIRST_PRICE, _DEARER, _NARROWER, _STAGES, _STEPS = 0.02, 1.7, 0.8, 12, 15
"""The price of all sites, as a share of the stake, and how it is sharpened from climb to climb."""
_SPARE = 1.15
"""Prices rise until this many times the sites allowed are left. More is slower, and wiser."""
_WEIGHED = 32
"""The loss of so many sites is measured, or of twice as many as must go: those that raise least."""
_BISECTIONS = 20


class Placement:
    """Searches until the objective has done so much ``work``, then polishes. It calls ``tick``."""

    def __init__(
        self,
        objective: TollObjective,
        rng: np.random.Generator,
        work: float,
        tick: Callable[[], object],
    ) -> None:
        self.objective, self.rng, self.work, self.limits = objective, rng, work, objective.limits
        self.local, self.tick = LocalSearch(objective, rng, _CLIMBS, tick), tick
        self.size = len(self.limits.low)
        self.most = self.size if self.limits.max_sites is None else self.limits.max_sites
        self.own_sites = replace(self.limits, max_sites=self.size)
        """Under these limits, a climb keeps to the sites that it starts with."""
        self.pool, self.price = Pool(self.local, self.limits), _FIRST_PRICE * objective.scales.stake
        self.price /= max(self.most, 1)

    def best(self, starts: Sequence[Array]) -> Array:
        """No worse, to the referee, than no tolls or any of the starts."""
        objective, local, limits, best = self.objective, self.local, self.limits, self.pool
        if not self.most or not limits.high.any():
            return limits.low.copy()
        for x in (*starts, limits(objective.first_best)):
            best.add(objective.judge(x, objective.scales.noise))
            if self._may_go_on(np.inf):
                best.add(local.climb(x, limits, FAIR))
        while self._may_go_on((1 - _MIXING) * self.work):
            self._run()
            for design in self.pool.designs[:_KEPT]:
                best.add(design)
        self.pool = best
        while self._may_go_on(self.work):
            self._vary()
        x = self._tidied(local.climb(best.best.x, limits, FINAL))
        # Where times are flat, a toll at a cliff's edge may have been judged on the wrong side.
        beyond = (1 + 1e-3) * best.best.x, (1 + 1e-6) * x
        return max(map(limits, (limits.low, x, *beyond, *starts)), key=objective.verdict)

    def _may_go_on(self, until: float) -> bool:
        objective = self.objective
        reached = self.pool.best.value >= objective.ceiling - objective.resolution
        return objective.work < until and not reached

    def _run(self) -> None:
        objective, begun = self.objective, self.objective.work
        self.pool = Pool(self.local, self.limits)
        self._try(self._fresh, self.pool.best)
        length = min(_RUN * (objective.work - begun), (1 - _MIXING) * self.work - begun)
        while self._may_go_on(begun + _OPENING * length):
            self._try(self._fresh, self.pool.best)
        while self._may_go_on(begun + length):
            self._vary()

    def _vary(self) -> None:
        moves = [self._grow] * 3 + [self._exchange] * 2 + [self._merge, self._relax, self._kick]
        self._try(moves[self.rng.integers(len(moves))], self.pool.draw())

    def _try(self, move: Callable[[Array], Array], parent: Design) -> None:
        local = self.local
        design = local.climb(move(parent.x.copy()), self.limits, ROUGH)
        if design.value > parent.value - _NEAR * local.gain:
            design = local.climb(design.x, self.limits, FAIR)
        self.pool.add(design)

    def _fresh(self, _: Array) -> Array:
        """Start near the tolls that would be best if every link could have one."""
        return self._sparse(self.objective.initial(self.rng), self.price / 8)

    def _relax(self, x: Array) -> Array:
        """Move part of the way to those tolls, and let a price on sites choose again."""
        share = self.rng.random() ** 2 / 2
        return self._sparse(x + share * self.objective.first_best, self.price / 4)

    def _grow(self, x: Array) -> Array:
        x = self._added(x, self._few() + self.most - int(np.count_nonzero(x)))
        return self._thinned(self.local.climb(x, self.own_sites, ROUGH).x)

    def _merge(self, x: Array) -> Array:
        other = self.pool.designs[self.rng.integers(len(self.pool.designs))]
        return self._thinned(self.local.climb((x + other.x) / 2, self.own_sites, ROUGH).x)

    def _exchange(self, x: Array) -> Array:
        dropped = self.rng.permutation(np.flatnonzero(x))[: (count := self._few())]
        x[dropped] = 0.0
        for _ in range(count):
            x = self._added(x, 1, dropped)
        return x

    def _kick(self, x: Array) -> Array:
        """Put large tolls on a few busy links, whatever their slopes. That leaves a plateau."""
        rng, charges = self.rng, self.objective.charges(x)
        odds = self.objective.flows(x) * charges
        odds += 0.01 * (odds.mean() or 1.0)
        chosen = rng.choice(self.size, self._few(), replace=False, p=odds / odds.sum())
        others = rng.permutation(np.setdiff1d(np.flatnonzero(x), chosen))
        for i in chosen:
            x[i] = log_uniform(rng, charges[i] / 8, max(3 * charges[i], 2 * self.limits.reach[i]))
        x[others[self.most - len(chosen) :]] = 0.0
        return x

    def _few(self) -> int:
        return min(int(self.rng.geometric(0.5)), self.most)

    def _added(self, x: Array, count: int, barred: Indices | None = None) -> Array:
        """With more sites, of those that promise most, or else of the busiest."""
        objective, rng = self.objective, self.rng
        slopes, charges = objective.smoothed(0.0, 0.0, rng)(x)[1], objective.charges(x)
        noise = rng.lognormal(0.0, _SCATTER, self.size)
        promise = np.maximum(slopes, 0.0) * charges ** rng.random() * noise
        promise[x > 0] = promise[[] if barred is None else barred] = -1.0
        chosen = np.lexsort((-objective.flows(x) * charges * noise, -promise))[:count]
        x[chosen] += charges[chosen] * log_uniform(rng, *_NEW_TOLL) * (x[chosen] == 0)
        return x

    def _thinned(self, x: Array) -> Array:
        """Backward elimination: half of the surplus sites go at a time, those missed least."""
        while (surplus := np.count_nonzero(x) - self.most) > 0:
            if self.objective.exhausted:
                return self.limits(x)
            used = np.flatnonzero(x)
            used = used[
                np.argsort((x * self.objective.flows(x))[used])[: max(_WEIGHED, 2 * surplus)]
            ]
            losses = [-self.local.judge(_without(x, site)).value for site in used]
            x = _without(x, used[np.argsort(losses)[: (surplus + 1) // 2]])
            if surplus > 1:
                x = self.local.climb(x, self.own_sites, ROUGH).x
        return x

    def _sparse(self, x: Array, price: float) -> Array:
        """Climb on all links under a concave price on each toll, which rises until few are left."""
        objective, rng, amount = self.objective, self.rng, self.objective.scales.amount
        width, weights = amount * log_uniform(rng, 0.05, 1), rng.lognormal(0.0, 0.3, self.size)
        precision, anywhere = ROUGH.gain * self.local.gain, replace(self.limits, max_sites=None)
        evaluate = objective.smoothed(0.0, precision, rng)
        for _ in range(_STAGES):
            priced = partial(_priced, evaluate, price * weights, width)
            x = climb(priced, x, anywhere, _STEPS, amount / 3, precision)
            self.tick()
            if np.count_nonzero(x) <= _SPARE * self.most + 1 or objective.work > self.work:
                break
            price, width = _DEARER * price, _NARROWER * width
        self.price = max(price, objective.resolution)
        return self._thinned(replace(self.limits, max_sites=2 * self.most)(x))

    def _tidied(self, design: Design) -> Array:
        """Withdraw tolls that do nothing, and lower those that nobody pays as far as that holds."""
        x, objective = design.x.copy(), self.objective
        floor, used = design.value - objective.resolution / 10, np.flatnonzero(design.x)
        flows = objective.flows(x)
        for site in used[np.argsort((x * flows)[used])[:_WEIGHED]]:
            if objective.exhausted:
                break
            low, trial = 0.0, _without(x, site)
            for _ in range(1 if flows[site] > 0 else _BISECTIONS):
                if objective.judge(trial, objective.scales.noise).value >= floor:
                    x[site] = trial[site]
                else:
                    low = trial[site]
                trial[site] = (low + x[site]) / 2
        return x


def _without(x: Array, sites: ArrayLike) -> Array:
    rest = x.copy()
    rest[np.asarray(sites)] = 0.0
    return rest


def _priced(evaluate: Evaluate, prices: Array, width: float, x: Array) -> tuple[float, Array]:
    value, slopes = evaluate(x)
    return value - float(prices @ np.log1p(x / width)), slopes - prices / (width + x)
