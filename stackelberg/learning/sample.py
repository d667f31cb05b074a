"""What was seen under one announcement, and which type of follower it came from."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from stackelberg.core.validate import Array
from stackelberg.incentive.population import Population
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP


def _step_chances(mdp: MDP, episodes: Episodes) -> Array:
    """The chance of each step's outcome, given its state and action; 0 if it cannot be taken."""
    pairs, successors = episodes.states * mdp.actions + episodes.actions, episodes.next_states
    moved = mdp.transitions[pairs, np.maximum(successors, 0)]
    chances: Array = np.where(successors < 0, mdp.ending.flat[pairs], moved)
    chances[~mdp.available.flat[pairs]] = 0.0
    return chances


class Sample:
    """Episodes under one announcement, reduced to what their likelihood depends on.

    For one type that is a table of counts. Episodes carry no type, so for a population each keeps
    its own counts, and the odds that the shares and the types' dynamics alone give.
    """

    def __init__(self, episodes: Episodes, population: Population) -> None:
        self.size = len(episodes)
        self.shape = (len(population), *population.mdps[0].shape)
        self.visits = episodes.visits(self.shape[1:])
        if len(population) == 1:
            return
        pairs = episodes.states * self.shape[2] + episodes.actions
        self._counts = sparse.csr_array(
            (np.ones(len(pairs)), (episodes.owners, pairs)), shape=(self.size, self.visits.size)
        )
        firsts = episodes.offsets[:-1]
        with np.errstate(divide="ignore"):
            self._odds = np.log(population.shares) + np.column_stack(
                [
                    np.log(mdp.initial[episodes.states[firsts]])
                    + np.add.reduceat(np.log(_step_chances(mdp, episodes)), firsts)
                    for mdp in population.mdps
                ]
            )

    def attribute(self, log_policies: Sequence[Array]) -> tuple[float, Array]:
        """The log-likelihood of the types' policies, and the counts that each probably made."""
        if self.shape[0] == 1:
            seen = self.visits > 0
            return float(self.visits[seen] @ log_policies[0][seen]), self.visits[None]
        likelihood, posterior = self.types(log_policies)
        return likelihood, np.asarray(self._counts.T @ posterior).T.reshape(self.shape)

    def types(self, log_policies: Sequence[Array]) -> tuple[float, Array]:
        """For a population: the log-likelihood, and the chances ``[episode, type]``."""
        joint = self._odds + self._counts @ np.reshape(log_policies, (self.shape[0], -1)).T
        top = joint.max(axis=1, keepdims=True)
        weights = np.exp(joint - top)
        total = weights.sum(axis=1, keepdims=True)
        return float((top + np.log(total)).sum()), weights / total
