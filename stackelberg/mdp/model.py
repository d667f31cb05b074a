"""A finite Markov decision process without its rewards."""

from __future__ import annotations

from os import PathLike
from typing import Any

from stackelberg.core.validate import Array
from stackelberg.mdp.dynamics import Dynamics


class MDP(Dynamics):
    """States, actions, dynamics, a start and a discount. It cannot be changed once built.

    ``transitions`` is a ``[state, action, next state]`` array, a SciPy sparse array with row
    ``state * actions + action``, or a list of sparse ``[state, next state]`` matrices, one for each
    action. ``initial`` is a distribution or one state, and is uniform by default. In a ``terminal``
    state the follower acts once more, and the episode ends.

    ``ending[state, action]`` is the chance that this step ends the episode; with it, each row sums
    to 1. ``available[state, action]`` is False for an action that cannot be taken. The rows of such
    actions and of terminal states may be empty, and are empty in the attribute ``transitions``.
    """

    @classmethod
    def from_csv(
        cls,
        path: str | PathLike[str],
        discount: float = 0.95,
        initial: Any = None,
        *,
        reward: str = "reward",
    ) -> tuple[MDP, Array]:
        """The model and the reward table in a list of transitions. The start is uniform by default.

        The columns are ``state, action, next_state, probability, reward``. With
        ``reward="leader_reward"`` the table is that of a further column of this name.
        """
        from stackelberg.readers.model_csv import read_model

        return read_model(cls, path, discount, initial, reward)

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float = 0.95) -> tuple[MDP, Array]:
        """The model and the reward table of a tabular Gymnasium environment."""
        from stackelberg.readers.gymnasium_env import read_environment

        return read_environment(cls, env, discount)
