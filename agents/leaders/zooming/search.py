"""Which point one seed measures next, and which it recommends."""

import math

import numpy as np

from stackelberg import LeaderBriefing
from stackelberg.agents.leaders.zooming.landscape import Landscape
from stackelberg.commitments.noisy import Measured, NoisyCommitment
from stackelberg.core.boxes import bounds, inside, units, window
from stackelberg.core.validate import Array
from stackelberg.optimize.sampling import spread

_GROWTH = 0.025
"""By how much each commitment outlasts the one before, in one dimension. More suits slow
followers, and leaves fewer points."""
_OUTDATED = 8
"""A measurement is forgotten once commitments are so many times as long."""
_STEEP = 0.3
"""A drop of this share of the gain between neighbours may be a cliff."""
_RECHECK = 1.4
"""Its top and its foot are measured again first, if commitments have since grown by this."""
_MOST_KEPT = 250
_SURVEY = 4
"""The box is first surveyed with so many points for each coordinate, and as many more."""
_CYCLE = 6
"""Of so many later commitments, one goes on with the survey and one checks the best point."""
_NEAR = 0.1
"""Without exploring, the survey stays within this share of the box around the best point."""


class Search:
    """Announce ``x`` until the ``commitment`` ends, and ``learn`` from it. Recommend ``best``."""

    def __init__(
        self,
        briefing: LeaderBriefing,
        rng: np.random.Generator,
        start: Array | None,
        explore: bool | None,
    ) -> None:
        self.start, self.explore = start, explore
        space, self.project, self.rng = briefing.action_space, briefing.project, rng
        self.unit, (self.low, self.high) = units(space), bounds(space)
        self.width = window(space)[1]
        self.size = max(1, int(np.count_nonzero(self.width)))
        self.origin, self.shift = self.project(0 * self.unit), rng.random(len(self.unit))
        first = self.origin if start is None else inside("the leader's start", start, space)
        self.x = self.best = self.project(first)
        corners = (np.where(np.isinf(end), self.origin, end) for end in (self.low, self.high))
        self.ends = [end for end in map(self.project, corners) if (end != self.x).any()]
        self.commitment = NoisyCommitment(_GROWTH / math.sqrt(self.size))
        self.points: list[Array] = []
        self.measured: list[Measured] = []
        self.made = self.drawn = 0
        self.idle, self.converged = 0.0, False

    def learn(self, ended: Measured) -> None:
        if not self.made or (self.x == self.origin).all():
            self.idle = ended.payoff
        self.made += 1
        for i in reversed(range(len(self.points))):
            if (self.points[i] == self.x).all() and _refutes(ended, self.measured[i]):
                del self.points[i], self.measured[i]
        self.points.append(self.x)
        self.measured.append(ended)
        shortest = self.commitment.planned / _OUTDATED
        while self.measured[0].rounds < shortest or len(self.points) > _MOST_KEPT:
            del self.points[0], self.measured[0]
        land = Landscape(np.array(self.points) / self.unit, self.measured, self.idle)
        everywhere, checked = np.arange(len(land.sites)), np.flatnonzero(land.confirmed())
        favourite = land.best(everywhere)
        chosen = land.best(checked) if len(checked) else favourite
        assured = land.values - 3 * land.errors
        if assured[favourite] > land.values[chosen] + land.gain / 2:
            chosen = favourite
        self.best = self._placed(land.sites[chosen])
        self.converged = bool(chosen in checked and 2 * land.errors[chosen] < land.gain / 20)
        flat = assured.max() <= np.median(land.values)
        turn = self.made - _SURVEY * (self.size + 1)
        if turn < 0 or turn % _CYCLE == 3 or (flat and turn % 2) or len(land.sites) < 3:
            self.x = self._surveyed(flat)
        elif turn % _CYCLE == 4:
            self.x = self._placed(land.sites[favourite])
        elif self.size > 1 and turn % _CYCLE in (1, 5):
            self.x = self._placed(self._varied(land))
        else:
            self.x = self._placed(self._split(land, favourite))

    def _placed(self, site: Array) -> Array:
        """The announcement at a site. One that has been made before comes back exactly."""
        same = (x for x in self.points if (x / self.unit == site).all())
        return self.project(site * self.unit) if (x := next(same, None)) is None else x

    def _surveyed(self, flat: bool) -> Array:
        """Most points fill the box. As it may be far too wide, some fill copies nearer to zero."""
        self.drawn += 1
        place = (spread(self.drawn, len(self.unit))[-1] + self.shift) % 1
        if self.explore is False or (self.explore is None and self.start is not None and not flat):
            return self.project(self.best + _NEAR * self.width * (2 * place - 1))
        # A payoff that only rises is best at a bound, which no gap between other points holds.
        if self.ends:
            return self.ends.pop()
        # An open side reaches beyond the best point, and ever further while all is flat.
        reach = np.maximum(3 * np.abs(self.best - self.origin), self.unit)
        reach *= 10 ** (self.rng.random() * min(self.drawn / 4, 6 if flat else 2))
        low = np.where(np.isinf(self.low), self.origin - reach, self.low)
        point = low + place * (np.where(np.isinf(self.high), self.origin + reach, self.high) - low)
        if self.drawn % 4 == 0:
            point = self.origin + (point - self.origin) * 10 ** -self.rng.uniform(0.3, 1.5)
        return self.project(point)

    def _split(self, land: Landscape, favourite: int) -> Array:
        """The middle of the gap that could hide most, under a slope that is drawn at random."""
        upper, lower = land.neighbours()
        # The nearest cliff need not be known far more closely than the distance kept from it.
        room = land.room(np.array([favourite]))[0]
        known = (land.apart[upper, lower] < room / 5) & (land.apart[favourite, upper] < 2 * room)
        if room < 1 and not known.all():
            upper, lower = upper[~known], lower[~known]
        values = land.values + land.errors * self.rng.standard_normal(len(land.values))
        scale = land.gain or land.relief
        drop = np.clip((values[upper] - values[lower]) / scale, 0, 1)
        slope = scale * 10 ** self.rng.uniform(-0.5, 1.3)
        weights = drop * (drop > _STEEP) if self.rng.random() < 0.5 else 0.3 + drop
        hidden = values[upper] + slope * land.apart[upper, lower] * weights
        gap = np.where(weights > 0, hidden, -np.inf).argmax() if weights.any() else hidden.argmax()
        ends = np.array([upper[gap], lower[gap]])
        old = ends[land.longest[ends] < self.commitment.planned / _RECHECK]
        if drop[gap] > _STEEP and len(old) and (old[0] == ends[0] or land.apart[*ends] < _NEAR):
            ends = old[:1]
        middle: Array = land.sites[ends].mean(axis=0)
        return middle

    def _varied(self, land: Landscape) -> Array:
        """A step from the highest site: along one axis, or along the ridge of other high ones."""
        rng, ranked = self.rng, np.argsort(-land.values)
        site: Array = land.sites[ranked[0]].copy()
        if rng.random() < 0.3:
            first, second = rng.choice(ranked[: 4 * self.size], 2, replace=False)
            site += rng.uniform(0.3, 1.0) * (land.sites[first] - land.sites[second])
        else:
            axis = rng.choice(np.flatnonzero(self.width))
            site[axis] += rng.choice([-1, 1]) * 10 ** rng.uniform(-2.2, -0.5)
        return site


def _refutes(new: Measured, old: Measured) -> bool:
    """Bad news is believed at once, and good news if it has had clearly longer."""
    change, chance = new.payoff - old.payoff, 2 * math.hypot(new.error, old.error)
    return change < -chance or (change > chance and new.rounds >= _RECHECK * old.rounds)
