"""What the players of a continuous game are told."""

from gymnasium.spaces import Box

from stackelberg.continuous.bilevel import Bilevel
from stackelberg.continuous.constraints import Constraints
from stackelberg.continuous.utility import Utility
from stackelberg.core.briefing import FollowerBriefing, LeaderBriefing


class UtilityBriefing(FollowerBriefing):
    """For the follower."""

    utility: Utility
    """The player's own."""
    follower_constraints: Constraints


class ContinuousBriefing(LeaderBriefing):
    """For the leader."""

    utility: Utility
    """Its own."""
    response_space: Box
    leader_constraints: Constraints
    """``project`` keeps to the ``limits``. These are for the leader to meet."""
    limits: Constraints
    violable: bool
    """Whether it observes ``violation``, of its own constraints or for lack of a response."""
    follower_utility: Utility
    follower_constraints: Constraints
    problem: Bilevel
    """These three are only for a coupled leader."""
