"""The optimal commitment against rational followers, by the method that suits the game."""

import numpy as np

from stackelberg.agents.leaders.finite.matrix import MatrixSearch
from stackelberg.agents.leaders.finite.origami import origami
from stackelberg.agents.leaders.finite.search import Commitment
from stackelberg.agents.leaders.finite.security import SecuritySearch
from stackelberg.finite.payoffs import CoverPayoff
from stackelberg.finite.response import Players
from stackelberg.finite.strategies import CappedSimplex


def exact(
    players: Players,
    strategies: CappedSimplex,
    margin: float = 0.0,
    deadline: float = np.inf,
    floor: float = -np.inf,
) -> Commitment:
    """``deadline`` is on the clock of ``time.monotonic``. Values up to ``floor`` may be missed."""
    if not (met := players.prior > 0).all():
        leader, follower = (type(payoff)(payoff.table[met]) for payoff in players[:2])
        players = Players(leader, follower, players.prior[met])
    if not isinstance(players.follower, CoverPayoff):
        return MatrixSearch(players, strategies, margin, deadline, floor).solve()
    if len(players.prior) == 1 and players.follower.slope.max() <= 0:
        return origami(players, strategies.total, margin)
    return SecuritySearch(players, strategies, margin, deadline, floor).solve()
