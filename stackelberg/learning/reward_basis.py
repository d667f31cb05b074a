"""The unknowns of a follower's reward: one for each pair, and one for each lever's reward there."""

import numpy as np

from stackelberg.core import validate
from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population

MAX_ENTRIES = 50_000_000
"""The most states times the square of the unknowns in a state, where levers add some."""


class RewardBasis:
    """Unknowns are ``[..., state, column]`` tables. The first columns are the actions.

    Each further one is what some row of a lever adds to an action of that state. Under one
    announcement every column has a weight, which is 1 or its lever's setting. Without such rows
    there are no weights, and a table of unknowns is the reward itself.
    """

    def __init__(self, population: Population) -> None:
        states, self.actions = population.mdps[0].shape
        self._worlds, self.columns = population.worlds, self.actions
        self._rows = np.flatnonzero(np.any([world.rewarded for world in self._worlds], axis=0))
        if not len(self._rows):
            return
        state, action = np.divmod(self._worlds[0].mixture.pairs[self._rows], self.actions)
        order, column = np.argsort(state, kind="stable"), np.empty(len(state), dtype=np.intp)
        column[order] = (
            self.actions + np.arange(len(state)) - state[order].searchsorted(state[order])
        )
        self._places, self.columns = (state, column), int(column.max()) + 1
        name = "the states times the square of one state's actions and levers with rewards"
        validate.whole(name, states * self.columns**2, high=MAX_ENTRIES)
        self.action_of = np.tile(np.arange(self.columns) % self.actions, (states, 1))
        self.action_of[self._places] = action

    def weights(self, x: Array) -> Array | None:
        if not len(self._rows):
            return None
        weights = np.zeros(self.action_of.shape)
        weights[:, : self.actions] = 1.0
        weights[self._places] = self._worlds[0].weights(x)[self._rows]
        return weights

    def split(self, unknowns: Array) -> tuple[Array, Array | None]:
        """The ``rewards`` and ``lever_rewards`` of ``Followers``."""
        if not len(self._rows):
            return unknowns, None
        changes = np.zeros((len(unknowns), len(self._worlds[0].owners)))
        changes[:, self._rows] = unknowns[:, *self._places]
        return unknowns[..., : self.actions], changes

    def joined(self, rewards: Array, changes: Array) -> Array:
        """The other way."""
        if not len(self._rows):
            return rewards
        unknowns = np.pad(rewards, ((0, 0), (0, 0), (0, self.columns - self.actions)))
        unknowns[:, *self._places] = changes[:, self._rows]
        return unknowns

    def reward(self, unknowns: Array, weights: Array | None) -> Array:
        """One type's ``[state, action]`` reward under an announcement."""
        if weights is None:
            return unknowns
        mixed: Array = np.matvec(
            np.eye(self.actions)[:, self.action_of].swapaxes(0, 1), weights * unknowns
        )
        return mixed

    def pull(self, gradient: Array, weights: Array | None) -> Array:
        """Gradients in such rewards, as gradients in the unknowns."""
        if weights is None:
            return gradient
        pulled: Array = (
            weights * gradient[..., np.arange(len(self.action_of))[:, None], self.action_of]
        )
        return pulled
