"""One type's model as the levers' settings change it. Anyone may know it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.mdp.mixture import Mixture
from stackelberg.mdp.model import MDP


@dataclass(frozen=True, eq=False)
class World:
    """Each row of the ``mixture`` is weighted by its owner's setting. The settings end ``x``."""

    mixture: Mixture
    owners: Indices
    """The lever of each row, in order."""
    leader_changes: Array
    """What each row adds to the leader's reward."""
    rewarded: Mask
    """The rows that may change the follower's reward."""

    @cached_property
    def pays_leader(self) -> bool:
        return bool(self.leader_changes.any())

    @cached_property
    def size(self) -> int:
        """The number of levers."""
        return int(self.owners[-1]) + 1

    def weights(self, x: Array) -> Array:
        return np.asarray(x, dtype=np.float64)[-self.size :][self.owners]

    def model(self, x: Array) -> MDP:
        return self.mixture.model(self.weights(x))

    def added(self, x: Array, changes: Array) -> Array:
        """The ``[state, action]`` table that the rows' ``changes`` add to a reward."""
        return self.mixture.table(self.weights(x) * changes)

    def at_rows(self, table: Array) -> Array:
        """A ``[state, action]`` table's entry for each row."""
        entries: Array = table.ravel()[self.mixture.pairs]
        return entries

    def by_lever(self, by_row: Array | Mask) -> Array:
        """The sum of each lever's rows, which takes a gradient in the weights to the settings."""
        return np.bincount(self.owners, by_row).astype(np.float64, copy=False)
