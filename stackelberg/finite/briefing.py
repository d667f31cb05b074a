"""What the players of a finite game are told."""

from stackelberg.core.briefing import FollowerBriefing, LeaderBriefing
from stackelberg.core.validate import Array
from stackelberg.finite.payoffs import Payoff
from stackelberg.finite.strategies import CappedSimplex


class FiniteBriefing(LeaderBriefing):
    """For the leader of a matrix or a security game, who observes the follower's ``action``."""

    project: CappedSimplex
    payoff: Payoff
    """The leader's own. It maps ``[row, coordinate]`` to ``[row, type, action]``."""
    prior: Array

    follower_payoff: Payoff
    """This and the temperature are for a coupled leader only."""
    temperature: float


class PayoffBriefing(FollowerBriefing):
    """For the follower, whose action is the chances ``[type, action]``."""

    payoff: Payoff
    """The follower's own."""
    prior: Array
