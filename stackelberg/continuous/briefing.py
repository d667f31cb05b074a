"""What the players of a continuous game are told."""

from gymnasium.spaces import Box

from stackelberg.continuous.utility import Utility
from stackelberg.core.briefing import FollowerBriefing, LeaderBriefing


class UtilityBriefing(FollowerBriefing):
    """For the follower."""

    utility: Utility
    """The player's own."""


class ContinuousBriefing(LeaderBriefing):
    """For the leader."""

    utility: Utility
    """Its own."""
    response_space: Box
    follower_utility: Utility
    """Only for a coupled leader."""
