"""A game in which the leader commits to a mixed strategy over the rows of a table."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.finite.game import FiniteGame, Names, frame_names, names, payoff_tables
from stackelberg.finite.payoffs import MatrixPayoff
from stackelberg.finite.strategies import CappedSimplex
from stackelberg.readers import nfg, payoff_list
from stackelberg.readers.files import File, Source
from stackelberg.readers.payoff_grid import read_grids

MAX_BYTES = 2**27
"""Of a file. A grid of 2,000 by 2,000 pairs has about half as many."""


class MatrixGame(FiniteGame):
    """``x`` holds the chances of the leader's actions.

    Args:
        leader_payoff, follower_payoff: ``[leader's action, follower's]``, or with a first axis of
            the follower's types. A table without that axis holds for all types.
        prior: the chances of the types; even by default.
        temperature: at 0 the follower is rational. Above, it is quantal: it takes each action
            with a chance in proportion to exp(payoff / temperature).
        leader_actions, follower_actions, types: names; by default a DataFrame's labels.
    """

    headings = ("action", "chance", "action")

    def __init__(
        self,
        leader_payoff: ArrayLike,
        follower_payoff: ArrayLike,
        prior: ArrayLike | None = None,
        temperature: float = 0.0,
        *,
        leader_actions: Names = None,
        follower_actions: Names = None,
        types: Names = None,
    ) -> None:
        given = {"leader_payoff": leader_payoff, "follower_payoff": follower_payoff}
        tables = payoff_tables(given, ("leader's action", "follower's action"))
        leader, follower = (MatrixPayoff(np.swapaxes(table, 1, 2)) for table in tables)
        self.leader_payoff, self.follower_payoff = (
            np.swapaxes(payoff.table, 1, 2) for payoff in (leader, follower)
        )
        if leader_actions is None:
            leader_actions = frame_names(given, 0)
        if follower_actions is None:
            follower_actions = frame_names(given, 1)
        self.leader_actions = names("leader_actions", leader_actions, leader.size)
        self.follower_actions = names("follower_actions", follower_actions, leader.actions)
        labels = self.leader_actions, self.follower_actions
        super().__init__(
            leader, follower, CappedSimplex(1, exact=True), prior, temperature, types, labels
        )

    @classmethod
    def from_file(
        cls, path: File, follower: File | None = None, *, temperature: float = 0.0
    ) -> Self:
        """From a CSV, .xlsx or Gambit .nfg file. ``follower`` is a second file with its grid."""
        sources = [Source(one, MAX_BYTES) for one in ([path, follower] if follower else [path])]
        if not follower and nfg.is_nfg(sources[0]):
            found = nfg.read_nfg(sources[0])
        elif not follower and payoff_list.lists_pairs(sources[0]):
            found = payoff_list.read_pairs(path)
        else:
            found = read_grids(sources)
        return cls(**found, temperature=temperature)
