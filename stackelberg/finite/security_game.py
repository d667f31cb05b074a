"""A game in which the leader spreads guards over targets, and the follower attacks one."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stackelberg.core import validate
from stackelberg.core.game import Exhibit
from stackelberg.core.run import TracedRun
from stackelberg.core.text import counted
from stackelberg.finite import comb
from stackelberg.finite.game import FiniteGame, Names, frame_names, names, payoff_tables
from stackelberg.finite.payoffs import CoverPayoff
from stackelberg.finite.strategies import CappedSimplex
from stackelberg.readers.files import File
from stackelberg.readers.payoff_list import read_targets

_MOST_SCHEDULED = 200
"""With more targets than this, the exhibits leave the schedule out."""


class SecurityGame(FiniteGame):
    """``x`` holds each target's chance of cover. They sum to at most ``guards``.

    Args:
        defender_covered, defender_uncovered, attacker_covered, attacker_uncovered: what an attack
            on each target pays, as ``[target]`` or ``[type, target]``.
        guards: how many targets can be covered at once.
        prior, temperature: as in ``MatrixGame``.
        targets, types: names.
    """

    headings = ("target", "cover", "target")

    def __init__(
        self,
        defender_covered: ArrayLike,
        defender_uncovered: ArrayLike,
        attacker_covered: ArrayLike,
        attacker_uncovered: ArrayLike,
        guards: int = 1,
        prior: ArrayLike | None = None,
        temperature: float = 0.0,
        *,
        targets: Names = None,
        types: Names = None,
    ) -> None:
        given = {
            "defender_covered": defender_covered,
            "defender_uncovered": defender_uncovered,
            "attacker_covered": attacker_covered,
            "attacker_uncovered": attacker_uncovered,
        }
        tables = payoff_tables(given, ("target",))
        defender, attacker = (CoverPayoff(np.stack(tables[i : i + 2], axis=-1)) for i in (0, 2))
        self.defender_covered, self.defender_uncovered = defender.covered, defender.uncovered
        self.attacker_covered, self.attacker_uncovered = attacker.covered, attacker.uncovered
        self.guards = validate.whole("guards", guards, low=0)
        targets = frame_names(given, -1) if targets is None else targets
        self.targets = names("targets", targets, defender.size)
        strategies = CappedSimplex(min(self.guards, defender.size), exact=False)
        labels = self.targets, self.targets
        super().__init__(defender, attacker, strategies, prior, temperature, types, labels)

    @classmethod
    def from_file(cls, path: File, guards: int = 1, *, temperature: float = 0.0) -> Self:
        """From a CSV or .xlsx table with a row for each target, or for each type and target."""
        return cls(**read_targets(path), guards=guards, temperature=temperature)

    def schedule(self, x: ArrayLike) -> comb.Schedule:
        """Whole ``allocations`` of the guards, with ``chances``, whose mean is ``x``."""
        return comb.schedule(self.checked(x), self.strategies.total)

    def draw(self, x: ArrayLike, seed: int | np.random.Generator | None = None) -> NDArray[np.int8]:
        """One allocation of the schedule, at random. Without a ``seed`` it cannot be foreseen."""
        return comb.draw(self.checked(x), self.strategies.total, np.random.default_rng(seed))

    def outline(self) -> str:
        sizes = {"target": self.players.leader.size, "guard": self.guards, "type": len(self.prior)}
        return ", ".join(counted(size, noun) for noun, size in sizes.items())

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        """The cover, the attacks and the schedule, by name."""
        shown = super().exhibits(result)
        if len(result.strategy) <= _MOST_SCHEDULED:
            allocations, chances = self.schedule(result.strategy)
            targets = np.array(self.targets or np.arange(len(result.strategy)), dtype=str)
            patrols = [", ".join(targets[one == 1]) for one in allocations]
            shown.append(Exhibit("schedule", "table", {"chance": chances, "covered": patrols}))
        return shown
