"""The optimal cover against one rational attacker whom cover never helps, by sorting the targets.

This is ORIGAMI (Kiekintveld et al. 2009), extended to a margin, to targets where cover changes
nothing for the attacker, and to those where the defender would rather be attacked uncovered.
"""

import numpy as np

from stackelberg.agents.leaders.finite.search import Commitment
from stackelberg.core.validate import Array
from stackelberg.finite.payoffs import ROUNDING, CoverPayoff
from stackelberg.finite.response import Players
from stackelberg.finite.strategies import SUM_ROUNDING


class Levels:
    """The guards that it takes to hold the attacker's payoff down to a level at every target."""

    def __init__(self, covered: Array, uncovered: Array) -> None:
        self.uncovered, drop = uncovered, uncovered - covered
        # A drop within rounding is none, and its inverse could overflow.
        real = drop > np.maximum(ROUNDING * np.abs(uncovered), 1e-250)
        self.price = np.divide(1.0, drop, out=np.zeros(len(drop)), where=real)
        """The cover that lowers a target's payoff by 1, or 0 where none can."""
        order = np.argsort(-uncovered)
        self.kinks, self.slopes = uncovered[order], np.cumsum(self.price[order])
        self.needs = np.append(0.0, np.cumsum(-np.diff(self.kinks) * self.slopes[:-1]))

    def cover(self, level: float) -> Array:
        """The least cover of each target."""
        return np.asarray(np.clip((self.uncovered - level) * self.price, 0.0, 1.0))

    def need(self, levels: Array) -> Array:
        """Its sum for each level, were cover not limited to 1."""
        at = np.maximum(np.searchsorted(-self.kinks, -levels, side="right") - 1, 0)
        return np.asarray(
            self.needs[at] + np.maximum(self.kinks[at] - levels, 0.0) * self.slopes[at]
        )

    def lowest(self, guards: Array) -> Array:
        """The inverse of ``need``."""
        at = np.searchsorted(self.needs, guards, side="right") - 1
        depth, slopes = np.full(len(at), np.inf), self.slopes[at]
        np.divide(guards - self.needs[at], slopes, out=depth, where=slopes > 0)
        return np.asarray(self.kinks[at] - depth)


def origami(players: Players, guards: int, margin: float) -> Commitment:
    """Work out the best cover for an attack on each target at once, and take the best of those."""
    defender, attacker = players.leader, players.follower
    assert isinstance(defender, CoverPayoff) and isinstance(attacker, CoverPayoff)
    covered, uncovered, gain = attacker.covered[0], attacker.uncovered[0], defender.slope[0]
    levels = Levels(covered, uncovered)
    price = levels.price
    # The other targets are held to a level that lies the margin below the attacked one's payoff.
    floor = np.maximum(covered - margin, _largest_of_the_others(covered))
    level = np.maximum(
        floor, levels.lowest(guards + margin * price if margin else np.full(1, guards))
    )
    bare = uncovered - margin
    possible = (level <= bare + 2 * ROUNDING * (np.abs(uncovered) + margin)) | (
        (floor <= bare) & (levels.need(bare) - margin * price <= guards * (1 + SUM_ROUNDING / 2))
    )
    level = np.where(gain > 0, np.minimum(level, bare), bare)
    own = (bare - level) * price
    idle = (price == 0) & (gain > 0)
    level[idle], own[idle] = bare[idle], guards - levels.need(bare[idle])
    own = np.clip(own, 0.0, 1.0)
    values = np.where(possible, defender.uncovered[0] + gain * own, -np.inf)
    if not possible[target := int(values.argmax())]:
        return Commitment(None, -np.inf, -np.inf)
    x = _within(levels, target, float(level[target]), margin, guards)
    if idle[target]:
        x[target] = np.clip(guards - x.sum(), 0.0, 1.0)
    value = float(players.values(x[None])[0])
    return Commitment(x, value, max(value, float(values[target])))


def _within(levels: Levels, target: int, level: float, margin: float, guards: int) -> Array:
    """The cover, at a level raised by what rounding has overspent."""
    while True:
        x = levels.cover(level)
        own = (levels.uncovered[target] - margin - level) * levels.price[target]
        x[target] = np.clip(own, 0.0, 1.0)
        if (over := x.sum() - guards) <= SUM_ROUNDING * guards:
            return x
        level = max(level + over / levels.price[x > 0].sum(), float(np.nextafter(level, np.inf)))


def _largest_of_the_others(values: Array) -> Array:
    others = np.full(len(values), values.max())
    others[values.argmax()] = np.delete(values, values.argmax()).max(initial=-np.inf)
    return others
